"""Where a prefix leaves each customer, and how one more litemset moves them on.

A prefix's projection is an ascending list of baskets, its entries. What an entry means depends on the mode:

- `EARLIEST`: the end of the customer's earliest match. Any later basket is open to the next litemset.
- `WINDOWS`, under a maximum gap, skip or span: one open basket. Every match is followed, not only the earliest.
- `TOGETHER`, for finding litemsets: one open basket, which holds the whole prefix.

In `a b a c | b a`, with baskets numbered 0 to 5, the prefix `a` has the `EARLIEST` entries 0 and 5, and `a > b` has
only 1. (An entry with no basket after it, like 5, may be left out.)
If steps must be adjacent, the `WINDOWS` entries of `a` are 1 and 3, and that of `a > b` is 2.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Floats, Indexes, Int32s, Int64s, Shorts, Words
from seqmine.kernels.bits import (
    ALL,
    BLOCK,
    NONE,
    OCTET,
    below,
    bit,
    bit_at,
    bit_count,
    copy_numbers,
    fill_block,
    next_set,
    places_having,
)
from seqmine.kernels.compiling import lean_step
from seqmine.mining.counting.litemset_occurrences import Lists

EARLIEST, WINDOWS, TOGETHER = 0, 1, 2
UNBUILT = -1

_ENTRIES_PER_HOLDER = 24
"""Looking up this many entries costs about as much as probing one basket."""


class ShardIndex(NamedTuple):
    """One shard, ready for counting."""

    mode: int
    scans: Indexes
    """(baskets + 1) Where the singles open to an entry start in `scanned`, which has each of them once.

    They stop where those of the customer's last basket start if the mode is `EARLIEST`, and otherwise the next's.
    """
    lasts: Words
    """(baskets / 64) Each customer's last basket. So small a table stays in the processor's cache."""
    lasts_before: Indexes
    """(baskets / 64) How many of them come before each word."""
    reach_starts: Indexes
    reach_stops: Indexes
    """(baskets) The first basket late enough to follow each, and the first too late. Empty where not needed."""
    span_stops: Indexes
    """(baskets) The first basket too late for a match that begins at each. Empty with no maximum span."""
    weights: Int32s
    """By `customer_rank`. Empty where all are 1."""
    scanned: Shorts
    """The low 16 bits of their ids, and `BLOCK` spare elements. A scan's speed is that of the cache that it fits."""
    scanned_high: Shorts
    """The other 16. Empty where all are 0."""
    holders: Lists
    """The baskets that hold each litemset."""
    slots: Int32s
    """(words) Where a word's dense tables are, or `UNBUILT`."""
    ahead: Words
    """(slots, baskets + 1) The word's litemsets that are open to an entry. The spare last entry has none."""
    bitmaps: Words
    """(slots * 64, baskets / 64) The baskets that hold each of the word's litemsets. `EARLIEST` only."""
    mean_scan: float
    """Singles that a typical entry has to scan."""
    mean_holders: Floats
    """(words) Baskets that hold a typical litemset of the word."""
    missed_savings: Floats
    """(words) The work that the word's dense tables would have saved so far. Threads race on it, harmlessly."""


class Projections(NamedTuple):
    """One thread's projections of a prefix's first litemset, first two, and so on."""

    litemsets: Int64s
    """(depths + 1) That prefix, and then -1."""
    entries: Indexes
    """(depths, room) The room takes in `BLOCK` spare entries."""
    sizes: Int64s
    span_stops: Indexes
    """(depths, baskets + BLOCK) For each open basket, that of the latest match that reaches it."""
    open_baskets: Words
    """(depths, baskets / 64) A projection as a bitmap, filled in when it is first probed."""
    marked: Bools
    ahead: Indexes
    """(depths - 1, 2, room) The halves of each entry's word of one dense table, gathered once for all its litemsets."""
    gathered: Int32s
    """(depths) That table's slot, or `UNBUILT`."""
    matches: Indexes
    """(baskets + BLOCK) Where the litemset being added was found."""
    restored: Bools
    """(1) Whether the last depth but one came from `SavedProjections`, so that those above it are stale."""


class SavedProjections(NamedTuple):
    """The projections of one level's prefixes, from which their extensions are projected in the next level.

    Those that don't fit are left out, and are worked out again from their first litemset.
    """

    prefixes: Indexes
    spans: Indexes
    """(prefixes, 2) Where each one's entries start and stop, or zeros."""
    entries: Indexes


