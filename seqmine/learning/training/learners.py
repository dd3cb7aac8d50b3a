"""Q-learning, SARSA and learning from final results, in one compiled loop.

A learner meets the environment only through the outcomes that are drawn for it.
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats, Indexes, Int64s
from seqmine.kernels.bits import prefetch
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.learning.environments.environment import END
from seqmine.learning.environments.simulator import (
    FOR_ACTION,
    FOR_EXPLORING,
    Simulator,
    draw_place,
    draw_start,
    episode_key,
    outcome_at,
    random_below,
    random_bits,
    signed,
    uniform,
    unsigned,
)
from seqmine.learning.training.q_table import TIED, Memory, entry_count, entry_of, rank, rank_again

Q_LEARNING, SARSA, STATE_VALUES = range(3)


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


class Progress(NamedTuple):
    """Totals since a learner began."""

    turn: int
    episode: int


@lean_kernel
def play_episodes(
    simulator: Simulator,
    memory: Memory,
    positions: Positions,
    rule: Rule,
    seed_key: int,
    begun: Progress,
    bound: Progress,
) -> tuple[int, int, float]:
    """Whole episodes, until either bound is reached. Gives the progress, and the reward earned."""
    turn, episode = begun
    earned, scouted = 0.0, episode
    while turn < bound.turn and episode < bound.episode:
        if len(memory.scouts) and episode == scouted:
            _scout(simulator, memory, rule, seed_key, episode)
            scouted += len(memory.scouts)
        key = episode_key(seed_key, episode, turn)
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
            previous = observation
            state, reward = outcome_at(simulator, draw_place(simulator, state, pick, key, turn))
            earned += reward
            turn += 1
        if state == END:
            _credit_result(positions, rule, moves, reward)
        episode += 1
    return turn, episode, earned


@lean_kernel
def respond(
    memory: Memory, rule: Rule, previous: int, pick: int, reward: float, observation: int, key: int, turn: int
) -> int:
    """One turn of the loop, for an environment that Python steps."""
    return _respond(memory, rule, previous, pick, reward, observation, key, turn)


@lean_step
def _scout(simulator: Simulator, memory: Memory, rule: Rule, seed_key: int, first_episode: int) -> None:
    """Rehearse the coming episodes side by side, only to bring what they will read into the cache.

    Within an episode each read waits for the one before. Those of different episodes can wait together.
    """
    at = memory.scouts  # A state, or between the two loops a place in the lottery. Either may be END.
    for scout in range(len(at)):
        at[scout] = draw_start(simulator, episode_key(seed_key, first_episode + scout, 0), 0)
    for turn in range(rule.time_limit):
        for scout in range(len(at)):
            if at[scout] != END:
                key = episode_key(seed_key, first_episode + scout, 0)
                observation = signed(simulator.observations[unsigned(at[scout])])
                pick = _choose(memory, rule, observation, key, turn)
                entry = signed(entry_of(memory, observation, pick))
                prefetch(memory.values.view(np.uint32), 2 * entry)
                prefetch(memory.updates.view(np.uint32), 2 * entry)
                prefetch(memory.best_values.view(np.uint32), 2 * observation)
                at[scout] = draw_place(simulator, at[scout], pick, key, turn)
        for scout in range(len(at)):
            if at[scout] != END:
                at[scout] = outcome_at(simulator, at[scout])[0]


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
        memory.visits[unsigned(observation)] += 1
        future = memory.best_values[unsigned(observation)]
        if rule.algorithm == SARSA:
            future = memory.values[entry_of(memory, observation, next_pick)]
    if previous != END and rule.algorithm != STATE_VALUES:
        target = reward + rule.carry * future
        _update(memory.values, memory.updates, entry_of(memory, previous, pick), target, rule.learning_rate)
        rank_again(memory, previous, pick)
    return next_pick


@lean_step
def _update(values: Floats, updates: Int64s, at: int, target: float, learning_rate: Rate) -> None:
    rate = _rate_after(learning_rate, updates[at])
    values[at] = (1 - rate) * values[at] + rate * target
    updates[at] += 1


@lean_step
def _choose(memory: Memory, rule: Rule, observation: int, key: int, turn: int) -> int:
    visits = memory.visits[unsigned(observation)]
    is_due = rule.random_every > 0 and (turn + 1) % rule.random_every == 0
    if is_due or _is_below(uniform(key, turn, FOR_EXPLORING), rule.epsilon, visits):
        return random_below(entry_count(memory, observation), key, turn, FOR_ACTION)
    if rule.noise.initial > 0:
        noise_key = key ^ random_bits(key, turn, FOR_ACTION)
        return _noisy_best(memory, observation, _rate_after(rule.noise, visits), noise_key)
    pick = signed(memory.best_picks[unsigned(observation)])
    return _any_best(memory, observation, key, turn) if pick == TIED else pick


@lean_step
def _any_best(memory: Memory, observation: int, key: int, turn: int) -> int:
    """Tied entries are equally likely: always taking the first would never leave a corner of zeros."""
    best_value, ties = memory.best_values[unsigned(observation)], 0
    for other in range(entry_count(memory, observation)):
        ties += signed(memory.values[entry_of(memory, observation, other)] == best_value)
    skip, pick = random_below(ties, key, turn, FOR_ACTION), 0
    for other in range(entry_count(memory, observation) - 1):
        skip -= signed(memory.values[entry_of(memory, observation, other)] == best_value)
        pick += signed(skip >= 0)
    return pick


@lean_step
def _noisy_best(memory: Memory, observation: int, deviation: float, key: int) -> int:
    best_pick, greatest = 0, -math.inf
    for pick in range(entry_count(memory, observation)):
        radius = math.sqrt(-2 * math.log(1 - uniform(key, pick, 0)))
        normal = radius * math.cos(2 * math.pi * uniform(key, pick, 1))
        noisy = memory.values[entry_of(memory, observation, pick)] + deviation * normal
        if noisy > greatest:
            best_pick, greatest = pick, noisy
    return best_pick


@lean_step
def _look_ahead(memory: Memory, positions: Positions, observation: int) -> None:
    """Value each move as the position that it leaves."""
    for pick in range(entry_count(memory, observation)):
        entry = entry_of(memory, observation, pick)
        memory.values[entry] = positions.values[positions.after[entry]]
    rank(memory, observation)


@lean_step
def _remember_move(memory: Memory, positions: Positions, observation: int, pick: int, moves: int) -> int:
    """Gives the trail's length. A result says nothing of the moves before one that was knowingly worse."""
    entry = entry_of(memory, observation, pick)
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
def _rate_after(rate: Rate, visits: int) -> float:
    decayed = rate.initial / (1 + visits * rate.decay)
    return decayed if decayed > rate.floor else rate.floor


@lean_step
def _is_below(chance: float, rate: Rate, visits: int) -> bool:
    """`chance < _rate_after(rate, visits)`, without making the next step wait for a division."""
    return chance < rate.floor or chance * (1 + visits * rate.decay) < rate.initial
