"""Count every pair of items in both orders and in every window.

Items are rows here, the most bought first, and a pair belongs to its later row. A first pass counts who bought
both. Only the pairs that reach the floor are then put in order, and a rare item's are all with the first rows.

With windows of 2 and 5, the history `a@0 b@3 a@4` adds one to b after a in the window of 5, the shortest that
holds it, and one to a after b in the window of 2.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.findings.batches import BatchedCustomers, CustomerBatch
from seqmine.kernels.arrays import Floats, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.bits import bit, lowest_bit
from seqmine.kernels.compiling import kernel, lean_kernel, lean_step
from seqmine.matching.plan import split_by_size
from seqmine.matching.window_unions import with_max_gap
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks

_BLOCK_CELLS = 2**19
_PURCHASES_PER_BLOCK = 2**15
_BACK = 16
"""The first of a word's bits for the other way round. There are fewer windows than this."""


class PairQuery(NamedTuple):
    rows: Int32s
    """(item codes) The row of each. The items that are left out share one after the last."""
    windows: Int64s
    """(windows) Ascending ticks."""
    gaps: GapTicks
    floor: int


class PairCounts(NamedTuple):
    """Those that the floor of customers bought, by ascending row."""

    rows: Int64s
    others: Int64s
    counts: Int32s
    """(1 + pairs, 2, windows + 1) The customers by the shortest window in which the other follows the row, and in
    which it precedes it; the last is for none. The first entry is for no pair."""


class _ItemRuns(NamedTuple):
    """A batch's purchases of the rows. A run is one customer's purchases of one row."""

    run_starts: Indexes
    """(customers + 1) Each customer's runs, by ascending row."""
    rows: Indexes
    purchase_starts: Indexes
    """(runs + 1) Each run's purchases, in time order."""
    runs: Indexes
    baskets: Indexes
    """(purchases) The run and the basket, each counted from the customer's first."""


class _RowBlock(NamedTuple):
    """Some consecutive rows, each with a cell for every row before it."""

    first_row: int
    cell_starts: Int64s
    """(rows + 1)"""
    limits: Int64s
    """(rows) The row after the last with which each has a pair."""


