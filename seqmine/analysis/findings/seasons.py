"""Fitting the calendar: the weights under which shuffling leaves each item's sales by week as they were."""

from functools import partial

import numpy as np

from seqmine.analysis.findings.index import Index, Indexes
from seqmine.analysis.findings.survey import DAY, Survey
from seqmine.analysis.findings.worlds import Calendar, draw_worlds
from seqmine.arrays import Bools, Floats, groups_of
from seqmine.compiled import kernel
from seqmine.sequences.model import UNBOUNDED, Sequences

_SLOTS = 52
_FEWEST_WEEKS, _MOST_WEEKS = 13, 260
_FIRST_MONDAY = 4 * DAY
_ROUNDS = 3
_TREND_SLOTS = 2.5
"""The standard deviation of the smoothing."""


def blank_calendar(sequences: Sequences, seen: Survey, frequent: Bools) -> Calendar:
    """Weeks where the period has a fair number of them, and otherwise 52 equal slots."""
    (first, last), clock = sequences.period, sequences.clock
    week = 7 * DAY * clock.ticks_per_unit
    if clock.kind == "number" and seen.start_together:
        # Time counts from each customer's own start. To fit it would explain every journey away.
        origin, width = first, UNBOUNDED
    elif clock.kind == "timestamp" and last - first >= _FEWEST_WEEKS * week:
        origin = first - (first - _FIRST_MONDAY * clock.ticks_per_unit) % week
        width = week * ((last - first) // (week * _MOST_WEEKS) + 1)
    else:
        origin, width = first, (last - first) // _SLOTS + 1
    rows = np.where(frequent, np.cumsum(frequent) - 1, frequent.sum()).astype(np.int32)
    return Calendar(
        origin, width, rows, np.ones((frequent.sum() + 1, (last - origin) // width + 1), np.float32)
    )


def count_sales(indexes: Indexes, calendar: Calendar) -> Floats:
    """(rows, slots) The purchases of the tested customers."""
    sales = np.zeros(calendar.weights.size)
    for index in indexes:
        runs = groups_of(index.purchase_starts)
        customers = index.run_customers[runs]
        slots = (index.times - calendar.origin) // calendar.width
        cells = calendar.rows[index.run_items][runs] * np.int64(calendar.weights.shape[1])
        cells += slots[index.basket_starts[customers] + index.places]
        sales += np.bincount(cells, index.tested[customers], len(sales))
    return sales.reshape(calendar.weights.shape)


def fit_calendar(indexes: Indexes, calendar: Calendar, sales: Floats, draws: int) -> Calendar:
    """Start from each item's share of each slot, then correct by what shuffling does to the sales."""
    if sales.shape[1] == 1:
        return calendar
    sold = sales > 0
    on_sale = np.maximum.accumulate(sold, 1) & np.maximum.accumulate(sold[:, ::-1], 1)[:, ::-1]
    traffic = on_sale * sales.sum(0)
    even = traffic * sales.sum(1, keepdims=True) / np.maximum(traffic.sum(1, keepdims=True), 1)
    weights = on_sale * _steady_ratio(sales, even)
    for seed in range(1, _ROUNDS + 1):
        add = partial(_add_sales, calendar._replace(weights=weights.astype(np.float32)), draws, seed)
        weights *= _steady_ratio(sales, indexes.add_up(add, sales.shape) / draws)
    return calendar._replace(weights=weights.astype(np.float32))


def _steady_ratio(observed: Floats, expected: Floats) -> Floats:
    """`observed / expected` without its noise, which would pin a rare item to the weeks in which it sold.

    The smooth trend counts in full. A slot's departure from it counts as far as that item's departures exceed
    chance (a gamma prior, fitted by moments).
    """
    slots = np.arange(observed.shape[1])
    smoothing = np.exp(-0.5 * ((slots[:, None] - slots) / _TREND_SLOTS) ** 2)
    trend = (observed @ smoothing + 0.5) / (expected @ smoothing + 0.5)
    expected = expected * trend
    excess = ((observed - expected) ** 2 - observed).sum(1, keepdims=True)
    spread = np.maximum(excess, 0) / np.maximum((expected**2).sum(1, keepdims=True), 1)
    return np.asarray(trend * (1 + spread * observed) / (1 + spread * expected))


@kernel
def _add_sales(
    calendar: Calendar, draws: int, seed: int, index: Index, start: int, stop: int, sales: Floats
) -> None:
    for customer in range(start, stop):
        if index.tested[customer]:
            worlds = draw_worlds(index, customer, calendar, draws + 1, seed)
            for world in range(1, draws + 1):
                for purchase in range(len(worlds.calendar_rows)):
                    slot = worlds.slots[worlds.places[world, purchase]]
                    sales[worlds.calendar_rows[purchase], slot] += index.tested[customer]
