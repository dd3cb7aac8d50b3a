"""Counting the items that lie a given number of baskets from an item.

The origins are taken in blocks, each with a table of its origins by all items that is small enough for the cache.
A log's few items make one block for each thread, which reads the baskets in order. A shop's many make a block of
each, so the memory follows the steps that occur and not the pairs of items.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.waits import GapWaits, WaitLayout, merge_waits, wait_quartiles
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Floats, Indexes, Int32s, Int64s, groups_of, starts_of
from seqmine.kernels.compiling import kernel, lean_kernel
from seqmine.kernels.counting_sort import count_keys
from seqmine.matching.plan import split_by_size
from seqmine.sequences.filters import only_items
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import map_shards

_BYTES_PER_STEP = 100
_BYTES_PER_WAIT = 64
_JOBS_PER_THREAD = 4
_CELLS_PER_BLOCK = 2**14


class Origins(NamedTuple):
    """Where steps are counted from: each is an item, and how many baskets to go forward from it, or back."""

    items: Int64s
    offsets: Int64s
    kept: Bools
    """(all items) The others are left out, and so is a basket that has nothing else."""


class StepCounts(NamedTuple):
    """The steps that occur, and the origins' own figures. All are weighted but `occurrences`."""

    keys: Int64s
    """(steps) The origin's number times the number of items, plus the item reached. Ascending."""
    customers: Int64s
    times: Int64s
    occurrences: Int64s
    totals: Int64s
    """(4, origins) Customers; baskets; those that are a history's first; those with no basket at the offset."""


class _OriginIndex(NamedTuple):
    histories: Histories
    owners: Int32s
    """(baskets) Each one's customer."""
    width: int
    """The origins in a block."""
    starts: Int64s
    places: Indexes
    """Block b has `places[starts[b]:starts[b + 1]]`: each a basket and an origin that it has, by basket."""


def count_neighbours(
    sequences: Sequences, origins: Origins, min_count: int, workers: Workers, limit: int | None = None
) -> StepCounts:
    """The steps that at least `min_count` customers took. With a `limit`, some beyond the commonest may be left out."""
    shards = map_shards(
        partial(_count_shard, origins, min_count, limit, sequences.customers), sequences, workers
    )
    counts = next(shards)
    for more in shards:
        workers.resources.require((len(counts.keys) + len(more.keys)) * _BYTES_PER_STEP, "Counting the steps")
        keys, places = np.unique(np.concatenate([counts.keys, more.keys]), return_inverse=True)
        sums = np.zeros((3, len(keys)), np.int64)
        sums[:, places[: len(counts.keys)]] = counts[1:4]
        sums[:, places[len(counts.keys) :]] += more[1:4]
        counts = _step_counts(np.vstack([keys, sums]), counts.totals + more.totals)
    return _step_counts(np.vstack(counts[:4])[:, counts.customers >= min_count], counts.totals)