def count_pairs(batches: BatchedCustomers, query: PairQuery, sales: Floats) -> Iterator[list[PairCounts]]:
    """Some blocks of rows at a time, each in two passes. `sales` has each row's purchases."""
    resources, rows = batches.workers.resources, len(sales)
    # A block's cells fit the processor's cache, and there are enough blocks to share the work.
    work = sales * (sales.cumsum() - sales)
    effort = work * (2 * resources.threads * _BLOCK_CELLS / max(work.sum(), 1))
    ranges = split_by_size(starts_of(np.maximum(np.arange(rows), effort.astype(np.int64))), _BLOCK_CELLS)
    # Each pass sorts the purchases anew, so more of them are worth more blocks at a time.
    worthwhile = max(4 * resources.threads, int(sales.sum()) // _PURCHASES_PER_BLOCK)
    block_bytes = 4 * _BLOCK_CELLS * (2 * len(query.windows) + 7)
    together = max(1, min(worthwhile, resources.free_memory() // 2 // block_bytes))
    for start in range(0, len(ranges), together):
        blocks = [_row_block(*span) for span in ranges[start : start + together]]
        adders = [(partial(_add_buyers, block), (block.cell_starts[-1],)) for block in blocks]
        buyers = batches.sum_shards(partial(_add_to_each, query.rows, rows, adders))
        cells = [np.flatnonzero(counts >= query.floor) for counts in buyers]
        pairs = [_number_pairs(*block) for block in zip(blocks, cells, buyers, strict=True)]
        adders = [
            (partial(_add_orders, query, block, numbers), (len(found) + 1, 2, len(query.windows) + 1))
            for block, numbers, found in zip(blocks, buyers, cells, strict=True)
        ]
        orders = batches.sum_shards(partial(_add_to_each, query.rows, rows, adders))
        yield [PairCounts(*pair, counts) for pair, counts in zip(pairs, orders, strict=True)]


def _add_to_each(
    item_rows: Int32s,
    rows: int,
    adders: Sequence[tuple[Callable[[Int32s, CustomerBatch, _ItemRuns], None], tuple[int, ...]]],
    batches: list[CustomerBatch],
    resources: Resources,
) -> tuple[Int32s, ...]:
    """Each adder comes with the shape of its counts. One thread works on each, so they need no copies."""
    counts = tuple(np.zeros(shape, np.int32) for _, shape in adders)

    def add(sorted_batches: list[tuple[CustomerBatch, _ItemRuns]], number: int) -> None:
        for batch, runs in sorted_batches:
            adders[number][0](counts[number], batch, runs)

    for start in range(0, len(batches), 8 * resources.threads):
        some = batches[start : start + 8 * resources.threads]
        runs = resources.map(partial(_item_runs, item_rows, rows), some)
        resources.map(partial(add, [*zip(some, runs, strict=True)]), range(len(adders)))
    return counts


def _row_block(start: int, stop: int) -> _RowBlock:
    cell_starts = starts_of(np.arange(start, stop))
    return _RowBlock(first_row=start, cell_starts=cell_starts, limits=np.zeros(stop - start, np.int64))


def _number_pairs(block: _RowBlock, cells: Int64s, numbers: Int32s) -> tuple[Int64s, Int64s]:
    """The two rows of each of these cells. Fills in the block's limits, and each cell's number, or else 0."""
    numbers.fill(0)
    numbers[cells] = np.arange(1, len(cells) + 1)
    rows = np.searchsorted(block.cell_starts, cells, "right") - 1
    others = cells - block.cell_starts[rows]
    np.maximum.at(block.limits, rows, others + 1)
    return rows + block.first_row, others


@kernel
def _item_runs(item_rows: Int32s, rows: int, batch: CustomerBatch) -> _ItemRuns:
    """Sorting by row and then by customer, both stably, leaves each run in time order."""
    starts, item_starts, customers = batch.basket_starts, batch.item_starts, len(batch.tested)
    cursors = np.zeros(rows + 2, np.uint32)
    for item in batch.items[item_starts[starts[0]] : item_starts[starts[-1]]]:
        cursors[np.uint32(item_rows[np.uint32(item)] + 1)] += 1
    for row in range(rows + 1):
        cursors[row + 1] += cursors[row]
    by_row, ends = np.empty((cursors[-1], 2), np.uint32), np.zeros(customers + 1, np.uint32)
    for customer in range(customers):
        size = 0
        for basket in range(starts[customer], starts[customer + 1]):
            for entry in range(np.uint64(item_starts[basket]), np.uint64(item_starts[basket + 1])):
                key = np.uint32(item_rows[np.uint32(batch.items[entry])])
                by_row[cursors[key], 0], by_row[cursors[key], 1] = customer, basket - starts[customer]
                cursors[key] += 1
                size += int(key < rows)
        ends[customer + 1] = ends[customer] + size
    size = int(np.int64(ends[-1]))
    runs = _ItemRuns(
        run_starts=np.zeros(customers + 1, np.uint32),
        rows=np.empty(size + 1, np.uint32),
        purchase_starts=np.empty(size + 1, np.uint32),
        runs=np.empty(size, np.uint32),
        baskets=np.empty(size, np.uint32),
    )
    for row in range(rows):
        for at in range(cursors[row - 1] if row else np.uint32(0), cursors[row]):
            customer = by_row[at, 0]
            runs.runs[ends[customer]], runs.baskets[ends[customer]] = row, by_row[at, 1]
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
def _add_buyers(block: _RowBlock, buyers: Int32s, batch: CustomerBatch, runs: _ItemRuns) -> None:
    for customer in range(len(batch.tested)):
        rows, weight = (
            runs.rows[runs.run_starts[customer] : runs.run_starts[customer + 1]],
            batch.tested[customer],
        )
        for run in range(_before(rows, block.first_row), len(rows) if weight else 0):
            row = rows[run] - block.first_row
            if row >= len(block.limits):
                break
            cells = buyers[block.cell_starts[row] :]
            for other in range(np.uint64(run)):
                cells[rows[other]] += weight


def _add_orders(
    query: PairQuery, block: _RowBlock, numbers: Int32s, counts: Int32s, batch: CustomerBatch, runs: _ItemRuns
) -> None:
    if most_runs := block.limits.max():
        buffers = np.empty(batch.largest.baskets, np.uint32), np.zeros(most_runs, np.uint32)
        _add_windows(query, block, numbers, counts, batch, runs, buffers)


@lean_kernel
def _add_windows(
    query: PairQuery,
    block: _RowBlock,
    numbers: Int32s,
    counts: Int32s,
    batch: CustomerBatch,
    runs: _ItemRuns,
    buffers: tuple[Indexes, Indexes],
) -> None:
    """`buffers` has a word for each basket, and a zero for each run."""
    (near, flags), none = buffers, bit(len(query.windows))
    for customer in range(len(batch.tested)):
        first, weight = runs.run_starts[customer], batch.tested[customer]
        rows, starts = runs.rows[first : runs.run_starts[customer + 1]], runs.purchase_starts[first:]
        times = batch.times[batch.basket_starts[customer] : batch.basket_starts[customer + 1]]
        for run in range(_before(rows, block.first_row), len(rows) if weight else 0):
            row = rows[run] - block.first_row
            if row >= len(block.limits):
                break
            if rows[0] >= block.limits[row]:
                continue
            cells, others = numbers[block.cell_starts[row] :], _before(rows[:run], block.limits[row])
            while others and not cells[rows[others - 1]]:
                others -= 1
            if not others:
                continue
            _mark_near(times, runs.baskets[starts[run] : starts[run + 1]], query, near)
            for purchase in range(starts[0], starts[others]):
                flags[runs.runs[purchase]] |= near[runs.baskets[purchase]]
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
def _mark_near(times: Int64s, baskets: Indexes, query: PairQuery, near: Indexes) -> None:
    """Bit w of `near[basket]`: w is the shortest window in which it follows one of `baskets`; `_BACK` + w: precedes."""
    gaps, one, size = query.gaps, np.uint64(1), np.uint64(len(baskets))
    before = after = np.uint64(0)
    for basket in range(np.uint64(len(times))):
        while before < size and not is_too_soon(times, baskets[before], basket, gaps):
            before += one
        while after < size and is_too_soon(times, basket, baskets[after], gaps):
            after += one
        earlier, later = baskets[max(before, one) - one], baskets[min(after, size - one)]
        forward, back = 0, _BACK
        for window in query.windows:
            forward += (before == 0) | is_too_late(times, earlier, basket, with_max_gap(gaps, window))
            back += (after == size) | is_too_late(times, basket, later, with_max_gap(gaps, window))
        near[basket] = bit(forward) | bit(back)
