"""What all customers' baskets up to some time say about each item."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, groups_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features.neighbours import Neighbours, Reach, basket_mates, companions, followers
from seqmine.prediction.model.forest import Singles
from seqmine.sequences.model import Clock, Histories

SEASONS = 14
_REACHES = {
    followers: Reach(neighbours=20, latest=50),
    basket_mates: Reach(neighbours=20, latest=50),
    companions: Reach(neighbours=50, latest=30),
}
"""In the order of `Knowledge`. Short, sparse histories are predicted mostly by their many companions."""
_BYTES_AN_ITEM = 2000
_RECENT_SECONDS = 28 * 86400
_PERIODS_IN_NUMBERED_DATA = 13
# An item's tallies: its baskets in each season, and then these.
_LATEST, _ADOPTED, _BUYERS, _RETURNERS, _REPEATERS, _LATER_BASKETS, _LULL, _TALLIES = range(
    SEASONS, SEASONS + 8
)


class ItemFacts(NamedTuple):
    """Each is (items)."""

    popularity: Singles
    """The share of baskets with the item."""
    recent_popularity: Singles
    """The same, in the recent period."""
    latest_popularity: Singles
    """The same, with a basket's weight fading over a quarter of the recent period."""
    buyers: Singles
    """The share of customers with the item."""
    recent_adoption: Singles
    """First purchases for each basket, fading over half of the recent period."""
    repeat_rate: Singles
    """The share of its customers' later baskets that have the item again."""
    repeaters: Singles
    """The share of its customers who had it again."""
    lull: Singles
    """Recent periods since anyone last had it."""


class Knowledge(NamedTuple):
    recent: int
    """The recent period, in ticks."""
    facts: ItemFacts
    now: int
    seasons: Singles
    """(items, `SEASONS`) Each item's share of the baskets in each recent period, going back from `now`."""
    by_popularity: Int32s
    """(2, items) The items by popularity, and by recent popularity."""
    standing: Int32s
    """(items) The number of items that come after this one by popularity, which breaks ties."""
    followers: Neighbours
    basket_mates: Neighbours
    companions: Neighbours


class _Baskets(NamedTuple):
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


def study(histories: Histories, items: int, now: int, recent: int, resources: Resources) -> Knowledge:
    resources.require(items * _BYTES_AN_ITEM, "Studying the items")
    facts, seasons = _item_facts(histories, items, now, recent)
    neighbours = resources.map(lambda find: find(histories, items, _REACHES[find], resources), _REACHES)
    return Knowledge(recent, facts, now, seasons, *_rank_items(facts), *neighbours)


def with_more_items(knowledge: Knowledge, items: int) -> Knowledge:
    """The further items have never been seen, and are taken to be repeated as the usual item is."""
    more = items - len(knowledge.standing)
    if not more:
        return knowledge

    def pad(values: Array, filling: float = 0) -> Array:
        return np.concatenate([values, np.full((more, *values.shape[1:]), filling, values.dtype)])

    known = knowledge.facts
    facts = ItemFacts(*map(pad, known))._replace(
        repeat_rate=pad(known.repeat_rate, float(np.median(known.repeat_rate))),
        repeaters=pad(known.repeaters, float(np.median(known.repeaters))),
    )
    neighbours = (
        Neighbours(pad(near.items), pad(near.strengths), near.latest)
        for near in (knowledge.followers, knowledge.basket_mates, knowledge.companions)
    )
    return Knowledge(
        knowledge.recent, facts, knowledge.now, pad(knowledge.seasons), *_rank_items(facts), *neighbours
    )


def season_of(times: Int64s, now: int, recent: int) -> Int64s:
    """Whole recent periods before `now`. The last season also has all that is earlier."""
    return np.clip((now - times) // recent, 0, SEASONS - 1)


def _rank_items(facts: ItemFacts) -> tuple[Int32s, Int32s]:
    """`by_popularity` and `standing`."""
    overall = np.argsort(-facts.popularity, kind="stable")
    recently = overall[np.argsort(-facts.recent_popularity[overall], kind="stable")]
    return np.array([overall, recently], np.int32), np.argsort(overall[::-1]).astype(np.int32)


def _item_facts(histories: Histories, items: int, now: int, recent: int) -> tuple[ItemFacts, Singles]:
    """And the `seasons`."""
    ages, seasons = (now - histories.times) / recent, season_of(histories.times, now, recent)
    weights = histories.weights[groups_of(histories.basket_starts)].astype(np.float64)
    baskets = _Baskets(seasons, ages, weights * np.exp(-4 * ages), weights * np.exp(-2 * ages))
    tallies = np.zeros((items, _TALLIES))
    tallies[:, _LULL] = np.inf
    _tally_items(histories, baskets, np.full((items, 2), -1, np.int32), tallies)
    by_season, season_sizes = tallies[:, :SEASONS], np.bincount(seasons, weights, SEASONS)
    purchases, buyers, lull = by_season.sum(axis=1), tallies[:, _BUYERS], tallies[:, _LULL]

    def smoothed(hits: Floats, chances: Floats, doubt: float) -> Floats:
        return (hits + doubt * float(hits.sum() / (chances.sum() or 1.0))) / (chances + doubt)

    facts = [
        purchases / max(weights.sum(), 1),
        by_season[:, 0] / max(season_sizes[0], 1),
        tallies[:, _LATEST] / (baskets.latest.sum() or 1.0),
        buyers / max(histories.weights.sum(), 1),
        tallies[:, _ADOPTED] / (baskets.adopting.sum() or 1.0),
        smoothed(purchases - buyers, tallies[:, _LATER_BASKETS], doubt=50),
        smoothed(tallies[:, _REPEATERS], tallies[:, _RETURNERS], doubt=5),
        np.where(np.isinf(lull), np.nan, lull),
    ]
    return ItemFacts(*np.array(facts, np.float32)), (by_season / np.maximum(season_sizes, 1)).astype(
        np.float32
    )


@lean_kernel
def _tally_items(histories: Histories, baskets: _Baskets, last_buyers: Int32s, tallies: Floats) -> None:
    """`last_buyers` is (items, 2): the last customer to have had each item once, and twice."""
    for customer in range(len(histories.weights)):
        weight, stop = histories.weights[customer], histories.basket_starts[customer + 1]
        for basket in range(histories.basket_starts[customer], stop):
            for item in histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]:
                tally = tallies[item]
                tally[baskets.seasons[basket]] += weight
                tally[_LATEST] += baskets.latest[basket]
                tally[_LULL] = min(tally[_LULL], baskets.ages[basket])
                if last_buyers[item, 0] != customer:
                    last_buyers[item, 0] = customer
                    tally[_BUYERS] += weight
                    tally[_ADOPTED] += baskets.adopting[basket]
                    tally[_LATER_BASKETS] += weight * (stop - basket - 1)
                    tally[_RETURNERS] += weight * (basket + 1 < stop)
                elif last_buyers[item, 1] != customer:
                    last_buyers[item, 1] = customer
                    tally[_REPEATERS] += weight
