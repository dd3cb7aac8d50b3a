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


class Memory(NamedTuple):
    """Kernels change it in place."""

    starts: Indexes
    """(observations + 1) As in `Menu`."""
    values: Floats
    """(entries) Q."""
    updates: Int64s
    """(entries)"""
    visits: Int64s
    """(observations)"""
    best_values: Floats
    """(observations) The greatest value of each."""
    best_picks: Int64s
    """(observations) Which entry has it, or `TIED`."""
    winning_values: Floats
    """(entries) Where an observation has n entries, and n is not few, a knockout tournament among them:
    match m, from 1, is between the winners of 2m and 2m + 1, and n + p stands for entry p itself."""
    winning_picks: Int64s
    """(entries) Likewise."""
    scouts: Int64s
    """Room to rehearse this many episodes, which changes no result."""


def memory_of(policy: Policy, scouts: int) -> Memory:
    observations, entries = len(policy.visits), len(policy.values)
    memory = Memory(
        policy.menu.starts.astype(np.uint32),
        np.array(policy.values, np.float64),
        policy.updates.copy(),
        policy.visits.copy(),
        np.empty(observations),
        np.empty(observations, np.int64),
        np.empty(entries),
        np.empty(entries, np.int64),
        np.empty(scouts, np.int64),
    )
    _rank_all(memory)
    return memory


@lean_step
def entry_of(memory: Memory, observation: int, pick: int) -> int:
    return unsigned(signed(memory.starts[unsigned(observation)]) + pick)


@lean_step
def entry_count(memory: Memory, observation: int) -> int:
    return signed(memory.starts[unsigned(observation + 1)]) - signed(memory.starts[unsigned(observation)])


@lean_step
def rank(memory: Memory, observation: int) -> None:
    """Find the best entry by a scan, which leaves the tournament as it was."""
    first = entry_of(memory, observation, 0)
    best = memory.values[first], 0
    for pick in range(1, entry_count(memory, observation)):
        best = _better(best, (memory.values[unsigned(first + pick)], pick))
    memory.best_values[unsigned(observation)], memory.best_picks[unsigned(observation)] = best


@lean_step
def rank_again(memory: Memory, observation: int, pick: int) -> None:
    """Find the best entry after a change to this one alone."""
    count = entry_count(memory, observation)
    if count <= _FEW_ENTRIES:
        rank(memory, observation)
        return
    match = count + pick
    while match > 1:
        match >>= 1
        _play_match(memory, observation, match)
    memory.best_values[observation], memory.best_picks[observation] = _winner(memory, observation, 1)


@lean_kernel
def _rank_all(memory: Memory) -> None:
    for observation in range(len(memory.visits)):
        rank(memory, observation)
        if entry_count(memory, observation) > _FEW_ENTRIES:
            for match in range(entry_count(memory, observation) - 1, 0, -1):
                _play_match(memory, observation, match)


@lean_step
def _play_match(memory: Memory, observation: int, match: int) -> None:
    at = entry_of(memory, observation, match)
    one, other = _winner(memory, observation, 2 * match), _winner(memory, observation, 2 * match + 1)
    memory.winning_values[at], memory.winning_picks[at] = _better(one, other)


@lean_step
def _winner(memory: Memory, observation: int, match: int) -> tuple[float, int]:
    pick = match - entry_count(memory, observation)
    if pick >= 0:
        return memory.values[entry_of(memory, observation, pick)], pick
    at = entry_of(memory, observation, match)
    return memory.winning_values[at], memory.winning_picks[at]


@lean_step
def _better(one: tuple[float, int], other: tuple[float, int]) -> tuple[float, int]:
    """Of two values with their picks. `TIED` has every bit set, which spares a branch."""
    pick = other[1] if other[0] > one[0] else one[1] | -signed(other[0] == one[0])
    return other[0] if other[0] > one[0] else one[0], pick
