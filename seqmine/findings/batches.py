"""The customers in small groups, each the work of one kernel call."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import Histories, Sequences

MOST_CELLS = 2**24
"""A customer's different items times their baskets. Time and memory grow with it; more is left untested."""
_PURCHASES = 2**17


class Sizes(NamedTuple):
    purchases: int
    baskets: int
    cells: int


class Cohort(NamedTuple):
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
    most: Sizes
    """What no tested history exceeds."""


class Cohorts:
    """The cohorts of each shard in turn, any number of times."""

    def __init__(self, sequences: Sequences, resources: Resources) -> None:
        self.resources = resources
        self.lone_shard = len(sequences.parts) == 1
        self._sequences = sequences
        self._kept = list(self._cut()) if self.lone_shard else None

    def __iter__(self) -> Iterator[list[Cohort]]:
        return self._cut() if self._kept is None else iter(self._kept)

    def add_up(self, add: Callable[[Cohort, Floats], None], shape: tuple[int, ...]) -> Floats:
        """Call `add(cohort, totals)` for each. It must add whole numbers: their sum is the same in any order."""
        idle = [np.zeros(shape) for _ in range(self.resources.threads)]

        def add_one(cohort: Cohort) -> None:
            totals = idle.pop()
            add(cohort, totals)
            idle.append(totals)

        for cohorts in self:
            self.resources.map(add_one, cohorts)
        return sum(idle[1:], idle[0])

    def _cut(self) -> Iterator[list[Cohort]]:
        first = 0
        for shard in self._sequences.shards():
            whole = shard.histories
            size = min(_PURCHASES, len(whole.items) // (2 * self.resources.threads) + 1)
            ranges = split_by_size(whole.item_starts[whole.basket_starts], size)
            yield [self._cohort(whole, first, start, stop) for start, stop in ranges]
            first += len(whole.weights)

    def _cohort(self, whole: Histories, first: int, start: int, stop: int) -> Cohort:
        basket_starts, weights = whole.basket_starts[start : stop + 1], whole.weights[start:stop]
        starts = whole.item_starts[basket_starts]
        purchases, baskets = np.diff(starts), np.diff(basket_starts)
        cells = baskets * np.minimum(purchases, len(self._sequences.items))
        for customer in np.flatnonzero(cells > MOST_CELLS):
            cells[customer] = baskets[customer] * len(
                np.unique(whole.items[starts[customer] : starts[customer + 1]])
            )
        tested = (baskets > 1) & (cells <= MOST_CELLS)
        most = Sizes(*(int(sizes[tested].max(initial=0)) for sizes in (purchases, baskets, cells)))
        return Cohort(
            first + start,
            basket_starts,
            whole.item_starts,
            whole.items,
            whole.times,
            weights,
            weights * tested,
            most,
        )
