"""Count every pair of items in both orders and in every window.

Items are rows here, the most bought first, and a pair belongs to its later row. A first pass counts who bought
both. Only the pairs that reach the floor are then put in order, and a rare item's are all with the first rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import Cohort, Cohorts
from seqmine.kernels.arrays import Floats, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.bits import bit, lowest_bit
from seqmine.kernels.compiling import kernel, lean_kernel, lean_step
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import UNBOUNDED

_WAVE_CELLS = 2**19
_BYTES_PER_PURCHASE = 16
_BACK = 16
"""The first of a word's bits for the other way round. There are fewer windows than this."""
_NEVER = UNBOUNDED + 1


class PairRules(NamedTuple):
    rows: Int32s
    """(item codes) The row of each. The items that are left out share one after the last."""
    windows: Int64s
    """(windows) Ascending ticks."""
    min_gap: int
    floor: int


class Pairs(NamedTuple):
    """Those that the floor of customers bought, by ascending row."""

    rows: Int64s
    others: Int64s
    counts: Int32s
    """(1 + pairs, 2, windows + 1) The customers by the shortest window in which the other follows the row, and in
    which it precedes it; the last is for none. The first entry is for no pair."""


class _Runs(NamedTuple):
    """A cohort's purchases of the rows. A run is one customer's purchases of one row."""

    run_starts: Indexes
    """(customers + 1) Each customer's runs, by ascending row."""
    rows: Indexes
    purchase_starts: Indexes
    """(runs + 1) Each run's purchases, in time order."""
    runs: Indexes
    places: Indexes
    """(purchases) The run and the basket, each counted from the customer's first."""


class _Wave(NamedTuple):
    """Some consecutive rows, each with a cell for every row before it."""

    first_row: int
    cell_starts: Int64s
    """(rows + 1)"""
    cells: Int32s
    """The customers who bought both; and later the pair's entry in `Pairs.counts`."""
    limits: Int64s
    """(rows) The row after the last with which each has a pair."""


