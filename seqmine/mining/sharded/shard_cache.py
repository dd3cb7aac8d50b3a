"""The shards that a process keeps in memory between rounds. Losing one costs time, and never changes a count."""

from dataclasses import dataclass
from uuid import UUID

from seqmine.execution.resources import Resources
from seqmine.mining.counting.counter import ShardCounter
from seqmine.mining.counting.litemset_occurrences import Occurrences
from seqmine.mining.sharded.pruning import LiveLitemsets

_ROOM = 0.45
"""Shards may fill this share of the memory that was free when the first was cached."""
_AMPLE, _SCARCE = 0.5, 0.2
"""With less of the limit free than these shares, counters are no longer kept, and then shards are not."""


@dataclass
class CachedShard:
    maker: UUID
    """Tells a shard's singles from its litemsets, and one threshold's from another's."""
    shard: Occurrences
    pruned_to: LiveLitemsets | None = None
    counter: ShardCounter | None = None
    """With the dense tables that it has built, which may be several times the shard's size."""

    @property
    def nbytes(self) -> int:
        shard = self.shard
        arrays = (shard.basket_starts, shard.times, shard.weights, *shard.singles, *shard.baskets)
        return sum(array.nbytes for array in arrays)

    def serves(self, needs: LiveLitemsets | None) -> bool:
        """No `needs` asks for the whole shard."""
        return self.pruned_to is None or (needs is not None and self.pruned_to.covers(needs))


class ShardCache:
    """Rounds visit the shards in turn, so when memory is short it is best to evict the one just used."""

    def __init__(self, resources: Resources) -> None:
        self.is_short = False
        """Whether anything has had to be evicted."""
        self._resources = resources
        self._cached: dict[int, CachedShard] = {}
        self._room: float | None = None

    def take(self, number: int, maker: UUID, needs: LiveLitemsets | None) -> CachedShard | None:
        """What was made by another maker stays until it is replaced: this one may build on it."""
        cached = self._cached.get(number)
        if not cached or cached.maker != maker:
            return None
        return cached if self._cached.pop(number, None) is cached and cached.serves(needs) else None

    def put(self, number: int, total: int, cached: CachedShard) -> None:
        """Keep one of `total` shards if there is room. A single one always stays: it must be in memory anyway."""
        self._cached.pop(number, None)
        if total == 1:
            self._cached[number] = cached
            return
        free, limit = self._resources.free_memory(), self._resources.memory_limit
        self._room = self._room or _ROOM * free
        kept = [cached, *self._cached.values()]
        fits = sum(each.nbytes for each in kept) <= self._room and free > _SCARCE * limit
        self.is_short |= not fits or free < _AMPLE * limit
        if self.is_short:
            for each in kept:
                each.counter = None
        if fits:
            self._cached[number] = cached

    def clear(self) -> None:
        self._cached.clear()
