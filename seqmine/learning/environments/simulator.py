"""Drawing from an environment's table.

A random number is a hash of a seed, an episode, a step and a purpose. So there is no generator to save when
training pauses, policies that are compared get the same numbers, and an episode's numbers are known in advance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from seqmine.kernels.arrays import Array, Floats, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.kernels.random import INCREMENT, mix
from seqmine.learning.environments.environment import Dynamics

signed = cast(Callable[[Any], int], np.int64)
"""In a kernel `int` keeps an integer's width and sign, and mixing the signs gives a float."""
unsigned = cast(Callable[[Any], int], np.uint32)

FOR_START, FOR_OUTCOME, FOR_EXPLORING, FOR_ACTION = range(4)
FOR_TRAINING, FOR_VALUES, FOR_ROLLOUTS = range(3)
"""A seed's streams."""
_PURPOSES = 4
_TURNS_AN_EPISODE = 10_000_019
"""More than any time limit."""

SIDE = np.dtype([("reward", np.float64), ("next_state", np.int32), ("split", np.uint32)])
"""Outcomes are drawn from Walker's alias table, in constant time: take a cell at random, then one of its two
sides. The first has `split` out of 2**32 of the cell. A side holds its outcome, so a draw reads one cache line.
"""


class Simulator(NamedTuple):
    """`Dynamics`, with alias tables in place of probabilities."""

    choice_starts: Indexes
    cell_starts: Indexes
    """(choices + 1) Each choice's cells: one for each outcome."""
    outcomes: Array
    """(2 * cells) of `SIDE`. Where nothing is left to chance, (choices)."""
    start: Array
    """(2 * start states) of `SIDE`."""
    observations: Indexes


def simulator_of(dynamics: Dynamics, *, random_starts: bool = False) -> Simulator:
    states = len(dynamics.start)
    start = np.full(states, 1 / states) if random_starts else dynamics.start
    begins = np.flatnonzero(start)
    outcomes = _alias_table(
        dynamics.probabilities, dynamics.outcome_starts, dynamics.next_states, dynamics.rewards
    )
    is_certain = len(dynamics.rewards) == len(dynamics.outcome_starts) - 1
    return Simulator(
        choice_starts=dynamics.choice_starts.astype(np.uint32),
        cell_starts=dynamics.outcome_starts.astype(np.uint32),
        outcomes=outcomes[::2].copy() if is_certain else outcomes,
        start=_alias_table(
            start[begins], np.array([0, len(begins)]), begins.astype(np.int32), np.zeros(len(begins))
        ),
        observations=dynamics.observations.astype(np.uint32),
    )


def key_of(seed: int, stream: int) -> int:
    """What `uniform` takes for a seed. Streams are independent."""
    return int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]) >> 1


@lean_kernel
def episode_key(key: int, episode: int, first_turn: int) -> int:
    """A key whose numbers from `first_turn` on depend on the episode, and not on the turn at which it begins."""
    places = np.uint64((episode * _TURNS_AN_EPISODE - first_turn) * _PURPOSES)
    return signed(np.uint64(key) + places * INCREMENT)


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
    bits = mix(np.uint64(key) + np.uint64(turn * _PURPOSES + purpose) * INCREMENT)
    return signed(bits >> np.uint64(32))


@lean_step
def draw_start(simulator: Simulator, key: int, turn: int) -> int:
    place = random_bits(key, turn, FOR_START) * (len(simulator.start) >> 1)
    return signed(_side_at(simulator.start, place)["next_state"])


@lean_step
def draw_place(simulator: Simulator, state: int, action_index: int, key: int, turn: int) -> int:
    """Where the state's `action_index`-th choice falls in the alias table, in 2**32 parts of a cell."""
    choice = signed(simulator.choice_starts[unsigned(state)]) + action_index
    if _is_certain(simulator):
        return choice
    first = signed(simulator.cell_starts[unsigned(choice)])
    count = signed(simulator.cell_starts[unsigned(choice + 1)]) - first
    return (first << 32) + random_bits(key, turn, FOR_OUTCOME) * count


@lean_step
def outcome_at(simulator: Simulator, place: int) -> tuple[int, float]:
    """The next state and the reward."""
    sides = simulator.outcomes
    side = sides[unsigned(place)] if _is_certain(simulator) else _side_at(sides, place)
    return signed(side["next_state"]), side["reward"]


@lean_step
def _is_certain(simulator: Simulator) -> bool:
    return len(simulator.outcomes) < len(simulator.cell_starts)


@lean_step
def _side_at(sides: Array, place: int) -> Any:
    """Arithmetic in place of a branch, which a processor could not predict."""
    first = 2 * (place >> 32)
    return sides[unsigned(first + (place & 0xFFFFFFFF >= sides[unsigned(first)]["split"]))]


def _alias_table(probabilities: Floats, starts: Int64s, next_states: Array, rewards: Floats) -> Array:
    # Aligned, so that no cell lies across two cache lines.
    room = np.empty(2 * len(probabilities) + 1, SIDE)
    sides = room[1:] if room.ctypes.data % (2 * SIDE.itemsize) else room[:-1]
    shares = probabilities * np.repeat(np.diff(starts), np.diff(starts))
    aliases = np.arange(len(shares), dtype=np.uint32)
    _fill_alias_table(shares, aliases, starts)
    sides["split"][::2] = np.rint(shares * 2.0**32).clip(0, 2**32 - 1)
    for field, values in (("next_state", next_states), ("reward", rewards)):
        sides[field][::2], sides[field][1::2] = values, values[aliases]
    return sides


@lean_kernel
def _fill_alias_table(shares: Floats, aliases: Indexes, starts: Int64s) -> None:
    """Top up each cell that is under 1 from one that is over, which may then be under itself."""
    for group in range(len(starts) - 1):
        large, stop = starts[group], starts[group + 1]
        for scanned in range(starts[group], stop):
            small = scanned
            while small <= scanned and shares[small] < 1:
                while large < stop and shares[large] < 1:
                    large += 1
                if large == stop:
                    break
                aliases[small] = large
                shares[large] -= 1 - shares[small]
                small = large
