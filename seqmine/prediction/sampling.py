"""A sample of the customers that depends on neither the shards nor the order of the rows."""

import hashlib
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Floats, Int64s, Words
from seqmine.kernels.compiling import lean_kernel
from seqmine.kernels.random import INCREMENT, mix
from seqmine.prediction.points import take_customers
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


def sample_customers(sequences: Sequences, workers: Workers, entries: int = MOST_ENTRIES) -> CustomerSample:
    """All customers, or as many as have about this many entries, chosen and ordered by a hash of their ids."""
    parts = map_shards(partial(_sample_shard, entries), sequences, workers)
    merged = reduce(lambda first, second: _lowest(_join(first, second), entries, spare=1), parts)
    return _lowest(merged, entries, spare=0)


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


def draw(seeds: Words, counters: Array | int) -> Words:
    """A random word for each seed and counter. Unlike a generator's, it stays the same when others come or go."""
    words = np.broadcast_to(counters, len(seeds)).astype(np.uint64)
    _draw(seeds, words)
    return words


def as_uniform(words: Words) -> Floats:
    """From 0 up to 1."""
    return (words >> np.uint64(11)) / 2.0**53


@lean_kernel
def _draw(seeds: Words, counters: Words) -> None:
    for index in range(len(seeds)):
        counters[index] = mix(seeds[index] + counters[index] * INCREMENT)


def _sample_shard(entries: int, shard: Shard, _: Resources) -> CustomerSample:
    ids = shard.customer_ids.to_pylist()
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids)
    return _lowest(
        CustomerSample(shard.histories, np.frombuffer(digests, "<u8").astype(np.uint64)), entries, spare=1
    )


def _lowest(sample: CustomerSample, entries: int, spare: int) -> CustomerSample:
    """Those with the lowest hashes who fit. A part keeps one `spare`, so that no one past them fits after a merge."""
    histories, order = sample.histories, np.argsort(sample.hashes, kind="stable")
    # One very long history must not crowd out the rest.
    sizes = np.minimum(np.diff(histories.item_starts[histories.basket_starts]), entries / _FEWEST_CUSTOMERS)
    totals = np.cumsum(sizes[order])
    kept = order[: np.clip(np.searchsorted(totals, entries), _FEWEST_CUSTOMERS, _MOST_CUSTOMERS) + spare]
    return sample.take(kept)


def _join(first: CustomerSample, second: CustomerSample) -> CustomerSample:
    one, other = first.histories, second.histories
    both = Histories(
        basket_starts=join_starts(one.basket_starts, other.basket_starts),
        item_starts=join_starts(one.item_starts, other.item_starts),
        items=np.append(one.items, other.items),
        times=np.append(one.times, other.times),
        weights=np.append(one.weights, other.weights),
    )
    return CustomerSample(both, np.append(first.hashes, second.hashes))


def join_starts(first: Int64s, second: Int64s) -> Int64s:
    """The starts of two ragged arrays laid end to end."""
    return np.append(first[:-1], second + first[-1])
