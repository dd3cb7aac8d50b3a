"""Moments at which a customer is looked at, and what followed each.

The baskets up to a moment are its evidence. A moment counts only if it is before the customer's outcome, and if the
data goes on for the whole horizon after it, whether or not the outcome came.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqmine.findings.drivers.customers import CustomerRecords
from seqmine.findings.drivers.outcomes import customer_labels
from seqmine.findings.drivers.study_design import StudyDesign
from seqmine.kernels.arrays import Array, Floats, Int64s, groups_of
from seqmine.kernels.compiling import kernel
from seqmine.sequences.customers import draw
from seqmine.sequences.model import UNBOUNDED


class CustomerMoments(NamedTuple):
    customers: Int64s
    baskets: Int64s
    """The customer's latest basket at the time."""
    times: Int64s

    def take(self, rows: Array | slice) -> "CustomerMoments":
        return CustomerMoments(*(field[rows] for field in self))


def join_moments(parts: Sequence[CustomerMoments]) -> CustomerMoments:
    return CustomerMoments(*map(np.concatenate, zip(*parts, strict=True)))


def after_baskets(records: CustomerRecords, baskets: Int64s | None = None) -> CustomerMoments:
    """Right after these baskets, or after every one."""
    histories = records.histories
    baskets = np.arange(len(histories.times)) if baskets is None else baskets
    return CustomerMoments(
        customers=groups_of(histories.basket_starts)[baskets].astype(np.int64),
        baskets=baskets,
        times=histories.times[baskets],
    )


def at_times(records: CustomerRecords, times: Int64s | int) -> CustomerMoments:
    """Each customer at one time, if they have had a basket by then."""
    customers = np.arange(len(records.keys))
    times = np.zeros_like(customers) + times
    baskets = _next_baskets(records, customers, times) - 1
    return CustomerMoments(customers=customers, baskets=baskets, times=times).take(
        baskets >= records.first_baskets
    )


def after_start(records: CustomerRecords, ticks: int) -> CustomerMoments:
    return at_times(records, records.histories.times[records.first_baskets] + ticks)


def during_pauses(records: CustomerRecords, design: StudyDesign) -> CustomerMoments:
    """A random time after each basket, on a logarithmic scale, unless the next basket comes first."""
    moments, (start, end) = after_baskets(records), design.period
    places = moments.baskets - records.first_baskets[moments.customers]
    uniform = draw(records.keys[moments.customers] + places.astype(np.uint64), 1) / 2.0**64
    delays = design.pause * ((1 + (end - start) / design.pause) ** uniform - 1)
    moments = moments._replace(times=moments.times + delays.astype(np.int64))
    return moments.take(_next_baskets(records, moments.customers, moments.times) == moments.baskets + 1)


def evidence_moments(records: CustomerRecords, design: StudyDesign) -> CustomerMoments:
    """Those at which patterns are judged, in the order of the baskets."""
    if design.first is None:
        return after_baskets(records, records.last_baskets if design.has_one_moment else None)
    return after_start(records, design.first)


def follow(
    records: CustomerRecords, moments: CustomerMoments, design: StudyDesign
) -> tuple[CustomerMoments, Floats]:
    """The moments that count, and each one's outcome: 1 or 0, or the amount spent."""
    outcome, times = design.outcome, records.histories.times
    counts = (moments.times <= design.last_time) & (moments.times < records.outcome_times[moments.customers])
    if outcome.kind == "label":
        labels = customer_labels(records.attributes[outcome.column], outcome)[moments.customers]
        counts &= ~np.isnan(labels) & (design.is_positional | (moments.times <= design.period[1]))
        return moments.take(counts), labels[counts]
    if design.is_positional:
        # A history that ended before the moment has given its outcome away.
        counts &= moments.times < times[moments.baskets] + design.pause
    moments = moments.take(counts)
    deadlines = moments.times + min(design.horizon, design.period[1] - design.period[0])
    if outcome.happens_once:
        first = records.outcome_times[moments.customers]
        return moments, ((first <= deadlines) & (first < UNBOUNDED)).astype(np.float64)
    visit_ends = np.maximum(moments.times, times[moments.baskets] + design.same_visit)
    start, stop = (_next_baskets(records, moments.customers, bound) for bound in (visit_ends, deadlines))
    if outcome.is_amount:
        spent = np.append(0, np.cumsum(records.net))
        return moments, np.maximum(spent[stop] - spent[start], 0).round(6)
    return moments, ((stop > start) == (outcome.kind == "repeat")).astype(np.float64)


def _next_baskets(records: CustomerRecords, customers: Int64s, times: Int64s) -> Int64s:
    """Each customer's first basket after the time, or the end of their history."""
    return _bisect(records.histories.basket_starts, records.histories.times, customers, times)


@kernel
def _bisect(basket_starts: Int64s, basket_times: Int64s, customers: Int64s, times: Int64s) -> Int64s:
    baskets = np.empty(len(times), np.int64)
    for row in range(len(times)):
        low, high = basket_starts[customers[row]], basket_starts[customers[row] + 1]
        while low < high:
            middle = (low + high) // 2
            if basket_times[middle] <= times[row]:
                low = middle + 1
            else:
                high = middle
        baskets[row] = low
    return baskets
