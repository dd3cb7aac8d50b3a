"""What all customers' baskets up to some time say about each item."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Array, Float32s, Floats, Int32s, Int64s, groups_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features.neighbours import (
    NeighbourLimits,
    Neighbours,
    basket_cosines,
    customer_cosines,
    transitions,
)
from seqmine.sequences.model import DAY_SECONDS, Clock, Histories

SEASONS = 14
"""Time before now is cut into this many seasons, each as long as the recent period."""
_NEIGHBOURS = {
    "transitions": (transitions, NeighbourLimits(neighbours=20, latest=50)),
    "basket_cosines": (basket_cosines, NeighbourLimits(neighbours=20, latest=50)),
    # Short, sparse histories are predicted mostly by these, so more are kept.
    "customer_cosines": (customer_cosines, NeighbourLimits(neighbours=50, latest=30)),
}
_BYTES_AN_ITEM = 2000
_RECENT_SECONDS = 28 * DAY_SECONDS
_PERIODS_IN_NUMBERED_DATA = 13
# The columns of an item's tallies: its baskets in each season, and then these.
_LATEST, _ADOPTED, _BUYERS, _RETURNERS, _REPEATERS, _LATER_BASKETS, _SINCE_SOLD, _TALLIES = range(
    SEASONS, SEASONS + 8
)


class ItemFeatures(NamedTuple):
    """Each is (items)."""

    popularity: Float32s
    """The share of baskets with the item."""
    recent_popularity: Float32s
    """The same, in the recent period."""
    latest_popularity: Float32s
    """The same, with a basket's weight decaying over a quarter of the recent period."""
    buyers: Float32s
    """The share of customers with the item."""
    recent_adoption: Float32s
    """First purchases for each basket, decaying over half of the recent period."""
    repeat_rate: Float32s
    """The share of its customers' later baskets that have the item again."""
    repeaters: Float32s
    """The share of its customers who had it again."""
    time_since_sold: Float32s
    """Recent periods since anyone last had it."""


class ItemStatistics(NamedTuple):
    recent: int
    """The recent period, in ticks."""
    features: ItemFeatures
    now: int
    seasons: Float32s
    """(items, `SEASONS`) Each item's share of the baskets in each recent period, going back from `now`."""
    customers: Int64s
    """(items) How many have had each."""
    by_popularity: Int32s
    """(2, items) The items by popularity, and by recent popularity."""
    tie_breaks: Int32s
    """(items) The number of items that come after this one by popularity, which breaks ties."""
    transitions: Neighbours
    basket_cosines: Neighbours
    customer_cosines: Neighbours


class _BasketWeights(NamedTuple):
    """Each is (baskets)."""

    seasons: Int64s
    ages: Floats
    latest: Floats
    """What it counts for in `latest_popularity`."""
    adopting: Floats
    """What it counts for in `recent_adoption`."""


