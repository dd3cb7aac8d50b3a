"""Building the index through which a shard is counted."""

from collections.abc import Callable
from functools import partial

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int64s, Shorts, starts_of
from seqmine.kernels.bits import BLOCK, NONE, WORD, bit, bit_at, words_for
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Occurrences, split
from seqmine.mining.counting.projection import EARLIEST, TOGETHER, UNBUILT, WINDOWS, ShardIndex
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import UNBOUNDED, GapTicks

_CACHED_BASKETS = 1 << 14
"""A dense table is filled in stretches that fit the processor's cache."""
_SAMPLE = 1000


def mode_of(gaps: GapTicks | None) -> int:
    if gaps is None:
        return TOGETHER
    return WINDOWS if gaps.is_bounded else EARLIEST


def word_bytes(shard: Occurrences) -> int:
    """The size of one word's dense tables."""
    return 16 * len(shard.times) + 3 * WORD * 8


def allocate_index(shard: Occurrences, gaps: GapTicks | None, slots: int) -> ShardIndex:
    """With room for `slots` dense words, and yet to be filled. Without `gaps`, items are counted within baskets."""
    mode, gaps = mode_of(gaps), gaps or GapTicks()
    size, litemsets = len(shard.times), len(shard.baskets.starts) - 1
    listed = len(shard.singles.members) + BLOCK
    is_last = np.zeros((words_for(size) + 1) * WORD + 1, np.bool_)
    is_last[shard.basket_starts] = True
    lasts = np.packbits(is_last[1:], bitorder="little").view(np.uint64)
    weights = shard.weights[np.diff(shard.basket_starts) > 0 if (shard.weights != 1).any() else slice(0)]
    word_bounds = np.minimum(np.arange(words_for(litemsets) + 1) * WORD, litemsets)
    return ShardIndex(
        mode=mode,
        scans=np.empty(size + 1, np.uint32),
        lasts=lasts,
        lasts_before=starts_of(np.bitwise_count(lasts)).astype(np.uint32),
        reach_starts=np.empty(size if mode == WINDOWS or gaps.min_gap else 0, np.uint32),
        reach_stops=np.empty(size if mode == WINDOWS else 0, np.uint32),
        span_stops=np.empty(size if gaps.max_span != UNBOUNDED else 0, np.uint32),
        weights=weights.astype(np.int32),
        scanned=np.empty(listed, np.uint16),
        scanned_high=np.empty(listed if litemsets > 1 << 16 else 0, np.uint16),
        holders=shard.baskets,
        slots=np.full(words_for(litemsets), UNBUILT, np.int32),
        ahead=np.empty((slots, size + 1), np.uint64),
        bitmaps=np.empty((slots * WORD if mode == EARLIEST else 0, words_for(size) + 2), np.uint64),
        mean_scan=0.0,
        mean_holders=np.diff(shard.baskets.starts[word_bounds]) / np.diff(word_bounds),
        missed_savings=np.zeros(words_for(litemsets)),
    )


def fill_index(
    index: ShardIndex, shard: Occurrences, gaps: GapTicks, resources: Resources, meanwhile: Callable[[], None]
) -> ShardIndex:
    """All but the dense tables, which `meanwhile` may build on one of the threads."""

    def fill(span: tuple[int, int]) -> None:
        for shift, scanned in ((0, index.scanned), (16, index.scanned_high)):
            if len(scanned):
                seen_by = np.full(len(shard.baskets.starts), -1)
                _list_scans(shard, span, index.mode == EARLIEST, seen_by, index.scans, scanned, shift)
        if len(index.reach_starts):
            reach = index.reach_starts, index.reach_stops, index.span_stops
            find_reach(shard.basket_starts, shard.times, span, gaps, *reach)

    jobs: list[Callable[[], None]] = [
        meanwhile,
        *(partial(fill, span) for span in split(shard.basket_starts, resources)),
    ]
    resources.map(lambda job: job(), jobs)
    index.scans[-1] = len(shard.singles.members)
    typical = shard.baskets.members[:: len(shard.baskets.members) // _SAMPLE + 1]
    after = typical.astype(np.int64) + 1
    if index.mode == EARLIEST:
        after = shard.basket_starts[np.searchsorted(shard.basket_starts, after)] - 1
    return index._replace(
        mean_scan=float((index.scans[after] - index.scans[typical]).sum() / max(len(typical), 1))
    )


@lean_kernel
def _list_scans(
    shard: Occurrences,
    span: tuple[int, int],
    later: bool,
    seen_by: Int64s,
    scans: Indexes,
    scanned: Shorts,
    shift: int,
) -> None:
    """With `later`, list each customer's singles once, by their last place: those after a basket then end the list.

    `a b a c` is listed as `b a c`: all three follow its first basket, and `a c` follow its second.
    """
    starts, members, one = shard.singles.starts, shard.singles.members, np.uint64(1)
    if not later:
        first, stop = np.uint64(shard.basket_starts[span[0]]), np.uint64(shard.basket_starts[span[1]])
        for basket in range(first, stop):
            scans[basket] = starts[basket]
        for at in range(np.uint64(starts[first]), np.uint64(starts[stop])):
            scanned[at] = members[at] >> np.uint32(shift & 31)
        return
    for customer in range(span[0], span[1]):
        first, left = np.uint64(shard.basket_starts[customer]), np.uint64(shard.basket_starts[customer + 1])
        entry = listed = np.uint64(starts[left])
        while left > first:
            left -= one
            scans[left] = listed
            while entry > np.uint64(starts[left]):
                entry -= one
                single = members[entry]
                scanned[listed - one] = single >> np.uint32(shift & 31)
                listed -= np.uint64(seen_by[single] != customer)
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
def build_word(index: ShardIndex, word: int, slot: int, cursors: Int64s) -> None:
    """Fill a slot of the dense tables. In `a b a c`, the `EARLIEST` words hold `abc`, `ac`, `c` and nothing.

    `cursors` begins with where the holders of each of the word's litemsets stop, and moves back through them.
    """
    ahead, holders, later = index.ahead[slot], index.holders, NONE
    bitmaps = index.bitmaps[slot * WORD : slot * WORD + len(cursors)]
    for place in range(len(bitmaps)):
        for at in range(bitmaps.shape[1]):
            bitmaps[place, at] = NONE
    ahead[-1] = NONE
    for stop in range(len(ahead) - 1, 0, -_CACHED_BASKETS):
        start = max(stop - _CACHED_BASKETS, 0)
        for at in range(start, stop):
            ahead[np.uint64(at)] = NONE
        for place in range(len(cursors)):
            first, at = holders.starts[word * WORD + place], cursors[place]
            while at > first and holders.members[np.uint64(at - 1)] >= start:
                at -= 1
                basket = holders.members[np.uint64(at)]
                ahead[basket] |= bit(place)
                if len(bitmaps):
                    bitmaps[place, np.uint64(basket >> 6)] |= bit(basket)
            cursors[place] = at
        if index.mode == EARLIEST:
            for at in range(stop - 1, start - 1, -1):
                later &= bit_at(index.lasts, at) - np.uint64(1)
                ahead[np.uint64(at)], later = later, later | ahead[np.uint64(at)]
