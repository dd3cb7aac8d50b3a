"""What one learner has learned, with each observation's best entry always at hand."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.learning.environments.simulator import signed, unsigned
from seqmine.learning.policy import Policy

TIED = -1
_FEW_ENTRIES = 16
"""So few are quicker to scan than to keep in a tournament."""


class QTable(NamedTuple):
    """Kernels change it in place."""

    starts: Indexes
    """(observations + 1) As in `ActionSpace`."""
    values: Floats
    """(entries) Q."""
    updates: Int64s
    """(entries)"""
    visits: Int64s
    """(observations)"""
    best_values: Floats
    """(observations) The greatest value of each."""
    greedy_actions: Int64s
    """(observations) Which entry has it, or `TIED`."""
    winning_values: Floats
    """(entries) Where an observation has n entries, and n is not few, a tournament tree among them:
    match m, from 1, is between the winners of 2m and 2m + 1, and n + p stands for entry p itself."""
    winning_indexes: Int64s
    """(entries) Likewise."""
    prefetched: Int64s
    """The states of the episodes whose reads are being prefetched. Their number changes no result."""


def q_table_of(policy: Policy, prefetched: int) -> QTable:
    observations, entries = len(policy.visits), len(policy.values)
    q_table = QTable(
        starts=policy.space.starts.astype(np.uint32),
        values=np.array(policy.values, np.float64),
        updates=policy.updates.copy(),
        visits=policy.visits.copy(),
        best_values=np.empty(observations),
        greedy_actions=np.empty(observations, np.int64),
        winning_values=np.empty(entries),
        winning_indexes=np.empty(entries, np.int64),
        prefetched=np.empty(prefetched, np.int64),
    )
    _rank_all(q_table)
    return q_table


@lean_step
def entry_of(q_table: QTable, observation: int, action_index: int) -> int:
    return unsigned(signed(q_table.starts[unsigned(observation)]) + action_index)


@lean_step
def entry_count(q_table: QTable, observation: int) -> int:
    return signed(q_table.starts[unsigned(observation + 1)]) - signed(q_table.starts[unsigned(observation)])


@lean_step
def rank(q_table: QTable, observation: int) -> None:
    """Find the best entry by a scan, which leaves the tournament as it was."""
    first = entry_of(q_table, observation, 0)
    best = q_table.values[first], 0
    for action_index in range(1, entry_count(q_table, observation)):
        best = _better(best, (q_table.values[unsigned(first + action_index)], action_index))
    q_table.best_values[unsigned(observation)], q_table.greedy_actions[unsigned(observation)] = best


@lean_step
def rank_again(q_table: QTable, observation: int, action_index: int) -> None:
    """Find the best entry after a change to this one alone."""
    count = entry_count(q_table, observation)
    if count <= _FEW_ENTRIES:
        rank(q_table, observation)
        return
    match = count + action_index
    while match > 1:
        match >>= 1
        _play_match(q_table, observation, match)
    q_table.best_values[observation], q_table.greedy_actions[observation] = _winner(q_table, observation, 1)


@lean_kernel
def _rank_all(q_table: QTable) -> None:
    for observation in range(len(q_table.visits)):
        rank(q_table, observation)
        if entry_count(q_table, observation) > _FEW_ENTRIES:
            for match in range(entry_count(q_table, observation) - 1, 0, -1):
                _play_match(q_table, observation, match)


@lean_step
def _play_match(q_table: QTable, observation: int, match: int) -> None:
    at = entry_of(q_table, observation, match)
    one, other = _winner(q_table, observation, 2 * match), _winner(q_table, observation, 2 * match + 1)
    q_table.winning_values[at], q_table.winning_indexes[at] = _better(one, other)


@lean_step
def _winner(q_table: QTable, observation: int, match: int) -> tuple[float, int]:
    action_index = match - entry_count(q_table, observation)
    if action_index >= 0:
        return q_table.values[entry_of(q_table, observation, action_index)], action_index
    at = entry_of(q_table, observation, match)
    return q_table.winning_values[at], q_table.winning_indexes[at]


@lean_step
def _better(one: tuple[float, int], other: tuple[float, int]) -> tuple[float, int]:
    """Of two values with their action indexes. `TIED` has every bit set, which spares a branch."""
    action_index = other[1] if other[0] > one[0] else one[1] | -signed(other[0] == one[0])
    return other[0] if other[0] > one[0] else one[0], action_index