@lean_step
def customer_rank(index: ShardIndex, basket: Any) -> Any:
    """The basket's customer, counting only those who have a basket."""
    return index.lasts_before[basket >> 6] + bit_count(index.lasts[basket >> 6] & below(basket))


@lean_step
def find_start(projections: Projections, prefix: Indexes, earlier: SavedProjections, parent: Any) -> Any:
    """The first depth of the prefix that has to be projected, once the nearest projection at hand is in place.

    `parent` is the row of `earlier` that should hold the prefix without its last litemset.
    """
    last, shared = len(prefix) - 1, 0
    while shared <= last and prefix[shared] == projections.litemsets[shared]:
        shared += 1
    if shared < last:
        was_restored = projections.restored[0]
        projections.restored[0] = _restore(projections, prefix[:last], earlier, parent)
        shared = last if projections.restored[0] else 0 if was_restored else shared
    return shared


@lean_step
def save_projection(projections: Projections, saved: SavedProjections, row: Any, room: Int64s) -> None:
    """Save the last depth's entries if they fit in `saved.entries[room[0]:room[1]]`, which then shrinks."""
    entries = projections.entries[-1, : projections.sizes[-1]]
    if 0 < len(entries) <= room[1] - room[0]:
        _copy(entries, saved.entries[room[0] :])
        saved.spans[row, 0], saved.spans[row, 1] = room[0], room[0] + len(entries)
        room[0] += len(entries)


@lean_step
def _restore(projections: Projections, prefix: Indexes, saved: SavedProjections, row: Any) -> bool:
    if row >= len(saved.spans) or not saved.spans[row, 1]:
        return False
    for depth in range(len(prefix)):
        if saved.prefixes[row, depth] != prefix[depth]:
            return False
    for depth in range(len(prefix)):
        projections.litemsets[depth] = prefix[depth]
    depth, entries = len(prefix) - 1, saved.entries[saved.spans[row, 0] : saved.spans[row, 1]]
    _forget(projections, depth)
    _copy(entries, projections.entries[depth])
    projections.sizes[depth] = len(entries)
    return True


