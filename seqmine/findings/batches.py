"""Passes over the customers in small batches, each the work of one kernel call."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.kernels.random import mix
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.sharding import Result, map_shards, sum_shards

MOST_CELLS = 2**24
"""A customer's different items times their baskets. Time and memory grow with it; more is left untested."""
_PURCHASES = 2**17
_ORDINARY_BASKETS, _OUTLIER_FACTOR = 1000, 20
"""An outlier, such as a crawler, has more baskets than the first, and the second times the 99th percentile."""


class HistorySize(NamedTuple):
    purchases: int
    baskets: int
    cells: int


class CustomerBatch(NamedTuple):
    """Consecutive customers of a shard. Baskets and purchases are numbered as in the shard."""

    first_customer: int
    """How many customers come before, in all shards."""
    basket_starts: Int64s
    item_starts: Int64s
    items: Int32s
    times: Int64s
    weights: Int64s
    """These five are those of `Histories`."""
    values: Floats
    """Those of the shard, or none at all."""
    tested: Int64s
    """(customers) The weight, or 0 for a history of one basket an outlier's, or one of more than `MOST_CELLS`."""
    largest: HistorySize
    """What no tested history exceeds."""


class BatchedCustomers:
    """The functions that it is given may run on Dask, so they must pickle."""

    def __init__(self, sequences: Sequences, workers: Workers) -> None:
        self.sequences, self.workers = sequences, workers
        lengths = list(map_shards(_count_lengths, sequences, workers))
        self._first_customers = [0, *accumulate(shard.total() for shard in lengths)][:-1]
        self.most_baskets = _most_ordinary_baskets(sum(lengths, Counter[int]()))

    def sum_shards(self, function: Callable[[list[CustomerBatch], Resources], Result]) -> Result:
        """The sum of `function(batches, resources)` over the shards."""
        on_shard = partial(_on_batches, function, len(self.sequences.items), self.most_baskets)
        return sum_shards(on_shard, self.sequences, self.workers, self._first_customers)

    def concatenate(self, collect: Callable[[CustomerBatch], Array]) -> Array:
        """What `collect(batch)` gives for each, in the order of the customers."""
        return np.concatenate(self.sum_shards(partial(_map_batches, collect)))

    def sum(self, add: Callable[[CustomerBatch, Floats], None], shape: tuple[int, ...]) -> Floats:
        """Call `add(batch, totals)` for each. It must add whole numbers: their sum is the same in any order."""
        return self.sum_shards(partial(_sum_batches, add, shape))


def _count_lengths(shard: Shard, resources: Resources) -> Counter[int]:
    """How many histories have each number of baskets."""
    histories = np.bincount(np.diff(shard.histories.basket_starts))
    return Counter({length: int(histories[length]) for length in np.flatnonzero(histories).tolist()})


def _most_ordinary_baskets(histories: Counter[int]) -> int:
    lengths = sorted(histories)
    reached = np.cumsum([histories[length] for length in lengths])
    percentile = lengths[np.searchsorted(reached, histories.total() * 99 // 100)]
    return max(_ORDINARY_BASKETS, _OUTLIER_FACTOR * percentile)


def _map_batches(
    collect: Callable[[CustomerBatch], Array], batches: list[CustomerBatch], resources: Resources
) -> list[Array]:
    return resources.map(collect, batches)


def _sum_batches(
    add: Callable[[CustomerBatch, Floats], None],
    shape: tuple[int, ...],
    batches: list[CustomerBatch],
    resources: Resources,
) -> Floats:
    idle = [np.zeros(shape) for _ in range(resources.threads)]

    def add_one(batch: CustomerBatch) -> None:
        totals = idle.pop()
        add(batch, totals)
        idle.append(totals)

    resources.map(add_one, batches)
    return sum(idle[1:], idle[0])


def _on_batches(
    function: Callable[[list[CustomerBatch], Resources], Result],
    items: int,
    most_baskets: int,
    shard: Shard,
    resources: Resources,
    first_customer: int,
) -> Result:
    whole = shard.histories
    size = min(_PURCHASES, len(whole.items) // (2 * resources.threads) + 1)
    ranges = split_by_size(whole.item_starts[whole.basket_starts], size)
    return function([_batch(shard, items, most_baskets, first_customer, *span) for span in ranges], resources)


def _batch(
    shard: Shard, items: int, most_baskets: int, first_customer: int, start: int, stop: int
) -> CustomerBatch:
    whole = shard.histories
    basket_starts, weights = whole.basket_starts[start : stop + 1], whole.weights[start:stop]
    starts = whole.item_starts[basket_starts]
    purchases, baskets = np.diff(starts), np.diff(basket_starts)
    cells = baskets * np.minimum(purchases, items)
    for customer in np.flatnonzero(cells > MOST_CELLS):
        different = len(np.unique(whole.items[starts[customer] : starts[customer + 1]]))
        cells[customer] = baskets[customer] * different
    tested = (baskets > 1) & (baskets <= most_baskets) & (cells <= MOST_CELLS)
    return CustomerBatch(
        first_customer=first_customer + start,
        basket_starts=basket_starts,
        item_starts=whole.item_starts,
        items=whole.items,
        times=whole.times,
        weights=weights,
        values=np.empty(0) if shard.values is None else shard.values,
        tested=weights * tested,
        largest=HistorySize(*(int(sizes[tested].max(initial=0)) for sizes in (purchases, baskets, cells))),
    )


@lean_step
def customer_hash(batch: CustomerBatch, customer: int) -> Any:
    """A customer's own random word."""
    return mix(np.uint64(batch.first_customer + customer + 1))


@lean_step
def customer_draw(batch: CustomerBatch, customer: int) -> Any:
    """A customer's own uniform number from 0 to 1, for sampling."""
    return (customer_hash(batch, customer) >> np.uint64(11)) * 2.0**-53
