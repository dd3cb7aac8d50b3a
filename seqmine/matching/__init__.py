"""Find given patterns in histories, exactly, under any gaps and span.

A customer matches if any occurrence fits. The occurrence reported is the first to be completed, with each
earlier step as late as it can be: in `a@0 a@8 b@9 b@12`, `a > b` is the `a` at 8 and the `b` at 9.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import ONE_THREAD, Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import PrefixMatches, add_funnel, begin_trace, match, trace_step
from seqmine.matching.plan import Plan, plan_patterns, prefix_order
from seqmine.matching.scheduling import visit_blocks
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns, patterns_of
from seqmine.sequences.sharding import map_shards, sum_shards


class MatchLists(NamedTuple):
    starts: Int64s
    stops: Int64s
    """(patterns) Pattern p is matched by `customers[starts[p]:stops[p]]`."""
    customers: Int32s
    """Numbered shard after shard, and ascending for each pattern."""


class CustomerProgress(NamedTuple):
    """Each customer's occurrence of the longest prefix of a pattern that they have."""

    steps: Int64s
    """(customers) The length of that prefix; 0 for those who never began."""
    baskets: Int64s
    """(customers, pattern's steps) The basket of each step that they took."""
    values: Floats
    """(customers) What its items cost."""


def count_patterns(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, workers: Workers, *, weighted: bool = True
) -> Int64s:
    """The customers who have each pattern. Unless `weighted`, each history counts once."""
    return count_steps(sequences, patterns, gaps, workers, weighted=weighted)[patterns.basket_starts[1:] - 1]


def count_steps(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, workers: Workers, *, weighted: bool = True
) -> Int64s:
    """For each basket of each pattern, the customers who have the pattern as far as that."""
    plans = plan_patterns(patterns, prefix_order(patterns), workers.resources)
    if not plans:
        return np.zeros(0, np.int64)
    return sum_shards(
        partial(_count_shard, patterns.basket_starts, plans, gaps, weighted), sequences, workers
    )


def _count_shard(
    basket_starts: Int64s,
    plans: list[Plan],
    gaps: GapTicks,
    weighted: bool,
    shard: Shard,
    resources: Resources,
) -> Int64s:
    histories, funnel = shard.histories, np.zeros(basket_starts[-1], np.int64)
    if not weighted:
        histories = histories._replace(weights=np.ones_like(histories.weights))
    visit_blocks(histories, plans, gaps, resources, partial(_count, basket_starts, funnel))
    return funnel


def list_matches(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, workers: Workers, most: Int64s
) -> MatchLists:
    """Who has each pattern. `most` is room for each one's matches, such as its count."""
    plans, starts = plan_patterns(patterns, prefix_order(patterns), workers.resources), starts_of(most)
    matches, first = _no_matches(starts), 0
    for own, customers in map_shards(partial(_list_shard, most, plans, gaps), sequences, workers):
        _append(matches, own, first)
        first += customers
    return matches


def _no_matches(starts: Int64s) -> MatchLists:
    return MatchLists(starts=starts[:-1], stops=starts[:-1].copy(), customers=np.empty(starts[-1], np.int32))


def _list_shard(
    most: Int64s, plans: list[Plan], gaps: GapTicks, shard: Shard, resources: Resources
) -> tuple[MatchLists, int]:
    """The shard's matches, and how many customers it has."""
    customers = len(shard.customer_ids)
    matches = _no_matches(starts_of(np.minimum(most, customers)))
    visit_blocks(shard.histories, plans, gaps, resources, partial(_list, matches))
    return matches, customers


@lean_kernel
def _append(matches: MatchLists, more: MatchLists, first_customer: int) -> None:
    for row in range(len(matches.stops)):
        target, source = (
            matches.customers[matches.stops[row] :],
            more.customers[more.starts[row] : more.stops[row]],
        )
        for at in range(len(source)):
            target[at] = first_customer + source[at]
        matches.stops[row] += len(source)


def trace_progress(shard: Shard, pattern: Sequence[Sequence[int]], gaps: GapTicks) -> CustomerProgress:
    customers, prefixes = len(shard.customer_ids), [pattern[:length] for length in range(1, len(pattern) + 1)]
    progress = CustomerProgress(
        steps=np.zeros(customers, np.int64),
        baskets=np.zeros((customers, len(pattern)), np.int64),
        values=np.zeros(customers),
    )
    # One thread, so that a longer prefix overwrites a shorter.
    plans = plan_patterns(patterns_of(prefixes), np.arange(len(pattern)), ONE_THREAD)
    visit_blocks(shard.histories, plans, gaps, ONE_THREAD, partial(_trace, progress), shard.values)
    return progress


@lean_kernel
def _count(
    basket_starts: Int64s, funnel: Int64s, plan: Plan, block: CustomerBlock, prefixes: PrefixMatches
) -> None:
    known = 0
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, prefixes)
        add_funnel(prefixes, known, funnel[basket_starts[plan.rows[pattern]] :])


@lean_kernel
def _list(matches: MatchLists, plan: Plan, block: CustomerBlock, prefixes: PrefixMatches) -> None:
    known = 0
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, prefixes)
        size, row = begin_trace(block, prefixes, known), plan.rows[pattern]
        customers = matches.customers[matches.stops[row] :]
        for at in range(size):
            customers[at] = block.first_customer + prefixes.owners[at]
        matches.stops[row] += size


@lean_kernel
def _trace(progress: CustomerProgress, plan: Plan, block: CustomerBlock, prefixes: PrefixMatches) -> None:
    known = 0
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, prefixes)
        size = begin_trace(block, prefixes, known)
        for depth in range(known - 1, -1, -1):
            trace_step(plan, pattern, depth, size, block, prefixes)
            for at in range(size):
                customer = block.first_customer + prefixes.owners[at]
                progress.steps[customer] = known
                progress.baskets[customer, depth] = block.first_basket + prefixes.baskets[at]
                progress.values[customer] = prefixes.costs[at] if len(block.ranks) else 0
