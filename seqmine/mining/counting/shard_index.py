"""Building the tables through which a shard is counted."""

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Indexes, Int64s, starts_of
from seqmine.kernels.bits import NONE, WORD, bit, words_for
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.occurrences import Lists, Occurrences, split
from seqmine.mining.counting.projection import EARLIEST, SCAN, TOGETHER, UNBUILT, WINDOWS, Tables
from seqmine.sequences.model import UNBOUNDED, GapTicks

_SAMPLE = 1000


def mode_of(gaps: GapTicks | None) -> int:
    if gaps is None:
        return TOGETHER
    return EARLIEST if gaps.max_gap == gaps.max_span == UNBOUNDED else WINDOWS


def word_bytes(shard: Occurrences) -> int:
    """The size of one word's dense tables."""
    return 16 * len(shard.times) + 3 * WORD * 8


def build_tables(shard: Occurrences, gaps: GapTicks | None, slots: int, resources: Resources) -> Tables:
    """With room for `slots` dense words, none built yet. Without `gaps`, items are counted within baskets."""
    mode, gaps = mode_of(gaps), gaps or GapTicks()
    size, litemsets = len(shard.times), len(shard.baskets.starts) - 1
    scans = np.empty(size, SCAN)
    reach_starts = np.empty(size if mode == WINDOWS or gaps.min_gap else 0, np.uint32)
    reach_stops = np.empty(size if mode == WINDOWS else 0, np.uint32)
    span_stops = np.empty(size if gaps.max_span != UNBOUNDED else 0, np.uint32)
    waits = (
        (max(gaps.min_gap, 1) - 1, reach_starts),
        (gaps.max_gap, reach_stops),
        (gaps.max_span, span_stops),
    )
    scanned = np.empty_like(shard.singles.members) if mode == EARLIEST else shard.singles.members

    def describe(span: tuple[int, int]) -> None:
        _describe(shard, span, mode == EARLIEST, np.full(litemsets, -1), scans, scanned)
        for wait, later in waits:
            if len(later):
                _find_later(shard, span, wait, later)

    resources.map(describe, split(shard.singles.starts[shard.basket_starts], resources))
    is_last = np.zeros((words_for(size) + 1) * WORD + 1, np.bool_)
    is_last[shard.basket_starts] = True
    lasts = np.packbits(is_last[1:], bitorder="little").view(np.uint64)
    weights = shard.weights[np.diff(shard.basket_starts) > 0 if (shard.weights != 1).any() else slice(0)]
    typical = scans[shard.baskets.members[:: len(shard.baskets.members) // _SAMPLE + 1]]
    word_bounds = np.minimum(np.arange(words_for(litemsets) + 1) * WORD, litemsets)
    return Tables(
        mode,
        scans,
        lasts,
        starts_of(np.bitwise_count(lasts)).astype(np.uint32),
        reach_starts,
        reach_stops,
        span_stops,
        weights.astype(np.int32),
        scanned,
        shard.baskets,
        np.full(words_for(litemsets), UNBUILT, np.int32),
        np.zeros((slots, size), np.uint64),
        np.zeros((slots * WORD if mode == EARLIEST else 0, words_for(size) + 2), np.uint64),
        float((typical["stop"] - typical["start"]).sum() / max(len(typical), 1)),
        np.diff(shard.baskets.starts[word_bounds]) / np.diff(word_bounds),
        np.zeros(words_for(litemsets)),
    )


@lean_kernel
def _describe(
    shard: Occurrences, span: tuple[int, int], later: bool, seen_by: Int64s, scans: Array, scanned: Indexes
) -> None:
    """With `later`, list each customer's singles once, latest first: those after a basket are then a prefix."""
    singles = shard.singles
    for customer in range(span[0], span[1]):
        first, stop = shard.basket_starts[customer], shard.basket_starts[customer + 1]
        start = listed = singles.starts[first]
        for basket in range(stop - 1, first - 1, -1):
            scan = scans[basket]
            if not later:
                scan.start, scan.stop = singles.starts[basket], singles.starts[basket + 1]
                continue
            scan.start, scan.stop = start, listed
            for single in singles.members[singles.starts[basket] : singles.starts[basket + 1]]:
                scanned[listed] = single
                listed += seen_by[single] != customer
                seen_by[single] = customer


@lean_kernel
def _find_later(shard: Occurrences, span: tuple[int, int], wait: int, later: Indexes) -> None:
    """For each basket, the first that comes more than `wait` after it, or else the end of its customer's."""
    times = shard.times
    for customer in range(span[0], span[1]):
        late, stop = shard.basket_starts[customer], shard.basket_starts[customer + 1]
        for basket in range(shard.basket_starts[customer], stop):
            while late < stop and times[late] - times[basket] <= wait:
                late += 1
            later[basket] = late


@lean_kernel
def build_word(tables: Tables, holders: Lists, basket_starts: Int64s, word: int, slot: int) -> None:
    """Fill a slot of the dense tables."""
    ahead = tables.ahead[slot]
    for litemset in range(word * WORD, min((word + 1) * WORD, len(holders.starts) - 1)):
        baskets = holders.members[holders.starts[litemset] : holders.starts[litemset + 1]]
        for basket in baskets:
            ahead[basket] |= bit(litemset)
        if tables.mode == EARLIEST:
            bitmap = tables.bitmaps[slot * WORD + litemset % WORD]
            for basket in baskets:
                bitmap[basket >> 6] |= bit(basket)
    if tables.mode == EARLIEST:
        for customer in range(len(basket_starts) - 1):
            later = NONE
            for index in range(basket_starts[customer + 1] - 1, basket_starts[customer] - 1, -1):
                ahead[np.uint64(index)], later = later, later | ahead[np.uint64(index)]
