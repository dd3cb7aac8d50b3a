"""Passes over the customers in small batches, each the work of one kernel call."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import Result, map_shards, sum_shards

MOST_CELLS = 2**24
"""A customer's different items times their baskets. Time and memory grow with it; more is left untested."""
_PURCHASES = 2**17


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
    tested: Int64s
    """(customers) The weight, or 0 for a history of one basket or of more than `MOST_CELLS`."""
    largest: HistorySize
    """What no tested history exceeds."""


class BatchedCustomers:
    """The functions that it is given may run on Dask, so they must pickle."""

    def __init__(self, sequences: Sequences, workers: Workers) -> None:
        self.sequences, self.workers = sequences, workers
        self._first_customers = [0, *accumulate(map_shards(_count_customers, sequences, workers))][:-1]

    def sum_shards(self, function: Callable[[list[CustomerBatch], Resources], Result]) -> Result:
        """The sum of `function(batches, resources)` over the shards."""
        on_shard = partial(_on_batches, function, len(self.sequences.items))
        return sum_shards(on_shard, self.sequences, self.workers, self._first_customers)

    def sum(self, add: Callable[[CustomerBatch, Floats], None], shape: tuple[int, ...]) -> Floats:
        """Call `add(batch, totals)` for each. It must add whole numbers: their sum is the same in any order."""
        return self.sum_shards(partial(_sum_batches, add, shape))


def _count_customers(shard: Shard, resources: Resources) -> int:
    return len(shard.customer_ids)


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
    shard: Shard,
    resources: Resources,
    first_customer: int,
) -> Result:
    whole = shard.histories
    size = min(_PURCHASES, len(whole.items) // (2 * resources.threads) + 1)
    ranges = split_by_size(whole.item_starts[whole.basket_starts], size)
    return function([_batch(whole, items, first_customer, *span) for span in ranges], resources)


def _batch(whole: Histories, items: int, first_customer: int, start: int, stop: int) -> CustomerBatch:
    basket_starts, weights = whole.basket_starts[start : stop + 1], whole.weights[start:stop]
    starts = whole.item_starts[basket_starts]
    purchases, baskets = np.diff(starts), np.diff(basket_starts)
    cells = baskets * np.minimum(purchases, items)
    for customer in np.flatnonzero(cells > MOST_CELLS):
        different = len(np.unique(whole.items[starts[customer] : starts[customer + 1]]))
        cells[customer] = baskets[customer] * different
    tested = (baskets > 1) & (cells <= MOST_CELLS)
    return CustomerBatch(
        first_customer=first_customer + start,
        basket_starts=basket_starts,
        item_starts=whole.item_starts,
        items=whole.items,
        times=whole.times,
        weights=weights,
        tested=weights * tested,
        largest=HistorySize(*(int(sizes[tested].max(initial=0)) for sizes in (purchases, baskets, cells))),
    )
