"""The feature matrix: each candidate's frequency, recency, popularity and pattern features."""

import math

import numpy as np

from seqmine.kernels import elementary
from seqmine.kernels.arrays import Array, Float32s, Int32s, Int64s, groups_of, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import CandidateItems, CandidateQuota, find_candidates
from seqmine.prediction.features.item_statistics import SEASONS, ItemFeatures, ItemStatistics, season_of
from seqmine.prediction.features.signals import FeatureContext
from seqmine.sequences.model import Histories

CUSTOMER_FEATURES = 6
"""The first features are the customer's."""
_FROM_PATTERNS = (
    signals.CONFIDENCE,
    signals.OPEN_CONFIDENCE,
    signals.OPEN_LIFT,
    signals.OPEN_NEXT_RATE,
    signals.NEXT_RATE,
    signals.NEXT_RATE_LENGTH,
    signals.RULE_BASKETS_AGO,
    signals.RULE_TIME_AGO,
)
PLAIN_FEATURES, PATTERN_FEATURES = slice(-len(_FROM_PATTERNS)), slice(-len(_FROM_PATTERNS), None)
"""No other feature depends on a mined pattern."""
USUAL_SIZE, INITIAL_SCORE = 1, CUSTOMER_FEATURES + 18
"""Two of the features. Boosting starts from the second: half the logarithm of a rough chance, or of its odds."""
_FIRST_SIGNALS = (signals.COUNT, signals.RECENT_POPULARITY, signals.TIME_DECAYED, signals.TIME_SINCE_LAST)
# Overall popularity would let the trees tell items apart, and learn their futures by heart.
_OTHER_SIGNALS = sorted({*range(signals.FEATURES)} - {*_FROM_PATTERNS, *_FIRST_SIGNALS, signals.POPULARITY})


def build_features(
    histories: Histories, now: Int64s, context: FeatureContext, quota: CandidateQuota
) -> tuple[CandidateItems, Float32s]:
    """Each customer's candidates, and their features as (features, rows)."""
    statistics = context.statistics
    if not context.calendar:
        now = at_last_basket(histories, histories.times)
    found = find_candidates(histories, now, context, quota)
    own, item = found.signals, ItemFeatures(*(column.take(found.items) for column in statistics.features))
    customer = np.repeat(
        _customer_features(histories, now, statistics.recent, found.distinct), np.diff(found.starts), axis=1
    )
    with np.errstate(all="ignore"):
        baskets, size = customer[:2]
        seasonal = _seasonal(histories, found, baskets, item, statistics)
        by_share = own[signals.BASKET_SHARE] * size / (_decayed_total(baskets, signals.SLOW_DECAY) + 2)
        chance = np.fmin(np.fmax((seasonal[-1] + by_share) / 2, 0) + item.latest_popularity / 10 + 0.001, 1)
        rows = [*customer, *(own[column] for column in _FIRST_SIGNALS), chance, *seasonal[2:]]
        rows += [item.latest_popularity, item.recent_adoption, item.repeat_rate, item.repeaters]
        rows += _averages(own, customer, item)
        rows += [np.log(chance) / 2, item.time_since_sold, *seasonal[:2], *_timing(own, customer, item)]
        if context.horizon:
            visits = np.repeat(_visit_rates(histories, now, statistics.recent), np.diff(found.starts), axis=1)
            rows[INITIAL_SCORE], *more = _within_horizon(own, customer, visits, chance, context.horizon)
            rows += more
    rows += [own[column] for column in (*_OTHER_SIGNALS, *_FROM_PATTERNS)]
    return found, np.array(rows, np.float32)


def _decayed_total(baskets: Float32s, decay: float) -> Float32s:
    """What this many baskets count for together."""
    total: Float32s = (1 - np.exp(baskets * math.log(decay))) / (1 - decay)
    return total


def _averages(own: Float32s, customer: Float32s, item: ItemFeatures) -> list[Array]:
    """Sums over a history, as averages: trees can't divide."""
    baskets, size, last_size, *_ = customer
    decayed, trend = (
        _decayed_total(baskets, signals.DECAY),
        item.latest_popularity / item.popularity,
    )
    cosines = own[signals.BASKET_COSINE] / size / decayed
    return [
        own[signals.DECAYED] / decayed,
        own[signals.BASKET_SHARE] / _decayed_total(baskets, signals.SLOW_DECAY),
        own[signals.MARKOV] / last_size,
        own[signals.CUSTOMER_COSINE] / size / baskets,
        cosines,
        trend,
        cosines * trend,
    ]


def _mean_gap(own: Float32s) -> Array:
    """Between the customer's purchases of the item."""
    gaps: Array = (own[signals.TIME_SINCE_FIRST] - own[signals.TIME_SINCE_LAST]) / (own[signals.COUNT] - 1)
    return gaps


def _timing(own: Float32s, customer: Float32s, item: ItemFeatures) -> list[Array]:
    """How often the item comes, and whether it is due."""
    baskets, _, _, idle, *_ = customer
    count, age, interval = own[signals.COUNT], own[signals.TIME_SINCE_LAST], _mean_gap(own)
    return [
        count / baskets,
        count / own[signals.BASKETS_SINCE_FIRST],
        interval,
        age / interval,
        age - idle,
        item.recent_popularity / item.popularity,
    ]


