"""Slow, plain twins of the solver and the learners. They share no code with seqmine."""

from itertools import product

import gymnasium
import numpy as np
import pyarrow as pa

COLUMNS = ("state", "action", "next_state", "reward", "probability")


def table_of(rows, columns=COLUMNS):
    return pa.table({name: [str(row[place]) for row in rows] for place, name in enumerate(columns)})


def random_rows(random, states=4, actions=3, may_end=True):
    """Some states lack some actions. A blank next state ends the episode."""
    rows = []
    for state in range(states):
        for action in random.sample(range(actions), random.randint(1, actions)):
            targets = random.choices([*range(states), *[""] * may_end], k=random.randint(1, 3))
            weights = [random.randint(1, 5) for _ in targets]
            rows += [
                (state, action, target, random.randint(-3, 3), weight / sum(weights))
                for target, weight in zip(targets, weights, strict=True)
            ]
    return rows


def policy_value(rows, policy, discount):
    """The mean over all states. `policy` has an action for each."""
    moves, rewards = np.zeros((len(policy), len(policy))), np.zeros(len(policy))
    for state, action, target, reward, probability in rows:
        if action == policy[state]:
            rewards[state] += probability * reward
            if target != "":
                moves[state, target] += probability
    return np.linalg.solve(np.eye(len(policy)) - discount * moves, rewards).mean()


def best_value(rows, discount):
    states = sorted({row[0] for row in rows})
    menus = [{row[1] for row in rows if row[0] == state} for state in states]
    return max(policy_value(rows, policy, discount) for policy in product(*menus))


def replay(trace, shape, algorithm, discount, rate):
    """Q after the recorded steps. `rate` gives the learning rate from the updates so far."""
    values, updates = np.zeros(shape), np.zeros(shape, int)
    for place, (state, action, reward, next_state, ends) in enumerate(trace):
        if ends:
            future = 0
        elif algorithm == "sarsa":
            future = values[next_state, trace[place + 1][1]]
        else:
            future = values[next_state].max()
        values[state, action] += rate(updates[state, action]) * (
            reward + discount * future - values[state, action]
        )
        updates[state, action] += 1
    return values


class Recorded(gymnasium.Wrapper):
    """Keeps every step. A wrapper may change anything, so seqmine plays it and ignores its table."""

    def __init__(self, env):
        super().__init__(env)
        self.trace = []

    def reset(self, **options):
        self.state, info = super().reset(**options)
        return self.state, info

    def step(self, action):
        result = super().step(action)
        self.trace.append((self.state, action, result[1], result[0], result[2]))
        self.state = result[0]
        return result


def is_lost(position):
    """Bouton's rule for the player to move, where taking the last loses."""
    if max(position) <= 1:
        return sum(position) % 2 == 1
    return np.bitwise_xor.reduce(position) == 0


def version_space(examples, labels):
    """Both boundaries, from every conjunction. `None` covers nothing."""
    domains = [sorted({example[n] for example in examples}) for n in range(len(examples[0]))]
    hypotheses = [None, *product(*(["?", *domain] for domain in domains))]
    agreeing = [
        h for h in hypotheses if all(covers(h, e) == y for e, y in zip(examples, labels, strict=True))
    ]

    def is_above(upper, lower):
        return upper != lower and (lower is None or covers(upper, lower))

    specific = {h for h in agreeing if not any(is_above(h, other) for other in agreeing)}
    general = {h for h in agreeing if not any(is_above(other, h) for other in agreeing)}
    return specific, general, agreeing


def covers(hypothesis, example):
    return hypothesis is not None and all(h in ("?", e) for h, e in zip(hypothesis, example, strict=True))
