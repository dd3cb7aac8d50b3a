"""Prediction points: what was known of a customer at some time, and what came next."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Int32s, Int64s, groups_of, spans, starts_of
from seqmine.sequences.customers import known_at
from seqmine.sequences.model import Histories

_POINTS_A_BATCH = 500
_PREDICTIONS_A_BATCH = 10_000
_ENTRIES_A_BATCH = 1_000_000


class PredictionPoints(NamedTuple):
    """Points in some `Histories`. The outcome at a point is the baskets from `stops` up to `ends`."""

    customers: Int64s
    """(points)"""
    stops: Int64s
    """(points) The customer's baskets before this one are known."""
    ends: Int64s
    """(points) One more than `stops` where the next basket is predicted. A horizon may hold any number, or none."""
    now: Int64s
    """(points) Ticks. Never before the last known basket, and never the time of the next."""

    def take(self, rows: Array | slice) -> "PredictionPoints":
        return PredictionPoints(*(column[rows] for column in self))


def before_stops(histories: Histories, stops: Int64s) -> tuple[Histories, Int64s]:
    """Every history cut before its `stops` basket, without those left empty. Also gives who is kept."""
    kept = np.flatnonzero(stops > histories.basket_starts[:-1])
    return known_at(histories, kept, stops[kept]), kept


def stops_after(histories: Histories, cutoff: int) -> Int64s:
    """Each customer's first basket after the cutoff, or the end of their baskets."""
    earlier = starts_of(histories.times <= cutoff)[histories.basket_starts]
    return histories.basket_starts[:-1] + np.diff(earlier)


def points_after(histories: Histories, cutoff: int) -> tuple[PredictionPoints, Bools]:
    """The point before each basket after the cutoff, and which of them are their customer's first."""
    stops = np.flatnonzero(histories.times > cutoff)
    customers = groups_of(histories.basket_starts)[stops].astype(np.int64)
    first = stops == stops_after(histories, cutoff)[customers]
    now = np.where(first, cutoff, histories.times[stops - 1])
    return PredictionPoints(customers=customers, stops=stops, ends=stops + 1, now=now), first


def points_within(histories: Histories, now: int, horizon: int) -> PredictionPoints:
    """A point for every customer known by `now`, whether or not they come again within the horizon."""
    stops = stops_after(histories, now)
    points = PredictionPoints(
        customers=np.arange(len(stops)),
        stops=stops,
        ends=stops_after(histories, now + horizon),
        now=np.full(len(stops), now),
    )
    return points.take(stops > histories.basket_starts[:-1])


def last_time(histories: Histories, until: int) -> int:
    """What "now" would be, had the data ended at `until`: its last time by then."""
    return int(histories.times[histories.times <= until].max(initial=histories.times.min()))


def pair_keys(owners: Array, items: Int32s) -> Int64s:
    """One number for a customer or point and an item. The owner is `key >> 32`."""
    return owners.astype(np.int64) << 32 | items


def item_keys(histories: Histories) -> Int64s:
    """The customer and item of each entry."""
    return pair_keys(groups_of(histories.item_starts[histories.basket_starts]), histories.items)


def outcome_keys(histories: Histories, points: PredictionPoints) -> Int64s:
    """The point and item of everything in the outcomes, ascending and without repeats."""
    starts, entries = spans(histories.item_starts[points.stops], histories.item_starts[points.ends])
    keys = np.sort(pair_keys(groups_of(starts), histories.items[entries]))
    return keys[np.diff(keys, prepend=-1) > 0]


def labels_of(outcomes: Int64s, points: Array, items: Int32s) -> Bools:
    """Whether each of these pairs is among the `outcome_keys`."""
    keys = pair_keys(points, items)
    found: Bools = np.append(outcomes, -1)[np.searchsorted(outcomes, keys)] == keys
    return found


def ranks_within(customers: Array) -> Int64s:
    """
    >>> ranks_within(np.array([0, 0, 0, 4, 4])).tolist()
    [1, 2, 3, 1, 2]
    """
    return np.arange(1, len(customers) + 1) - starts_of(np.bincount(customers))[customers]


def split_points(histories: Histories, points: PredictionPoints, top: int = 1) -> list[slice]:
    """Consecutive batches of the points, each of a size that is quick to score for lists of `top` items."""
    totals = starts_of(entries_known(histories, points.customers, points.stops))
    most = max(1, min(_POINTS_A_BATCH, _PREDICTIONS_A_BATCH // top))
    batches, start = [], 0
    while start < len(points.stops):
        fitting = int(np.searchsorted(totals, totals[start] + _ENTRIES_A_BATCH, side="right")) - 1
        stop = max(start + 1, min(start + most, fitting))
        batches.append(slice(start, stop))
        start = stop
    return batches


def entries_known(histories: Histories, customers: Int64s, stops: Int64s) -> Int64s:
    return histories.item_starts[stops] - histories.item_starts[histories.basket_starts[customers]]
