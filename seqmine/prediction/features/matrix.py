"""Candidate items described by habit, recency, popularity and patterns: what the model reads."""

import math

import numpy as np

from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, groups_of, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import Ballot, Candidates, find_candidates
from seqmine.prediction.features.item_statistics import SEASONS, ItemFacts, Knowledge, season_of
from seqmine.prediction.features.signals import Describer
from seqmine.prediction.model.forest import Singles
from seqmine.prediction.moments import item_keys
from seqmine.sequences.model import Histories

TRAITS = 6
"""The first features are the customer's."""
_FROM_PATTERNS = (
    signals.CONFIDENCE,
    signals.OPEN_CONFIDENCE,
    signals.OPEN_LIFT,
    signals.OPEN_IMMEDIACY,
    signals.IMMEDIACY,
    signals.IMMEDIATE_LENGTH,
    signals.CLUE_BASKETS_AGO,
    signals.CLUE_TIME_AGO,
)
PLAIN_FEATURES, PATTERN_FEATURES = slice(-len(_FROM_PATTERNS)), slice(-len(_FROM_PATTERNS), None)
"""No other feature depends on a mined pattern."""
SMOOTH_FEATURES = slice(TRAITS + 18)
"""The regression reads the traits and those that the chance grows or falls with steadily."""
USUAL_SIZE, COUNT = 1, TRAITS
HUNCH = SMOOTH_FEATURES.stop
"""Half the logarithm of a rough chance, by habit and popularity alone."""
_SMOOTH_SIGNALS = (signals.COUNT, signals.RECENT_POPULARITY, signals.TIME_DECAYED, signals.TIME_SINCE_LAST)
# Age and overall popularity would let the trees tell items apart, and learn their futures by heart.
_OTHER_SIGNALS = sorted({*range(signals.FEATURES)} - {*_FROM_PATTERNS, *_SMOOTH_SIGNALS, signals.POPULARITY})


def describe(
    histories: Histories, now: Int64s, describer: Describer, ballot: Ballot
) -> tuple[Candidates, Singles]:
    """Each customer's candidates, and their features as (features, rows)."""
    knowledge = describer.knowledge
    if not describer.calendar:
        now = _at_last_basket(histories, histories.times)
    found = find_candidates(histories, now, describer, ballot)
    own, facts = found.signals, ItemFacts(*(fact.take(found.items) for fact in knowledge.facts))
    traits = np.repeat(_habits(histories, now, knowledge.recent).astype(np.float32), np.diff(found.starts), 1)
    with np.errstate(all="ignore"):
        baskets, size = traits[:2]
        seasonal = _seasonal(histories, found, baskets, facts, knowledge)
        by_share = own[signals.BASKET_SHARE] * size / (_faded(baskets, signals.SLOW_DECAY) + 2)
        chance = np.fmin(np.fmax((seasonal[-1] + by_share) / 2, 0) + facts.latest_popularity / 10 + 0.001, 1)
        smooth = [*traits, *(own[column] for column in _SMOOTH_SIGNALS), chance, *seasonal[2:]]
        smooth += [facts.latest_popularity, facts.recent_adoption, facts.repeat_rate, facts.repeaters]
        smooth += _strengths(own, traits, facts)
        others = [np.log(chance) / 2, facts.lull, *seasonal[:2], *_rhythms(own, traits, facts)]
    signalled = (own[column] for column in (*_OTHER_SIGNALS, *_FROM_PATTERNS))
    return found, np.array([*smooth, *others, *signalled], np.float32)


def _faded(baskets: Singles, decay: float) -> Singles:
    """What this many baskets count for together."""
    total: Singles = (1 - np.exp(baskets * math.log(decay))) / (1 - decay)
    return total


def _strengths(own: Singles, traits: Singles, facts: ItemFacts) -> list[Array]:
    """Sums over a history, as averages: trees can't divide."""
    baskets, size, last_size, *_ = traits
    faded, trend = _faded(baskets, signals.DECAY), facts.latest_popularity / facts.popularity
    mates = own[signals.MATES] / size / faded
    return [
        own[signals.DECAYED] / faded,
        own[signals.BASKET_SHARE] / _faded(baskets, signals.SLOW_DECAY),
        own[signals.FOLLOWS] / last_size,
        own[signals.COMPANY] / size / baskets,
        mates,
        trend,
        mates * trend,
    ]


