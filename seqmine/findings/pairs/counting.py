"""Count something for every pair of items that the floor of customers bought, in bounded memory.

Items are rows here, the most bought first, and a pair belongs to its later row. A first pass counts who bought
both. Only the pairs that reach the floor get counts of their own, and a rare item's are all with the first rows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.findings.batches import CustomerBatch
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import kernel, lean_kernel, lean_step
from seqmine.matching.plan import split_by_size

_BLOCK_CELLS = 2**19
_PURCHASES_PER_BLOCK = 2**15


class PairCounts(NamedTuple):
    """Those that the floor of customers bought, by ascending row."""

    rows: Int64s
    others: Int64s
    buyers: Int32s
    """The customers who bought both."""
    counts: Int32s
    """(1 + pairs, ...) The first entry is for no pair."""


class ItemRuns(NamedTuple):
    """A batch's purchases of the rows. A run is one customer's purchases of one row."""

    run_starts: Indexes
    """(customers + 1) Each customer's runs, by ascending row."""
    rows: Indexes
    purchase_starts: Indexes
    """(runs + 1) Each run's purchases, in time order."""
    runs: Indexes
    baskets: Indexes
    """(purchases) The run and the basket, each counted from the customer's first."""


class RowBlock(NamedTuple):
    """Some consecutive rows, each with a cell for every row before it."""

    first_row: int
    cell_starts: Int64s
    """(rows + 1)"""
    limits: Int64s
    """(rows) The row after the last with which each has a pair."""


def count_pairs(
    scope: Scope,
    floor: int,
    add: Callable[[RowBlock, Int32s, Int32s, CustomerBatch, Any], None],
    shape: tuple[int, ...],
    prepare: Callable[[CustomerBatch], Any] | None = None,
) -> Iterator[list[PairCounts]]:
    """Some blocks of rows at a time, each in two passes. Each pair's counts have this `shape`.

    `add(block, numbers, counts, batch, prepared)` adds a batch's customers. `numbers` has each cell's entry in
    `counts`. A batch is prepared once for all blocks: by default, as its `ItemRuns`.
    """
    resources, sales = scope.workers.resources, scope.sales[:-1].sum(1)
    sort = partial(item_runs, scope.rows, len(sales))
    # A block's cells fit the processor's cache, and there are enough blocks to share the work.
    work = sales * (sales.cumsum() - sales)
    effort = work * (2 * resources.threads * _BLOCK_CELLS / max(work.sum(), 1))
    ranges = split_by_size(
        starts_of(np.maximum(np.arange(len(sales)), effort.astype(np.int64))), _BLOCK_CELLS
    )
    # Each pass sorts the purchases anew, so more of them are worth more blocks at a time.
    worthwhile = max(4 * resources.threads, int(sales.sum()) // _PURCHASES_PER_BLOCK)
    block_bytes = 4 * _BLOCK_CELLS * (math.prod(shape) + 5)
    together = max(1, min(worthwhile, resources.free_memory() // 2 // block_bytes))
    for start in range(0, len(ranges), together):
        blocks = [_row_block(*span) for span in ranges[start : start + together]]
        adders = [(partial(_add_buyers, block), (block.cell_starts[-1],)) for block in blocks]
        buyers = scope.batches.sum_shards(partial(_add_to_each, sort, adders))
        cells = [np.flatnonzero(counts >= floor) for counts in buyers]
        pairs = [_number_pairs(*block) for block in zip(blocks, cells, buyers, strict=True)]
        fillers = [
            (partial(add, block, numbers), (len(found) + 1, *shape))
            for block, numbers, found in zip(blocks, buyers, cells, strict=True)
        ]
        filled = scope.batches.sum_shards(partial(_add_to_each, prepare or sort, fillers))
        yield [PairCounts(*pair, counts) for pair, counts in zip(pairs, filled, strict=True)]


def _add_to_each(
    prepare: Callable[[CustomerBatch], Any],
    adders: Sequence[tuple[Callable[[Int32s, CustomerBatch, Any], None], tuple[int, ...]]],
    batches: list[CustomerBatch],
    resources: Resources,
) -> tuple[Int32s, ...]:
    """Each adder comes with the shape of its counts. One thread works on each, so they need no copies."""
    counts = tuple(np.zeros(shape, np.int32) for _, shape in adders)

    def add(prepared: list[tuple[CustomerBatch, Any]], number: int) -> None:
        for batch in prepared:
            adders[number][0](counts[number], *batch)

    for start in range(0, len(batches), 8 * resources.threads):
        some = batches[start : start + 8 * resources.threads]
        resources.map(
            partial(add, [*zip(some, resources.map(prepare, some), strict=True)]), range(len(adders))
        )
    return counts


def _row_block(start: int, stop: int) -> RowBlock:
    cell_starts = starts_of(np.arange(start, stop))
    return RowBlock(first_row=start, cell_starts=cell_starts, limits=np.zeros(stop - start, np.int64))


def _number_pairs(block: RowBlock, cells: Int64s, numbers: Int32s) -> tuple[Int64s, Int64s, Int32s]:
    """The two rows and the buyers of each of these cells.

    Fills in the block's limits. `numbers` comes with every cell's buyers, and leaves with its number, or else 0.
    """
    buyers = numbers[cells]
    numbers.fill(0)
    numbers[cells] = np.arange(1, len(cells) + 1)
    rows = np.searchsorted(block.cell_starts, cells, "right") - 1
    others = cells - block.cell_starts[rows]
    np.maximum.at(block.limits, rows, others + 1)
    return rows + block.first_row, others, buyers


@kernel
def item_runs(item_rows: Int32s, rows: int, batch: CustomerBatch) -> ItemRuns:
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
    runs = ItemRuns(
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
def _add_buyers(block: RowBlock, buyers: Int32s, batch: CustomerBatch, runs: ItemRuns) -> None:
    for customer in range(len(batch.tested)):
        rows, weight = (
            runs.rows[runs.run_starts[customer] : runs.run_starts[customer + 1]],
            batch.tested[customer],
        )
        for run in range(count_below(rows, block.first_row), len(rows) if weight else 0):
            row = rows[run] - block.first_row
            if row >= len(block.limits):
                break
            cells = buyers[block.cell_starts[row] :]
            for other in range(np.uint64(run)):
                cells[rows[other]] += weight


@lean_step
def count_below(rows: Indexes, row: int) -> int:
    """How many of the ascending rows are less than this one. `np.searchsorted` would branch."""
    low, size = 0, len(rows)
    while size:
        half = size >> 1
        low += (size - half) & -int(rows[np.uint64(low + half)] < row)
        size = half
    return low
