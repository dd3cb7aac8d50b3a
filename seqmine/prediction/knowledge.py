"""What all customers' baskets up to some time say about each item."""

from typing import NamedTuple

import numpy as np

from seqmine.arrays import Array, Floats, Int32s, Int64s, groups_of
from seqmine.prediction.moments import item_keys
from seqmine.prediction.neighbours import Neighbours, basket_mates, companions, followers
from seqmine.resources import Resources
from seqmine.sequences.model import Clock, Histories

SEASONS = 14
_BYTES_AN_ITEM = 2500
_RECENT_SECONDS = 28 * 86400
_PERIODS_IN_NUMBERED_DATA = 13


class ItemFacts(NamedTuple):
    """Each is (items)."""

    popularity: Floats
    """The share of baskets with the item."""
    recent_popularity: Floats
    """The same, in the recent period."""
    latest_popularity: Floats
    """The same, with a basket's weight fading over a quarter of the recent period."""
    buyers: Floats
    """The share of customers with the item."""
    recent_adoption: Floats
    """First purchases for each basket, fading over half of the recent period."""
    repeat_rate: Floats
    """The share of its customers' later baskets that have the item again."""
    repeaters: Floats
    """The share of its customers who had it again."""
    lull: Floats
    """Recent periods since anyone last had it."""


class Knowledge(NamedTuple):
    recent: int
    """The recent period, in ticks."""
    facts: ItemFacts
    now: int
    seasons: Floats
    """(items, `SEASONS`) Each item's share of the baskets in each recent period, going back from `now`."""
    by_popularity: Int32s
    """(2, items) The items by popularity, and by recent popularity."""
    followers: Neighbours
    companions: Neighbours
    basket_mates: Neighbours


def recent_period(clock: Clock, period: tuple[int, int]) -> int:
    """28 days, or a quarter of a shorter span. Where time is a number, a thirteenth of the span."""
    span = period[1] - period[0]
    if clock.kind == "number":
        return max(span // _PERIODS_IN_NUMBERED_DATA, 1)
    return max(min(_RECENT_SECONDS * clock.ticks_per_unit, span // 4), 1)


def study(histories: Histories, items: int, now: int, recent: int, resources: Resources) -> Knowledge:
    resources.require(items * _BYTES_AN_ITEM, "Studying the items")
    facts = _item_facts(histories, items, (now - histories.times) / recent)
    overall = np.argsort(-facts.popularity, kind="stable")
    return Knowledge(
        recent,
        facts,
        now,
        _seasons(histories, items, season_of(histories.times, now, recent)),
        np.array([overall, overall[np.argsort(-facts.recent_popularity[overall], kind="stable")]], np.int32),
        followers(histories, items, resources),
        companions(histories, items, resources),
        basket_mates(histories, items, resources),
    )


def season_of(times: Int64s, now: int, recent: int) -> Int64s:
    """Whole recent periods before `now`. The last season also has all that is earlier."""
    return np.clip((now - times) // recent, 0, SEASONS - 1)


def _seasons(histories: Histories, items: int, seasons: Int64s) -> Floats:
    weights, baskets = histories.weights[groups_of(histories.basket_starts)], groups_of(histories.item_starts)
    cells = histories.items.astype(np.int64) * SEASONS + seasons[baskets]
    totals = np.bincount(cells, weights[baskets], items * SEASONS).reshape(items, SEASONS)
    return totals / np.maximum(np.bincount(seasons, weights, SEASONS), 1)


def _item_facts(histories: Histories, items: int, ages: Floats) -> ItemFacts:
    owners, baskets = groups_of(histories.basket_starts), groups_of(histories.item_starts)
    weights = histories.weights[owners].astype(np.float64)
    _, firsts, times_had = np.unique(item_keys(histories), return_index=True, return_counts=True)
    first_baskets = baskets[firsts]

    def share(basket_weights: Floats, entries: Array | slice = slice(None)) -> Floats:
        totals = np.bincount(histories.items[entries], basket_weights[baskets[entries]], items)
        return totals / (basket_weights.sum() or 1.0)

    def over_buyers(amounts: Array | int) -> Floats:
        return np.bincount(histories.items[firsts], weights[first_baskets] * amounts, items).astype(
            np.float64
        )

    def smoothed(hits: Floats, chances: Floats, doubt: float) -> Floats:
        return (hits + doubt * float(hits.sum() / (chances.sum() or 1.0))) / (chances + doubt)

    later_baskets = histories.basket_starts[owners[first_baskets] + 1] - first_baskets - 1
    lull = np.full(items, np.inf)
    np.minimum.at(lull, histories.items, ages[baskets])
    return ItemFacts(
        popularity=share(weights),
        recent_popularity=share(weights * (ages < 1)),
        latest_popularity=share(weights * np.exp(-4 * ages)),
        buyers=over_buyers(1) / max(histories.weights.sum(), 1),
        recent_adoption=share(weights * np.exp(-2 * ages), firsts),
        repeat_rate=smoothed(over_buyers(times_had - 1), over_buyers(later_baskets), doubt=50),
        repeaters=smoothed(over_buyers(times_had > 1), over_buyers(later_baskets > 0), doubt=5),
        lull=np.where(np.isinf(lull), np.nan, lull),
    )
