"""Counting one shard on all threads."""

from collections.abc import Callable
from threading import Event, Lock

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.bits import BLOCK, WORD, words_for
from seqmine.mining.counting.occurrences import Occurrences
from seqmine.mining.counting.projection import EARLIEST, Path
from seqmine.mining.counting.shard_index import build_tables, build_word, word_bytes
from seqmine.mining.counting.support import Candidates, Costs, Counted, Tally, count_candidates
from seqmine.sequences.model import GapTicks

COSTS = Costs()
_DENSE_BYTES = 256 << 20
_DENSE_BYTES_PER_HOLDER = 32
_MIN_PATIENCE, _MAX_PATIENCE = 2e5, 2e7
_OUT_ROWS = 1 << 16
_ENTRIES_PER_PART = 20_000


class Counter:
    """Counts candidates in one shard, learning as it goes which dense tables are worth having.

    A word's tables are built once the work that they would have saved passes what they cost. That is at worst
    twice the cost of knowing beforehand, and never changes a count.
    """

    def __init__(self, shard: Occurrences, gaps: GapTicks | None, resources: Resources) -> None:
        self._shard, self._resources = shard, resources
        holders = len(shard.baskets.members)
        room = min(max(_DENSE_BYTES, _DENSE_BYTES_PER_HOLDER * holders), resources.free_memory() // 4)
        slots = min(max(room, 0) // word_bytes(shard), words_for(len(shard.baskets.starts) - 1))
        self._tables = build_tables(shard, gaps, slots, resources)
        self._prices = (
            COSTS.build_basket * len(shard.times) + COSTS.build_holder * WORD * self._tables.mean_holders
        )
        self._free_slots = list(reversed(range(slots)))
        self._lock = Lock()

    def count(
        self, candidates: Candidates, floor: int, entries: int, allow: Callable[[int], None]
    ) -> Counted:
        """The candidates that reach `floor`.

        `entries` is about the size of all the projections. `allow` hears the running number found, and may raise.
        """
        prefixes = len(candidates.prefixes)
        spare: list[tuple[Path, Tally, Counted]] = []
        sizes: list[int] = []
        stopped = Event()

        def count_range(prefix: int, stop: int) -> list[Counted]:
            with self._lock:
                scratch = spare.pop() if spare else self._scratch(candidates.prefixes.shape[1])
            parts = []
            while prefix < stop and not stopped.is_set():
                self._build_due_words()
                # A private copy of the slots: a word must not appear halfway through a prefix.
                tables = self._tables._replace(slots=self._tables.slots.copy())
                prefix, written = count_candidates(
                    tables, candidates, *scratch, (prefix, stop), floor, COSTS, self._patience()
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

    def _patience(self) -> float:
        """Work between looks at the regrets: about the price of a word, while one can still be built."""
        cheapest = float(self._prices.min(initial=_MAX_PATIENCE)) if self._free_slots else _MAX_PATIENCE
        return min(max(4 * cheapest, _MIN_PATIENCE), _MAX_PATIENCE)

    def _build_due_words(self) -> None:
        tables = self._tables
        while self._free_slots:
            with self._lock:
                gains = tables.regrets - self._prices
                word = int(gains.argmax())
                if gains[word] < 0 or not self._free_slots:
                    return
                slot = self._free_slots.pop()
                self._prices[word] = np.inf
            build_word(tables, tables.holders, self._shard.basket_starts, word, slot)
            tables.slots[word] = slot

    def _scratch(self, depths: int) -> tuple[Path, Tally, Counted]:
        tables = self._tables
        baskets, words = len(tables.scans), len(tables.slots)
        room = BLOCK + (len(self._shard.weights) if tables.mode == EARLIEST else baskets)
        path = Path(
            np.empty((depths, room), np.uint32),
            np.zeros(depths, np.int64),
            np.empty((depths, room if len(tables.span_stops) else 0), np.uint32),
            np.zeros((depths, words_for(baskets) + 2), np.uint64),
            np.zeros(depths, np.bool_),
            np.empty((depths - 1, room), np.uint64),
            np.empty(depths, np.int32),
            np.empty(baskets + BLOCK, np.uint32),
        )
        tally = Tally(
            np.empty(words + 1, np.uint32),
            np.empty(words + 1, np.uint64),
            np.empty(words * WORD, np.int32),
            np.empty(room, np.uint32),
            np.empty(room, np.uint32),
            np.empty(room, np.uint32),
            np.zeros(words * WORD + 1, np.int64),
        )
        return path, tally, empty_counted(_OUT_ROWS + words * WORD)


def empty_counted(rows: int) -> Counted:
    return Counted(np.empty(rows, np.int32), np.empty(rows, np.uint32), np.empty(rows, np.int32))


def concatenate(parts: list[Counted]) -> Counted:
    """Always a copy."""
    return Counted(*map(np.concatenate, zip(empty_counted(0), *parts, strict=True)))