def neighbour_waits(
    sequences: Sequences,
    origins: Origins,
    keys: Int64s,
    occurrences: Int64s,
    weighted: bool,
    workers: Workers,
) -> Floats:
    """(3, keys) Quartiles of the time between the two baskets, in seconds or the data's unit."""
    # Lists of equal size lie together, to be sorted together.
    by_size, quartiles = np.argsort(occurrences, kind="stable"), np.empty((3, len(keys)))
    room = max(1, workers.resources.free_memory() // _BYTES_PER_WAIT)
    for start, stop in split_by_size(starts_of(occurrences[by_size]), room):
        rows = by_size[start:stop]
        layout = WaitLayout(
            unit=1,
            is_histogram=False,
            is_weighted=weighted,
            dtype=np.int64,
            sizes=occurrences[rows],
            batch_cells=room,
        )
        waits = None
        for more in map_shards(partial(_time_shard, origins, keys[rows], layout), sequences, workers):
            waits = merge_waits(waits, more, layout, workers.resources)
        assert waits is not None
        quartiles[:, rows] = wait_quartiles(waits, workers.resources)
    return quartiles / sequences.clock.ticks_per_unit


def keep_items(histories: Histories, kept: Bools) -> Histories:
    """Without the other items, or the baskets that this empties. A history may be left empty."""
    if kept.all():
        return histories
    histories = only_items(histories, kept)
    filled = np.diff(histories.item_starts) > 0
    return histories._replace(
        basket_starts=starts_of(filled)[histories.basket_starts],
        item_starts=histories.item_starts[np.append(filled, True)],
        times=histories.times[filled],
    )


def _step_counts(rows: Int64s, totals: Int64s) -> StepCounts:
    return StepCounts(keys=rows[0], customers=rows[1], times=rows[2], occurrences=rows[3], totals=totals)


def _index(
    shard: Shard, origins: Origins, resources: Resources
) -> tuple[_OriginIndex, list[tuple[int, int]]]:
    """And ranges of the blocks that are about as much work each."""
    histories, items = keep_items(shard.histories, origins.kept), len(origins.kept)
    width = max(1, min(_CELLS_PER_BLOCK // items, -(-len(origins.items) // resources.threads)))
    numbers = np.argsort(origins.items, kind="stable")
    of_item = starts_of(np.bincount(origins.items, minlength=items))
    starts = starts_of(
        np.add.reduceat(
            _count_items(histories.items, items)[origins.items], np.arange(0, len(numbers), width)
        )
    )
    resources.require(int(starts[-1]) * 8, "Counting the steps")
    places = _list_places(histories, of_item, numbers, numbers // width, starts)
    index = _OriginIndex(
        histories=histories,
        owners=groups_of(histories.basket_starts),
        width=width,
        starts=starts,
        places=places,
    )
    return index, split_by_size(starts, int(starts[-1]) // (_JOBS_PER_THREAD * resources.threads) + 1)


def _count_shard(
    origins: Origins, min_count: int, limit: int | None, everyone: int, shard: Shard, resources: Resources
) -> StepCounts:
    index, jobs = _index(shard, origins, resources)
    # Customers of other shards may make up the number.
    least = min_count - (everyone - int(shard.histories.weights.sum()))
    totals = np.zeros((4, len(origins.items)), np.int64)

    def count(job: tuple[int, int]) -> Int64s:
        rows = _count(index, origins, *job, least, totals)
        if limit and limit < len(rows) and least == min_count:
            rows = rows[rows[:, 1] >= np.partition(rows[:, 1], -limit)[-limit]]
        resources.require(len(rows) * _BYTES_PER_STEP, "Counting the steps", "Raise --min-count.")
        return rows[np.argsort(rows[:, 0])]

    return _step_counts(np.vstack([np.empty((0, 4), np.int64), *resources.map(count, jobs)]).T, totals)


def _time_shard(
    origins: Origins, keys: Int64s, layout: WaitLayout, shard: Shard, resources: Resources
) -> GapWaits:
    index, jobs = _index(shard, origins, resources)
    waits, order = layout.allocate(np.minimum(layout.sizes, len(index.owners)), resources), np.argsort(keys)
    cells = index.width * len(origins.kept)
    key_starts, own_cells = (
        np.searchsorted(keys[order], np.arange(len(index.starts)) * cells),
        keys[order] % cells,
    )
    resources.map(
        lambda job: _time(index, origins, *job, key_starts, own_cells, order, np.full(cells, -1), waits), jobs
    )
    return waits


def _count_items(items: Int32s, size: int) -> Int64s:
    counts = np.zeros(size, np.int64)
    count_keys(items.view(np.uint32), counts)
    return counts


@kernel
def _list_places(
    histories: Histories, of_item: Int64s, numbers: Int64s, blocks: Int64s, starts: Int64s
) -> Indexes:
    """Item i is that of the origins `numbers[of_item[i]:of_item[i + 1]]`, which are in those `blocks`."""
    cursors, places, basket = starts.copy(), np.empty((starts[-1], 2), np.uint32), np.uint64(0)
    for entry in range(len(histories.items)):
        basket += np.uint64(histories.item_starts[basket + np.uint64(1)] == entry)
        item = np.uint32(histories.items[entry])
        for at in range(np.uint64(of_item[item]), np.uint64(of_item[item + 1])):
            block = np.uint64(blocks[at])
            place = np.uint64(cursors[block])
            places[place, 0], places[place, 1], cursors[block] = basket, numbers[at], cursors[block] + 1
    return places


@kernel
def _count(
    index: _OriginIndex, origins: Origins, first: int, stop: int, least: int, totals: Int64s
) -> Int64s:
    """(steps, 4) The key, customers, times and occurrences of each step from these blocks."""
    histories, items = index.histories, len(origins.kept)
    # For each cell, and each origin: the last customer who was counted plus 1, and then the sums.
    sums, own = np.zeros((index.width * items, 4), np.int64), np.zeros((index.width, 5), np.int64)
    reached, rows, size = np.empty(len(sums), np.uint32), np.empty((len(sums), 4), np.int64), 0
    for block in range(first, stop):
        base, distinct = block * index.width, 0
        for place in range(np.uint64(index.starts[block]), np.uint64(index.starts[block + 1])):
            basket, origin = index.places[place, 0], index.places[place, 1]
            owner, other, row = (
                np.uint32(index.owners[basket]),
                basket + origins.offsets[origin],
                np.uint32(origin - base),
            )
            weight, start = histories.weights[owner], histories.basket_starts[owner]
            own[row, 1] += weight * (own[row, 0] != owner + 1)
            own[row, 2] += weight
            own[row, 3] += weight * (basket == start)
            own[row, 0] = owner + 1
            if not start <= other < histories.basket_starts[owner + 1]:
                own[row, 4] += weight
                continue
            for entry in range(
                histories.item_starts[np.uint64(other)], histories.item_starts[np.uint64(other + 1)]
            ):
                cell = np.uint32(row * items + histories.items[np.uint64(entry)])
                if not sums[cell, 3]:
                    reached[distinct], distinct = cell, distinct + 1
                sums[cell, 1] += weight * (sums[cell, 0] != owner + 1)
                sums[cell, 2] += weight
                sums[cell, 3] += 1
                sums[cell, 0] = owner + 1
        for member in range(min(index.width, totals.shape[1] - base)):
            for column in range(4):
                totals[column, base + member] = own[member, 1 + column]
        own[:] = 0
        if size + distinct > len(rows):
            rows = np.concatenate((rows, np.empty_like(rows)))
        for cell in reached[:distinct]:
            for column in range(4):
                rows[size, column], sums[cell, column] = sums[cell, column], 0
            rows[size, 0] = base * items + cell
            size += rows[size, 1] >= least
    return rows[:size]


@lean_kernel
def _time(
    index: _OriginIndex,
    origins: Origins,
    first: int,
    stop: int,
    key_starts: Int64s,
    cells: Int64s,
    lists: Int64s,
    list_of_cell: Int64s,
    waits: GapWaits,
) -> None:
    """Block b has the steps from `key_starts[b]` on, each with its cell in the block and its list in `waits`."""
    histories, items = index.histories, len(origins.kept)
    for block in range(first, stop):
        keys = range(key_starts[block], key_starts[block + 1])
        for key in keys:
            list_of_cell[cells[key]] = lists[key]
        for place in range(np.uint64(index.starts[block]), np.uint64(index.starts[block + (len(keys) > 0)])):
            basket, origin = index.places[place, 0], index.places[place, 1]
            other, base = np.uint64(basket + origins.offsets[origin]), (origin - block * index.width) * items
            if other >= len(index.owners) or index.owners[other] != index.owners[basket]:
                continue
            wait = abs(histories.times[other] - histories.times[basket])
            for entry in range(histories.item_starts[other], histories.item_starts[other + np.uint64(1)]):
                row = list_of_cell[np.uint64(base + histories.items[np.uint64(entry)])]
                if row >= 0:
                    end = waits.stops[np.uint64(row)]
                    waits.cells[np.uint64(end)], waits.stops[np.uint64(row)] = wait, end + 1
                    if len(waits.weights):
                        waits.weights[end] = histories.weights[index.owners[basket]]
        for key in keys:
            list_of_cell[cells[key]] = -1
