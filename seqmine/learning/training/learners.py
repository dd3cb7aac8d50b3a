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
from seqmine.learning.training.q_table import TIED, QTable, entry_count, entry_of, rank, rank_again

Q_LEARNING, SARSA, STATE_VALUES = range(3)


class DecayingRate(NamedTuple):
    """After n visits: `max(floor, initial / (1 + n * decay))`."""

    initial: float
    decay: float = 0.0
    floor: float = 0.0


class UpdateRule(NamedTuple):
    algorithm: int
    signed_discount: float
    """What the next state's value counts for: the discount, negated where the opponent moves next."""
    learning_rate: DecayingRate
    epsilon: DecayingRate
    noise: DecayingRate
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
    played: Int64s
    """(time limit) Room for the positions of the game under way."""


class TrainingTime(NamedTuple):
    """Totals since a learner began."""

    turn: int
    episode: int


@lean_kernel
def play_episodes(
    simulator: Simulator,
    q_table: QTable,
    positions: Positions,
    rule: UpdateRule,
    seed_key: int,
    begun: TrainingTime,
    bound: TrainingTime,
) -> tuple[int, int, float]:
    """Whole episodes, until either bound is reached. Gives the progress, and the reward earned."""
    turn, episode = begun
    earned, prefetched_to = 0.0, episode
    while turn < bound.turn and episode < bound.episode:
        if len(q_table.prefetched) and episode == prefetched_to:
            _prefetch_episodes(simulator, q_table, rule, seed_key, episode)
            prefetched_to += len(q_table.prefetched)
        key = episode_key(seed_key, episode, turn)
        state = draw_start(simulator, key, turn)
        previous, action_index, reward, moves = END, 0, 0.0, 0
        cut_off = turn + rule.time_limit
        while True:
            observation = END if state == END else signed(simulator.observations[unsigned(state)])
            if rule.algorithm == STATE_VALUES and state != END:
                _look_ahead(q_table, positions, observation)
            action_index = _act_and_learn(
                q_table, rule, previous, action_index, reward, observation, key, turn
            )
            if state == END or turn == cut_off:
                break
            if rule.algorithm == STATE_VALUES:
                moves = _remember_move(q_table, positions, observation, action_index, moves)
            previous = observation
            state, reward = outcome_at(simulator, draw_place(simulator, state, action_index, key, turn))
            earned += reward
            turn += 1
        if state == END:
            _credit_result(positions, rule, moves, reward)
        episode += 1
    return turn, episode, earned


@lean_kernel
def act_and_learn(
    q_table: QTable,
    rule: UpdateRule,
    previous: int,
    action_index: int,
    reward: float,
    observation: int,
    key: int,
    turn: int,
) -> int:
    """One turn of the loop, for an environment that Python steps."""
    return _act_and_learn(q_table, rule, previous, action_index, reward, observation, key, turn)


@lean_step
def _prefetch_episodes(
    simulator: Simulator, q_table: QTable, rule: UpdateRule, seed_key: int, first_episode: int
) -> None:
    """Step through the coming episodes side by side without learning, to bring what they will read into the cache.

    Within an episode each read waits for the one before. Those of different episodes can wait together.
    """
    # Each is a state, or between the two loops a place in the alias table. Either may be END.
    at = q_table.prefetched
    for ahead in range(len(at)):
        at[ahead] = draw_start(simulator, episode_key(seed_key, first_episode + ahead, 0), 0)
    for turn in range(rule.time_limit):
        for ahead in range(len(at)):
            if at[ahead] != END:
                key = episode_key(seed_key, first_episode + ahead, 0)
                observation = signed(simulator.observations[unsigned(at[ahead])])
                action_index = _choose(q_table, rule, observation, key, turn)
                entry = signed(entry_of(q_table, observation, action_index))
                prefetch(q_table.values.view(np.uint32), 2 * entry)
                prefetch(q_table.updates.view(np.uint32), 2 * entry)
                prefetch(q_table.best_values.view(np.uint32), 2 * observation)
                at[ahead] = draw_place(simulator, at[ahead], action_index, key, turn)
        for ahead in range(len(at)):
            if at[ahead] != END:
                at[ahead] = outcome_at(simulator, at[ahead])[0]


