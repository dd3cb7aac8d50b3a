"""Keeping the time between steps in every match, so that its quartiles are exact.

A gap is the place between two steps of a pattern. Where times are few, as days or positions are, each gap has a
histogram of its waits, whatever the number of customers. Otherwise it has a list of them.
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.quartiles import counted_quartiles, quartiles
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Floats, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching import count_patterns
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import PrefixMatches
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import GapTicks, Histories, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import map_shards

_LEAST_CELLS = 2**22
_CELLS_PER_JOB = 2**18
_CELLS_PER_PURCHASE = 8
"""Each batch of patterns indexes the data anew, so larger data gets larger batches."""
_INT32_LIMIT = 2**31


class GapWaits(NamedTuple):
    """The waits of some patterns' gaps, in units."""

    is_histogram: bool
    starts: Int64s
    """(gaps + 1) Gap g has `cells[starts[g]:starts[g + 1]]`."""
    stops: Int64s
    """(gaps) Where a list's next wait goes."""
    cells: Array
    weights: Int64s
    """The weight of each listed wait. Empty where all are 1."""


class WaitLayout(NamedTuple):
    """How waits are kept."""

    unit: int
    """Ticks. Every wait is a whole number of them."""
    is_histogram: bool
    is_weighted: bool
    dtype: type[np.integer]
    sizes: Int64s
    """(patterns) The cells that each of a pattern's gaps needs."""
    batch_cells: int

    def allocate(self, sizes: Int64s, resources: Resources) -> GapWaits:
        """Empty room for gaps of these sizes."""
        starts = starts_of(sizes)
        resources.require(
            int(starts[-1]) * (self.dtype().itemsize + 8 * self.is_weighted), "Timing the patterns"
        )
        return GapWaits(
            is_histogram=self.is_histogram,
            starts=starts,
            stops=starts[:-1].copy(),
            cells=(np.zeros if self.is_histogram else np.empty)(starts[-1], self.dtype),
            weights=np.empty(starts[-1] * self.is_weighted, np.int64),
        )


def lay_out_waits(
    sequences: Sequences, patterns: CodedPatterns, gaps: GapTicks, workers: Workers, counts: Int64s | None
) -> WaitLayout:
    units, longest, purchases, weighted = zip(*map_shards(_survey, sequences, workers), strict=True)
    unit, gap_counts = math.gcd(*units) or 1, np.diff(patterns.basket_starts) - 1
    width = min(max(longest), gaps.max_gap, gaps.max_span) // unit + 1
    batch_cells = max(_LEAST_CELLS, _CELLS_PER_PURCHASE * sum(purchases))

    # Lists need their sizes, which take a pass over the data. Small histograms cost less than that.
    bins = width * int(gap_counts.sum()) if sequences.customers < _INT32_LIMIT else math.inf
    sizes = None if any(weighted) else counts
    if sizes is None and bins > batch_cells // 2:
        sizes = count_patterns(sequences, patterns, gaps, workers, weighted=False)
    is_histogram = bool(sizes is None or 2 * bins <= sizes @ gap_counts)
    is_weighted, dtype = any(weighted) and not is_histogram, np.int32 if width < _INT32_LIMIT else np.int64
    free = max(_CELLS_PER_JOB, workers.resources.free_memory() // 4 // (dtype().itemsize + 8 * is_weighted))
    return WaitLayout(
        unit=unit,
        is_histogram=is_histogram,
        is_weighted=is_weighted,
        dtype=dtype,
        sizes=np.full(len(gap_counts), width) if is_histogram or sizes is None else sizes,
        # Each batch reads every shard, so with several it is as large as it can be.
        batch_cells=min(batch_cells, free) if len(units) == 1 else free,
    )


def merge_waits(waits: GapWaits | None, more: GapWaits, layout: WaitLayout, resources: Resources) -> GapWaits:
    """Add a shard's waits to those of the shards before it, if any. `layout.sizes` is by gap."""
    if waits is None and len(more.cells) == layout.sizes.sum():
        return more
    waits = waits or layout.allocate(layout.sizes, resources)
    _add_waits(waits, more)
    return waits


def wait_quartiles(waits: GapWaits, resources: Resources) -> Floats:
    """(3, gaps) In units. Every list must be full."""

    def of_gaps(job: tuple[int, int]) -> Floats:
        starts = waits.starts[job[0] : job[1] + 1]
        part = slice(starts[0], starts[-1])
        if waits.is_histogram:
            return counted_quartiles(waits.cells[part].reshape(len(starts) - 1, -1))
        return quartiles(
            waits.cells[part], starts - starts[0], waits.weights[part] if len(waits.weights) else None
        )

    return np.hstack([np.empty((3, 0)), *resources.map(of_gaps, split_by_size(waits.starts, _CELLS_PER_JOB))])


@lean_step
def keep_waits(waits: GapWaits, gap: int, size: int, block: CustomerBlock, matches: PrefixMatches) -> None:
    """Those of the traced matches, from their current step to the next."""
    times, stop = block.times, waits.stops[gap]
    cells = waits.cells[stop:]
    if waits.is_histogram:
        for at in range(size):
            weight = block.weights[matches.owners[at]] if block.weighted else 1
            cells[np.uint64(times[matches.later[at]] - times[matches.baskets[at]])] += weight
        return
    for at in range(size):
        cells[at] = times[matches.later[at]] - times[matches.baskets[at]]
    for at in range(size if len(waits.weights) else 0):
        waits.weights[stop + at] = block.weights[matches.owners[at]]
    waits.stops[gap] += size


@lean_kernel
def _add_waits(waits: GapWaits, more: GapWaits) -> None:
    for cell in range(len(more.cells) if waits.is_histogram else 0):
        waits.cells[cell] += more.cells[cell]
    for gap in range(len(waits.stops)):
        for cell in range(more.starts[gap], more.stops[gap]):
            waits.cells[waits.stops[gap]] = more.cells[cell]
            if len(waits.weights):
                waits.weights[waits.stops[gap]] = more.weights[cell]
            waits.stops[gap] += 1


def _survey(shard: Shard, resources: Resources) -> tuple[int, int, int, bool]:
    histories = shard.histories
    return *_survey_times(histories), len(histories.items), bool((histories.weights != 1).any())


@lean_kernel
def _survey_times(histories: Histories) -> tuple[int, int]:
    """The greatest common divisor of the times between baskets, and the longest history."""
    unit = longest = 0
    for customer in range(len(histories.weights)):
        times = histories.times[histories.basket_starts[customer] : histories.basket_starts[customer + 1]]
        longest = max(longest, times[-1] - times[0] if len(times) else 0)
        for basket in range(1, len(times) if unit != 1 else 0):
            wait = times[basket] - times[basket - 1]
            if not unit or np.uint64(wait) % np.uint64(unit):
                unit = math.gcd(unit, wait)
    return unit, longest
