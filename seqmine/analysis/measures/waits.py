"""Keeping the time between steps in every match, so that its quartiles are exact.

A gap is the place between two steps of a pattern. Where times are few, as days or positions are, each gap has a
count for every possible wait, whatever the number of customers. Otherwise it has a list of all its waits.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.quartiles import counted_quartiles, quartiles
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Int64s, starts_of, take_groups
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching import count_patterns
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import PrefixMatches
from seqmine.matching.plan import prefix_order, split_by_size
from seqmine.sequences.model import GapTicks, Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns

_LEAST_CELLS = 2**22
_CELLS_PER_JOB = 2**18
_CELLS_PER_PURCHASE = 8
"""Each set of patterns indexes the data anew, so larger data gets larger sets."""
_INT32_LIMIT = 2**31


class Scale(NamedTuple):
    unit: int
    """Ticks. Every wait is a whole number of them."""
    longest: int
    """Ticks from the beginning of a history to its end."""
    purchases: int
    weighted: bool
    valued: bool


class Waits(NamedTuple):
    """Room for the waits of some patterns, in units."""

    counted: bool
    cursors: Int64s
    """(gaps of all patterns) Where the gap's counts begin in `cells`, or its next wait goes."""
    cells: Array
    weights: Int64s
    """The weight of each listed wait. Empty where all are 1."""


def _scale_of(sequences: Sequences) -> Scale:
    unit = longest = purchases = 0
    weighted = valued = False
    for shard in sequences.shards():
        histories = shard.histories
        unit, longest = _survey_times(histories, unit, longest)
        purchases += len(histories.items)
        weighted |= bool((histories.weights != 1).any())
        valued |= shard.values is not None
    return Scale(unit or 1, longest, purchases, weighted, valued)


class Timer:
    """Hands out room for the patterns' waits, a set at a time, and turns each into quartiles."""

    def __init__(
        self,
        sequences: Sequences,
        patterns: CodedPatterns,
        gaps: GapTicks,
        resources: Resources,
        counts: Int64s | None,
    ) -> None:
        self.scale, self._resources, self._order = _scale_of(sequences), resources, prefix_order(patterns)
        self.gap_starts = patterns.basket_starts - np.arange(len(patterns.basket_starts))
        self.quartiles = np.empty((3, self.gap_starts[-1]))
        """(3, gaps of all patterns) In ticks, once `sets` has ended."""
        self._width = min(self.scale.longest, gaps.max_gap, gaps.max_span) // self.scale.unit + 1
        room, lists = max(_LEAST_CELLS, _CELLS_PER_PURCHASE * self.scale.purchases), np.diff(self.gap_starts)

        # Lists need their sizes, which take a pass over the data. A few counters cost less than that.
        counters = self._width * int(lists.sum()) if sequences.customers < _INT32_LIMIT else math.inf
        sizes = None if self.scale.weighted else counts
        if sizes is None and counters > room // 2:
            sizes = count_patterns(sequences, patterns, gaps, Workers(resources), weighted=False)
        self._counted = bool(sizes is None or 2 * counters <= sizes @ lists)
        self._sizes = np.full(len(lists), self._width) if self._counted or sizes is None else sizes
        self._weighted = self.scale.weighted and not self._counted

        self._kind = np.int32 if self._width < _INT32_LIMIT else np.int64
        self._cell_bytes = np.dtype(self._kind).itemsize + 8 * self._weighted
        free = max(_CELLS_PER_JOB, resources.free_memory() // 2 // self._cell_bytes)
        # Each set reads every shard, so with several it is as large as it can be.
        self._room = min(room, free) if len(sequences.parts) == 1 else free

    def sets(self) -> Iterator[tuple[Int64s, Waits]]:
        """Rows in `prefix_order`, with empty room. Fill it before asking for the next."""
        starts = starts_of((self._sizes * np.diff(self.gap_starts))[self._order])
        ranges = split_by_size(starts, self._room)
        most = max((int(starts[stop] - starts[start]) for start, stop in ranges), default=0)
        self._resources.require(most * self._cell_bytes, "Timing the patterns")
        cursors, cells = np.empty(self.gap_starts[-1], np.int64), np.empty(most, self._kind)
        waits = Waits(self._counted, cursors, cells, np.empty(most * self._weighted, np.int64))
        for start, stop in ranges:
            rows = self._order[start:stop]
            # Lists of equal size lie together, to be sorted together.
            by_size = rows[np.argsort(self._sizes[rows], kind="stable")]
            gap_starts, gaps = take_groups(self.gap_starts, by_size)
            list_starts = starts_of(np.repeat(self._sizes[by_size], np.diff(gap_starts)))
            cursors[gaps] = list_starts[:-1]
            if self._counted:
                cells[: list_starts[-1]] = 0
            yield rows, waits
            self._resources.map(
                partial(self._settle, waits, gaps, list_starts), split_by_size(list_starts, _CELLS_PER_JOB)
            )

    def _settle(self, waits: Waits, gaps: Int64s, starts: Int64s, job: tuple[int, int]) -> None:
        first, stop = job
        part = slice(starts[first], starts[stop])
        if waits.counted:
            units = counted_quartiles(waits.cells[part].reshape(-1, self._width))
        else:
            weights = waits.weights[part] if self._weighted else None
            units = quartiles(waits.cells[part], starts[first : stop + 1] - starts[first], weights)
        self.quartiles[:, gaps[first:stop]] = units * self.scale.unit


@lean_step
def keep_waits(waits: Waits, gap: int, size: int, block: CustomerBlock, trail: PrefixMatches) -> None:
    """Those of the traced matches, from their current step to the next."""
    times, cursor = block.times, waits.cursors[gap]
    cells = waits.cells[cursor:]
    if waits.counted:
        for at in range(size):
            weight = block.weights[trail.owners[at]] if block.weighted else 1
            cells[np.uint64(times[trail.later[at]] - times[trail.baskets[at]])] += weight
        return
    for at in range(size):
        cells[at] = times[trail.later[at]] - times[trail.baskets[at]]
    for at in range(size if len(waits.weights) else 0):
        waits.weights[cursor + at] = block.weights[trail.owners[at]]
    waits.cursors[gap] += size


@lean_kernel
def _survey_times(histories: Histories, unit: int, longest: int) -> tuple[int, int]:
    """Bring up to date the greatest common divisor of the pauses, and the longest history."""
    for customer in range(len(histories.weights)):
        times = histories.times[histories.basket_starts[customer] : histories.basket_starts[customer + 1]]
        longest = max(longest, times[-1] - times[0] if len(times) else 0)
        for basket in range(1, len(times) if unit != 1 else 0):
            pause = times[basket] - times[basket - 1]
            if not unit or np.uint64(pause) % np.uint64(unit):
                unit = math.gcd(unit, pause)
    return unit, longest