@lean_step
def _copy(source: Indexes, target: Indexes) -> None:
    """Both must have `BLOCK` spare elements."""
    for block in range(np.uint64(len(source)) // np.uint64(BLOCK) + np.uint64(1)):
        start = np.uint64(block * BLOCK)
        copy_numbers(target[start:], source[start:])


@lean_step
def project(index: ShardIndex, projections: Projections, depth: Any, litemset: Any) -> Any:
    """Work out the projection at `depth` from the one above it. Gives the work done."""
    _forget(projections, depth)
    projections.litemsets[depth], projections.litemsets[depth + 1] = litemset, -1
    holders = index.holders.members[index.holders.starts[litemset] : index.holders.starts[litemset + 1]]
    slot = index.slots[litemset >> 6]
    own = projections.entries[depth]
    looks_up = (
        depth > 0 and slot != UNBUILT and projections.sizes[depth - 1] < _ENTRIES_PER_HOLDER * len(holders)
    )
    # Where the matches are the new entries as they stand, they are written in place.
    in_place = index.mode == TOGETHER or (index.mode == EARLIEST and looks_up)
    matches, work = own if in_place else projections.matches, len(holders)
    if not depth:
        matches, in_place = holders, False
    elif looks_up:
        work = projections.sizes[depth - 1]
        matches = matches[: _look_up(index, projections, depth - 1, slot, litemset, matches)]
    else:
        matches = matches[: probe(index, projections, depth - 1, holders, matches)]
        if slot == UNBUILT:
            index.missed_savings[litemset >> 6] += max(
                work + 2 * len(matches) - projections.sizes[depth - 1], 0
            )
    if index.mode == WINDOWS:
        size = _open_windows(index, projections, depth, matches)
    else:
        size = len(matches) if in_place else _keep_matches(index, matches, own)
        if len(index.reach_starts):
            # Under a minimum gap, it is as if the match ended just before the first basket late enough.
            for entry in range(size):
                own[entry] = index.reach_starts[own[entry]] - 1
    projections.sizes[depth] = size
    return work + size


@lean_step
def _look_up(
    index: ShardIndex, projections: Projections, depth: Any, slot: Any, litemset: Any, matches: Indexes
) -> Any:
    """Match through the dense tables: work in proportion to the entries."""
    entries, halves = projections.entries[depth, : projections.sizes[depth]], projections.ahead[depth]
    if projections.gathered[depth] != slot:
        ahead, projections.gathered[depth] = index.ahead[slot], slot
        low, high = halves[0], halves[1]
        for at in range(len(entries)):
            word = ahead[entries[at]]
            low[at], high[at] = word, word >> np.uint64(32)
        fill_block(low[len(entries) :], 0, 0)
        fill_block(high[len(entries) :], 0, 0)
    half, size, start = halves[litemset >> 5 & 1], np.uint64(0), np.uint64(0)
    while start < np.uint64(len(entries)):
        for _ in range(BLOCK // OCTET):
            size += np.uint64(places_having(half[start:], litemset & 31, start, matches[size:]))
            start += np.uint64(OCTET)
    if index.mode == EARLIEST:
        bitmap = index.bitmaps[slot * 64 + (litemset & 63)]
        for match in range(size):
            matches[match] = next_set(bitmap, entries[matches[match]] + 1)
    else:
        for match in range(size):
            matches[match] = entries[matches[match]]
    return np.int64(size)


@lean_step
def probe(index: ShardIndex, projections: Projections, depth: Any, holders: Indexes, matches: Indexes) -> Any:
    """Put the holders that are open at `depth` in `matches`: work in proportion to the holders."""
    if not projections.marked[depth]:
        _mark(index, projections, depth)
    open_baskets = projections.open_baskets[depth]
    size = np.uint64(0)
    for basket in holders:
        matches[size] = basket
        size += bit_at(open_baskets, basket)
    return np.int64(size)


@lean_step
def _mark(index: ShardIndex, projections: Projections, depth: Any) -> None:
    open_baskets = projections.open_baskets[depth]
    for entry in projections.entries[depth, : projections.sizes[depth]]:
        if index.mode == EARLIEST:
            start, stop = np.int64(entry) + 1, next_set(index.lasts, np.int64(entry)) + 1
            from_start = ~below(start)
            for word in range(start >> 6, stop >> 6):
                open_baskets[word] |= from_start
                from_start = ALL
            open_baskets[stop >> 6] |= from_start & below(stop)
        else:
            open_baskets[entry >> 6] |= bit(entry)
    projections.marked[depth] = True


@lean_step
def _forget(projections: Projections, depth: Any) -> None:
    """Drop what was derived from a projection. Every stretch of marked words begins at an entry's word or the next."""
    projections.gathered[depth] = UNBUILT
    if not projections.marked[depth]:
        return
    open_baskets = projections.open_baskets[depth]
    for entry in projections.entries[depth, : projections.sizes[depth]]:
        word = np.int64(entry >> 6)
        open_baskets[word] = NONE
        while open_baskets[word + 1]:
            word += 1
            open_baskets[word] = NONE
    projections.marked[depth] = False


@lean_step
def _keep_matches(index: ShardIndex, matches: Indexes, entries: Indexes) -> Any:
    """All of them when finding litemsets, and otherwise each customer's first, unless no basket follows it."""
    if index.mode == TOGETHER:
        for match in range(len(matches)):
            entries[match] = matches[match]
        return len(matches)
    size, previous = np.uint64(0), np.int64(-1)
    for basket in matches:
        owner = customer_rank(index, basket)
        entries[size] = basket
        size += np.uint64(owner != previous) & ~bit_at(index.lasts, basket)
        previous = owner
    return np.int64(size)


@lean_step
def _open_windows(index: ShardIndex, projections: Projections, depth: Any, matches: Indexes) -> Any:
    """List the baskets that may follow any match.

    A later match never begins earlier, so where windows overlap the later one serves.
    """
    entries, spanned = projections.entries[depth], len(index.span_stops) > 0
    inherited, own = (
        projections.span_stops[depth - 1] if depth else index.span_stops,
        projections.span_stops[depth],
    )
    size = np.uint64(0)
    for match in range(len(matches)):
        basket = matches[match]
        start, stop = index.reach_starts[basket], index.reach_stops[basket]
        if match + 1 < len(matches):
            stop = min(stop, index.reach_starts[matches[match + 1]])
        if spanned:
            stop = min(stop, inherited[basket])
        length, done = np.uint64(max(start, stop) - start), np.uint64(0)
        # Most windows fit one block. What is written past the end is not open, or is written again.
        while True:
            fill_block(entries[size + done :], start + done, 1)
            if spanned:
                fill_block(own[start + done :], inherited[basket], 0)
            done += np.uint64(BLOCK)
            if done >= length:
                break
        size += length
    return np.int64(size)
