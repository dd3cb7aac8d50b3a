"""Drawing from an environment's table.

A random number is a hash of a seed, a turn and a purpose. So there is no generator to save when training
pauses, and policies that are compared meet the same luck on the same turn.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from seqmine.arrays import Floats, Int32s, Int64s
from seqmine.compiled import lean_kernel, lean_step
from seqmine.learning.environment import Dynamics

Indexes = NDArray[np.uint32]
"""Unsigned, which spares every look-up in a kernel the test for a negative index."""

signed = cast(Callable[[Any], int], np.int64)
"""In a kernel `int` keeps an integer's width and sign, and mixing the signs gives a float."""
unsigned = cast(Callable[[Any], int], np.uint32)

FOR_START, FOR_OUTCOME, FOR_EXPLORING, FOR_ACTION = range(4)
FOR_TRAINING, FOR_VALUES, FOR_ROLLOUTS = range(3)
"""A seed's streams."""
_PURPOSES = 4
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Lottery(NamedTuple):
    """Walker's alias tables, for a draw in constant time: take a group's cell at random, then one side."""

    splits: Int64s
    """(cells) The share of the cell that its first side has, out of 2**32."""
    sides: Indexes
    """(2 * cells) What each side stands for."""


class Simulator(NamedTuple):
    """`Dynamics`, with lotteries in place of probabilities."""

    choice_starts: Indexes
    outcome_starts: Indexes
    outcomes: Lottery
    next_states: Int32s
    rewards: Floats
    start: Lottery
    observations: Indexes


def simulator_of(dynamics: Dynamics, *, random_starts: bool = False) -> Simulator:
    states = len(dynamics.start)
    start = np.full(states, 1 / states) if random_starts else dynamics.start
    begins = np.flatnonzero(start)
    splits, sides = _lottery(start[begins], np.array([0, len(begins)]))
    return Simulator(
        dynamics.choice_starts.astype(np.uint32),
        dynamics.outcome_starts.astype(np.uint32),
        _lottery(dynamics.probabilities, dynamics.outcome_starts),
        dynamics.next_states,
        dynamics.rewards,
        Lottery(splits, begins[sides].astype(np.uint32)),
        dynamics.observations.astype(np.uint32),
    )


def key_of(seed: int, stream: int) -> int:
    """What `uniform` takes for a seed. Streams are independent."""
    return int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]) >> 1


@lean_step
def uniform(key: int, turn: int, purpose: int) -> float:
    """In [0, 1)."""
    return random_bits(key, turn, purpose) * 2.0**-32


@lean_step
def random_below(count: int, key: int, turn: int, purpose: int) -> int:
    return (random_bits(key, turn, purpose) * count) >> 32


@lean_step
def random_bits(key: int, turn: int, purpose: int) -> int:
    """32 bits of the SplitMix64 generator's number at that place."""
    bits = np.uint64(key) + np.uint64(turn * _PURPOSES + purpose) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return signed(bits >> np.uint64(32))


@lean_step
def draw_start(simulator: Simulator, key: int, turn: int) -> int:
    return _draw(simulator.start, 0, len(simulator.start.splits), random_bits(key, turn, FOR_START))


@lean_step
def draw_outcome(simulator: Simulator, state: int, pick: int, key: int, turn: int) -> int:
    """The outcome of the state's `pick`-th choice."""
    choice = signed(simulator.choice_starts[unsigned(state)]) + pick
    if len(simulator.rewards) == len(simulator.outcome_starts) - 1:
        return choice  # Nothing here is left to chance.
    first = signed(simulator.outcome_starts[unsigned(choice)])
    count = signed(simulator.outcome_starts[unsigned(choice + 1)]) - first
    return _draw(simulator.outcomes, first, count, random_bits(key, turn, FOR_OUTCOME))


@lean_step
def _draw(lottery: Lottery, first: int, count: int, bits: int) -> int:
    """Arithmetic in place of a branch, which a processor could not predict."""
    place = bits * count
    cell = first + (place >> 32)
    is_second = place & 0xFFFFFFFF >= lottery.splits[unsigned(cell)]
    return signed(lottery.sides[unsigned(2 * cell + is_second)])


def _lottery(probabilities: Floats, starts: Int64s) -> Lottery:
    splits = probabilities * np.repeat(np.diff(starts), np.diff(starts))
    sides = np.repeat(np.arange(len(splits), dtype=np.uint32), 2)
    _share_cells(splits, sides, starts)
    return Lottery(np.rint(splits * 2.0**32).astype(np.int64), sides)


@lean_kernel
def _share_cells(splits: Floats, sides: Indexes, starts: Int64s) -> None:
    """Top up each cell that is under 1 from one that is over, which may then be under itself."""
    for group in range(len(starts) - 1):
        giver, stop = starts[group], starts[group + 1]
        for scanned in range(starts[group], stop):
            taker = scanned
            while taker <= scanned and splits[taker] < 1:
                while giver < stop and splits[giver] < 1:
                    giver += 1
                if giver == stop:
                    break
                sides[2 * taker + 1] = giver
                splits[giver] -= 1 - splits[taker]
                taker = giver
