"""A sample of the customers that depends on neither the shards nor the order of the rows."""

import hashlib
from dataclasses import replace

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import starts_of
from seqmine.prediction.moments import take_customers
from seqmine.sequences.model import Histories, Sequences, Shard

MOST_ENTRIES = 4_000_000
_FEWEST_CUSTOMERS, _MOST_CUSTOMERS = 100, 50_000


def sample_customers(sequences: Sequences, entries: int = MOST_ENTRIES) -> Histories:
    """All customers, or as many as have about this many entries, chosen and ordered by a hash of their ids."""
    kept: list[Histories] = []
    keys = np.empty(0, np.uint64)
    refused = np.iinfo(np.uint64).max
    for shard in sequences.shards():
        ids = shard.customer_ids.to_pylist()
        digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids)
        keys = np.concatenate([keys, np.frombuffer(digests, "<u8")])
        pool = _join([*kept, shard.histories]) if kept else shard.histories
        order = np.argsort(keys, kind="stable")
        order = order[keys[order] < refused]
        totals = np.cumsum(np.diff(pool.item_starts[pool.basket_starts])[order])
        room = min(_MOST_CUSTOMERS, max(_FEWEST_CUSTOMERS, int(np.searchsorted(totals, entries))))
        if room < len(order):
            refused = keys[order[room]]
        kept, keys = [take_customers(pool, order[:room])], keys[order[:room]]
    return kept[0]


def sequences_of(sample: Histories, whole: Sequences) -> Sequences:
    """A sample in the form that mining and measuring read."""
    shard = Shard(sample, pa.nulls(len(sample.weights), pa.string()))
    customers = int(sample.weights.sum())
    return replace(whole, parts=(shard,), customers=customers, baskets=len(sample.times), segments=())


def _join(parts: list[Histories]) -> Histories:
    return Histories(
        starts_of(np.concatenate([np.diff(part.basket_starts) for part in parts])),
        starts_of(np.concatenate([np.diff(part.item_starts) for part in parts])),
        np.concatenate([part.items for part in parts]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )
