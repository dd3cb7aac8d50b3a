"""Taking plans through a shard on all threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats
from seqmine.matching.blocks import CustomerBlock, index_block
from seqmine.matching.first_occurrences import PrefixMatches, allocate_matches
from seqmine.matching.plan import Plan, split_by_size
from seqmine.sequences.model import GapTicks, Histories

Visit = Callable[[Plan, CustomerBlock, PrefixMatches], None]

_BLOCK_BYTES = 2**23
_BLOCK_BASKETS = 2**15
_BATCH_BYTES = 2**24
_LEAST_STEPS_PER_JOB = 64
_JOBS_ALONE = 16
"""With no other thread to share them, jobs are this many times as large."""


def visit_blocks(
    histories: Histories,
    plans: list[Plan],
    gaps: GapTicks,
    resources: Resources,
    visit: Visit,
    values: Floats | None = None,
) -> None:
    """Visit each pattern in each block, in the order of the customers.

    Threads share the blocks and have patterns of their own, so they may write to those patterns' rows.
    """
    for plan in plans:
        depth, steps = int(np.diff(plan.starts).max()), len(plan.item_starts) - 1
        size = min(_BLOCK_BASKETS, _BLOCK_BYTES * 8 // (steps + 96 * depth))
        ranges = split_by_size(histories.basket_starts, size)
        least = _LEAST_STEPS_PER_JOB * (_JOBS_ALONE if resources.threads == 1 else 1)
        jobs = [
            plan._replace(rows=plan.rows[start:stop], starts=plan.starts[start : stop + 1])
            for start, stop in split_by_size(
                plan.starts, max(least, len(plan.steps) // (4 * resources.threads) + depth)
            )
        ]
        # A lone job visits each block while it is still in the processor's cache.
        batch_bytes = _BATCH_BYTES if len(jobs) > 1 else 0
        together = resources.threads * max(1, batch_bytes // resources.threads // (size * (steps // 8 + 32)))
        index = partial(index_block, histories, values, plan, gaps)
        for first in range(0, len(ranges), together):
            blocks = resources.map(index, ranges[first : first + together])
            resources.map(partial(_visit_each, visit, blocks, depth, gaps), jobs)


def _visit_each(visit: Visit, blocks: list[CustomerBlock], depth: int, gaps: GapTicks, plan: Plan) -> None:
    prefixes = allocate_matches(blocks, depth, gaps)
    for block in blocks:
        visit(plan, block, prefixes)
