"""What the matches of some patterns add up to."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.segments import Groups
from seqmine.analysis.measures.waits import Timer, Waits, keep_waits
from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import ZERO, PrefixMatches, add_funnel, begin_trace, match, trace_step
from seqmine.matching.plan import Plan, plan_patterns
from seqmine.matching.scheduling import visit_blocks
from seqmine.sequences.model import UNBOUNDED, GapTicks, Sequences
from seqmine.sequences.patterns import CodedPatterns

_FRACTIONS = 1e6
"""Money is added in whole units and millionths. Such sums are exact, so their order doesn't matter."""


class Totals(NamedTuple):
    funnel: Int64s
    """(baskets of all patterns)"""
    gap_quartiles: Floats
    """(3, gaps of all patterns) In seconds, or the data's own unit; NaN for a pattern that nobody has."""
    values: Floats | None
    """(patterns)"""
    group_counts: Int64s
    """(patterns, groups)"""


class _Sums(NamedTuple):
    basket_starts: Int64s
    """Those of the patterns."""
    funnel: Int64s
    money: Floats
    """(patterns, 2) Units and millionths."""
    group_counts: Int64s


def tally_patterns(
    sequences: Sequences,
    patterns: CodedPatterns,
    gaps: GapTicks,
    resources: Resources,
    *,
    groups: Groups | None = None,
    counts: Int64s | None = None,
) -> Totals:
    """Funnels and timing; and with `groups`, also values and the counts in those.

    The patterns' `counts` in these sequences, under these gaps, can spare a pass. They must be exact.
    """
    count, names = len(patterns.basket_starts) - 1, len(groups.names) if groups else 0
    resources.require(count * names * 32, "Support by segment", "Lower --measure-limit.")
    funnel, money = np.zeros(patterns.basket_starts[-1], np.int64), np.zeros((count, 2))
    sums = _Sums(patterns.basket_starts, funnel, money, np.zeros((count, names), np.int64))
    timer = Timer(sequences, patterns, gaps, resources, counts)
    unit = timer.scale.unit
    max_gap, max_span = (most // unit if most < UNBOUNDED else most for most in gaps[1:3])
    gaps = gaps._replace(min_gap=-(-gaps.min_gap // unit), max_gap=max_gap, max_span=max_span)
    for rows, waits in timer.sets():
        plans = plan_patterns(patterns, rows, resources)
        for shard in sequences.shards():
            histories = shard.histories
            if unit > 1:
                histories = histories._replace(times=histories.times // unit)
            members = groups.of_segment[shard.segments] if groups and names else np.empty(0, np.int32)
            add = partial(_add, sums, waits, members)
            visit_blocks(histories, plans, gaps, resources, add, shard.values if groups else None)
    values = money[:, 0] + money[:, 1] / _FRACTIONS if groups and timer.scale.valued else None
    return Totals(funnel, timer.quartiles / sequences.clock.ticks_per_unit, values, sums.group_counts)


@lean_kernel
def _add(
    sums: _Sums, waits: Waits, groups: Int32s, plan: Plan, block: CustomerBlock, trail: PrefixMatches
) -> None:
    """`groups` has that of each of the shard's customers, or is empty."""
    known, members = ZERO, groups[block.first_customer :]
    for pattern in range(len(plan.rows)):
        known, row = match(plan, pattern, known, block, trail), plan.rows[pattern]
        add_funnel(trail, known, sums.funnel[sums.basket_starts[row] :])
        if trail.counts[known - 1] < 0:
            continue
        size = begin_trace(block, trail, known)
        for depth in range(known - 1, -1, -1):
            trace_step(plan, pattern, depth, size, block, trail)
            if depth < known - 1:
                keep_waits(waits, sums.basket_starts[row] - row + depth, size, block, trail)
        if len(block.ranks):
            _add_money(sums.money[row], size, block, trail)
        counts = sums.group_counts[row]
        for at in range(size if len(groups) else 0):
            counts[np.uint32(members[trail.owners[at]])] += block.weights[trail.owners[at]]


@lean_step
def _add_money(money: Floats, size: int, block: CustomerBlock, trail: PrefixMatches) -> None:
    units = millionths = 0.0
    for at in range(size):
        weight, whole = block.weights[trail.owners[at]] if block.weighted else 1, np.floor(trail.costs[at])
        units += weight * whole
        millionths += weight * np.rint((trail.costs[at] - whole) * _FRACTIONS)
    money[0] += units
    money[1] += millionths
