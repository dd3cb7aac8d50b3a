"""The shards that a process keeps in memory between rounds. Losing one costs time, and never changes a count."""

from dataclasses import dataclass
from uuid import UUID

from seqmine.execution.resources import Resources
from seqmine.mining.counting.counter import Counter
from seqmine.mining.counting.occurrences import Occurrences
from seqmine.mining.sharded.pruning import Needs

_ROOM = 0.45
"""Shards may fill this share of the memory that was free when the first was shelved."""
_AMPLE, _SCARCE = 0.5, 0.2
"""With less of the limit free than these shares, counters are no longer kept, and then shards are not."""


@dataclass
class Held:
    recipe: UUID
    """Tells a shard's singles from its litemsets, and one threshold's from another's."""
    shard: Occurrences
    trimmed_to: Needs | None = None
    counter: Counter | None = None
    """With the dense tables that it has built, which may be several times the shard's size."""

    @property
    def nbytes(self) -> int:
        shard = self.shard
        arrays = (shard.basket_starts, shard.times, shard.weights, *shard.singles, *shard.baskets)
        return sum(array.nbytes for array in arrays)

    def serves(self, needs: Needs | None) -> bool:
        """No `needs` asks for the whole shard."""
        return self.trimmed_to is None or (needs is not None and self.trimmed_to.covers(needs))


class Shelf:
    """Rounds visit the shards in turn, so when memory is short it is best to let go of the one just used."""

    def __init__(self, resources: Resources) -> None:
        self.is_short = False
        """Whether anything has had to be let go."""
        self._resources = resources
        self._held: dict[int, Held] = {}
        self._room: float | None = None

    def take(self, number: int, recipe: UUID, needs: Needs | None) -> Held | None:
        """What was made by another recipe stays until it is replaced: this one may build on it."""
        held = self._held.get(number)
        if not held or held.recipe != recipe:
            return None
        return held if self._held.pop(number, None) is held and held.serves(needs) else None

    def put(self, number: int, total: int, held: Held) -> None:
        """Keep one of `total` shards if there is room. A lone one always stays: it has to be in memory in any case."""
        self._held.pop(number, None)
        if total == 1:
            self._held[number] = held
            return
        free, limit = self._resources.free_memory(), self._resources.memory_limit
        self._room = self._room or _ROOM * free
        shelved = [held, *self._held.values()]
        fits = sum(each.nbytes for each in shelved) <= self._room and free > _SCARCE * limit
        self.is_short |= not fits or free < _AMPLE * limit
        if self.is_short:
            for each in shelved:
                each.counter = None
        if fits:
            self._held[number] = held

    def clear(self) -> None:
        self._held.clear()
