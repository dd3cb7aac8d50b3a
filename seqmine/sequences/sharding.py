"""Mapping a function over the shards of some sequences, on threads or Dask, and cutting shards finer."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count, pairwise
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from seqmine.execution.resources import CACHES, Resources
from seqmine.execution.workers import Part, Workers, numbered
from seqmine.kernels.arrays import to_arrow
from seqmine.progress import activity, with_progress
from seqmine.sequences.model import Histories, Sequences, Shard, ShardSource

Result = TypeVar("Result")

_BUSY_ENOUGH = 0.85
"""Shards are cut until, over all their turns, the workers have work for this share of the time."""
_SENT: WeakKeyDictionary[Workers, list[tuple[Sequences, tuple[ShardSource, ...]]]] = WeakKeyDictionary()
"""The files that were written for remote workers, so that each of the sequences is written once."""
_KEPT_SHARE = 0.25
"""Of the memory limit, for stored shards that stay in memory."""
_AMPLE, _SCARCE = 0.5, 0.25
"""With less of the limit free than these shares, no more shards are kept, and then none at all."""


@dataclass(frozen=True)
class DerivedShard:
    """A shard that is made from one of `shard_sources`, wherever it is loaded."""

    whole: ShardSource
    derive: Callable[[Shard], Shard]

    def load(self) -> Shard:
        return self.derive(self.whole.load())


class _LoadedShards:
    """The stored shards that a process keeps in memory, once it has had to read them twice."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._seen: set[ShardSource] = set()
        self._kept: dict[ShardSource, Shard] = {}
        CACHES.add(self)

    def clear(self) -> None:
        self._kept.clear()

    def load(self, source: ShardSource) -> Shard:
        if isinstance(source, Shard):
            return source.load()
        if isinstance(source, DerivedShard):
            return source.derive(self.load(source.whole))
        shard = self._kept.get(source) or source.load()
        free, limit = self._resources.free_memory(), self._resources.memory_limit
        fits = sum(map(_size, [shard, *self._kept.values()])) <= _KEPT_SHARE * limit
        if free < _SCARCE * limit:
            self.clear()
        elif source in self._seen and fits and free > _AMPLE * limit:
            self._kept[source] = shard
        self._seen.add(source)
        return shard


def _size(shard: Shard) -> int:
    """In bytes, roughly."""
    arrays = *shard.histories, shard.customer_ids, shard.values, shard.refunds, shard.attributes
    return sum(array.nbytes for array in arrays if array is not None)


def map_shards(
    function: Callable[..., Result], sequences: Sequences, workers: Workers, *arguments: Iterable[Any]
) -> Iterator[Result]:
    """`function(shard, resources, ...)` for each shard, in the order of the customers.

    As with `map`, each of the `arguments` gives every shard one more argument: an earlier call's results, say.
    The function may run in another process, and more than once. So it must pickle and change nothing that it is given.
    """
    sources = zip(shard_sources(sequences, workers), *arguments, strict=True)
    return workers.map(partial(_apply, function), numbered(list(sources)))


def sum_shards(
    function: Callable[..., Result], sequences: Sequences, workers: Workers, *arguments: Iterable[Any]
) -> Result:
    """The results of `map_shards` added up in order. Tuples are added field by field."""
    return reduce(_add, map_shards(function, sequences, workers, *arguments))


def _apply(function: Callable[..., Result], here: Workers, part: Part) -> Result:
    source, *arguments = part.source
    return function(here.cache(_LoadedShards).load(source), here.resources, *arguments)


def _add(total: Any, more: Any) -> Any:
    if isinstance(total, tuple):
        return getattr(total, "_make", tuple)(map(_add, total, more))
    return operator.add(total, more)


def without_shards(sequences: Sequences) -> Sequences:
    """What describes the sequences, which is small enough to send to the workers."""
    return replace(sequences, parts=())


def shard_sources(sequences: Sequences, workers: Workers) -> tuple[ShardSource, ...]:
    """The shards, in a form that the workers can load."""
    if not workers.is_remote or all(isinstance(part, DerivedShard) for part in sequences.parts):
        return sequences.parts
    sent = _SENT.setdefault(workers, [])
    if not any(earlier is sequences for earlier, _ in sent):
        sent.append((sequences, _as_files(sequences, workers)))
    return next(files for earlier, files in sent if earlier is sequences)


def _as_files(sequences: Sequences, workers: Workers) -> tuple[ShardSource, ...]:
    """Cut finer if that is needed to keep the workers busy, unless the user chose the number."""
    from seqmine.sequences.storage import StoredShard

    turns = len(sequences.parts) / workers.concurrent_jobs()
    even = (pieces for pieces in count(1) if pieces * turns >= _BUSY_ENOUGH * math.ceil(pieces * turns))
    pieces = 1 if workers.resources.shards else next(even)
    if pieces == 1 and all(
        isinstance(part, StoredShard) and (workers.shares_temporary_files or not part.scratch)
        for part in sequences.parts
    ):
        return sequences.parts
    return write_pieces(sequences, pieces, workers.new_shared_folder()).parts


def write_pieces(sequences: Sequences, pieces: int, folder: Path) -> Sequences:
    """The same customers, with each shard as this many under `folder`."""
    from seqmine.sequences.storage import StoredShard

    activity.debug("Writing shards")
    files: list[StoredShard] = []
    for part in with_progress(sequences.parts, len(sequences.parts)):
        for piece in split_sequences(replace(sequences, parts=(part,)), pieces).shards():
            files.append(StoredShard(folder, len(files)))
            files[-1].save(piece, sequences.clock)
    return replace(sequences, parts=tuple(files))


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
        None if shard.refunds is None else shard.refunds[entries],
        None if shard.returns is None else shard.returns.of_customers(start, stop),
        None if shard.attributes is None else shard.attributes.slice(start, stop - start),
    )
