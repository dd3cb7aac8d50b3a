"""Sets of litemsets, one set for each parent: the frequent extensions of each prefix, or its candidates."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int32s
from seqmine.kernels.bits import NONE, below, bit, bit_count
from seqmine.kernels.compiling import lean_kernel, lean_step

MISSING = -1


RUN = np.dtype([("mask", np.uint64), ("word", np.uint32), ("row", np.int32)])
"""A set's members within one word, and where the first of them stands in the pairs that were packed."""


class LitemsetSets(NamedTuple):
    starts: Indexes
    """(parents + 1) The runs of each parent, by ascending word."""
    runs: Array
    """`RUN` records."""


def pack(parents: Int32s, litemsets: Indexes, parent_count: int) -> LitemsetSets:
    """From (parent, litemset) pairs in ascending order.

    >>> sets = pack(np.array([0, 0, 0, 2], np.int32), np.array([0, 2, 65, 3], np.uint32), 3)
    >>> sets.starts.tolist(), sets.runs.tolist()
    ([0, 2, 2, 3], [(5, 0, 0), (2, 1, 2), (8, 0, 3)])
    """
    sets = LitemsetSets(np.zeros(parent_count + 1, np.uint32), np.empty(len(parents), RUN))
    _pack(parents, litemsets, sets)
    return LitemsetSets(sets.starts, sets.runs[: sets.starts[-1]])


@lean_kernel
def _pack(parents: Int32s, litemsets: Indexes, sets: LitemsetSets) -> None:
    runs, previous = np.int64(0), np.int64(-1)
    mask, first = NONE, np.int64(0)
    for row in range(len(parents)):
        word = litemsets[row] >> 6
        key = np.int64(parents[row]) << 32 | np.int64(word)
        fresh = np.int64(key != previous)
        runs += fresh
        mask = mask & np.uint64(fresh - 1) | bit(litemsets[row])
        first += (row - first) * fresh
        run = sets.runs[np.uint64(runs - 1)]
        run.mask, run.word, run.row = mask, word, first
        sets.starts[np.uint64(parents[row] + 1)] = runs
        previous = key
    runs = np.int64(0)
    for parent in range(len(sets.starts)):
        runs = sets.starts[parent] = max(sets.starts[parent], runs)


@lean_step
def find_member(sets: LitemsetSets, parent: Any, litemset: Any) -> Any:
    """The row of the pair (parent, litemset), or `MISSING`."""
    at, stop = (
        np.uint64(sets.starts[np.uint32(parent)]),
        np.uint64(sets.starts[np.uint32(parent + 1)]),
    )
    word = litemset >> 6
    if at == stop:
        return MISSING
    if sets.runs[at].word != word:
        left = stop - at
        while left > 1:
            half = left >> np.uint64(1)
            at += half * np.uint64(sets.runs[at + half].word <= word)
            left -= half
    run = sets.runs[at]
    if run.word != word or not run.mask & bit(litemset):
        return MISSING
    return run.row + bit_count(run.mask & below(litemset))
