"""Shards as they are made: where each is kept, and what is counted of it on the way."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from seqmine.execution.prefetch import write_behind
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.baskets.outliers import longest_histories
from seqmine.progress import activity
from seqmine.sequences.model import Clock, Shard, ShardSource
from seqmine.sequences.storage import StoredShard


class ShardFolder(NamedTuple):
    path: Path
    clock: Clock
    temporary: Scratch | None


class ShardTotals(NamedTuple):
    parts: tuple[ShardSource, ...]
    customers: int
    baskets: int
    period: tuple[int, int]
    longest: list[tuple[int, str]]
    """The longest histories of each shard."""
    repeats: int
    """Rows that were dropped because another file has them."""


def keep_shards(
    shards: Iterable[Shard], repeats: int, folder: ShardFolder | None, resources: Resources, first: int = 0
) -> ShardTotals:
    """In memory, or in the folder under the numbers from `first` on."""
    each = []
    with write_behind() as start:
        for number, shard in enumerate(shards, first):
            part: ShardSource = shard
            if folder:
                part = StoredShard(folder.path, number, folder.temporary)
                start(partial(part.save, shard, folder.clock, resources))
            times, customers = shard.histories.times, int(shard.histories.weights.sum())
            period = int(times.min()), int(times.max())
            each.append(ShardTotals((part,), customers, len(times), period, longest_histories(shard), 0))
            activity.debug(f"Grouping by customer and time: {sum(one.baskets for one in each):,} baskets")
    return add_up(each)._replace(repeats=repeats)


def add_up(totals: Iterable[ShardTotals]) -> ShardTotals:
    each = list(totals)
    return ShardTotals(
        parts=tuple(part for one in each for part in one.parts),
        customers=sum(one.customers for one in each),
        baskets=sum(one.baskets for one in each),
        period=(min(one.period[0] for one in each), max(one.period[1] for one in each)),
        longest=[history for one in each for history in one.longest],
        repeats=sum(one.repeats for one in each),
    )
