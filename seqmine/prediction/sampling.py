"""A sample of the customers that depends on neither the shards nor the order of the rows."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int64s, Words
from seqmine.sequences.customers import hash_ids, join_histories, take_customers
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import map_shards

MOST_ENTRIES = 4_000_000
_FEWEST_CUSTOMERS, _MOST_CUSTOMERS = 100, 50_000
_OUTLIER_RATIO, _OUTLIER_BASKETS = 10, 100


class CustomerSample(NamedTuple):
    histories: Histories
    hashes: Words
    """(customers) Of their ids."""

    def take(self, customers: Int64s) -> "CustomerSample":
        return CustomerSample(take_customers(self.histories, customers), self.hashes[customers])


class _Lowest(NamedTuple):
    """The `_MOST_CUSTOMERS` lowest hashes, ascending, and the entries of each one's history."""

    hashes: Words
    sizes: Int64s


def sample_customers(sequences: Sequences, workers: Workers, entries: int = MOST_ENTRIES) -> CustomerSample:
    """All customers, or as many as have about this many entries, chosen and ordered by a hash of their ids."""
    lowest = reduce(
        lambda first, second: _lowest(
            np.append(first.hashes, second.hashes), np.append(first.sizes, second.sizes)
        ),
        map_shards(_lowest_in_shard, sequences, workers),
    )
    # One very long history must not crowd out the rest.
    fitting = np.searchsorted(np.cumsum(np.minimum(lowest.sizes, entries / _FEWEST_CUSTOMERS)), entries)
    highest = lowest.hashes[: max(int(fitting), _FEWEST_CUSTOMERS)][-1]
    parts, hashes = zip(*map_shards(partial(_sample_shard, highest), sequences, workers), strict=True)
    joined = CustomerSample(join_histories(parts), np.concatenate(hashes))
    return joined.take(np.argsort(joined.hashes, kind="stable"))


def without_outliers(sample: CustomerSample) -> CustomerSample:
    """Leave out those, such as a crawler, with ten times the baskets of all but the busiest few.

    They would decide what is popular, what follows what, and where the cutoffs lie.
    """
    baskets = np.diff(sample.histories.basket_starts)
    few = max(len(baskets) // 100, min(5, len(baskets) // 4))
    usual = baskets < max(_OUTLIER_RATIO * np.sort(baskets)[-few - 1], _OUTLIER_BASKETS)
    return sample if usual.all() else sample.take(np.flatnonzero(usual))


def sequences_of(sample: Histories, whole: Sequences) -> Sequences:
    """A sample in the form that mining and measuring read."""
    shard = Shard(sample, pa.nulls(len(sample.weights), pa.string()))
    customers = int(sample.weights.sum())
    return replace(whole, parts=(shard,), customers=customers, baskets=len(sample.times), segments=())


def _lowest_in_shard(shard: Shard, _: Resources) -> _Lowest:
    histories = shard.histories
    return _lowest(hash_ids(shard.customer_ids), np.diff(histories.item_starts[histories.basket_starts]))


def _lowest(hashes: Words, sizes: Int64s) -> _Lowest:
    order = np.argsort(hashes)[:_MOST_CUSTOMERS]
    return _Lowest(hashes=hashes[order], sizes=sizes[order])


def _sample_shard(highest: np.uint64, shard: Shard, _: Resources) -> CustomerSample:
    everyone = CustomerSample(shard.histories, hash_ids(shard.customer_ids))
    return everyone.take(np.flatnonzero(everyone.hashes <= highest))
