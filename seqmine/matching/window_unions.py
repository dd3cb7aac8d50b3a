"""Which baskets lie within a window after which: unions over sliding ranges, without a branch.

The history is cut so that each basket's range is the tail of one part and the head of the next. The cuts depend
only on the times, so one plan serves every item and journey.
"""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Indexes, Int64s, Words
from seqmine.kernels.bits import ALL, NONE
from seqmine.kernels.compiling import lean_step
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks


class WindowRanges(NamedTuple):
    """Each array is (baskets + 1). The entry after the history's last stands for no basket."""

    joins: Words
    """Zero where a part begins, and otherwise all ones."""
    firsts: Indexes
    lasts: Indexes
    """Where each basket's range begins in the one part, and ends in the next."""
    heads: Words
    tails: Words
    """The unions from a part's beginning, and to its end."""


def window_ranges(baskets: int) -> WindowRanges:
    joins, heads, tails = np.empty((3, baskets + 1), np.uint64)
    firsts, lasts = np.empty((2, baskets + 1), np.uint32)
    return WindowRanges(joins=joins, firsts=firsts, lasts=lasts, heads=heads, tails=tails)


@lean_step
def with_max_gap(gaps: GapTicks, window: int) -> GapTicks:
    """Kernels have no `_replace`."""
    return GapTicks(gaps.min_gap, window, gaps.max_span, gaps.max_skip)


@lean_step
def plan_ranges(ranges: WindowRanges, times: Int64s, gaps: GapTicks) -> None:
    one, size = np.uint64(1), np.uint64(len(times))
    ranges.joins[: size + one] = ALL
    ranges.heads[size] = ranges.tails[size] = NONE
    low = high = cut = NONE
    for basket in range(size):
        while not is_too_soon(times, high, basket, gaps):
            high += one
        while is_too_late(times, low, basket, gaps):
            low += one
        if low > cut:
            cut = high
            ranges.joins[cut] = NONE
        ranges.firsts[basket] = low if low < cut else size
        ranges.lasts[basket] = high - one if high > cut else size


@lean_step
def union_over_window(ranges: WindowRanges, ends: Words, reached: Words) -> None:
    """For each basket, the union of the `ends` that it may follow. The two arrays may be the same."""
    one, size = np.uint64(1), np.uint64(len(ends))
    head = tail = NONE
    for basket in range(size):
        back = size - one - basket
        head = ranges.heads[basket] = head & ranges.joins[basket] | ends[basket]
        tail = ranges.tails[back] = tail & ranges.joins[back + one] | ends[back]
    for basket in range(size):
        reached[basket] = ranges.tails[ranges.firsts[basket]] | ranges.heads[ranges.lasts[basket]]
