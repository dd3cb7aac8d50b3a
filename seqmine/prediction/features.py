"""Candidate items described by habit, recency, popularity and patterns: what the model reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.arrays import Array, Bools, Floats, Int32s, Int64s, groups_of, starts_of
from seqmine.prediction import signals
from seqmine.prediction.evidence import Clues, Evidence
from seqmine.prediction.knowledge import SEASONS, ItemFacts, Knowledge, season_of
from seqmine.prediction.moments import item_keys, ranks_within
from seqmine.sequences.model import GapTicks, Histories

TRAITS = 6
NO_ITEMS = np.empty(0, np.int32)


class Described(NamedTuple):
    """A row for each candidate of each customer, in the customers' order."""

    customers: Int32s
    items: Int32s
    signals: NDArray[np.float32]
    """(rows, columns) As `seqmine.prediction.signals` lists them."""
    features: NDArray[np.float32]
    """(rows, features) The customer's `TRAITS` come first."""

    @property
    def new(self) -> Bools:
        never: Bools = self.signals[:, signals.COUNT] == 0
        return never

    def take(self, rows: Array) -> "Described":
        return Described(self.customers[rows], self.items[rows], self.signals[rows], self.features[rows])

    def best(self, scores: Array, top: int, allowed: Bools | None = None) -> tuple[Int64s, Int64s]:
        """Each customer's best rows in order, and their ranks from 1. Popularity breaks ties, then the id."""
        rows = np.arange(len(scores)) if allowed is None else np.flatnonzero(allowed)
        popularity = self.signals[rows, signals.POPULARITY]
        rows = rows[np.lexsort((self.items[rows], -popularity, -scores[rows], self.customers[rows]))]
        ranks = ranks_within(self.customers[rows])
        return rows[ranks <= top], ranks[ranks <= top]


@dataclass(frozen=True)
class Describer:
    """Everything known about other customers at one time."""

    knowledge: Knowledge
    clues: Clues
    evidence: Evidence
    gaps: GapTicks
    calendar: bool
    """Whether customers share a calendar. If each has a clock of their own, now is their last basket."""

    def describe(self, histories: Histories, now: Int64s, top: int, included: Int32s = NO_ITEMS) -> Described:
        if not self.calendar:
            now = _at_last_basket(histories, histories.times)
        found = signals.find_candidates(
            histories, now, self.knowledge, (self.clues, self.evidence, self.gaps), top, included
        )
        customers = groups_of(found.starts)
        traits = _habits(histories, now, self.knowledge.recent)[:, customers]
        own, facts = found.signals.T, ItemFacts(*(fact[found.items] for fact in self.knowledge.facts))
        # Age and overall popularity would let the trees tell items apart, and learn their futures by heart.
        plain = [own[column] for column in range(signals.FEATURES) if column != signals.POPULARITY]
        plain += [
            facts.latest_popularity,
            facts.recent_adoption,
            facts.repeat_rate,
            facts.repeaters,
            facts.lull,
        ]
        with np.errstate(divide="ignore", invalid="ignore"):
            seasonal = _seasonal(histories, customers, found.items, own[signals.COUNT], self.knowledge)
            features = np.array([*traits, *plain, *_ratios(own, traits, facts), *seasonal], np.float32).T
        return Described(customers, found.items, found.signals, features)


def _ratios(own: Array, traits: Floats, facts: ItemFacts) -> list[Array]:
    """Trees can't divide."""
    baskets, size, last_size, idle, *_ = traits
    count, trend = own[signals.COUNT], facts.latest_popularity / facts.popularity
    interval = (own[signals.TIME_SINCE_FIRST] - own[signals.TIME_SINCE_LAST]) / (count - 1)
    mates = own[signals.MATES] / size / (1 - signals.DECAY**baskets)
    return [
        count / baskets,
        count / own[signals.BASKETS_SINCE_FIRST],
        own[signals.DECAYED] / (1 - signals.DECAY**baskets),
        own[signals.BASKET_SHARE] / (1 - signals.SLOW_DECAY**baskets),
        interval,
        own[signals.TIME_SINCE_LAST] / interval,
        own[signals.TIME_SINCE_LAST] - idle,
        facts.recent_popularity / facts.popularity,
        trend,
        own[signals.FOLLOWS] / last_size,
        own[signals.COMPANY] / size / baskets,
        mates,
        mates * trend,
    ]


def _seasonal(
    histories: Histories, customers: Int32s, items: Int32s, count: Array, knowledge: Knowledge
) -> list[Array]:
    """The customer's habit, judged by how popular the item was when they shopped and how popular it is now."""
    seasons = season_of(histories.times, knowledge.now, knowledge.recent)
    cells, room = groups_of(histories.basket_starts) * SEASONS + seasons, len(histories.weights) * SEASONS
    visits = np.bincount(cells, minlength=room).reshape(-1, SEASONS)[customers]
    amounts = np.bincount(cells, np.diff(histories.item_starts), room).reshape(-1, SEASONS)[customers]
    shares, baskets = knowledge.seasons[items], visits.sum(axis=1)
    expected = np.einsum("rs,rs->r", shares, visits)
    expected_by_size = np.einsum("rs,rs->r", shares, amounts) * baskets / amounts.sum(axis=1)
    recent, latest = knowledge.facts.recent_popularity[items], knowledge.facts.latest_popularity[items]
    return [
        count / (np.einsum("rs,rs->r", shares > 0, visits) + 1),
        recent * baskets / expected,
        latest * (count + 0.1) / (expected + 0.1),
        recent * (count + 0.1) / (expected_by_size + 0.3),
    ]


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
