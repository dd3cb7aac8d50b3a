"""Parts of histories: what was known of a customer at some moment, and what came next."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Int32s, Int64s, groups_of, starts_of, take_groups
from seqmine.sequences.model import Histories

_MOMENTS_A_BATCH = 500
_PREDICTIONS_A_BATCH = 10_000
_ENTRIES_A_BATCH = 1_000_000


class Moments(NamedTuple):
    """Points in some `Histories`. What comes next at a moment is its `stop` basket."""

    customers: Int64s
    """(moments)"""
    stops: Int64s
    """(moments) The customer's baskets before this one are known."""
    now: Int64s
    """(moments) Ticks. Never before the last known basket, and never the time of the next."""

    def take(self, rows: Array | slice) -> "Moments":
        return Moments(self.customers[rows], self.stops[rows], self.now[rows])


def spans(firsts: Array, stops: Array) -> tuple[Int64s, Int64s]:
    """Ranges as one ragged array.

    >>> [part.tolist() for part in spans(np.array([5, 1]), np.array([7, 2]))]
    [[0, 2, 3], [5, 6, 1]]
    """
    starts = starts_of(stops - firsts)
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], stops - firsts)


def known_at(histories: Histories, customers: Int64s, stops: Int64s) -> Histories:
    """These customers' histories, each cut before its `stops` basket. Some may be left with no basket."""
    basket_starts, baskets = spans(histories.basket_starts[customers], stops)
    item_starts, entries = take_groups(histories.item_starts, baskets)
    return Histories(
        basket_starts,
        item_starts,
        histories.items[entries],
        histories.times[baskets],
        histories.weights[customers],
    )


def take_customers(histories: Histories, customers: Int64s) -> Histories:
    return known_at(histories, customers, histories.basket_starts[customers + 1])


def only_items(histories: Histories, wanted: Bools) -> Histories:
    """Baskets keep their places, so some may be left empty."""
    kept = wanted[histories.items]
    return histories._replace(item_starts=starts_of(kept)[histories.item_starts], items=histories.items[kept])


def stops_after(histories: Histories, cutoff: int) -> Int64s:
    """Each customer's first basket after the cutoff, or the end of their baskets."""
    earlier = starts_of(histories.times <= cutoff)[histories.basket_starts]
    return histories.basket_starts[:-1] + np.diff(earlier)


def moments_after(histories: Histories, cutoff: int) -> tuple[Moments, Bools]:
    """The moment before each basket after the cutoff, and which of them are their customer's first."""
    stops = np.flatnonzero(histories.times > cutoff)
    customers = groups_of(histories.basket_starts)[stops].astype(np.int64)
    first = stops == stops_after(histories, cutoff)[customers]
    return Moments(customers, stops, np.where(first, cutoff, histories.times[stops - 1])), first


def pair_keys(owners: Array, items: Int32s) -> Int64s:
    """One number for a customer or moment and an item. The owner is `key >> 32`."""
    return owners.astype(np.int64) << 32 | items


def item_keys(histories: Histories) -> Int64s:
    """The customer and item of each entry."""
    return pair_keys(groups_of(histories.item_starts[histories.basket_starts]), histories.items)


def next_items(histories: Histories, moments: Moments) -> Int64s:
    """The moment and item of each entry of the baskets that came next, ascending."""
    starts, entries = take_groups(histories.item_starts, moments.stops)
    return pair_keys(groups_of(starts), histories.items[entries])


def came_next(coming: Int64s, moments: Array, items: Int32s) -> Bools:
    """Whether each of these pairs is among the `next_items`."""
    keys = pair_keys(moments, items)
    found: Bools = np.append(coming, -1)[np.searchsorted(coming, keys)] == keys
    return found


def ranks_within(customers: Array) -> Int64s:
    """
    >>> ranks_within(np.array([0, 0, 0, 4, 4])).tolist()
    [1, 2, 3, 1, 2]
    """
    return np.arange(1, len(customers) + 1) - starts_of(np.bincount(customers))[customers]


def split_moments(histories: Histories, moments: Moments, top: int = 1) -> list[Moments]:
    """Consecutive batches, each of a size that is quick to describe for lists of `top` items."""
    totals = starts_of(entries_known(histories, moments.customers, moments.stops))
    most = max(1, min(_MOMENTS_A_BATCH, _PREDICTIONS_A_BATCH // top))
    batches, start = [], 0
    while start < len(moments.stops):
        fitting = int(np.searchsorted(totals, totals[start] + _ENTRIES_A_BATCH, side="right")) - 1
        stop = max(start + 1, min(start + most, fitting))
        batches.append(moments.take(slice(start, stop)))
        start = stop
    return batches


def entries_known(histories: Histories, customers: Int64s, stops: Int64s) -> Int64s:
    return histories.item_starts[stops] - histories.item_starts[histories.basket_starts[customers]]