@lean_step
def _act_and_learn(
    q_table: QTable,
    rule: UpdateRule,
    previous: int,
    action_index: int,
    reward: float,
    observation: int,
    key: int,
    turn: int,
) -> int:
    """Give the action index for `observation`, and learn from the step that led there: `action_index` at `previous`.

    `previous` is `END` before the first step, and `observation` after an ending. A cut-off episode passes
    its last observation like any other, so the value of what would have followed still counts.
    """
    next_index, future = 0, 0.0
    if observation != END:
        next_index = _choose(q_table, rule, observation, key, turn)
        q_table.visits[unsigned(observation)] += 1
        future = q_table.best_values[unsigned(observation)]
        if rule.algorithm == SARSA:
            future = q_table.values[entry_of(q_table, observation, next_index)]
    if previous != END and rule.algorithm != STATE_VALUES:
        target = reward + rule.signed_discount * future
        _update(
            q_table.values,
            q_table.updates,
            entry_of(q_table, previous, action_index),
            target,
            rule.learning_rate,
        )
        rank_again(q_table, previous, action_index)
    return next_index


@lean_step
def _update(values: Floats, updates: Int64s, at: int, target: float, learning_rate: DecayingRate) -> None:
    rate = _rate_after(learning_rate, updates[at])
    values[at] = (1 - rate) * values[at] + rate * target
    updates[at] += 1


@lean_step
def _choose(q_table: QTable, rule: UpdateRule, observation: int, key: int, turn: int) -> int:
    visits = q_table.visits[unsigned(observation)]
    is_due = rule.random_every > 0 and (turn + 1) % rule.random_every == 0
    if is_due or _is_below(uniform(key, turn, FOR_EXPLORING), rule.epsilon, visits):
        return random_below(entry_count(q_table, observation), key, turn, FOR_ACTION)
    if rule.noise.initial > 0:
        noise_key = key ^ random_bits(key, turn, FOR_ACTION)
        return _noisy_best(q_table, observation, _rate_after(rule.noise, visits), noise_key)
    action_index = signed(q_table.greedy_actions[unsigned(observation)])
    return _any_best(q_table, observation, key, turn) if action_index == TIED else action_index


@lean_step
def _any_best(q_table: QTable, observation: int, key: int, turn: int) -> int:
    """Tied entries are equally likely: always taking the first would never leave a corner of zeros."""
    best_value, ties = q_table.best_values[unsigned(observation)], 0
    for other in range(entry_count(q_table, observation)):
        ties += signed(q_table.values[entry_of(q_table, observation, other)] == best_value)
    skip, action_index = random_below(ties, key, turn, FOR_ACTION), 0
    for other in range(entry_count(q_table, observation) - 1):
        skip -= signed(q_table.values[entry_of(q_table, observation, other)] == best_value)
        action_index += signed(skip >= 0)
    return action_index


@lean_step
def _noisy_best(q_table: QTable, observation: int, deviation: float, key: int) -> int:
    best_index, greatest = 0, -math.inf
    for action_index in range(entry_count(q_table, observation)):
        radius = math.sqrt(-2 * math.log(1 - uniform(key, action_index, 0)))
        normal = radius * math.cos(2 * math.pi * uniform(key, action_index, 1))
        noisy = q_table.values[entry_of(q_table, observation, action_index)] + deviation * normal
        if noisy > greatest:
            best_index, greatest = action_index, noisy
    return best_index


@lean_step
def _look_ahead(q_table: QTable, positions: Positions, observation: int) -> None:
    """Value each move as the position that it leaves."""
    for action_index in range(entry_count(q_table, observation)):
        entry = entry_of(q_table, observation, action_index)
        q_table.values[entry] = positions.values[positions.after[entry]]
    rank(q_table, observation)


@lean_step
def _remember_move(
    q_table: QTable, positions: Positions, observation: int, action_index: int, moves: int
) -> int:
    """Gives how many are remembered. A result says nothing of the moves before one that was knowingly worse."""
    entry = entry_of(q_table, observation, action_index)
    if q_table.values[entry] < q_table.best_values[observation]:
        moves = 0
    positions.played[moves] = positions.after[entry]
    return moves + 1


@lean_step
def _credit_result(positions: Positions, rule: UpdateRule, moves: int, result: float) -> None:
    for move in range(moves - 1, -1, -1):
        _update(positions.values, positions.updates, positions.played[move], result, rule.learning_rate)
        result *= rule.signed_discount


@lean_step
def _rate_after(rate: DecayingRate, visits: int) -> float:
    decayed = rate.initial / (1 + visits * rate.decay)
    return decayed if decayed > rate.floor else rate.floor


@lean_step
def _is_below(chance: float, rate: DecayingRate, visits: int) -> bool:
    """`chance < _rate_after(rate, visits)`, without making the next step wait for a division."""
    return chance < rate.floor or chance * (1 + visits * rate.decay) < rate.initial