def recent_period(clock: Clock, period: tuple[int, int]) -> int:
    """28 days, or a quarter of a shorter span. Where time is a number, a thirteenth of the span."""
    span = period[1] - period[0]
    if clock.kind == "number":
        return max(span // _PERIODS_IN_NUMBERED_DATA, 1)
    return max(min(_RECENT_SECONDS * clock.ticks_per_unit, span // 4), 1)


def count_item_statistics(
    histories: Histories, items: int, now: int, recent: int, resources: Resources
) -> ItemStatistics:
    resources.require(items * _BYTES_AN_ITEM, "Counting the items' statistics")
    features, seasons, customers = _item_features(histories, items, now, recent)
    found = resources.map(lambda job: job[0](histories, items, job[1], resources), _NEIGHBOURS.values())
    neighbours: dict[str, Any] = dict(zip(_NEIGHBOURS, found, strict=True))
    return ItemStatistics(recent, features, now, seasons, customers, **_rank_items(features), **neighbours)


def with_more_items(statistics: ItemStatistics, items: int) -> ItemStatistics:
    """The further items have never been seen, and are taken to be repeated as the usual item is."""
    more = items - len(statistics.tie_breaks)
    if not more:
        return statistics

    def pad(values: Array, filling: float = 0) -> Array:
        return np.concatenate([values, np.full((more, *values.shape[1:]), filling, values.dtype)])

    known = statistics.features
    features = ItemFeatures(*map(pad, known))._replace(
        repeat_rate=pad(known.repeat_rate, float(np.median(known.repeat_rate))),
        repeaters=pad(known.repeaters, float(np.median(known.repeaters))),
    )
    changed = _rank_items(features)
    for name in _NEIGHBOURS:
        near = getattr(statistics, name)
        changed[name] = near._replace(items=pad(near.items), strengths=pad(near.strengths))
    return statistics._replace(
        features=features, seasons=pad(statistics.seasons), customers=pad(statistics.customers), **changed
    )


def season_of(times: Int64s, now: int, recent: int) -> Int64s:
    """Whole recent periods before `now`. The last season also has all that is earlier."""
    return np.clip((now - times) // recent, 0, SEASONS - 1)


def smoothed(hits: Array, chances: Array, prior_weight: float, prior: Array | float | None = None) -> Array:
    """The rates after `prior_weight` more chances at the `prior` rate, by default that of all together."""
    prior = float(hits.sum() / (chances.sum() or 1.0)) if prior is None else prior
    return (hits + prior_weight * prior) / (chances + prior_weight)


def _rank_items(features: ItemFeatures) -> dict[str, Any]:
    overall = np.argsort(-features.popularity, kind="stable")
    recently = overall[np.argsort(-features.recent_popularity[overall], kind="stable")]
    tie_breaks = np.argsort(overall[::-1]).astype(np.int32)
    return {"by_popularity": np.array([overall, recently], np.int32), "tie_breaks": tie_breaks}


def _item_features(
    histories: Histories, items: int, now: int, recent: int
) -> tuple[ItemFeatures, Float32s, Int64s]:
    """The `features`, `seasons` and `customers` of `ItemStatistics`."""
    ages, seasons = (now - histories.times) / recent, season_of(histories.times, now, recent)
    weights = histories.weights[groups_of(histories.basket_starts)].astype(np.float64)
    baskets = _BasketWeights(
        seasons=seasons,
        ages=ages,
        latest=weights * elementary.exp(-4 * ages),
        adopting=weights * elementary.exp(-2 * ages),
    )
    tallies = np.zeros((items, _TALLIES))
    tallies[:, _SINCE_SOLD] = np.inf
    _tally_items(histories, baskets, np.full((items, 2), -1, np.int32), tallies)
    by_season, season_sizes = tallies[:, :SEASONS], np.bincount(seasons, weights, SEASONS)
    purchases, buyers, time_since_sold = by_season.sum(axis=1), tallies[:, _BUYERS], tallies[:, _SINCE_SOLD]

    features = {
        "popularity": purchases / max(weights.sum(), 1),
        "recent_popularity": by_season[:, 0] / max(season_sizes[0], 1),
        "latest_popularity": tallies[:, _LATEST] / (baskets.latest.sum() or 1.0),
        "buyers": buyers / max(histories.weights.sum(), 1),
        "recent_adoption": tallies[:, _ADOPTED] / (baskets.adopting.sum() or 1.0),
        "repeat_rate": smoothed(purchases - buyers, tallies[:, _LATER_BASKETS], prior_weight=50),
        "repeaters": smoothed(tallies[:, _REPEATERS], tallies[:, _RETURNERS], prior_weight=5),
        "time_since_sold": np.where(np.isinf(time_since_sold), np.nan, time_since_sold),
    }
    return (
        ItemFeatures(**{name: column.astype(np.float32) for name, column in features.items()}),
        (by_season / np.maximum(season_sizes, 1)).astype(np.float32),
        buyers.astype(np.int64),
    )


@lean_kernel
def _tally_items(histories: Histories, baskets: _BasketWeights, last_buyers: Int32s, tallies: Floats) -> None:
    """`last_buyers` is (items, 2): the last customer to have had each item once, and twice."""
    for customer in range(len(histories.weights)):
        weight, stop = histories.weights[customer], histories.basket_starts[customer + 1]
        for basket in range(histories.basket_starts[customer], stop):
            for item in histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]:
                tally = tallies[item]
                tally[baskets.seasons[basket]] += weight
                tally[_LATEST] += baskets.latest[basket]
                tally[_SINCE_SOLD] = min(tally[_SINCE_SOLD], baskets.ages[basket])
                if last_buyers[item, 0] != customer:
                    last_buyers[item, 0] = customer
                    tally[_BUYERS] += weight
                    tally[_ADOPTED] += baskets.adopting[basket]
                    tally[_LATER_BASKETS] += weight * (stop - basket - 1)
                    tally[_RETURNERS] += weight * (basket + 1 < stop)
                elif last_buyers[item, 1] != customer:
                    last_buyers[item, 1] = customer
                    tally[_REPEATERS] += weight