def count_pairs(cohorts: Cohorts, rules: PairRules, sales: Floats) -> Iterator[list[Pairs]]:
    """A few waves of rows at a time. `sales` has each row's purchases."""
    resources, rows = cohorts.resources, len(sales)
    index = partial(_index, rules.rows, rows)
    kept = None
    if cohorts.lone_shard and sales.sum() * _BYTES_PER_PURCHASE < resources.free_memory() / 2:
        kept = [[*zip(batch, resources.map(index, batch), strict=True)] for batch in cohorts]

    def batches() -> Iterator[list[tuple[Cohort, _Runs]]]:
        for shard in cohorts:
            for start in range(0, len(shard), 4 * resources.threads):
                batch = shard[start : start + 4 * resources.threads]
                yield [*zip(batch, resources.map(index, batch), strict=True)]

    def sweep(adders: list[Callable[[Cohort, _Runs], None]]) -> None:
        for batch in kept or batches():
            resources.map(partial(_add_batch, batch), adders)

    # A wave's cells fit the processor's cache, and there are enough waves to share the work.
    cells, work = np.arange(rows), sales * (sales.cumsum() - sales)
    effort = work * (2 * resources.threads * _WAVE_CELLS / max(work.sum(), 1))
    ranges = split_by_size(starts_of(np.maximum(cells, effort.astype(np.int64))), _WAVE_CELLS)
    # Unless the runs are kept, each set of waves reads the data twice, so it is as large as it can be.
    wave_bytes = 4 * _WAVE_CELLS * (2 * len(rules.windows) + 7)
    together = 4 * resources.threads if kept else max(1, resources.free_memory() // 2 // wave_bytes)
    for start in range(0, len(ranges), together):
        waves = [_wave(*rows) for rows in ranges[start : start + together]]
        sweep([partial(_add_buyers, wave) for wave in waves])
        pairs = resources.map(partial(_number_pairs, rules), waves)
        paired = [(wave, found) for wave, found in zip(waves, pairs, strict=True) if len(found.rows)]
        sweep([partial(_add_orders, rules, wave, found) for wave, found in paired])
        yield pairs


def _add_batch(batch: list[tuple[Cohort, _Runs]], add: Callable[[Cohort, _Runs], None]) -> None:
    for cohort, runs in batch:
        add(cohort, runs)


def _wave(start: int, stop: int) -> _Wave:
    cell_starts = starts_of(np.arange(start, stop))
    return _Wave(start, cell_starts, np.zeros(cell_starts[-1], np.int32), np.zeros(stop - start, np.int64))


def _number_pairs(rules: PairRules, wave: _Wave) -> Pairs:
    cells = np.flatnonzero(wave.cells >= rules.floor)
    wave.cells.fill(0)
    wave.cells[cells] = np.arange(1, len(cells) + 1)
    rows = np.searchsorted(wave.cell_starts, cells, "right") - 1
    others = cells - wave.cell_starts[rows]
    np.maximum.at(wave.limits, rows, others + 1)
    return Pairs(
        rows + wave.first_row, others, np.zeros((len(cells) + 1, 2, len(rules.windows) + 1), np.int32)
    )


@kernel
def _index(item_rows: Int32s, rows: int, cohort: Cohort) -> _Runs:
    """Sorting by row and then by customer, both stably, leaves each run in time order."""
    starts, item_starts, customers = cohort.basket_starts, cohort.item_starts, len(cohort.tested)
    cursors = np.zeros(rows + 2, np.uint32)
    for item in cohort.items[item_starts[starts[0]] : item_starts[starts[-1]]]:
        cursors[np.uint32(item_rows[np.uint32(item)] + 1)] += 1
    for row in range(rows + 1):
        cursors[row + 1] += cursors[row]
    by_row, ends = np.empty((cursors[-1], 2), np.uint32), np.zeros(customers + 1, np.uint32)
    for customer in range(customers):
        size = 0
        for basket in range(starts[customer], starts[customer + 1]):
            for entry in range(np.uint64(item_starts[basket]), np.uint64(item_starts[basket + 1])):
                key = np.uint32(item_rows[np.uint32(cohort.items[entry])])
                by_row[cursors[key], 0], by_row[cursors[key], 1] = customer, basket - starts[customer]
                cursors[key] += 1
                size += int(key < rows)
        ends[customer + 1] = ends[customer] + size
    size = int(np.int64(ends[-1]))
    runs = _Runs(
        np.zeros(customers + 1, np.uint32),
        np.empty(size + 1, np.uint32),
        np.empty(size + 1, np.uint32),
        np.empty(size, np.uint32),
        np.empty(size, np.uint32),
    )
    for row in range(rows):
        for at in range(cursors[row - 1] if row else np.uint32(0), cursors[row]):
            customer = by_row[at, 0]
            runs.runs[ends[customer]], runs.places[ends[customer]] = row, by_row[at, 1]
            ends[customer] += 1
    count = 0
    for customer in range(customers):
        previous, first_run = rows, count
        for at in range(ends[customer - 1] if customer else np.uint32(0), ends[customer]):
            row = runs.runs[at]
            runs.rows[np.uint64(count)], runs.purchase_starts[np.uint64(count)] = row, at
            count += row != previous
            previous, runs.runs[at] = row, count - 1 - first_run
        runs.run_starts[customer + 1] = count
    runs.purchase_starts[count] = size
    return runs


@lean_kernel
def _add_buyers(wave: _Wave, cohort: Cohort, runs: _Runs) -> None:
    for customer in range(len(cohort.tested)):
        rows, weight = (
            runs.rows[runs.run_starts[customer] : runs.run_starts[customer + 1]],
            cohort.tested[customer],
        )
        for run in range(_before(rows, wave.first_row), len(rows) if weight else 0):
            row = rows[run] - wave.first_row
            if row >= len(wave.limits):
                break
            cells = wave.cells[wave.cell_starts[row] :]
            for other in range(np.uint64(run)):
                cells[rows[other]] += weight


def _add_orders(rules: PairRules, wave: _Wave, pairs: Pairs, cohort: Cohort, runs: _Runs) -> None:
    near = np.empty(cohort.most.baskets, np.uint32)
    _add_windows(rules, wave, pairs.counts, cohort, runs, (near, np.zeros(wave.limits.max(), np.uint32)))


@lean_kernel
def _add_windows(
    rules: PairRules, wave: _Wave, counts: Int32s, cohort: Cohort, runs: _Runs, room: tuple[Indexes, Indexes]
) -> None:
    """`room` has a word for each basket, and a zero for each run."""
    (near, flags), none = room, bit(len(rules.windows))
    for customer in range(len(cohort.tested)):
        first, weight = runs.run_starts[customer], cohort.tested[customer]
        rows, starts = runs.rows[first : runs.run_starts[customer + 1]], runs.purchase_starts[first:]
        times = cohort.times[cohort.basket_starts[customer] : cohort.basket_starts[customer + 1]]
        for run in range(_before(rows, wave.first_row), len(rows) if weight else 0):
            row = rows[run] - wave.first_row
            if row >= len(wave.limits):
                break
            if rows[0] >= wave.limits[row]:
                continue
            cells, others = wave.cells[wave.cell_starts[row] :], _before(rows[:run], wave.limits[row])
            while others and not cells[rows[others - 1]]:
                others -= 1
            if not others:
                continue
            _mark_near(times, runs.places[starts[run] : starts[run + 1]], rules, near)
            for purchase in range(starts[0], starts[others]):
                flags[runs.runs[purchase]] |= near[runs.places[purchase]]
            for other in range(np.uint64(others)):
                pair, found = np.uint32(cells[rows[other]]), np.uint64(flags[other])
                counts[pair, 0, np.uint64(lowest_bit(found | none))] += weight
                counts[pair, 1, np.uint64(lowest_bit(found >> np.uint64(_BACK) | none))] += weight
                flags[other] = 0


@lean_step
def _before(rows: Indexes, row: int) -> int:
    """How many of the ascending rows are less than this one. `np.searchsorted` would branch."""
    low, size = 0, len(rows)
    while size:
        half = size >> 1
        low += (size - half) & -int(rows[np.uint64(low + half)] < row)
        size = half
    return low


@lean_step
def _mark_near(times: Int64s, places: Indexes, rules: PairRules, near: Indexes) -> None:
    """Bit w of `near[basket]` says that window w is the shortest to reach it from a place; bit `_BACK` + w, back."""
    least, one, size = max(rules.min_gap, 1), np.uint64(1), np.uint64(len(places))
    before = after = np.uint64(0)
    for basket in range(np.uint64(len(times))):
        time = times[basket]
        while before < size and time - times[places[before]] >= least:
            before += one
        while after < size and times[places[after]] - time < least:
            after += one
        since = time - times[places[before - one]] if before else _NEVER
        until = times[places[after]] - time if after < size else _NEVER
        forward, back = 0, _BACK
        for window in rules.windows:
            forward += window < since
            back += window < until
        near[basket] = bit(forward) | bit(back)
