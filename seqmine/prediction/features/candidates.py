"""Candidate generation: the hundred or so items that are scored for each customer, with their signals."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Float32s, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.latest_occurrences import LatestMatches, walk_tree
from seqmine.prediction.features.item_statistics import ItemStatistics
from seqmine.prediction.features.signals import (
    BY_OTHERS,
    BY_PATTERNS,
    COLUMNS,
    CONFIDENCE,
    COUNT,
    DECAYED,
    LINK_KINDS,
    MARKOV,
    OPEN_CONFIDENCE,
    POPULARITY,
    RECENT_POPULARITY,
    SELECTED,
    FeatureContext,
    LinkSums,
    SignalTable,
    add_history_signals,
    add_item_signals,
    add_rule_signals,
    row_of,
    sum_links,
)
from seqmine.prediction.features.top_k import TIE_BREAK, TopRows, best_rows, key_of, move_best_first
from seqmine.sequences.model import Histories

NO_ITEMS = np.empty(0, np.int32)
_REPEAT_QUOTAS = (25, 50, 0, 0, 0, 0, 0, 0, 0, 0)
_NEW_QUOTAS = (0, 0, 10, 15, 20, 5, 10, 0, 20, 0)
"""By column of the signals."""


class CandidateItems(NamedTuple):
    starts: Int64s
    """(customers + 1) Customer c has rows `starts[c]` up to `starts[c + 1]`."""
    items: Int32s
    """(rows)"""
    signals: Float32s
    """(columns, rows) Zero where a column doesn't apply."""
    tie_breaks: Int32s
    """(rows) As in `ItemStatistics`."""
    distinct: Int64s
    """(customers) How many different items each has had."""

    @property
    def new(self) -> Bools:
        never: Bools = self.signals[COUNT] == 0
        return never

    @property
    def by_patterns(self) -> Bools:
        """Whether nothing else would have made the item a candidate."""
        only: Bools = self.signals[SELECTED] == BY_PATTERNS
        return only

    def best(self, scores: Array, top: int, allowed: Bools | bool = True) -> TopRows:
        """Each customer's best rows. Popularity breaks ties, then the id."""
        return best_rows(self.starts, scores, self.tie_breaks, top, allowed)


class CandidateQuota(NamedTuple):
    """How a customer's candidates are chosen."""

    counts: Int64s
    """(selecting columns, 2) How many repeat items, and how many new ones, each column of the signals selects."""
    included: Int32s
    """Items that are candidates for everyone."""


def model_quota(top: int, included: Int32s = NO_ITEMS) -> CandidateQuota:
    """The model's candidates, among which are at least `top` repeat items and `top` new ones."""
    quotas = np.column_stack([_REPEAT_QUOTAS, _NEW_QUOTAS])
    for column, new in ((DECAYED, 0), (RECENT_POPULARITY, 1)):
        quotas[column, new] = max(quotas[column, new], top)
    return CandidateQuota(counts=quotas, included=included)


def column_quota(columns: list[int], top: int) -> CandidateQuota:
    """Each of these columns' `top` repeat items and `top` new ones."""
    quotas = np.zeros((len(_NEW_QUOTAS), 2), np.int64)
    quotas[columns] = top
    return CandidateQuota(counts=quotas, included=NO_ITEMS)


def find_candidates(
    histories: Histories, now: Int64s, context: FeatureContext, quota: CandidateQuota
) -> CandidateItems:
    customers, items = len(now), len(context.statistics.tie_breaks)
    table = SignalTable(
        signals=np.empty((items + 1, COLUMNS), np.float32),
        items=np.zeros(items + 1, np.int32),
        rows=np.zeros(items, np.uint32),
        keys=np.empty(items + 1, np.int64),
    )
    links = LinkSums(
        sums=np.zeros((LINK_KINDS, items), np.float32),
        strongest=np.zeros((LINK_KINDS, items), np.int64),
        counts=np.zeros(LINK_KINDS, np.int64),
        items=np.empty((LINK_KINDS, items + 1), np.uint32),
    )
    room = customers * min(items, int(quota.counts.sum()) + len(quota.included))
    # Columns a power of two apart would evict each other from the cache.
    signals = np.empty((COLUMNS, room | 16), np.float32)
    starts, chosen = np.zeros(customers + 1, np.int64), np.empty(room, np.int32)
    found = CandidateItems(
        starts=starts,
        items=chosen,
        signals=signals,
        tie_breaks=NO_ITEMS,
        distinct=np.empty(customers, np.int64),
    )
    for matches in walk_tree(context.rules.tree, histories, context.gaps):
        _fill_candidates(histories, now, matches, context, quota, table, links, found)
    chosen, signals = chosen[: starts[-1]], signals[:, : starts[-1]]
    return found._replace(items=chosen, signals=signals, tie_breaks=context.statistics.tie_breaks[chosen])


