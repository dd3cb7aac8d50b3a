"""Counting one shard on all threads."""

from collections.abc import Callable
from itertools import pairwise
from threading import Event, Lock

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int64s, starts_of
from seqmine.kernels.bits import BLOCK, LANE_LIMIT, WORD, words_for
from seqmine.mining.counting.litemset_occurrences import Occurrences
from seqmine.mining.counting.projection import EARLIEST, WINDOWS, Projections, SavedProjections
from seqmine.mining.counting.shard_index import allocate_index, build_word, fill_index, word_bytes
from seqmine.mining.counting.strategies import SCAN_BATCH, PrefixCounts
from seqmine.mining.counting.support import CandidateSets, Costs, Counted, count_candidates
from seqmine.sequences.model import GapTicks

COSTS = Costs()
_DENSE_BYTES = 256 << 20
_DENSE_BYTES_PER_HOLDER = 32
_LEAST_WORK, _MOST_WORK = 2e5, 2e7
_OUT_ROWS = 1 << 16
_ENTRIES_PER_PART = 50_000
_MOST_SAVED = 1 << 23
_WINDOW_ENTRIES = 4
"""About how many entries a customer has in a projection that lists open baskets."""
_SHARES_PER_THREAD = 3


class ShardCounter:
    """Counts candidates in one shard, learning as it goes which dense tables are worth having.

    A word's tables are built once the work that they would have saved passes what they cost. That is at worst
    twice the cost of knowing beforehand, and never changes a count.
    """

    def __init__(
        self, shard: Occurrences, gaps: GapTicks | None, resources: Resources, *, saves: bool
    ) -> None:
        """`saves` is whether to keep projections from one level to the next, which takes memory."""
        self._shard, self._resources = shard, resources
        self._saved: dict[int, SavedProjections] = {}
        free = max(resources.free_memory(), 0)
        holders = len(shard.baskets.members)
        room = min(max(_DENSE_BYTES, _DENSE_BYTES_PER_HOLDER * holders), free // 4)
        slots = min(room // word_bytes(shard), words_for(len(shard.baskets.starts) - 1))
        index = self._index = allocate_index(shard, gaps, slots)
        self._most_saved = min(_MOST_SAVED, free // 64) if saves and not len(index.span_stops) else 0
        word_holders = WORD * index.mean_holders
        self._build_costs = COSTS.build_basket * len(shard.times) + COSTS.build_holder * word_holders
        self._free_slots = list(reversed(range(slots)))
        self._lock = Lock()
        # The first round will visit each holder of the commonest litemsets, and needn't scan them to learn that.
        index.missed_savings[:1] = COSTS.scan_entry * word_holders[:1]
        self._index = fill_index(index, shard, gaps or GapTicks(), resources, self._build_due_words)

    def count(
        self, candidates: CandidateSets, floor: int, entries: Int64s, allow: Callable[[int], None]
    ) -> Counted:
        """The candidates that reach `floor`.

        `entries` is about the size of the projections in each of some equal ranges of the prefixes.
        `allow` hears the running number found, and may raise.
        """
        entries = entries * (_WINDOW_ENTRIES if self._index.mode == WINDOWS else 1)
        _, saved = saved_around = self._saved_around(candidates.prefixes, int(entries.sum()))
        share = len(saved.entries) // self._resources.threads
        rooms = [np.array([share * at, share * (at + 1) - BLOCK]) for at in range(self._resources.threads)]
        spare: list[tuple[Projections, PrefixCounts, Counted]] = []
        sizes: list[int] = []
        stopped = Event()

        def count_range(span: tuple[int, int]) -> list[Counted]:
            prefix, stop = span
            with self._lock:
                scratch = spare.pop() if spare else self._scratch(candidates.prefixes.shape[1], rooms.pop())
            parts = []
            while prefix < stop and not stopped.is_set():
                self._build_due_words()
                # A private copy of the slots: a word must not appear halfway through a prefix.
                index = self._index._replace(slots=self._index.slots.copy())
                prefix, written = count_candidates(
                    index,
                    candidates,
                    *scratch,
                    *saved_around,
                    (prefix, stop),
                    floor,
                    COSTS,
                    self._work_limit(),
                )
                if written:
                    parts.append(concatenate([scratch[2].take(slice(written))]))
                    with self._lock:
                        sizes[:] = [sum(sizes) + written]
                    allow(sizes[0])
            spare.append(scratch)
            return parts

        try:
            ranges = _shrinking_ranges(entries, len(candidates.prefixes), self._resources.threads)
            found = self._resources.map(count_range, ranges)
        finally:
            stopped.set()
        return concatenate([part for parts in found for part in parts])

    def _saved_around(self, prefixes: Indexes, entries: int) -> tuple[SavedProjections, SavedProjections]:
        """What the level before saved, and room for this one's. Only a level's first round saves any."""
        length = prefixes.shape[1]
        nothing = SavedProjections(prefixes, np.empty((0, 2), np.uint32), np.empty(0, np.uint32))
        self._saved = {each: saved for each, saved in self._saved.items() if length - 1 <= each <= length}
        if self._most_saved and length not in self._saved:
            room = min(entries * self._resources.threads + BLOCK, self._most_saved)
            self._saved[length] = SavedProjections(
                prefixes, np.zeros((len(prefixes), 2), np.uint32), np.empty(room, np.uint32)
            )
            return self._saved.get(length - 1, nothing), self._saved[length]
        return self._saved.get(length - 1, nothing), nothing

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
            build_word(index, word, slot, index.holders.starts[1:][word * WORD :][:WORD].copy())
            index.slots[word] = slot

    def _scratch(self, depths: int, saving_room: Int64s) -> tuple[Projections, PrefixCounts, Counted]:
        index = self._index
        baskets, words = len(index.scans) - 1, len(index.slots)
        room = BLOCK + (len(self._shard.weights) if index.mode == EARLIEST else baskets)
        projections = Projections(
            litemsets=np.full(depths + 1, -1),
            entries=np.empty((depths, room), np.uint32),
            sizes=np.zeros(depths, np.int64),
            span_stops=np.empty((depths, room if len(index.span_stops) else 0), np.uint32),
            open_baskets=np.zeros((depths, words_for(baskets) + 2), np.uint64),
            marked=np.zeros(depths, np.bool_),
            ahead=np.empty((depths - 1, 2, room), np.uint32),
            gathered=np.empty(depths, np.int32),
            matches=np.empty(baskets + BLOCK, np.uint32),
            restored=np.zeros(1, np.bool_),
        )
        counting = PrefixCounts(
            words=np.empty(words + 1, np.uint32),
            masks=np.empty(words + 1, np.uint64),
            counts=np.empty(words * WORD, np.int32),
            owners=np.empty(room, np.uint32),
            weights=np.empty(len(index.weights), np.int32),
            merged=np.empty(
                0 if index.mode == EARLIEST and not len(index.weights) else len(self._shard.weights) + BLOCK,
                np.uint64,
            ),
            in_order=np.arange(LANE_LIMIT, dtype=np.uint32),
            starts=np.empty(room, np.uint32),
            stops=np.empty(room, np.uint32),
            batch=np.empty(SCAN_BATCH + words * WORD + BLOCK, np.uint32),
            batch_owners=np.empty(SCAN_BATCH + words * WORD + BLOCK, np.uint32),
            seen=np.zeros(words * WORD + 1, np.int64),
            room=saving_room,
        )
        return projections, counting, empty_counted(_OUT_ROWS + words * WORD)


def _shrinking_ranges(entries: Int64s, prefixes: int, threads: int) -> list[tuple[int, int]]:
    """Each takes a share of the work that is left, so that there are few and the threads still end together.

    >>> _shrinking_ranges(np.array([225_000, 75_000, 75_000]), 30, 1)
    [(0, 6), (6, 9), (9, 15), (15, 22), (22, 30)]
    """
    done = starts_of(entries)
    total = left = float(done[-1])
    least, marks = max(_ENTRIES_PER_PART, total / (32 * threads)), []
    while left >= 2 * least:
        left -= max(left / (_SHARES_PER_THREAD * threads), least)
        marks.append(total - left)
    bounds = np.arange(len(done)) * (prefixes / max(len(entries), 1))
    cuts = np.interp(marks, done, bounds).round().astype(int).tolist()
    return list(pairwise(sorted({0, *cuts, prefixes})))


def empty_counted(rows: int) -> Counted:
    return Counted(np.empty(rows, np.int32), np.empty(rows, np.uint32), np.empty(rows, np.int32))


def concatenate(parts: list[Counted]) -> Counted:
    """Always a copy."""
    return Counted(*map(np.concatenate, zip(empty_counted(0), *parts, strict=True)))
