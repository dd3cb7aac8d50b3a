"""What the matches of some patterns add up to."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.segments import Groups
from seqmine.analysis.measures.waits import (
    GapWaits,
    WaitLayout,
    keep_waits,
    lay_out_waits,
    merge_waits,
    wait_quartiles,
)
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Int32s, Int64s, starts_of, take_groups
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import PrefixMatches, add_funnel, begin_trace, match, trace_step
from seqmine.matching.plan import Plan, plan_patterns, prefix_order, split_by_size
from seqmine.matching.scheduling import visit_blocks
from seqmine.sequences.model import UNBOUNDED, GapTicks, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.sequences.sharding import map_shards

_FRACTIONS = 1e6
"""Money is added in whole units and millionths. Such sums are exact, so their order doesn't matter."""


class MatchTotals(NamedTuple):
    funnel: Int64s
    """(baskets of all patterns)"""
    gap_quartiles: Floats
    """(3, gaps of all patterns) In seconds, or the data's own unit; NaN for a pattern that nobody has."""
    values: Floats | None
    """(patterns)"""
    mean_values: Floats | None
    """(patterns) Over the customers whose matching purchases all have a known value; NaN if it has only others."""
    group_counts: Int64s
    """(patterns, groups)"""


class _Sums(NamedTuple):
    funnel: Int64s
    money: Floats
    """(patterns, 3) Units, millionths and customers. Empty without values."""
    known_money: Floats
    """The same, of the matches in which no value is unknown."""
    group_counts: Int64s


def total_matches(
    sequences: Sequences,
    patterns: CodedPatterns,
    gaps: GapTicks,
    workers: Workers,
    *,
    groups: Groups | None = None,
    counts: Int64s | None = None,
) -> MatchTotals:
    """Funnels and timing; and with `groups`, also values and the counts in those.

    The patterns' `counts` in these sequences, under these gaps, can spare a pass. They must be exact.
    """
    count, resources = len(patterns.basket_starts) - 1, workers.resources
    shape = count, len(groups.names) if groups else 0
    resources.require(shape[0] * shape[1] * 48, "Support by segment", "Lower --measure-limit.")
    layout, order = lay_out_waits(sequences, patterns, gaps, workers, counts), prefix_order(patterns)
    gap_starts = patterns.basket_starts - np.arange(count + 1)
    funnel, group_counts = np.zeros(patterns.basket_starts[-1], np.int64), np.zeros(shape, np.int64)
    quartiles, money, has_values = np.empty((3, gap_starts[-1])), np.zeros((2, count, 3)), False

    batches = split_by_size(starts_of((layout.sizes * np.diff(gap_starts))[order]), layout.batch_cells)
    for start, stop in batches or [(0, 0)]:
        # Lists of equal size lie together, to be sorted together.
        by_size = np.argsort(layout.sizes[order[start:stop]], kind="stable")
        rows = order[start:stop][by_size]
        batch, steps = take_patterns(patterns, rows), take_groups(patterns.basket_starts, rows)[1]
        own = layout._replace(sizes=np.repeat(layout.sizes[rows], np.diff(batch.basket_starts) - 1))
        plans = plan_patterns(batch, np.argsort(by_size), resources)
        job, waits = partial(_total_shard, batch.basket_starts, plans, gaps, groups, own), None
        for sums, more in map_shards(job, sequences, workers):
            funnel[steps] += sums.funnel
            group_counts[rows] += sums.group_counts
            if has_values := sums.money.shape[1] > 0:
                money[:, rows] += sums.money, sums.known_money
            waits = merge_waits(waits, more, own, resources)
        assert waits is not None
        quartiles[:, take_groups(gap_starts, rows)[1]] = wait_quartiles(waits, resources) * layout.unit
    values, known_values = money[..., 0] + money[..., 1] / _FRACTIONS
    matched, known = money[..., 2]
    means = np.divide(known_values, known, out=np.where(matched > 0, np.nan, 0), where=known > 0)
    return MatchTotals(
        funnel=funnel,
        gap_quartiles=quartiles / sequences.clock.ticks_per_unit,
        values=values if has_values else None,
        mean_values=means if has_values else None,
        group_counts=group_counts,
    )


def _total_shard(
    basket_starts: Int64s,
    plans: list[Plan],
    gaps: GapTicks,
    groups: Groups | None,
    layout: WaitLayout,
    shard: Shard,
    resources: Resources,
) -> tuple[_Sums, GapWaits]:
    """`layout.sizes` is by gap here."""
    histories, unit, values = shard.histories, layout.unit, shard.values if groups else None
    if unit > 1:
        histories = histories._replace(times=histories.times // unit)
        max_gap, max_span = (
            most // unit if most < UNBOUNDED else most for most in (gaps.max_gap, gaps.max_span)
        )
        gaps = gaps._replace(min_gap=-(-gaps.min_gap // unit), max_gap=max_gap, max_span=max_span)
    count, names = len(basket_starts) - 1, len(groups.names) if groups else 0
    sizes = layout.sizes if layout.is_histogram else np.minimum(layout.sizes, len(histories.weights))
    members = groups.of_segment[shard.segments] if groups and names else np.empty(0, np.int32)

    def add_up(values: Floats | None) -> tuple[_Sums, GapWaits]:
        money = np.zeros((count, 0 if values is None else 3))
        sums = _Sums(
            funnel=np.zeros(basket_starts[-1], np.int64),
            money=money,
            known_money=money,
            group_counts=np.zeros((count, names), np.int64),
        )
        waits = layout.allocate(sizes, resources)
        visit_blocks(
            histories, plans, gaps, resources, partial(_add, basket_starts, sums, waits, members), values
        )
        return sums, waits

    known = (
        add_up(known_values)[0].money
        if groups and (known_values := shard.known_values()) is not None
        else None
    )
    sums, waits = add_up(values)
    return sums if known is None else sums._replace(known_money=known), waits


@lean_kernel
def _add(
    basket_starts: Int64s,
    sums: _Sums,
    waits: GapWaits,
    groups: Int32s,
    plan: Plan,
    block: CustomerBlock,
    matches: PrefixMatches,
) -> None:
    """`groups` has that of each of the shard's customers, or is empty."""
    known, members = 0, groups[block.first_customer :]
    for pattern in range(len(plan.rows)):
        known, row = match(plan, pattern, known, block, matches), plan.rows[pattern]
        add_funnel(matches, known, sums.funnel[basket_starts[row] :])
        if matches.counts[known - 1] < 0:
            continue
        size = begin_trace(block, matches, known)
        for depth in range(known - 1, -1, -1):
            trace_step(plan, pattern, depth, size, block, matches)
            if depth < known - 1:
                keep_waits(waits, basket_starts[row] - row + depth, size, block, matches)
        if len(block.ranks):
            _add_money(sums.money[row], size, block, matches)
        counts = sums.group_counts[row]
        for at in range(size if len(groups) else 0):
            counts[np.uint32(members[matches.owners[at]])] += block.weights[matches.owners[at]]


@lean_step
def _add_money(money: Floats, size: int, block: CustomerBlock, matches: PrefixMatches) -> None:
    units = millionths = customers = 0.0
    for at in range(size):
        if np.isnan(matches.costs[at]):
            continue
        weight, whole = (
            block.weights[matches.owners[at]] if block.weighted else 1,
            np.floor(matches.costs[at]),
        )
        customers += weight
        units += weight * whole
        millionths += weight * np.rint((matches.costs[at] - whole) * _FRACTIONS)
    money[0] += units
    money[1] += millionths
    money[2] += customers
