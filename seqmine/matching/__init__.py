"""Find given patterns in histories, exactly, under any gaps and span.

A customer matches if any occurrence fits. The occurrence reported is the first to be completed, with each
earlier step as late as it can be: in `a@0 a@8 b@9 b@12`, `a > b` is the `a` at 8 and the `b` at 9.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import ONE_THREAD, Resources
from seqmine.kernels.arrays import Floats, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.blocks import Block
from seqmine.matching.first_occurrences import ZERO, Trail, add_funnel, begin_trace, match, trace_step
from seqmine.matching.plan import Plan, plan_patterns, prefix_order
from seqmine.matching.scheduling import visit_blocks
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns, patterns_of


class Matches(NamedTuple):
    starts: Int64s
    stops: Int64s
    """(patterns) Pattern p is matched by `customers[starts[p]:stops[p]]`."""
    customers: Int32s
    """Numbered shard after shard, and ascending for each pattern."""


class Progress(NamedTuple):
    """Each customer's occurrence of the longest prefix of a pattern that they have."""

    steps: Int64s
    """(customers) The length of that prefix; 0 for those who never began."""
    baskets: Int64s
    """(customers, pattern's steps) The basket of each step that they took."""
    values: Floats
    """(customers) What its items cost."""


def count_patterns(
    sequences: Sequences,
    patterns: CodedPatterns,
    gaps: GapTicks,
    resources: Resources,
    *,
    weighted: bool = True,
) -> Int64s:
    """The customers who have each pattern. Unless `weighted`, each history counts once."""
    return count_steps(sequences, patterns, gaps, resources, weighted=weighted)[
        patterns.basket_starts[1:] - 1
    ]


def count_steps(
    sequences: Sequences,
    patterns: CodedPatterns,
    gaps: GapTicks,
    resources: Resources,
    *,
    weighted: bool = True,
) -> Int64s:
    """For each basket of each pattern, the customers who have the pattern as far as that."""
    plans = plan_patterns(patterns, prefix_order(patterns), resources)
    funnel = np.zeros(patterns.basket_starts[-1], np.int64)
    for shard in sequences.shards() if plans else ():
        histories = shard.histories
        if not weighted:
            histories = histories._replace(weights=np.ones_like(histories.weights))
        visit_blocks(histories, plans, gaps, resources, partial(_count, patterns.basket_starts, funnel))
    return funnel


def list_matches(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, resources: Resources, most: Int64s
) -> Matches:
    """Who has each pattern. `most` is room for each one's matches, such as its count."""
    plans, starts, first = plan_patterns(patterns, prefix_order(patterns), resources), starts_of(most), 0
    matches = Matches(starts[:-1], starts[:-1].copy(), np.empty(starts[-1], np.int32))
    for shard in sequences.shards():
        visit_blocks(shard.histories, plans, gaps, resources, partial(_list, matches, first))
        first += len(shard.customer_ids)
    return matches


def trace_progress(shard: Shard, pattern: Sequence[Sequence[int]], gaps: GapTicks) -> Progress:
    customers, prefixes = len(shard.customer_ids), [pattern[:length] for length in range(1, len(pattern) + 1)]
    progress = Progress(
        np.zeros(customers, np.int64), np.zeros((customers, len(pattern)), np.int64), np.zeros(customers)
    )
    # One thread, so that a longer prefix overwrites a shorter.
    plans = plan_patterns(patterns_of(prefixes), np.arange(len(pattern)), ONE_THREAD)
    visit_blocks(shard.histories, plans, gaps, ONE_THREAD, partial(_trace, progress), shard.values)
    return progress


@lean_kernel
def _count(basket_starts: Int64s, funnel: Int64s, plan: Plan, block: Block, trail: Trail) -> None:
    known = ZERO
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, trail)
        add_funnel(trail, known, funnel[basket_starts[plan.rows[pattern]] :])


@lean_kernel
def _list(matches: Matches, first_customer: int, plan: Plan, block: Block, trail: Trail) -> None:
    known = ZERO
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, trail)
        size, row = begin_trace(block, trail, known), plan.rows[pattern]
        customers = matches.customers[matches.stops[row] :]
        for at in range(size):
            customers[at] = first_customer + block.first_customer + trail.owners[at]
        matches.stops[row] += size


@lean_kernel
def _trace(progress: Progress, plan: Plan, block: Block, trail: Trail) -> None:
    known = ZERO
    for pattern in range(len(plan.rows)):
        known = match(plan, pattern, known, block, trail)
        size = begin_trace(block, trail, known)
        for depth in range(known - 1, -1, -1):
            trace_step(plan, pattern, depth, size, block, trail)
            for at in range(size):
                customer = block.first_customer + trail.owners[at]
                progress.steps[customer] = known
                progress.baskets[customer, depth] = block.first_basket + trail.baskets[at]
                progress.values[customer] = trail.spent[at] if len(block.ranks) else 0