def _visit_rates(histories: Histories, now: Int64s, recent: int) -> Float32s:
    """(3, customers) Baskets in a recent period, decaying quickly and slowly, and the time that the first counts."""
    owners = groups_of(histories.basket_starts)
    ages = (now[owners] - histories.times) / recent
    tenures = np.append(ages, 0)[histories.basket_starts[:-1]]
    decays = signals.TIME_DECAY, 3 * signals.TIME_DECAY
    # One more period without a purchase keeps a newcomer's rate from being huge.
    exposures = [decay * -elementary.expm1(-tenures / decay) + 1 for decay in decays]
    visits = [np.bincount(owners, elementary.exp(-ages / decay), len(now)) for decay in decays]
    return np.array([*np.divide(visits, exposures), exposures[0]], np.float32)


def _within_horizon(
    own: Float32s, customer: Float32s, visits: Float32s, chance: Array, horizon: float
) -> list[Array]:
    """The initial score, and the features that say whether the customer comes at all.

    The initial score takes purchases to be a Poisson process, at the mean of two rough rates.
    """
    (quick, slow, exposure), (_, _, _, idle, usual_gap, _) = visits, customer
    by_visits, by_purchases = chance * ((quick + slow) / 2 + 0.02), own[signals.TIME_DECAYED] / exposure
    odds = elementary.expm1(np.minimum(horizon * (by_visits + by_purchases) / 2, 5)).astype(np.float32)
    # Positive if the item falls due within the horizon.
    due = own[signals.TIME_SINCE_LAST] + horizon - _mean_gap(own)
    return [np.log(odds) / 2, odds, quick, slow, idle / usual_gap, by_visits, by_purchases, due]


def _seasonal(
    histories: Histories,
    found: CandidateItems,
    baskets: Float32s,
    item: ItemFeatures,
    statistics: ItemStatistics,
) -> list[Array]:
    """The customer's habit, judged by how popular the item was when they shopped and how popular it is now."""
    seasons = season_of(histories.times, statistics.now, statistics.recent)
    cells, room = groups_of(histories.basket_starts) * SEASONS + seasons, len(histories.weights) * SEASONS
    visits = np.bincount(cells, minlength=room).reshape(-1, SEASONS).astype(np.float32)
    amounts = np.bincount(cells, np.diff(histories.item_starts), room).reshape(-1, SEASONS)
    amounts = (amounts * (visits.sum(axis=1) / amounts.sum(axis=1))[:, None]).astype(np.float32)
    on_sale, expected, expected_by_size = sums = np.zeros((3, len(found.items)), np.float32)
    _sum_seasons(found.starts, found.items, statistics.seasons, visits, amounts, sums)
    count, recent, latest = (
        found.signals[signals.COUNT],
        item.recent_popularity,
        item.latest_popularity,
    )
    return [
        count / (on_sale + 1),
        recent * baskets / expected,
        latest * (count + 0.1) / (expected + 0.1),
        recent * (count + 0.1) / (expected_by_size + 0.3),
    ]


@lean_kernel
def _sum_seasons(
    starts: Int64s, items: Int32s, shares: Float32s, visits: Float32s, amounts: Float32s, sums: Float32s
) -> None:
    """The customer's visits while the item sold, and its purchases to expect by their visits and amounts."""
    for customer in range(len(visits)):
        for season in range(SEASONS):
            own_visits, amount = visits[customer, season], amounts[customer, season]
            if own_visits or amount:
                for row in range(np.uint64(starts[customer]), np.uint64(starts[customer + 1])):
                    share = shares[np.uint32(items[row]), season]
                    sums[0, row] += own_visits * np.float32(share > 0)
                    sums[1, row] += own_visits * share
                    sums[2, row] += amount * share


def _customer_features(histories: Histories, now: Int64s, recent: int, distinct: Int64s) -> Float32s:
    """(6, customers) Baskets, usual and last basket size, idle time, usual gap, and the share of repeats."""
    sizes = np.diff(histories.item_starts)
    baskets = np.diff(histories.basket_starts)
    entries = np.diff(histories.item_starts[histories.basket_starts])
    waits = np.diff(histories.times, prepend=0)
    waits[histories.basket_starts[:-1][baskets > 0]] = 0
    spans = np.diff(starts_of(waits)[histories.basket_starts])
    first_sizes = np.append(sizes, 0)[histories.basket_starts[:-1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array(
            [
                baskets,
                entries / baskets,
                at_last_basket(histories, sizes),
                np.where(baskets > 0, (now - at_last_basket(histories, histories.times)) / recent, np.nan),
                spans / recent / (baskets - 1),
                np.where(baskets > 1, (entries - distinct) / (entries - first_sizes), np.nan),
            ],
            np.float32,
        )


def at_last_basket(histories: Histories, values: Array) -> Int64s:
    """Zero for a customer with no basket."""
    return np.where(np.diff(histories.basket_starts), np.append(0, values)[histories.basket_starts[1:]], 0)
