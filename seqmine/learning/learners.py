"""Q-learning, SARSA and learning from final results, in one compiled loop.

A learner meets the environment only through the outcomes that are drawn for it.
"""

import math
from typing import NamedTuple

from seqmine.arrays import Floats, Int64s
from seqmine.compiled import lean_kernel, lean_step
from seqmine.learning.environment import END
from seqmine.learning.simulator import (
    FOR_ACTION,
    FOR_EXPLORING,
    Indexes,
    Simulator,
    draw_outcome,
    draw_start,
    random_below,
    random_bits,
    signed,
    uniform,
    unsigned,
)

Q_LEARNING, SARSA, STATE_VALUES = range(3)
_TIED = -1


class Rate(NamedTuple):
    """After n visits: `max(floor, initial / (1 + n * decay))`."""

    initial: float
    decay: float = 0.0
    floor: float = 0.0


class Rule(NamedTuple):
    algorithm: int
    carry: float
    """What the next state's value counts for: the discount, negated where the opponent moves next."""
    learning_rate: Rate
    epsilon: Rate
    noise: Rate
    random_every: int
    """0 for never."""
    time_limit: int


class Memory(NamedTuple):
    """What one learner has learned. Kernels change it in place."""

    starts: Indexes
    """(observations + 1) As in `Menu`."""
    values: Floats
    """(entries) Q."""
    updates: Int64s
    """(entries)"""
    visits: Int64s
    """(observations)"""
    best_values: Floats
    """(observations) The greatest value of each. Kept up to date, so that no step waits for a search."""
    best_picks: Int64s
    """(observations) Which entry has it, or `_TIED`."""


class Positions(NamedTuple):
    """What a learner of state values keeps besides. Empty for the others."""

    after: Indexes
    """(entries) The position that each move leaves: the rules of the game."""
    values: Floats
    """(positions) For the player who has just moved there."""
    updates: Int64s
    """(positions)"""
    trail: Int64s
    """(time limit) Room for the positions of the game under way."""


class Stint(NamedTuple):
    """Whole episodes from `turn` on, until either bound is reached."""

    key: int
    turn: int
    last_turn: int
    most_episodes: int


@lean_kernel
def play_episodes(
    simulator: Simulator, memory: Memory, positions: Positions, rule: Rule, stint: Stint
) -> tuple[int, int, float]:
    """Gives the turn reached, the episodes played and the reward earned."""
    key, turn, last_turn, most_episodes = stint
    episodes, earned = 0, 0.0
    while turn < last_turn and episodes < most_episodes:
        state = draw_start(simulator, key, turn)
        previous, pick, reward, moves = END, 0, 0.0, 0
        cut_off = turn + rule.time_limit
        while True:
            observation = END if state == END else signed(simulator.observations[unsigned(state)])
            if rule.algorithm == STATE_VALUES and state != END:
                _look_ahead(memory, positions, observation)
            pick = _respond(memory, rule, previous, pick, reward, observation, key, turn)
            if state == END or turn == cut_off:
                break
            if rule.algorithm == STATE_VALUES:
                moves = _remember_move(memory, positions, observation, pick, moves)
            outcome = unsigned(draw_outcome(simulator, state, pick, key, turn))
            previous, state = observation, signed(simulator.next_states[outcome])
            reward = simulator.rewards[outcome]
            earned += reward
            turn += 1
        if state == END:
            _credit_result(positions, rule, moves, reward)
        episodes += 1
    return turn, episodes, earned


@lean_kernel
def respond(
    memory: Memory, rule: Rule, previous: int, pick: int, reward: float, observation: int, key: int, turn: int
) -> int:
    """One turn of the loop, for an environment that Python steps."""
    return _respond(memory, rule, previous, pick, reward, observation, key, turn)


@lean_kernel
def rank_all(memory: Memory) -> None:
    """Fill in `best_values` and `best_picks`."""
    for observation in range(len(memory.visits)):
        _rank(memory, observation)


@lean_step
def _respond(
    memory: Memory, rule: Rule, previous: int, pick: int, reward: float, observation: int, key: int, turn: int
) -> int:
    """Give the pick for `observation`, and learn from the step that led there: `pick` at `previous`.

    `previous` is `END` before the first step, and `observation` after an ending. A cut-off episode passes
    its last observation like any other, so the value of what would have followed still counts.
    """
    next_pick, future = 0, 0.0
    if observation != END:
        next_pick = _choose(memory, rule, observation, key, turn)
        future = memory.best_values[unsigned(observation)]
        if rule.algorithm == SARSA:
            future = memory.values[_entry(memory, observation, next_pick)]
    if previous != END and rule.algorithm != STATE_VALUES:
        target = reward + rule.carry * future
        _update(memory.values, memory.updates, _entry(memory, previous, pick), target, rule.learning_rate)
        _rank(memory, previous)
    return next_pick


