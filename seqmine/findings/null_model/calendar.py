"""Fitting the calendar: the weights under which shuffling leaves each item's sales by week as they were."""

from functools import partial

import numpy as np

from seqmine.findings.batches import Cohort, Cohorts
from seqmine.findings.null_model.permutations import (
    Calendar,
    Deck,
    deal,
    deck_for,
    draw_world,
    put_away,
    weight_of,
)
from seqmine.findings.windows import DAY, Survey
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.first_occurrences import ZERO
from seqmine.sequences.model import UNBOUNDED, Sequences

_SLOTS = 52
_FEWEST_WEEKS, _MOST_WEEKS = 13, 260
_FIRST_MONDAY = 4 * DAY
_ROUNDS = 3
_TABLES_IN_FITTING = 10
_TREND_SLOTS = 2.5
"""The standard deviation of the smoothing."""


def blank_calendar(sequences: Sequences, seen: Survey, frequent: Int32s) -> Calendar:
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
    rows = np.full(len(sequences.items), len(frequent), np.int32)
    rows[frequent] = np.arange(len(frequent))
    slots = (last - origin) // width + 1
    return Calendar(origin, width, rows, slots, np.ones((len(frequent) + 1) * slots, np.float32))


def count_sales(cohorts: Cohorts, calendar: Calendar) -> Floats:
    """(rows, slots) The purchases of the tested customers."""
    size = len(calendar.weights) * 8 * (_TABLES_IN_FITTING + cohorts.resources.threads)
    cohorts.resources.require(size, "The calendar of sales", "Raise --findings-floor or --memory-limit.")
    return cohorts.add_up(
        partial(_add_real_sales, calendar), (len(calendar.weights) // calendar.slots, calendar.slots)
    )


def fit_calendar(cohorts: Cohorts, calendar: Calendar, sales: Floats, draws: int) -> Calendar:
    """Start from each item's share of each slot, then correct by what shuffling does to the sales."""
    if calendar.slots == 1:
        return calendar
    sold = sales > 0
    on_sale = np.maximum.accumulate(sold, 1) & np.maximum.accumulate(sold[:, ::-1], 1)[:, ::-1]
    traffic = on_sale * sales.sum(0)
    even = traffic * sales.sum(1, keepdims=True) / np.maximum(traffic.sum(1, keepdims=True), 1)
    weights = on_sale * _steady_ratio(sales, even)
    for seed in range(1, _ROUNDS + 1):
        add = partial(_add_sales, calendar._replace(weights=weights.astype(np.float32).ravel()), draws, seed)
        weights *= _steady_ratio(sales, cohorts.add_up(add, sales.shape) / draws)
    return calendar._replace(weights=weights.astype(np.float32).ravel())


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


@lean_kernel
def _add_real_sales(calendar: Calendar, cohort: Cohort, sales: Floats) -> None:
    for customer in range(len(cohort.tested)):
        for basket in range(cohort.basket_starts[customer], cohort.basket_starts[customer + 1]):
            slot = np.uint64((cohort.times[basket] - calendar.origin) // calendar.width)
            for entry in range(cohort.item_starts[basket], cohort.item_starts[basket + 1]):
                row = calendar.rows[np.uint32(cohort.items[np.uint64(entry)])]
                sales[np.uint32(row), slot] += cohort.tested[customer]


def _add_sales(calendar: Calendar, draws: int, seed: int, cohort: Cohort, sales: Floats) -> None:
    _add_shuffled_sales(calendar, draws, seed, cohort, deck_for(cohort, calendar), sales.ravel())


@lean_kernel
def _add_shuffled_sales(
    calendar: Calendar, draws: int, seed: int, cohort: Cohort, deck: Deck, sales: Floats
) -> None:
    for customer in range(len(cohort.tested)):
        weight = cohort.tested[customer]
        if weight:
            hand = deal(deck, cohort, customer, calendar, ZERO, seed)
            for world in range(1, draws + 1):
                draw_world(deck, hand, world, draws + 1, calendar)
                for purchase in range(hand.purchases):
                    sales[weight_of(deck.cards[purchase], deck.places[purchase])] += weight
            put_away(deck, hand.rows)
