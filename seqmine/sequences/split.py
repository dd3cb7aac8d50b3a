"""Sequences in memory, cut into shards."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from seqmine.arrays import to_arrow
from seqmine.sequences.model import Histories, Sequences, Shard


def split_sequences(sequences: Sequences, shards: int) -> Sequences:
    """Cut each shard into this many runs of customers, or into one for each customer if they are fewer."""
    parts = []
    for shard in sequences.shards():
        customers = len(shard.customer_ids)
        cuts = sorted({customers * part // shards for part in range(shards + 1)})
        parts += [_slice(shard, start, stop) for start, stop in pairwise(cuts)]
    return replace(sequences, parts=tuple(parts))


def _slice(shard: Shard, start: int, stop: int) -> Shard:
    whole = shard.histories
    basket_starts = whole.basket_starts[start : stop + 1]
    item_starts = whole.item_starts[basket_starts[0] : basket_starts[-1] + 1]
    entries = slice(item_starts[0], item_starts[-1])
    histories = Histories(
        basket_starts - basket_starts[0],
        item_starts - item_starts[0],
        whole.items[entries],
        whole.times[basket_starts[0] : basket_starts[-1]],
        whole.weights[start:stop],
    )
    return Shard(
        histories,
        shard.customer_ids.take(to_arrow(np.arange(start, stop))),
        None if shard.segments is None else shard.segments[start:stop],
        None if shard.values is None else shard.values[entries],
    )