@lean_step
def _update(values: Floats, updates: Int64s, at: int, target: float, learning_rate: Rate) -> None:
    rate = _rate_after(learning_rate, updates[at])
    values[at] = (1 - rate) * values[at] + rate * target
    updates[at] += 1


@lean_step
def _choose(memory: Memory, rule: Rule, observation: int, key: int, turn: int) -> int:
    visits = memory.visits[unsigned(observation)]
    memory.visits[unsigned(observation)] = visits + 1
    is_due = rule.random_every > 0 and (turn + 1) % rule.random_every == 0
    if is_due or _is_below(uniform(key, turn, FOR_EXPLORING), rule.epsilon, visits):
        return random_below(_count(memory, observation), key, turn, FOR_ACTION)
    if rule.noise.initial > 0:
        noise_key = key ^ random_bits(key, turn, FOR_ACTION)
        return _noisy_best(memory, observation, _rate_after(rule.noise, visits), noise_key)
    pick = signed(memory.best_picks[unsigned(observation)])
    return _any_best(memory, observation, key, turn) if pick == _TIED else pick


@lean_step
def _rank(memory: Memory, observation: int) -> None:
    first, count = _entry(memory, observation, 0), _count(memory, observation)
    best_value, best_pick = memory.values[first], 0
    for pick in range(1, count):
        value = memory.values[unsigned(first + pick)]
        best_pick = pick if value > best_value else best_pick | -signed(value == best_value)
        best_value = value if value > best_value else best_value
    memory.best_values[unsigned(observation)] = best_value
    memory.best_picks[unsigned(observation)] = best_pick


@lean_step
def _any_best(memory: Memory, observation: int, key: int, turn: int) -> int:
    """Tied entries are equally likely: always taking the first would never leave a corner of zeros."""
    best_value, ties = memory.best_values[unsigned(observation)], 0
    for other in range(_count(memory, observation)):
        ties += signed(memory.values[_entry(memory, observation, other)] == best_value)
    skip, pick = random_below(ties, key, turn, FOR_ACTION), 0
    for other in range(_count(memory, observation) - 1):
        skip -= signed(memory.values[_entry(memory, observation, other)] == best_value)
        pick += signed(skip >= 0)
    return pick


@lean_step
def _noisy_best(memory: Memory, observation: int, deviation: float, key: int) -> int:
    best_pick, greatest = 0, -math.inf
    for pick in range(_count(memory, observation)):
        radius = math.sqrt(-2 * math.log(1 - uniform(key, pick, 0)))
        normal = radius * math.cos(2 * math.pi * uniform(key, pick, 1))
        noisy = memory.values[_entry(memory, observation, pick)] + deviation * normal
        if noisy > greatest:
            best_pick, greatest = pick, noisy
    return best_pick


@lean_step
def _look_ahead(memory: Memory, positions: Positions, observation: int) -> None:
    """Value each move as the position that it leaves."""
    for pick in range(_count(memory, observation)):
        entry = _entry(memory, observation, pick)
        memory.values[entry] = positions.values[positions.after[entry]]
    _rank(memory, observation)


@lean_step
def _remember_move(memory: Memory, positions: Positions, observation: int, pick: int, moves: int) -> int:
    """Gives the trail's length. A result says nothing of the moves before one that was knowingly worse."""
    entry = _entry(memory, observation, pick)
    if memory.values[entry] < memory.best_values[observation]:
        moves = 0
    positions.trail[moves] = positions.after[entry]
    return moves + 1


@lean_step
def _credit_result(positions: Positions, rule: Rule, moves: int, result: float) -> None:
    for move in range(moves - 1, -1, -1):
        _update(positions.values, positions.updates, positions.trail[move], result, rule.learning_rate)
        result *= rule.carry


@lean_step
def _entry(memory: Memory, observation: int, pick: int) -> int:
    return unsigned(signed(memory.starts[unsigned(observation)]) + pick)


@lean_step
def _count(memory: Memory, observation: int) -> int:
    return signed(memory.starts[unsigned(observation + 1)]) - signed(memory.starts[unsigned(observation)])


@lean_step
def _rate_after(rate: Rate, visits: int) -> float:
    decayed = rate.initial / (1 + visits * rate.decay)
    return decayed if decayed > rate.floor else rate.floor


@lean_step
def _is_below(chance: float, rate: Rate, visits: int) -> bool:
    """`chance < _rate_after(rate, visits)`, without making the next step wait for a division."""
    return chance < rate.floor or chance * (1 + visits * rate.decay) < rate.initial
