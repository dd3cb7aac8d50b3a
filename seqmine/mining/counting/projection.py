"""Where a prefix leaves each customer, and how one more litemset moves them on.

A prefix's projection is an ascending list of baskets, its entries. What an entry means depends on the mode:

- `EARLIEST`: the end of the customer's earliest match. Any later basket is open to the next litemset.
- `WINDOWS`, under a maximum gap, skip or span: one open basket. Every match is followed, not only the earliest.
- `TOGETHER`, for finding litemsets: one open basket, which holds the whole prefix.

In `a b a c | b a`, with baskets numbered 0 to 5, the prefix `a` has the `EARLIEST` entries 0 and 5, and `a > b` has
only 1. If steps must be adjacent, the `WINDOWS` entries of `a` are 1 and 3, and that of `a > b` is 2.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Floats, Indexes, Int32s, Int64s, Words
from seqmine.kernels.bits import ALL, BLOCK, NONE, below, bit, bit_count, fill_block, keep_having, next_set
from seqmine.kernels.compiling import lean_step
from seqmine.mining.counting.litemset_occurrences import Lists

EARLIEST, WINDOWS, TOGETHER = 0, 1, 2
UNBUILT = -1

_ENTRIES_PER_HOLDER = 8
"""Looking up this many entries costs about as much as probing one basket."""

SCAN = np.dtype([("start", np.uint32), ("stop", np.uint32)])
"""`scanned[start:stop]` are the singles open to an entry, each once."""


class ShardIndex(NamedTuple):
    """One shard, ready for counting."""

    mode: int
    scans: Array
    """(baskets) `SCAN` records."""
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
    scanned: Indexes
    holders: Lists
    """The baskets that hold each litemset."""
    slots: Int32s
    """(words) Where a word's dense tables are, or `UNBUILT`."""
    ahead: Words
    """(slots, baskets) The word's litemsets that are open to an entry."""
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

    entries: Indexes
    """(depths, room) The room takes in `BLOCK` spare entries."""
    sizes: Int64s
    span_stops: Indexes
    """(depths, baskets + BLOCK) For each open basket, that of the latest match that reaches it."""
    open_baskets: Words
    """(depths, baskets / 64) A projection as a bitmap, filled in when it is first probed."""
    marked: Bools
    ahead: Words
    """(depths - 1, room) Each entry's word of one dense table, gathered once for all the litemsets in it."""
    gathered: Int32s
    """(depths) That table's slot, or `UNBUILT`."""
    matches: Indexes
    """(baskets + BLOCK) Where the litemset being added was found."""


@lean_step
def customer_rank(index: ShardIndex, basket: Any) -> Any:
    """The basket's customer, counting only those who have a basket."""
    return index.lasts_before[basket >> 6] + bit_count(index.lasts[basket >> 6] & below(basket))


@lean_step
def project(index: ShardIndex, projections: Projections, depth: Any, litemset: Any) -> Any:
    """Work out the projection at `depth` from the one above it. Gives the work done."""
    if projections.marked[depth]:
        _unmark(index, projections, depth)
    projections.gathered[depth] = UNBUILT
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
    entries, words = projections.entries[depth, : projections.sizes[depth]], projections.ahead[depth]
    if projections.gathered[depth] != slot:
        ahead, projections.gathered[depth] = index.ahead[slot], slot
        for at in range(len(entries)):
            words[at] = ahead[entries[at]]
        for at in range(len(entries), len(entries) + BLOCK):
            words[np.uint64(at)] = NONE
    size = np.uint64(0)
    for start in range(0, len(entries), BLOCK):
        size += np.uint64(keep_having(entries[start:], words[start:], bit(litemset), matches[size:]))
    if index.mode == EARLIEST:
        bitmap = index.bitmaps[slot * 64 + (litemset & 63)]
        for match in range(size):
            matches[match] = next_set(bitmap, matches[match] + 1)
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
        size += np.uint64(open_baskets[basket >> 6] & bit(basket) != NONE)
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
def _unmark(index: ShardIndex, projections: Projections, depth: Any) -> None:
    """Every stretch of marked words begins at an entry's word or the next."""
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
    """All of them when finding litemsets, and otherwise each customer's first."""
    if index.mode == TOGETHER:
        for match in range(len(matches)):
            entries[match] = matches[match]
        return len(matches)
    size, previous = np.uint64(0), np.int64(-1)
    for basket in matches:
        owner = customer_rank(index, basket)
        entries[size] = basket
        size += np.uint64(owner != previous)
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
