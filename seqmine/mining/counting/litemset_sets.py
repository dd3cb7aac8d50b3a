"""Sets of litemsets, one set for each parent: the frequent extensions of each prefix, or its candidates."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int32s
from seqmine.kernels.bits import NONE, below, bit, bit_count
from seqmine.kernels.compiling import lean_kernel, lean_step

MISSING = -1


RUN = np.dtype([("mask", np.uint64), ("word", np.uint32), ("row", np.int32)])
"""A family's members within one word, and where the first of them stands in the pairs that were packed."""


class Families(NamedTuple):
    starts: Indexes
    """(parents + 1) The runs of each parent, by ascending word."""
    runs: Array
    """`RUN` records."""


def pack(parents: Int32s, litemsets: Indexes, parent_count: int) -> Families:
    """From (parent, litemset) pairs in ascending order."""
    families = Families(np.zeros(parent_count + 1, np.uint32), np.empty(len(parents), RUN))
    _pack(parents, litemsets, families)
    return Families(families.starts, families.runs[: families.starts[-1]])


@lean_kernel
def _pack(parents: Int32s, litemsets: Indexes, families: Families) -> None:
    runs, previous = np.int64(0), np.int64(-1)
    mask, first = NONE, np.int64(0)
    for row in range(len(parents)):
        word = litemsets[row] >> 6
        key = np.int64(parents[row]) << 32 | np.int64(word)
        fresh = np.int64(key != previous)
        runs += fresh
        mask = mask & np.uint64(fresh - 1) | bit(litemsets[row])
        first += (row - first) * fresh
        run = families.runs[np.uint64(runs - 1)]
        run.mask, run.word, run.row = mask, word, first
        families.starts[np.uint64(parents[row] + 1)] = runs
        previous = key
    runs = np.int64(0)
    for parent in range(len(families.starts)):
        runs = families.starts[parent] = max(families.starts[parent], runs)


@lean_step
def find_member(families: Families, parent: Any, litemset: Any) -> Any:
    """The row of the pair (parent, litemset), or `MISSING`."""
    at, stop = (
        np.uint64(families.starts[np.uint32(parent)]),
        np.uint64(families.starts[np.uint32(parent + 1)]),
    )
    word = litemset >> 6
    if at == stop:
        return MISSING
    if families.runs[at].word != word:
        left = stop - at
        while left > 1:
            half = left >> np.uint64(1)
            at += half * np.uint64(families.runs[at + half].word <= word)
            left -= half
    run = families.runs[at]
    if run.word != word or not run.mask & bit(litemset):
        return MISSING
    return run.row + bit_count(run.mask & below(litemset))