def _rhythms(own: Singles, traits: Singles, facts: ItemFacts) -> list[Array]:
    """How often the item comes, and whether it is due."""
    baskets, _, _, idle, *_ = traits
    count, age = own[signals.COUNT], own[signals.TIME_SINCE_LAST]
    interval = (own[signals.TIME_SINCE_FIRST] - age) / (count - 1)
    return [
        count / baskets,
        count / own[signals.BASKETS_SINCE_FIRST],
        interval,
        age / interval,
        age - idle,
        facts.recent_popularity / facts.popularity,
    ]


def _seasonal(
    histories: Histories, found: Candidates, baskets: Singles, facts: ItemFacts, knowledge: Knowledge
) -> list[Array]:
    """The customer's habit, judged by how popular the item was when they shopped and how popular it is now."""
    seasons = season_of(histories.times, knowledge.now, knowledge.recent)
    cells, room = groups_of(histories.basket_starts) * SEASONS + seasons, len(histories.weights) * SEASONS
    visits = np.bincount(cells, minlength=room).reshape(-1, SEASONS).astype(np.float32)
    amounts = np.bincount(cells, np.diff(histories.item_starts), room).reshape(-1, SEASONS)
    amounts = (amounts * (visits.sum(axis=1) / amounts.sum(axis=1))[:, None]).astype(np.float32)
    on_sale, expected, expected_by_size = sums = np.empty((3, len(found.items)), np.float32)
    _sum_seasons(found.starts, found.items, knowledge.seasons, visits, amounts, sums)
    count, recent, latest = found.signals[signals.COUNT], facts.recent_popularity, facts.latest_popularity
    return [
        count / (on_sale + 1),
        recent * baskets / expected,
        latest * (count + 0.1) / (expected + 0.1),
        recent * (count + 0.1) / (expected_by_size + 0.3),
    ]


@lean_kernel
def _sum_seasons(
    starts: Int64s, items: Int32s, shares: Singles, visits: Singles, amounts: Singles, sums: Singles
) -> None:
    """The customer's visits while the item sold, and its purchases to expect by their visits and amounts."""
    for customer in range(len(visits)):
        for row in range(starts[customer], starts[customer + 1]):
            on_sale = by_visits = by_amounts = np.float32(0)
            for season in range(SEASONS):
                share = shares[items[row], season]
                on_sale += visits[customer, season] * np.float32(share > 0)
                by_visits += visits[customer, season] * share
                by_amounts += amounts[customer, season] * share
            sums[0, row], sums[1, row], sums[2, row] = on_sale, by_visits, by_amounts


def _habits(histories: Histories, now: Int64s, recent: int) -> Floats:
    """(traits, customers) Baskets, usual and last basket size, idle time, pace, and the share of repeats."""
    sizes = np.diff(histories.item_starts)
    baskets = np.diff(histories.basket_starts)
    entries = np.diff(histories.item_starts[histories.basket_starts])
    pairs = np.sort(item_keys(histories))
    distinct = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=len(baskets))
    waits = np.diff(histories.times, prepend=0)
    waits[histories.basket_starts[:-1][baskets > 0]] = 0
    spans = np.diff(starts_of(waits)[histories.basket_starts])
    first_sizes = np.append(sizes, 0)[histories.basket_starts[:-1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array(
            [
                baskets,
                entries / baskets,
                _at_last_basket(histories, sizes),
                np.where(baskets > 0, (now - _at_last_basket(histories, histories.times)) / recent, np.nan),
                spans / recent / (baskets - 1),
                np.where(baskets > 1, (entries - distinct) / (entries - first_sizes), np.nan),
            ]
        )


def _at_last_basket(histories: Histories, values: Array) -> Int64s:
    """Zero for a customer with no basket."""
    return np.where(np.diff(histories.basket_starts), np.append(0, values)[histories.basket_starts[1:]], 0)
