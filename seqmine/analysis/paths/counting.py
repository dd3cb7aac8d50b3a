"""Counting the items that lie a given number of baskets from an item.

A shard's baskets are listed by item. Each item's neighbours are then counted in arrays as long as the list of
items, so the memory follows the steps that occur and not the pairs of items.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.waits import WaitLayout, Waits, merge_waits, wait_quartiles
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Floats, Indexes, Int32s, Int64s, groups_of, starts_of
from seqmine.kernels.compiling import kernel, lean_kernel
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import map_shards

_BYTES_PER_STEP = 100
_BYTES_PER_WAIT = 64
_JOBS_PER_THREAD = 4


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


class _ItemIndex(NamedTuple):
    histories: Histories
    owners: Int32s
    """(baskets) Each one's customer."""
    starts: Int64s
    baskets: Indexes
    """Item i is in `baskets[starts[i]:starts[i + 1]]`, if it is an origin."""


def count_neighbours(sequences: Sequences, origins: Origins, min_count: int, workers: Workers) -> StepCounts:
    """The steps that at least `min_count` customers took."""
    shards = map_shards(partial(_count_shard, origins, min_count, sequences.customers), sequences, workers)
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
    entries = kept[histories.items]
    item_starts = starts_of(entries)[histories.item_starts]
    filled = np.diff(item_starts) > 0
    return histories._replace(
        basket_starts=starts_of(filled)[histories.basket_starts],
        item_starts=np.append(item_starts[:-1][filled], item_starts[-1]),
        items=histories.items[entries],
        times=histories.times[filled],
    )


def _step_counts(rows: Int64s, totals: Int64s) -> StepCounts:
    return StepCounts(keys=rows[0], customers=rows[1], times=rows[2], occurrences=rows[3], totals=totals)


