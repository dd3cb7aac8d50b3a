"""Each customer's purchases grouped by item: the form in which they are screened and shuffled."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from seqmine.arrays import Floats, Int32s, Int64s, groups_of, starts_of
from seqmine.compiled import lean_kernel
from seqmine.matching.plan import split_by_size
from seqmine.resources import Resources
from seqmine.sequences.model import Histories, Sequences

MOST_CELLS = 2**24
"""A customer's different items times their baskets. Time and memory grow with it; more is left untested."""
_PURCHASES_PER_CALL = 2**16


class Index(NamedTuple):
    """One shard. A run is one customer's purchases of one item."""

    first_customer: int
    """How many customers earlier shards have."""
    basket_starts: Int64s
    times: Int64s
    weights: Int64s
    """These three are those of `Histories`."""
    run_starts: Int64s
    """(customers + 1) Each customer's runs, by ascending item."""
    run_items: Int32s
    run_customers: Int32s
    purchase_starts: Int64s
    """(runs + 1) Each run's purchases, in time order."""
    rows: Int32s
    """(purchases) The run, counted from the customer's first."""
    places: Int32s
    """(purchases) The basket, counted from the customer's first."""
    item_starts: Int64s
    item_runs: Int64s
    """(runs) Item i has the runs `item_runs[item_starts[i]:item_starts[i + 1]]`."""
    tested: Int64s
    """(customers) The weight, or 0 for a history of one basket or of more than `MOST_CELLS`."""


class Indexes:
    """Every shard's index in turn, any number of times. Only a lone shard's is kept."""

    def __init__(self, sequences: Sequences, resources: Resources) -> None:
        self.resources = resources
        self._sequences = sequences
        self.kept = next(self._build()) if len(sequences.parts) == 1 else None

    def __iter__(self) -> Iterator[Index]:
        return self._build() if self.kept is None else iter([self.kept])

    def add_up(self, add: Callable[[Index, int, int, Floats], None], shape: tuple[int, ...]) -> Floats:
        """Call `add(index, start, stop, totals)` over all customers.

        It must add whole numbers: their sum is the same in any order.
        """
        return sum((self._add_shard(index, add, shape) for index in self), np.zeros(shape))

    def _add_shard(
        self, index: Index, add: Callable[[Index, int, int, Floats], None], shape: tuple[int, ...]
    ) -> Floats:
        calls = split_by_size(index.purchase_starts[index.run_starts], _PURCHASES_PER_CALL)

        def add_share(thread: int) -> Floats:
            totals = np.zeros(shape)
            for start, stop in calls[thread :: self.resources.threads]:
                add(index, start, stop, totals)
            return totals

        shares = range(min(len(calls), self.resources.threads))
        return sum(self.resources.map(add_share, shares), np.zeros(shape))

    def _build(self) -> Iterator[Index]:
        first = 0
        for shard in self._sequences.shards():
            self.resources.require(len(shard.histories.items) * 56, "Looking for journeys", "Raise --shards.")
            yield _index(shard.histories, len(self._sequences.items), first)
            first += len(shard.customer_ids)


def _index(histories: Histories, items: int, first_customer: int) -> Index:
    entry_starts = histories.item_starts[histories.basket_starts]
    customers = groups_of(entry_starts)
    # Sorting by item and then by customer, both stably, leaves each run in time order.
    by_item = _group(histories.items, starts_of(np.bincount(histories.items, minlength=items)))
    order = by_item[_group(customers[by_item], entry_starts)]
    sorted_items = histories.items[order]
    begins_run = (np.diff(sorted_items, prepend=-1) != 0) | (np.diff(customers, prepend=-1) != 0)
    purchase_starts = np.append(np.flatnonzero(begins_run), len(order))
    run_items, run_customers = sorted_items[begins_run], customers[begins_run]
    run_starts = starts_of(np.bincount(run_customers, minlength=len(histories.weights)))
    item_starts = starts_of(np.bincount(run_items, minlength=items))
    baskets = np.diff(histories.basket_starts)
    return Index(
        first_customer,
        histories.basket_starts,
        histories.times,
        histories.weights,
        run_starts,
        run_items,
        run_customers,
        purchase_starts,
        (groups_of(purchase_starts) - run_starts[customers]).astype(np.int32),
        (groups_of(histories.item_starts)[order] - histories.basket_starts[customers]).astype(np.int32),
        item_starts,
        _group(run_items, item_starts),
        histories.weights * ((baskets > 1) & (baskets * np.diff(run_starts) <= MOST_CELLS)),
    )


def _group(keys: Int32s, starts: Int64s) -> Int64s:
    """A stable argsort, given where each key's part begins."""
    order = np.empty(len(keys), np.int64)
    _scatter(keys, starts.copy(), order)
    return order


@lean_kernel
def _scatter(keys: Int32s, cursors: Int64s, order: Int64s) -> None:
    for position in range(len(keys)):
        order[cursors[keys[position]]] = position
        cursors[keys[position]] += 1
