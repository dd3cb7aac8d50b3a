"""A sample of the customers that depends on neither the shards nor the order of the rows."""

import hashlib
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int64s, Words
from seqmine.prediction.points import take_customers
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import map_shards

MOST_ENTRIES = 4_000_000
_FEWEST_CUSTOMERS, _MOST_CUSTOMERS = 100, 50_000


class _Sample(NamedTuple):
    histories: Histories
    hashes: Words
    """(customers) Of their ids."""


def sample_customers(sequences: Sequences, workers: Workers, entries: int = MOST_ENTRIES) -> Histories:
    """All customers, or as many as have about this many entries, chosen and ordered by a hash of their ids."""
    parts = map_shards(partial(_sample_shard, entries), sequences, workers)
    merged = reduce(lambda first, second: _lowest(_join(first, second), entries, spare=1), parts)
    return _lowest(merged, entries, spare=0).histories


def sequences_of(sample: Histories, whole: Sequences) -> Sequences:
    """A sample in the form that mining and measuring read."""
    shard = Shard(sample, pa.nulls(len(sample.weights), pa.string()))
    customers = int(sample.weights.sum())
    return replace(whole, parts=(shard,), customers=customers, baskets=len(sample.times), segments=())


def _sample_shard(entries: int, shard: Shard, _: Resources) -> _Sample:
    ids = shard.customer_ids.to_pylist()
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids)
    return _lowest(_Sample(shard.histories, np.frombuffer(digests, "<u8")), entries, spare=1)


def _lowest(sample: _Sample, entries: int, spare: int) -> _Sample:
    """Those with the lowest hashes who fit. A part keeps one `spare`, so that no one past them fits after a merge."""
    histories, order = sample.histories, np.argsort(sample.hashes, kind="stable")
    totals = np.cumsum(np.diff(histories.item_starts[histories.basket_starts])[order])
    kept = order[: np.clip(np.searchsorted(totals, entries), _FEWEST_CUSTOMERS, _MOST_CUSTOMERS) + spare]
    return _Sample(take_customers(histories, kept), sample.hashes[kept])


def _join(first: _Sample, second: _Sample) -> _Sample:
    one, other = first.histories, second.histories
    both = Histories(
        basket_starts=join_starts(one.basket_starts, other.basket_starts),
        item_starts=join_starts(one.item_starts, other.item_starts),
        items=np.append(one.items, other.items),
        times=np.append(one.times, other.times),
        weights=np.append(one.weights, other.weights),
    )
    return _Sample(both, np.append(first.hashes, second.hashes))


def join_starts(first: Int64s, second: Int64s) -> Int64s:
    """The starts of two ragged arrays laid end to end."""
    return np.append(first[:-1], second + first[-1])