def _index(shard: Shard, origins: Origins, resources: Resources) -> tuple[_ItemIndex, list[tuple[int, int]]]:
    """And ranges of the origins that are about as much work each."""
    histories, wanted = keep_items(shard.histories, origins.kept), np.zeros(len(origins.kept), np.bool_)
    wanted[origins.items] = True
    starts, baskets = _list_baskets(histories, wanted)
    work = starts_of(np.diff(starts)[origins.items])
    jobs = split_by_size(work, int(work[-1]) // (_JOBS_PER_THREAD * resources.threads) + 1)
    return _ItemIndex(
        histories=histories, owners=groups_of(histories.basket_starts), starts=starts, baskets=baskets
    ), jobs


def _count_shard(
    origins: Origins, min_count: int, everyone: int, shard: Shard, resources: Resources
) -> StepCounts:
    index, jobs = _index(shard, origins, resources)
    # Customers of other shards may make up the number.
    least = min_count - (everyone - int(shard.histories.weights.sum()))
    totals = np.zeros((4, len(origins.items)), np.int64)

    def count(job: tuple[int, int]) -> Int64s:
        rows = _count(index, origins, *job, least, totals)
        resources.require(len(rows) * _BYTES_PER_STEP, "Counting the steps", "Raise --min-count.")
        return rows[np.argsort(rows[:, 0])]

    return _step_counts(np.vstack([np.empty((0, 4), np.int64), *resources.map(count, jobs)]).T, totals)


def _time_shard(
    origins: Origins, keys: Int64s, layout: WaitLayout, shard: Shard, resources: Resources
) -> Waits:
    index, jobs = _index(shard, origins, resources)
    waits, order = layout.allocate(np.minimum(layout.sizes, len(index.owners)), resources), np.argsort(keys)
    key_starts = np.searchsorted(keys[order], np.arange(len(origins.items) + 1) * len(origins.kept))
    reached = keys[order] % len(origins.kept)
    resources.map(
        lambda job: _time(
            index, origins, *job, key_starts, reached, order, np.full(len(origins.kept), -1), waits
        ),
        jobs,
    )
    return waits


@kernel
def _list_baskets(histories: Histories, wanted: Bools) -> tuple[Int64s, Indexes]:
    starts = np.zeros(len(wanted) + 1, np.int64)
    for item in histories.items:
        starts[np.uint32(item) + 1] += wanted[np.uint32(item)]
    starts = np.cumsum(starts)
    cursors, baskets, basket = starts.copy(), np.empty(starts[-1], np.uint32), np.uint64(0)
    for entry in range(len(histories.items)):
        basket += np.uint64(histories.item_starts[basket + np.uint64(1)] == entry)
        item = np.uint32(histories.items[entry])
        if wanted[item]:
            baskets[np.uint64(cursors[item])] = basket
            cursors[item] += 1
    return starts, baskets


@kernel
def _count(index: _ItemIndex, origins: Origins, first: int, stop: int, least: int, totals: Int64s) -> Int64s:
    """(steps, 4) The key, customers, times and occurrences of each step from these origins."""
    histories, items = index.histories, len(origins.kept)
    sums, last_owners = np.zeros((items, 3), np.int64), np.full(items, -1)
    reached, rows, size = np.empty(items, np.uint32), np.empty((items, 4), np.int64), 0
    for origin in range(first, stop):
        item, offset, distinct, last_owner = origins.items[origin], origins.offsets[origin], 0, -1
        customers = baskets = firsts = lacking = 0
        for basket in index.baskets[index.starts[item] : index.starts[item + 1]]:
            owner, other = index.owners[basket], basket + offset
            weight, start = histories.weights[owner], histories.basket_starts[owner]
            customers, last_owner = customers + weight * (owner != last_owner), owner
            baskets, firsts = baskets + weight, firsts + weight * (basket == start)
            if not start <= other < histories.basket_starts[owner + 1]:
                lacking += weight
                continue
            for entry in range(histories.item_starts[other], histories.item_starts[other + 1]):
                neighbour = np.uint32(histories.items[np.uint64(entry)])
                if not sums[neighbour, 2]:
                    reached[distinct], distinct = neighbour, distinct + 1
                sums[neighbour, 0] += weight * (last_owners[neighbour] != owner)
                sums[neighbour, 1] += weight
                sums[neighbour, 2] += 1
                last_owners[neighbour] = owner
        totals[0, origin], totals[1, origin], totals[2, origin], totals[3, origin] = (
            customers,
            baskets,
            firsts,
            lacking,
        )
        if size + distinct > len(rows):
            rows = np.concatenate((rows, np.empty_like(rows)))
        for neighbour in reached[:distinct]:
            rows[size, 0], last_owners[neighbour] = origin * items + neighbour, -1
            for column in range(3):
                rows[size, 1 + column], sums[neighbour, column] = sums[neighbour, column], 0
            size += rows[size, 1] >= least
    return rows[:size]


@lean_kernel
def _time(
    index: _ItemIndex,
    origins: Origins,
    first: int,
    stop: int,
    key_starts: Int64s,
    reached: Int64s,
    lists: Int64s,
    list_of_item: Int64s,
    waits: Waits,
) -> None:
    """Origin o has the steps from `key_starts[o]` on, each with the item `reached` and its list in `waits`."""
    histories = index.histories
    for origin in range(first, stop):
        item, offset, keys = (
            origins.items[origin],
            origins.offsets[origin],
            range(key_starts[origin], key_starts[origin + 1]),
        )
        for key in keys:
            list_of_item[reached[key]] = lists[key]
        for basket in index.baskets[index.starts[item] : index.starts[item + (len(keys) > 0)]]:
            other = np.uint64(basket + offset)
            if other >= len(index.owners) or index.owners[other] != index.owners[basket]:
                continue
            wait = abs(histories.times[other] - histories.times[basket])
            for entry in range(histories.item_starts[other], histories.item_starts[other + np.uint64(1)]):
                row = list_of_item[np.uint32(histories.items[np.uint64(entry)])]
                if row >= 0:
                    waits.cells[waits.stops[row]] = wait
                    if len(waits.weights):
                        waits.weights[waits.stops[row]] = histories.weights[index.owners[basket]]
                    waits.stops[row] += 1
        for key in keys:
            list_of_item[reached[key]] = -1