@lean_kernel
def _fill_candidates(
    histories: Histories,
    now: Int64s,
    matches: LatestMatches,
    context: FeatureContext,
    quota: CandidateQuota,
    table: SignalTable,
    links: LinkSums,
    found: CandidateItems,
) -> None:
    statistics = context.statistics
    for index in range(len(matches.starts) - 1):
        customer = matches.first + index
        first, stop = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        add_history_signals(histories, first, stop, now[customer], statistics.recent, table)
        had = found.distinct[customer] = table.items[0]
        sum_links(statistics, had, table, links)
        _select_linked(statistics, quota, links, table)
        rows = matches.rows[matches.starts[index] : matches.starts[index + 1]]
        add_rule_signals(rows, histories.times[first:stop], now[customer], context, table)
        _select_popular(statistics, quota, table)
        add_item_signals(statistics, links, table)
        _select_rows(statistics, quota, table, had)
        found.starts[customer + 1] = _collect(table, found, found.starts[customer])


@lean_step
def _select_popular(statistics: ItemStatistics, quota: CandidateQuota, table: SignalTable) -> None:
    """Select the included items and the most popular new ones."""
    for item in quota.included:
        table.signals[row_of(table, item), SELECTED] = BY_OTHERS
    for order in range(2):
        wanted = quota.counts[POPULARITY + order, 1]
        for item in statistics.by_popularity[order]:
            if not wanted or not statistics.features.popularity[item]:
                break
            signals = table.signals[row_of(table, item)]
            if not signals[COUNT]:
                signals[SELECTED] = BY_OTHERS
                wanted -= 1


@lean_step
def _select_linked(
    statistics: ItemStatistics, quota: CandidateQuota, links: LinkSums, table: SignalTable
) -> None:
    """Select the best new items by each kind of link."""
    for kind in range(LINK_KINDS):
        count, sums, wanted = np.uint64(0), links.sums[kind], quota.counts[MARKOV + kind, 1]
        for place in range(links.counts[kind] if wanted else 0):
            item = links.items[kind, place]
            table.keys[count] = key_of(abs(sums[item]), statistics.tie_breaks[item])
            count += np.uint64(sums[item] > 0)
        _select_best(statistics, table.keys[:count], wanted, BY_OTHERS, table)


@lean_step
def _select_rows(statistics: ItemStatistics, quota: CandidateQuota, table: SignalTable, had: int) -> None:
    """Select each column's best repeat items, which are the first `had` rows, and the best new ones by the rules."""
    for column in range(len(quota.counts)):
        by_rules = CONFIDENCE <= column <= OPEN_CONFIDENCE
        for new in range(1 + by_rules):
            first, last = (had + 1, np.int64(table.items[0])) if new else (1, had)
            count, wanted = np.uint64(0), quota.counts[column, new]
            for row in range(first, last + 1 if wanted else 0):
                score = table.signals[row, column]
                table.keys[count] = key_of(score, statistics.tie_breaks[np.uint32(table.items[row])])
                count += np.uint64(score > 0)
            _select_best(
                statistics, table.keys[:count], wanted, BY_PATTERNS if by_rules else BY_OTHERS, table
            )


@lean_step
def _select_best(
    statistics: ItemStatistics, keys: Int64s, wanted: int, mark: np.float32, table: SignalTable
) -> None:
    move_best_first(keys, wanted)
    for key in keys[:wanted]:
        signals = table.signals[row_of(table, statistics.by_popularity[0, ~(key & TIE_BREAK)])]
        signals[SELECTED] = max(signals[SELECTED], mark)


@lean_step
def _collect(table: SignalTable, found: CandidateItems, filled: int) -> int:
    """Copy out the selected rows and empty the table. Gives the rows now filled."""
    for row in range(1, table.items[0] + 1):
        table.rows[table.items[row]] = 0
        if table.signals[row, SELECTED]:
            found.items[filled] = table.items[row]
            for column in range(COLUMNS):
                found.signals[column, filled] = table.signals[row, column]
            filled += 1
    table.items[0] = 0
    return filled
