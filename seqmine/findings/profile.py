"""One pass for the figures that set the defaults: who has each item, and how often customers come."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import BatchedCustomers, CustomerBatch
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel

_BINS_PER_DOUBLING = 8
_WEIGHT_OF_GAPS = 2**22
"""Large, so that a gap's share is a whole number."""


class DataProfile(NamedTuple):
    buyers: Int64s
    """(items) Customers who have each."""
    purchases: int
    baskets: int
    """Both leave out the `untested` histories."""
    gaps_below: Floats
    """The weight of the gaps between one basket and the next that are under 2^((bin + 1) / 8) ticks.

    Each customer's gaps weigh the same in all, so that the quantiles are those of the typical customer.
    """
    start_together: bool
    """Whether most customers begin at the very first time, as they do where time is a position."""
    untested: int
    """Customers whose histories are too long to test, or far longer than anyone else's."""
    weighted: bool

    def gap_quantile(self, quantile: float) -> float:
        """In ticks, rounded down by less than a tenth."""
        reached = int(np.searchsorted(self.gaps_below, quantile * self.gaps_below[-1]))
        return float(2 ** (reached / _BINS_PER_DOUBLING))


def profile_data(batches: BatchedCustomers) -> DataProfile:
    sequences = batches.sequences
    cuts = [len(sequences.items), len(sequences.items) + 64 * _BINS_PER_DOUBLING]
    totals = batches.sum(partial(_add_batch, cuts, sequences.period[0]), (cuts[1] + 5,))
    buyers, gaps, (purchases, baskets, at_first_time, untested, weighted) = np.split(totals, cuts)
    return DataProfile(
        buyers=buyers.astype(np.int64),
        purchases=int(purchases),
        baskets=int(baskets),
        gaps_below=gaps.cumsum(),
        start_together=bool(2 * at_first_time > sequences.customers),
        untested=int(untested),
        weighted=bool(weighted),
    )


def _add_batch(cuts: list[int], first_time: int, batch: CustomerBatch, totals: Floats) -> None:
    buyers, gaps, others = np.split(totals, cuts)
    _add_histories(batch, np.full(len(buyers), -1, np.int32), buyers, gaps)
    at_first_time = batch.times[batch.basket_starts[:-1]] == first_time
    untested = (batch.tested == 0) & (np.diff(batch.basket_starts) > 1)
    purchases = np.diff(batch.item_starts[batch.basket_starts])[~untested]
    baskets = np.diff(batch.basket_starts)[~untested]
    counted = purchases, baskets, batch.weights[at_first_time], batch.weights[untested], batch.weights != 1
    others += [values.sum() for values in counted]


@lean_kernel
def _add_histories(batch: CustomerBatch, last_buyers: Int32s, buyers: Floats, gaps: Floats) -> None:
    for customer in range(len(batch.weights)):
        first, stop = batch.basket_starts[customer], batch.basket_starts[customer + 1]
        weight = batch.weights[customer]
        for item in batch.items[batch.item_starts[first] : batch.item_starts[stop]]:
            buyers[np.uint32(item)] += weight * (last_buyers[np.uint32(item)] != customer)
            last_buyers[np.uint32(item)] = customer
        share = batch.tested[customer] * (_WEIGHT_OF_GAPS // max(stop - first - 1, 1))
        for basket in range(first + 1, stop):
            gap = batch.times[basket] - batch.times[basket - 1]
            gaps[int(math.log2(gap) * _BINS_PER_DOUBLING)] += share
