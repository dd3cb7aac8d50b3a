"""Where patterns are completed, and what followed when a pattern with one more item was first completed.

Patterns grow at the front. An outcome follows the end of its cause, so the cause's last steps already point to it,
whereas its first steps need not.
"""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats, Int32s, groups_of, transpose
from seqmine.kernels.compiling import kernel, lean_kernel, lean_step
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks, Histories
from seqmine.sequences.patterns import Steps

CUSTOMERS, RESIDUAL, VARIANCE, SLOPE = range(4)
"""The columns that are added up over the moments at which a pattern is first completed."""
EARLIER_STEP, SAME_STEP = range(2)
"""Where the added item goes: before the pattern's first step, or into it."""


class OccurrenceList(NamedTuple):
    """For each basket at which a pattern can begin, the earliest at which it then ends. Both ascend."""

    begins: Int32s
    ends: Int32s


class OccurrenceIndex:
    def __init__(self, histories: Histories, items: int, gaps: GapTicks) -> None:
        self.histories, self.items, self.gaps = histories, items, gaps
        self.owners = groups_of(histories.basket_starts)
        self.item_starts, self._baskets = transpose(groups_of(histories.item_starts), histories.items, items)

    def find(self, steps: Steps) -> OccurrenceList:
        last = self._holding(steps[-1])
        found = OccurrenceList(begins=last, ends=last)
        for step in steps[-2::-1]:
            found = OccurrenceList(
                *_prepend(self.histories, self.owners, self.gaps, self._holding(step), found)
            )
        return found

    def first_completions(self, steps: Steps) -> Int32s:
        """The basket at which each customer who has the pattern first completes it, ascending."""
        ends = self.find(steps).ends
        return np.asarray(ends[np.diff(self.owners[ends], prepend=-1) > 0])

    def add_extensions(self, steps: Steps, by_basket: Floats, totals: Floats) -> None:
        """Add the row of `by_basket` for each first completion to `totals[where the item goes, item]`."""
        counted = np.full(totals.shape[:2], -1, np.int32)
        if steps:
            _add_extensions(
                self.histories, self.owners, self.gaps, self.find(steps), by_basket, counted, totals
            )
        else:
            _add_items(self.histories, self.owners, by_basket, counted[EARLIER_STEP], totals[EARLIER_STEP])

    def _holding(self, step: tuple[int, ...]) -> Int32s:
        baskets, *others = (
            self._baskets[self.item_starts[item] : self.item_starts[item + 1]] for item in step
        )
        for other in others:
            baskets = np.intersect1d(baskets, other, assume_unique=True)
        return baskets


@lean_step
def _advance(
    histories: Histories, owners: Int32s, gaps: GapTicks, basket: int, later: OccurrenceList, at: int
) -> int:
    """Skip the occurrences that begin too soon after the basket. The nearest one left is also the first to end."""
    while at < len(later.begins) and (
        later.begins[at] <= basket
        or (
            owners[later.begins[at]] == owners[basket]
            and is_too_soon(histories.times, basket, later.begins[at], gaps)
        )
    ):
        at += 1
    return at


@lean_step
def _may_precede(
    histories: Histories, owners: Int32s, gaps: GapTicks, basket: int, later: OccurrenceList, at: int
) -> bool:
    return bool(
        at < len(later.begins)
        and owners[later.begins[at]] == owners[basket]
        and not is_too_late(histories.times, basket, later.begins[at], gaps)
        and not is_past_span(histories.times, basket, later.ends[at], gaps)
    )


@kernel
def _prepend(
    histories: Histories, owners: Int32s, gaps: GapTicks, baskets: Int32s, later: OccurrenceList
) -> tuple[Int32s, Int32s]:
    begins, ends, size, at = np.empty_like(baskets), np.empty_like(baskets), 0, 0
    for basket in baskets:
        at = _advance(histories, owners, gaps, basket, later, at)
        if _may_precede(histories, owners, gaps, basket, later, at):
            begins[size], ends[size] = basket, later.ends[at]
            size += 1
    return begins[:size], ends[:size]


@lean_kernel
def _add_items(
    histories: Histories, owners: Int32s, by_basket: Floats, counted: Int32s, totals: Floats
) -> None:
    for basket in range(len(owners)):
        _add_basket(histories, basket, owners[basket], by_basket[basket], counted, totals)


@lean_kernel
def _add_extensions(
    histories: Histories,
    owners: Int32s,
    gaps: GapTicks,
    found: OccurrenceList,
    by_basket: Floats,
    counted: Int32s,
    totals: Floats,
) -> None:
    """`counted` holds the last customer who was added for each extension."""
    basket, nearest = 0, 0
    for at in range(len(found.begins)):
        begin, customer = found.begins[at], owners[found.begins[at]]
        _add_basket(
            histories, begin, customer, by_basket[found.ends[at]], counted[SAME_STEP], totals[SAME_STEP]
        )
        basket = max(basket, histories.basket_starts[customer])
        while basket < begin:
            nearest = _advance(histories, owners, gaps, basket, found, nearest)
            if _may_precede(histories, owners, gaps, basket, found, nearest):
                row = by_basket[found.ends[nearest]]
                _add_basket(histories, basket, customer, row, counted[EARLIER_STEP], totals[EARLIER_STEP])
            basket += 1


@lean_step
def _add_basket(
    histories: Histories, basket: int, customer: int, row: Floats, counted: Int32s, totals: Floats
) -> None:
    residual, variance, slope = row[RESIDUAL], row[VARIANCE], row[SLOPE]
    for entry in range(
        np.uint64(histories.item_starts[basket]), np.uint64(histories.item_starts[basket + 1])
    ):
        item = np.uint32(histories.items[entry])
        if counted[item] != customer:
            counted[item] = customer
            totals[item, CUSTOMERS] += 1
            totals[item, RESIDUAL] += residual
            totals[item, VARIANCE] += variance
            totals[item, SLOPE] += slope
