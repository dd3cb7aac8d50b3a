"""Find given patterns in histories, exactly, under any gaps and span.

A customer matches if any occurrence fits. The occurrence reported is the first to be completed, with each
earlier step as late as it can be: in `a@0 a@8 b@9 b@12`, `a > b` is the `a` at 8 and the `b` at 9.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.arrays import Int32s, Int64s, groups_of, starts_of, take_groups
from seqmine.matching.plan import Plan, slice_plan, split_by_size
from seqmine.matching.plan import plan_patterns as plan_patterns
from seqmine.matching.walk import Block, Found, Trail, find_neighbours, index_block, walk
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks, Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns

_BLOCK_BYTES = 2**24
_BLOCK_BASKETS = 2**15
_STEPS_PER_JOB = 2**18
_BASKETS_PER_JOB = 2**17
_FOUND_BASKETS = 2**17
_NOTHING_FOUND = Found(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


class Matches(NamedTuple):
    """Some customers' occurrences of some patterns."""

    rows: Int64s
    """(patterns) The patterns that have a match here."""
    starts: Int64s
    """(patterns + 1) Pattern p is matched by `customers[starts[p]:starts[p + 1]]`, ascending."""
    customers: Int32s
    basket_starts: Int64s
    """(patterns + 1) Where each pattern's part of `baskets` begins."""
    baskets: Int64s
    """For each match in turn, the basket of each step."""

    def match_rows(self) -> Int64s:
        """The pattern of each match."""
        return self.rows[groups_of(self.starts)]

    def last_baskets(self) -> Int64s:
        """The basket that completes each match."""
        sizes = np.diff(self.starts)
        ends: Int64s = np.cumsum(np.repeat(np.diff(self.basket_starts) // sizes, sizes))
        return self.baskets[ends - 1]


def count_patterns(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, resources: Resources
) -> Int64s:
    """The customers who have each pattern."""
    return count_steps(sequences, patterns, gaps, resources)[patterns.basket_starts[1:] - 1]


def count_steps(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, resources: Resources
) -> Int64s:
    """For each basket of each pattern, the customers who have the pattern as far as that."""
    plan = plan_patterns(patterns)
    funnel = np.zeros(len(plan.steps), np.int64)
    for shard in sequences.shards():
        funnel += count_plan(shard.histories, plan, gaps, resources)
    counts = np.empty_like(funnel)
    counts[take_groups(patterns.basket_starts, plan.rows)[1]] = funnel
    return counts


def count_plan(histories: Histories, plan: Plan, gaps: GapTicks, resources: Resources) -> Int64s:
    """The funnel of one shard, shaped like `plan.steps`."""
    funnel = np.zeros(len(plan.steps), np.int64)
    baskets = min(_BASKETS_PER_JOB, len(histories.times) // (2 * resources.threads) + 1)
    groups = split_by_size(histories.basket_starts, baskets)
    for start, stop in split_by_size(plan.starts, _STEPS_PER_JOB):
        count = partial(_count_group, histories, slice_plan(plan, start, stop), gaps)
        for wave in range(0, len(groups), 4 * resources.threads):
            for counts in resources.map(count, groups[wave : wave + 4 * resources.threads]):
                funnel[plan.starts[start] : plan.starts[stop]] += counts
    return funnel


def find_matches(histories: Histories, plan: Plan, gaps: GapTicks) -> Iterator[Matches]:
    """Every match, about a megabyte at a time. A pattern recurs in later pieces, with later customers."""
    lengths = np.diff(plan.starts)
    for first_customer, block, trail in _blocks(histories, plan, gaps, (0, len(histories.weights))):
        room = max(_FOUND_BASKETS, len(block.weights) * len(trail.counts))
        sizes, start = np.zeros(len(plan.rows), np.int64), 0
        while start < len(plan.rows):
            found = Found(sizes, np.empty(room, np.int32), np.empty(room, np.int64))
            stop = walk(plan, start, gaps, block, trail, np.empty(0, np.int64), found)
            matched = start + np.flatnonzero(sizes[start:stop])
            starts, basket_starts = starts_of(sizes[matched]), starts_of(sizes[matched] * lengths[matched])
            customers, baskets = found.customers[: starts[-1]], found.baskets[: basket_starts[-1]]
            customers += first_customer
            baskets += histories.basket_starts[first_customer]
            yield Matches(plan.rows[matched], starts, customers, basket_starts, baskets)
            start = stop


def match_pairs(sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks) -> tuple[Int64s, Int64s]:
    """The customer, numbered shard after shard, and the pattern of every match."""
    plan, first = plan_patterns(patterns), np.int64(0)
    customers, rows = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for shard in sequences.shards():
        for part in split_by_size(plan.starts, _STEPS_PER_JOB):
            for matches in find_matches(shard.histories, slice_plan(plan, *part), gaps):
                customers.append(matches.customers + first)
                rows.append(matches.match_rows())
        first += len(shard.customer_ids)
    return np.concatenate(customers), np.concatenate(rows)


def _count_group(histories: Histories, plan: Plan, gaps: GapTicks, customers: tuple[int, int]) -> Int64s:
    funnel = np.zeros(len(plan.steps), np.int64)
    for _, block, trail in _blocks(histories, plan, gaps, customers):
        walk(plan, 0, gaps, block, trail, funnel, _NOTHING_FOUND)
    return funnel


def _blocks(
    histories: Histories, plan: Plan, gaps: GapTicks, customers: tuple[int, int]
) -> Iterator[tuple[int, Block, Trail]]:
    """Index a range of customers, as many at a time as keep the bitmaps small."""
    if not len(plan.rows):
        return
    steps, depth = len(plan.item_starts) - 1, int(np.diff(plan.starts).max())
    # The last slot is beyond every item in use, and stays empty: UNKNOWN_ITEM indexes it.
    used = np.zeros(int(plan.items.max()) + 2, np.bool_)
    used[plan.items] = True
    slots = np.where(used, np.cumsum(used) + steps + depth - 1, 0).astype(np.int32)
    rows = steps + depth + int(used.sum())
    size = min(_BLOCK_BASKETS, _BLOCK_BYTES * 8 // (rows + 96 * depth))
    for start, stop in split_by_size(histories.basket_starts[customers[0] : customers[1] + 1], size):
        start, stop = start + customers[0], stop + customers[0]
        first, last = histories.basket_starts[start], histories.basket_starts[stop]
        baskets, words = last - first, (stop - start + 63) // 64
        block = Block(
            histories.basket_starts[start : stop + 1] - first,
            histories.times[first:last],
            histories.weights[start:stop],
            np.empty(baskets, np.int32),
            np.empty(baskets, np.int32),
            np.zeros((rows, baskets // 64 + 2), np.uint64),
            np.zeros((steps, words), np.uint64),
        )
        index_block(histories, first, slots[:-1], slots[plan.items], plan.item_starts, block)
        find_neighbours(block, gaps.min_gap)
        yield (
            start,
            block,
            Trail(
                np.empty((depth, words), np.uint64),
                np.empty(depth, np.int64),
                np.empty((depth, stop - start), np.int32),
                np.empty((depth, baskets), np.int64),
            ),
        )
