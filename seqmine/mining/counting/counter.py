"""Counting one shard on all threads."""

from collections.abc import Callable
from threading import Event, Lock

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.bits import BLOCK, WORD, words_for
from seqmine.mining.counting.litemset_occurrences import Occurrences
from seqmine.mining.counting.projection import EARLIEST, Projections
from seqmine.mining.counting.shard_index import build_index, build_word, word_bytes
from seqmine.mining.counting.support import CandidateSets, Costs, Counted, PrefixCounts, count_candidates
from seqmine.sequences.model import GapTicks

COSTS = Costs()
_DENSE_BYTES = 256 << 20
_DENSE_BYTES_PER_HOLDER = 32
_LEAST_WORK, _MOST_WORK = 2e5, 2e7
_OUT_ROWS = 1 << 16
_ENTRIES_PER_PART = 20_000


class ShardCounter:
    """Counts candidates in one shard, learning as it goes which dense tables are worth having.

    A word's tables are built once the work that they would have saved passes what they cost. That is at worst
    twice the cost of knowing beforehand, and never changes a count.
    """

    def __init__(self, shard: Occurrences, gaps: GapTicks | None, resources: Resources) -> None:
        self._shard, self._resources = shard, resources
        holders = len(shard.baskets.members)
        room = min(max(_DENSE_BYTES, _DENSE_BYTES_PER_HOLDER * holders), resources.free_memory() // 4)
        slots = min(max(room, 0) // word_bytes(shard), words_for(len(shard.baskets.starts) - 1))
        self._index = build_index(shard, gaps, slots, resources)
        self._build_costs = (
            COSTS.build_basket * len(shard.times) + COSTS.build_holder * WORD * self._index.mean_holders
        )
        self._free_slots = list(reversed(range(slots)))
        self._lock = Lock()

    def count(
        self, candidates: CandidateSets, floor: int, entries: int, allow: Callable[[int], None]
    ) -> Counted:
        """The candidates that reach `floor`.

        `entries` is about the size of all the projections. `allow` hears the running number found, and may raise.
        """
        prefixes = len(candidates.prefixes)
        spare: list[tuple[Projections, PrefixCounts, Counted]] = []
        sizes: list[int] = []
        stopped = Event()

        def count_range(prefix: int, stop: int) -> list[Counted]:
            with self._lock:
                scratch = spare.pop() if spare else self._scratch(candidates.prefixes.shape[1])
            parts = []
            while prefix < stop and not stopped.is_set():
                self._build_due_words()
                # A private copy of the slots: a word must not appear halfway through a prefix.
                index = self._index._replace(slots=self._index.slots.copy())
                prefix, written = count_candidates(
                    index, candidates, *scratch, (prefix, stop), floor, COSTS, self._work_limit()
                )
                if written:
                    parts.append(concatenate([scratch[2].take(slice(written))]))
                    with self._lock:
                        sizes[:] = [sum(sizes) + written]
                    allow(sizes[0])
            spare.append(scratch)
            return parts

        try:
            grain = max(1, prefixes * _ENTRIES_PER_PART // max(entries, 1))
            found = self._resources.map_ranges(count_range, prefixes, grain)
        finally:
            stopped.set()
        return concatenate([part for parts in found for part in parts])

    def _work_limit(self) -> float:
        """Work between checks for a word worth building: about the cost of one, while one can still be built."""
        cheapest = float(self._build_costs.min(initial=_MOST_WORK)) if self._free_slots else _MOST_WORK
        return min(max(4 * cheapest, _LEAST_WORK), _MOST_WORK)

    def _build_due_words(self) -> None:
        index = self._index
        while self._free_slots:
            with self._lock:
                gains = index.missed_savings - self._build_costs
                word = int(gains.argmax())
                if gains[word] < 0 or not self._free_slots:
                    return
                slot = self._free_slots.pop()
                self._build_costs[word] = np.inf
            build_word(index, index.holders, self._shard.basket_starts, word, slot)
            index.slots[word] = slot

    def _scratch(self, depths: int) -> tuple[Projections, PrefixCounts, Counted]:
        index = self._index
        baskets, words = len(index.scans), len(index.slots)
        room = BLOCK + (len(self._shard.weights) if index.mode == EARLIEST else baskets)
        projections = Projections(
            entries=np.empty((depths, room), np.uint32),
            sizes=np.zeros(depths, np.int64),
            span_stops=np.empty((depths, room if len(index.span_stops) else 0), np.uint32),
            open_baskets=np.zeros((depths, words_for(baskets) + 2), np.uint64),
            marked=np.zeros(depths, np.bool_),
            ahead=np.empty((depths - 1, room), np.uint64),
            gathered=np.empty(depths, np.int32),
            matches=np.empty(baskets + BLOCK, np.uint32),
        )
        counting = PrefixCounts(
            words=np.empty(words + 1, np.uint32),
            masks=np.empty(words + 1, np.uint64),
            counts=np.empty(words * WORD, np.int32),
            owners=np.empty(room, np.uint32),
            starts=np.empty(room, np.uint32),
            stops=np.empty(room, np.uint32),
            seen=np.zeros(words * WORD + 1, np.int64),
        )
        return projections, counting, empty_counted(_OUT_ROWS + words * WORD)


def empty_counted(rows: int) -> Counted:
    return Counted(np.empty(rows, np.int32), np.empty(rows, np.uint32), np.empty(rows, np.int32))


def concatenate(parts: list[Counted]) -> Counted:
    """Always a copy."""
    return Counted(*map(np.concatenate, zip(empty_counted(0), *parts, strict=True)))
