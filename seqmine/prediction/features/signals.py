"""Signals: the raw features that a customer's history gives each item, counted in one pass."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Float32s, Indexes, Int32s, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.matching.latest_occurrences import LAST_END, NODE
from seqmine.prediction.features.item_statistics import ItemStatistics
from seqmine.prediction.features.rules import Rules, RuleStatistics
from seqmine.prediction.features.top_k import TIE_BREAK, key_of, score_of
from seqmine.sequences.model import GapTicks, Histories

# The first columns also select candidates.
COUNT = 0  # Baskets with the item.
DECAYED = 1  # The same, with each basket counting a tenth less than the one after it.
MARKOV = 2  # Markov chances from the last basket's items, added up.
CUSTOMER_COSINE = 3  # Co-purchase cosines with the customer's items, added up.
BASKET_COSINE = 4  # Same-basket cosines with the customer's items, the later ones counting more.
CONFIDENCE = 5  # The best confidence among the rules that apply.
OPEN_CONFIDENCE = 6  # The same, among open rules: the item has not come since their steps last did.
POPULARITY = 7
RECENT_POPULARITY = 8
TIME_DECAYED = 9  # Baskets with the item, decaying by `TIME_DECAY`.
# Those below select none.
QUICKLY_DECAYED = 10
BASKET_SHARE = 11  # The share of each of those baskets that the item was, decaying slowly.
BASKETS_SINCE_LAST = 12  # 1 for the last basket.
BASKETS_SINCE_FIRST = 13
TIME_SINCE_LAST = 14  # In recent periods, as are all times here.
TIME_SINCE_FIRST = 15
OPEN_LIFT = 16
OPEN_NEXT_RATE = 17  # The open rules' best `next_rate_gain`, divided by the baskets since.
NEXT_RATE = 18  # The `next_rate` of the longest rule that ends at the last basket.
NEXT_RATE_LENGTH = 19
RULE_BASKETS_AGO = 20  # Since the steps of the rule that gave `OPEN_NEXT_RATE`.
RULE_TIME_AGO = 21
BEST_MARKOV = 22  # The best of the Markov chances.
BEST_BASKET_COSINE = 23  # The best of the same-basket cosines.
FEATURES = 24
# The rest are for reasons, not for the model.
RULE = 24  # The best open rule.
MARKOV_ITEM = 25  # The items that gave the best chance and the best cosine.
COSINE_ITEM = 26
SELECTED = 27  # `BY_OTHERS`, or `BY_PATTERNS` if nothing else would have made it a candidate.
COLUMNS = 28
BY_PATTERNS, BY_OTHERS = np.float32(1), np.float32(2)
LINK_KINDS = 3
"""So many columns, from `MARKOV` on, add up the links from the customer's items to their neighbours."""

SLOW_DECAY, DECAY, _QUICK_DECAY = 0.97, 0.9, 0.6
"""What a basket counts for, against the one after it."""
TIME_DECAY = 2
"""The recent periods over which a basket's weight falls to 1/e."""
_LEAST_WEIGHT = 1e-30
"""Single precision must not lose an item that was last had long ago."""


class FeatureContext(NamedTuple):
    """What was counted over all customers up to one time. Features come from this and one history."""

    statistics: ItemStatistics
    rules: Rules
    rule_statistics: RuleStatistics
    gaps: GapTicks
    calendar: bool
    """Whether customers share a calendar. If each has a clock of their own, now is their last basket."""
    horizon: float
    """How far ahead purchases are predicted, in recent periods. 0 for the next basket, whenever it comes."""


class SignalTable(NamedTuple):
    """One customer's signals, with a row for each item that may be a candidate. Row 0 is never used."""

    signals: Float32s
    """(items + 1, columns)"""
    items: Int32s
    """(items + 1) The number of rows in use, and then the item of each."""
    rows: Indexes
    """(items) The row of each item, or 0."""
    keys: Int64s
    """(items + 1) Room to select the best."""


class LinkSums(NamedTuple):
    """One customer's links, by kind. Many items have one and few of those are selected, so they get no row yet."""

    sums: Float32s
    """(kinds, items) Negated for the customer's own items. Zeros between customers."""
    strongest: Int64s
    """(kinds, items) The key of the strongest link's strength and of the row that it is from. Zeros likewise."""
    counts: Int64s
    """(kinds)"""
    items: Indexes
    """(kinds, items + 1) The first `counts` have a link."""


@lean_step
def row_of(table: SignalTable, item: int) -> Any:
    row = table.rows[np.uint32(item)]
    if not row:
        table.items[0] += 1
        row = table.rows[np.uint32(item)] = np.uint32(table.items[0])
        table.items[row] = item
        for column in range(COLUMNS):
            table.signals[row, column] = 0
    return row


