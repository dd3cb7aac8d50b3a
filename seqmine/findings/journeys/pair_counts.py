"""Count every pair of items in both orders and in every window.

With windows of 2 and 5, the history `a@0 b@3 a@4` adds one to b after a in the window of 5, the shortest that
holds it, and one to a after b in the window of 2.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import CustomerBatch
from seqmine.findings.pairs.counting import ItemRuns, PairCounts, RowBlock, count_below, count_pairs
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import Indexes, Int32s, Int64s
from seqmine.kernels.bits import bit, lowest_bit
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.window_unions import with_max_gap
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks

_BACK = 16
"""The first of a word's bits for the other way round. There are fewer windows than this."""


class _WindowLimits(NamedTuple):
    windows: Int64s
    """(windows) Ascending ticks."""
    gaps: GapTicks


def count_by_window(scope: Scope) -> Iterator[list[PairCounts]]:
    """Each pair's counts are (2, windows + 1).

    They are the customers by the shortest window in which the other follows the row, and in which it precedes it.
    The last is for none.
    """
    limits = _WindowLimits(np.array([window.ticks for window in scope.windows]), scope.evidence_gaps)
    return count_pairs(scope, scope.floor, partial(_add_orders, limits), (2, len(scope.windows) + 1))


def _add_orders(
    limits: _WindowLimits,
    block: RowBlock,
    numbers: Int32s,
    counts: Int32s,
    batch: CustomerBatch,
    runs: ItemRuns,
) -> None:
    if most_runs := block.limits.max():
        buffers = np.empty(batch.largest.baskets, np.uint32), np.zeros(most_runs, np.uint32)
        _add_windows(limits, block, numbers, counts, batch, runs, buffers)


@lean_kernel
def _add_windows(
    limits: _WindowLimits,
    block: RowBlock,
    numbers: Int32s,
    counts: Int32s,
    batch: CustomerBatch,
    runs: ItemRuns,
    buffers: tuple[Indexes, Indexes],
) -> None:
    """`buffers` has a word for each basket, and a zero for each run."""
    (near, flags), none = buffers, bit(len(limits.windows))
    for customer in range(len(batch.tested)):
        first, weight = runs.run_starts[customer], batch.tested[customer]
        rows, starts = runs.rows[first : runs.run_starts[customer + 1]], runs.purchase_starts[first:]
        times = batch.times[batch.basket_starts[customer] : batch.basket_starts[customer + 1]]
        for run in range(count_below(rows, block.first_row), len(rows) if weight else 0):
            row = rows[run] - block.first_row
            if row >= len(block.limits):
                break
            if rows[0] >= block.limits[row]:
                continue
            cells, others = numbers[block.cell_starts[row] :], count_below(rows[:run], block.limits[row])
            while others and not cells[rows[others - 1]]:
                others -= 1
            if not others:
                continue
            _mark_near(times, runs.baskets[starts[run] : starts[run + 1]], limits, near)
            for purchase in range(starts[0], starts[others]):
                flags[runs.runs[purchase]] |= near[runs.baskets[purchase]]
            for other in range(np.uint64(others)):
                pair, found = np.uint32(cells[rows[other]]), np.uint64(flags[other])
                counts[pair, 0, np.uint64(lowest_bit(found | none))] += weight
                counts[pair, 1, np.uint64(lowest_bit(found >> np.uint64(_BACK) | none))] += weight
                flags[other] = 0


@lean_step
def _mark_near(times: Int64s, baskets: Indexes, limits: _WindowLimits, near: Indexes) -> None:
    """Bit w of `near[basket]`: w is the shortest window in which it follows one of `baskets`; `_BACK` + w: precedes."""
    gaps, one, size = limits.gaps, np.uint64(1), np.uint64(len(baskets))
    before = after = np.uint64(0)
    for basket in range(np.uint64(len(times))):
        while before < size and not is_too_soon(times, baskets[before], basket, gaps):
            before += one
        while after < size and is_too_soon(times, basket, baskets[after], gaps):
            after += one
        earlier, later = baskets[max(before, one) - one], baskets[min(after, size - one)]
        forward, back = 0, _BACK
        for window in limits.windows:
            forward += (before == 0) | is_too_late(times, earlier, basket, with_max_gap(gaps, window))
            back += (after == size) | is_too_late(times, basket, later, with_max_gap(gaps, window))
        near[basket] = bit(forward) | bit(back)
