"""Building the index through which a shard is counted."""

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Indexes, Int64s, starts_of
from seqmine.kernels.bits import NONE, WORD, bit, words_for
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Lists, Occurrences, split
from seqmine.mining.counting.projection import EARLIEST, SCAN, TOGETHER, UNBUILT, WINDOWS, ShardIndex
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import UNBOUNDED, GapTicks

_SAMPLE = 1000


def mode_of(gaps: GapTicks | None) -> int:
    if gaps is None:
        return TOGETHER
    return WINDOWS if gaps.is_bounded else EARLIEST


def word_bytes(shard: Occurrences) -> int:
    """The size of one word's dense tables."""
    return 16 * len(shard.times) + 3 * WORD * 8


def build_index(shard: Occurrences, gaps: GapTicks | None, slots: int, resources: Resources) -> ShardIndex:
    """With room for `slots` dense words, none built yet. Without `gaps`, items are counted within baskets."""
    mode, gaps = mode_of(gaps), gaps or GapTicks()
    size, litemsets = len(shard.times), len(shard.baskets.starts) - 1
    scans = np.empty(size, SCAN)
    reach_starts = np.empty(size if mode == WINDOWS or gaps.min_gap else 0, np.uint32)
    reach_stops = np.empty(size if mode == WINDOWS else 0, np.uint32)
    span_stops = np.empty(size if gaps.max_span != UNBOUNDED else 0, np.uint32)
    scanned = np.empty_like(shard.singles.members) if mode == EARLIEST else shard.singles.members

    def describe(span: tuple[int, int]) -> None:
        _list_scans(shard, span, mode == EARLIEST, np.full(litemsets, -1), scans, scanned)
        if len(reach_starts):
            find_reach(shard.basket_starts, shard.times, span, gaps, reach_starts, reach_stops, span_stops)

    resources.map(describe, split(shard.singles.starts[shard.basket_starts], resources))
    is_last = np.zeros((words_for(size) + 1) * WORD + 1, np.bool_)
    is_last[shard.basket_starts] = True
    lasts = np.packbits(is_last[1:], bitorder="little").view(np.uint64)
    weights = shard.weights[np.diff(shard.basket_starts) > 0 if (shard.weights != 1).any() else slice(0)]
    typical = scans[shard.baskets.members[:: len(shard.baskets.members) // _SAMPLE + 1]]
    word_bounds = np.minimum(np.arange(words_for(litemsets) + 1) * WORD, litemsets)
    return ShardIndex(
        mode=mode,
        scans=scans,
        lasts=lasts,
        lasts_before=starts_of(np.bitwise_count(lasts)).astype(np.uint32),
        reach_starts=reach_starts,
        reach_stops=reach_stops,
        span_stops=span_stops,
        weights=weights.astype(np.int32),
        scanned=scanned,
        holders=shard.baskets,
        slots=np.full(words_for(litemsets), UNBUILT, np.int32),
        ahead=np.zeros((slots, size), np.uint64),
        bitmaps=np.zeros((slots * WORD if mode == EARLIEST else 0, words_for(size) + 2), np.uint64),
        mean_scan=float((typical["stop"] - typical["start"]).sum() / max(len(typical), 1)),
        mean_holders=np.diff(shard.baskets.starts[word_bounds]) / np.diff(word_bounds),
        missed_savings=np.zeros(words_for(litemsets)),
    )


@lean_kernel
def _list_scans(
    shard: Occurrences, span: tuple[int, int], later: bool, seen_by: Int64s, scans: Array, scanned: Indexes
) -> None:
    """With `later`, list each customer's singles once, latest first: those after a basket are then a prefix.

    `a b a c` is listed as `c a b`: all three follow its first basket, and `c a` follow its second.
    """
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
def find_reach(
    basket_starts: Int64s,
    times: Int64s,
    span: tuple[int, int],
    gaps: GapTicks,
    starts: Indexes,
    stops: Indexes,
    span_stops: Indexes,
) -> None:
    """Fill the index's `reach_starts`, `reach_stops` and `span_stops`, or those of them that aren't empty.

    With times 0, 1, 5, 9 and gaps from 2 to 5, the starts are 2, 2, 3, 4 and the stops 3, 3, 4, 4.
    """
    for customer in range(span[0], span[1]):
        first, end = basket_starts[customer], basket_starts[customer + 1]
        start = stop = span_stop = first
        for basket in range(first, end):
            while start < end and is_too_soon(times, basket, start, gaps):
                start += 1
            starts[basket] = start
            if len(stops):
                while stop < end and not is_too_late(times, basket, stop, gaps):
                    stop += 1
                stops[basket] = stop
            if len(span_stops):
                while span_stop < end and not is_past_span(times, basket, span_stop, gaps):
                    span_stop += 1
                span_stops[basket] = span_stop


@lean_kernel
def build_word(index: ShardIndex, holders: Lists, basket_starts: Int64s, word: int, slot: int) -> None:
    """Fill a slot of the dense tables. In `a b a c`, the `EARLIEST` words hold `abc`, `ac`, `c` and nothing."""
    ahead = index.ahead[slot]
    for litemset in range(word * WORD, min((word + 1) * WORD, len(holders.starts) - 1)):
        baskets = holders.members[holders.starts[litemset] : holders.starts[litemset + 1]]
        for basket in baskets:
            ahead[basket] |= bit(litemset)
        if index.mode == EARLIEST:
            bitmap = index.bitmaps[slot * WORD + litemset % WORD]
            for basket in baskets:
                bitmap[basket >> 6] |= bit(basket)
    if index.mode == EARLIEST:
        for customer in range(len(basket_starts) - 1):
            later = NONE
            for at in range(basket_starts[customer + 1] - 1, basket_starts[customer] - 1, -1):
                ahead[np.uint64(at)], later = later, later | ahead[np.uint64(at)]