@lean_step
def add_history_signals(
    histories: Histories, first: int, stop: int, now: int, recent: int, table: SignalTable
) -> None:
    """Goes back in time, so the table begins with the latest items."""
    slowly = decayed = quickly = 1.0
    for basket in range(stop - 1, first - 1, -1):
        back, age = stop - basket, (now - histories.times[basket]) / recent
        items = histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]
        in_time, share = np.exp(-age / TIME_DECAY), slowly / len(items)
        for item in items:
            signals = table.signals[row_of(table, item)]
            if not signals[COUNT]:
                signals[BASKETS_SINCE_LAST], signals[TIME_SINCE_LAST] = back, age
            signals[BASKETS_SINCE_FIRST], signals[TIME_SINCE_FIRST] = back, age
            signals[COUNT] += 1
            signals[DECAYED] += max(decayed, _LEAST_WEIGHT)
            signals[QUICKLY_DECAYED] += quickly
            signals[TIME_DECAYED] += in_time
            signals[BASKET_SHARE] += share
        slowly, decayed, quickly = slowly * SLOW_DECAY, decayed * DECAY, quickly * _QUICK_DECAY


@lean_step
def sum_links(statistics: ItemStatistics, had: int, table: SignalTable, links: LinkSums) -> None:
    """From the first `had` rows, which are the customer's own items."""
    kinds = statistics.transitions, statistics.customer_cosines, statistics.basket_cosines
    for kind in range(LINK_KINDS):
        neighbours, column, count = kinds[kind], MARKOV + kind, np.uint64(0)
        sums, strongest, linked = links.sums[kind], links.strongest[kind], links.items[kind]
        for row in range(1, min(had, neighbours.latest) + 1):
            if column == MARKOV and table.signals[row, BASKETS_SINCE_LAST] > 1:
                break
            weight = table.signals[row, DECAYED] if column == BASKET_COSINE else np.float32(1)
            others, strengths = neighbours.items[table.items[row]], neighbours.strengths[table.items[row]]
            size = len(others)
            while size and not strengths[size - 1]:
                size -= 1
            for place in range(size):
                other = linked[count] = np.uint32(others[place])
                count += np.uint64(sums[other] == 0)
                sums[other] += weight * strengths[place]
            for place in range(size if column != CUSTOMER_COSINE else 0):
                other = np.uint32(others[place])
                strongest[other] = max(strongest[other], key_of(strengths[place], TIE_BREAK - row))
        for row in range(1, had + 1):
            sums[np.uint32(table.items[row])] *= -1
        links.counts[kind] = count


@lean_step
def add_item_signals(statistics: ItemStatistics, links: LinkSums, table: SignalTable) -> None:
    """Fill in every row's links and popularity, and empty the `links`."""
    for row in range(1, table.items[0] + 1):
        signals, item = table.signals[row], np.uint32(table.items[row])
        signals[POPULARITY] = statistics.features.popularity[item]
        signals[RECENT_POPULARITY] = statistics.features.recent_popularity[item]
        for kind in range(LINK_KINDS):
            signals[MARKOV + kind] = abs(links.sums[kind, item])
        markov, cosine = links.strongest[0, item], links.strongest[BASKET_COSINE - MARKOV, item]
        signals[BEST_MARKOV], signals[MARKOV_ITEM] = score_of(markov), _source(table, markov)
        signals[BEST_BASKET_COSINE], signals[COSINE_ITEM] = score_of(cosine), _source(table, cosine)
    for kind in range(LINK_KINDS):
        for place in range(links.counts[kind]):
            links.sums[kind, links.items[kind, place]] = 0
        for place in range(links.counts[kind] if MARKOV + kind != CUSTOMER_COSINE else 0):
            links.strongest[kind, links.items[kind, place]] = 0


@lean_step
def _source(table: SignalTable, link: Any) -> Any:
    """The item that a link is from, or 0 where there is none."""
    return table.items[np.uint32(~link) * (link > 0)] * (link > 0)


@lean_step
def add_rule_signals(
    rows: Int32s, times: Int64s, now: int, context: FeatureContext, table: SignalTable
) -> None:
    rules, rule_statistics = context.rules, context.rule_statistics
    for row in range(len(rows)):
        node, end = rows[row, NODE], rows[row, LAST_END]
        back, age = len(times) - end, (now - times[end]) / context.statistics.recent
        for rule in range(rules.starts[node], rules.starts[node + 1]):
            confidence, next_rate = rule_statistics.confidence[rule], rule_statistics.next_rate[rule]
            if not confidence:
                continue
            signals = table.signals[row_of(table, rules.items[rule])]
            signals[CONFIDENCE] = max(signals[CONFIDENCE], confidence)
            if 0 < signals[BASKETS_SINCE_LAST] < back:
                continue
            if confidence > signals[OPEN_CONFIDENCE]:
                signals[OPEN_CONFIDENCE], signals[OPEN_LIFT] = confidence, rule_statistics.lift[rule]
                signals[RULE] = rule
            if rule_statistics.next_rate_gain[rule] / back > signals[OPEN_NEXT_RATE]:
                signals[OPEN_NEXT_RATE] = rule_statistics.next_rate_gain[rule] / back
                signals[RULE_BASKETS_AGO], signals[RULE_TIME_AGO] = back, age
            length = np.float32(rules.lengths[rule])
            if back == 1 and (length, next_rate) > (signals[NEXT_RATE_LENGTH], signals[NEXT_RATE]):
                signals[NEXT_RATE_LENGTH], signals[NEXT_RATE] = length, next_rate
