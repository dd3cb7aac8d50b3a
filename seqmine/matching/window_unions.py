"""Which baskets lie within a window after which: unions over sliding ranges, without a branch.

The history is cut so that each basket's range is the tail of one part and the head of the next. The cuts depend
only on the times, so one plan serves every item and journey.
"""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Indexes, Int64s, Words
from seqmine.kernels.bits import ALL, NONE
from seqmine.kernels.compiling import lean_step
from seqmine.sequences.model import GapTicks


class Reach(NamedTuple):
    """Each array is (baskets + 1). The entry after the history's last stands for no basket."""

    joins: Words
    """Zero where a part begins, and otherwise all ones."""
    firsts: Indexes
    lasts: Indexes
    """Where each basket's range begins in the one part, and ends in the next."""
    heads: Words
    tails: Words
    """Room for the unions from a part's beginning, and to its end."""


def reach_for(baskets: int) -> Reach:
    joins, heads, tails = np.empty((3, baskets + 1), np.uint64)
    firsts, lasts = np.empty((2, baskets + 1), np.uint32)
    return Reach(joins, firsts, lasts, heads, tails)


@lean_step
def plan_reach(reach: Reach, times: Int64s, gaps: GapTicks) -> None:
    one, least, size = np.uint64(1), max(gaps.min_gap, 1), np.uint64(len(times))
    reach.joins[: size + one] = ALL
    reach.heads[size] = reach.tails[size] = NONE
    low = high = cut = NONE
    for basket in range(size):
        while times[basket] - times[high] >= least:
            high += one
        while times[basket] - times[low] > gaps.max_gap:
            low += one
        if low > cut:
            cut = high
            reach.joins[cut] = NONE
        reach.firsts[basket] = low if low < cut else size
        reach.lasts[basket] = high - one if high > cut else size


@lean_step
def spread(reach: Reach, ends: Words, reached: Words) -> None:
    """For each basket, the union of the `ends` that it may follow. The two arrays may be the same."""
    one, size = np.uint64(1), np.uint64(len(ends))
    head = tail = NONE
    for basket in range(size):
        back = size - one - basket
        head = reach.heads[basket] = head & reach.joins[basket] | ends[basket]
        tail = reach.tails[back] = tail & reach.joins[back + one] | ends[back]
    for basket in range(size):
        reached[basket] = reach.tails[reach.firsts[basket]] | reach.heads[reach.lasts[basket]]
