"""What the matches of some patterns add up to, shard by shard."""

from typing import NamedTuple

import numpy as np

from seqmine.analysis.quartiles import quartiles
from seqmine.analysis.segments import Groups
from seqmine.arrays import Floats, Int32s, Int64s, starts_of, take_groups
from seqmine.compiled import kernel, lean_kernel, lean_step
from seqmine.matching import Matches, find_matches
from seqmine.matching.plan import Plan
from seqmine.sequences.model import GapTicks, Histories, Shard

_FRACTIONS = 1e6
"""Money is added in whole units and millionths. Such sums are exact, so their order doesn't matter."""


class Totals(NamedTuple):
    """In the plan's order."""

    gap_quartiles: Floats
    """(3, gaps of all patterns) In ticks."""
    values: Floats
    """(patterns)"""
    group_counts: Int64s
    """(patterns, groups)"""


class Tally:
    """Keeps every gap of every match until `totals`, so that the quartiles are exact."""

    def __init__(self, plan: Plan, sizes: Int64s, gaps: GapTicks, weighted: bool, groups: Groups) -> None:
        """`sizes` says how many matches each pattern has in all shards."""
        self._plan, self._sizes, self._gaps = plan._replace(rows=np.arange(len(sizes))), sizes, gaps
        waits = np.diff(plan.starts) - 1
        # Each gap of each pattern is a list. Those of equal size lie together, to be sorted together.
        by_size = np.argsort(sizes)
        self._lists = take_groups(starts_of(waits), by_size)[1]
        self._list_starts = starts_of(np.repeat(sizes[by_size], waits[by_size]))
        self._cursors = np.empty_like(sizes)
        self._cursors[by_size] = starts_of(sizes[by_size] * waits[by_size])[:-1]
        self._waits = np.empty(self._list_starts[-1], np.int64)
        self._weights = np.empty(len(self._waits) if weighted else 0, np.int64)
        self._money = np.zeros((len(sizes), 2))
        self._groups, self._group_counts = groups, np.zeros((len(sizes), len(groups.names)), np.int64)

    def add(self, shard: Shard) -> None:
        histories = shard.histories
        groups = None
        if self._groups.names and shard.segments is not None:
            groups = self._groups.of_segment[shard.segments]
        for matches in find_matches(histories, self._plan, self._gaps):
            _keep_waits(histories, matches, self._sizes, self._cursors, self._waits, self._weights)
            if shard.values is not None:
                spent = match_values(histories, shard.values, self._plan, matches)
                _add_money(histories.weights, matches, spent, self._money)
            if groups is not None:
                _count_groups(histories.weights, matches, groups, self._group_counts)

    def totals(self) -> Totals:
        gaps = np.empty((3, len(self._lists)))
        gaps[:, self._lists] = quartiles(
            self._waits, self._list_starts, self._weights if len(self._weights) else None
        )
        return Totals(gaps, self._money[:, 0] + self._money[:, 1] / _FRACTIONS, self._group_counts)


@kernel
def match_values(histories: Histories, values: Floats, plan: Plan, matches: Matches) -> Floats:
    """What was spent on the pattern's own items in each match. `matches.rows` must index the plan."""
    spent, room = np.zeros(len(matches.customers)), np.empty((2, len(matches.customers)), np.int64)
    for piece in range(len(matches.rows)):
        start, stop = plan.starts[matches.rows[piece]], plan.starts[matches.rows[piece] + 1]
        totals = spent[matches.starts[piece] : matches.starts[piece + 1]]
        for position in range(start, stop):
            step, baskets = (
                plan.steps[position],
                matches.baskets[matches.basket_starts[piece] + position - start :],
            )
            for entry in range(plan.item_starts[step], plan.item_starts[step + 1]):
                _add_item(histories, values, plan.items[entry], baskets[:: stop - start], totals, room)
    return spent


@lean_step
def _add_item(
    histories: Histories, values: Floats, item: int, baskets: Int64s, totals: Floats, room: Int64s
) -> None:
    """Each basket holds the item. All are bisected together, a round at a time, so no match waits for another."""
    starts, items, entries, sizes = histories.item_starts, histories.items, room[0], room[1]
    undecided = 0
    for match in range(len(totals)):
        entries[match] = starts[np.uint64(baskets[match])]
        sizes[match] = starts[np.uint64(baskets[match] + 1)] - entries[match]
        undecided |= sizes[match] - 1
    while undecided:
        for match in range(len(totals)):
            half = sizes[match] >> 1
            entries[match] += half & -np.int64(items[np.uint64(entries[match] + half)] <= item)
            sizes[match] -= half
        undecided >>= 1
    for match in range(len(totals)):
        totals[match] += values[np.uint64(entries[match])]


@lean_kernel
def _keep_waits(
    histories: Histories, matches: Matches, sizes: Int64s, cursors: Int64s, waits: Int64s, weights: Int64s
) -> None:
    times, baskets = histories.times, matches.baskets
    for piece in range(len(matches.rows)):
        row, first = matches.rows[piece], matches.starts[piece]
        count = matches.starts[piece + 1] - first
        length = (matches.basket_starts[piece + 1] - matches.basket_starts[piece]) // count
        for gap in range(length - 1):
            target, source = cursors[row] + gap * sizes[row], matches.basket_starts[piece] + gap
            for match in range(count):
                at = np.uint64(source + match * length)
                earlier, later = np.uint64(baskets[at]), np.uint64(baskets[at + np.uint64(1)])
                waits[np.uint64(target + match)] = times[later] - times[earlier]
            if len(weights):
                for match in range(count):
                    weights[target + match] = histories.weights[matches.customers[first + match]]
        cursors[row] += count


@lean_kernel
def _add_money(weights: Int64s, matches: Matches, spent: Floats, money: Floats) -> None:
    for piece in range(len(matches.rows)):
        for match in range(matches.starts[piece], matches.starts[piece + 1]):
            weight, whole = weights[matches.customers[match]], np.floor(spent[match])
            money[matches.rows[piece], 0] += weight * whole
            money[matches.rows[piece], 1] += weight * np.rint((spent[match] - whole) * _FRACTIONS)


@lean_kernel
def _count_groups(weights: Int64s, matches: Matches, groups: Int32s, counts: Int64s) -> None:
    for piece in range(len(matches.rows)):
        for match in range(matches.starts[piece], matches.starts[piece + 1]):
            customer = matches.customers[match]
            counts[matches.rows[piece], groups[customer]] += weights[customer]
