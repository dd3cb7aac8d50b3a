"""The three ways to count a prefix's candidates: scan, lanes and probe. `support` explains them, and chooses."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Indexes, Int32s, Int64s, Words
from seqmine.kernels.bits import (
    BLOCK,
    LANE_LIMIT,
    NONE,
    OCTET,
    add_bits,
    add_lanes,
    add_weight,
    copy_widened,
    fill_block,
    lowest_bit,
    next_set,
    no_lanes,
    prefetch_short,
    without_lowest,
)
from seqmine.kernels.compiling import lean_step
from seqmine.mining.counting.projection import (
    EARLIEST,
    Projections,
    ShardIndex,
    customer_rank,
    probe,
)

_LOOK_AHEAD = 24
SCAN_BATCH = 256
"""A scan gathers at least this many singles before it counts them."""


class PrefixCounts(NamedTuple):
    """One thread's work on one prefix."""

    words: Indexes
    masks: Words
    """The prefix's candidates."""
    counts: Int32s
    """(words * 64) Meaningful only for the candidates."""
    owners: Indexes
    """Each entry's customer, numbered from 0 within the projection."""
    weights: Int32s
    """Of those customers. Empty where all are 1."""
    merged: Words
    """For each of them, the union of their entries' words."""
    in_order: Indexes
    """(LANE_LIMIT) 0, 1, 2 and so on."""
    starts: Indexes
    stops: Indexes
    """Of each entry's scan, gathered in one go so that the cache misses overlap."""
    batch: Indexes
    batch_owners: Indexes
    """(SCAN_BATCH + words * 64 + BLOCK) Singles that a scan has yet to count, and whose they are."""
    seen: Int64s
    """(words * 64 + 1) The visit at which each single was last counted; then the first visit of the next scan."""
    room: Int64s
    """(2) The start and stop of the saved entries that are left for this thread to fill."""


@lean_step
def number_owners(index: ShardIndex, entries: Indexes, counting: PrefixCounts) -> Any:
    """Fill in `counting.owners` and `counting.weights`. Gives the number of customers."""
    owner = previous = np.int64(-1)
    for at in range(len(entries)):
        rank = customer_rank(index, entries[at])
        owner, previous = owner + (rank != previous), rank
        counting.owners[at] = owner
        if len(index.weights):
            counting.weights[owner] = index.weights[rank]
    return owner + 1


@lean_step
def scan(index: ShardIndex, entries: Indexes, counting: PrefixCounts, once_each: bool) -> None:
    """The entries' lists are first copied end to end, since the end of each short loop would be mispredicted."""
    for at in range(len(entries)):
        entry = entries[at]
        after = next_set(index.lasts, entry) if index.mode == EARLIEST else entry + 1
        counting.starts[at], counting.stops[at] = index.scans[entry], index.scans[np.uint64(after)]
    size, last = np.uint64(0), len(entries) - 1
    for at in range(len(entries)):
        coming = counting.starts[np.uint64(min(at + _LOOK_AHEAD, last))]
        prefetch_short(index.scanned, coming)
        prefetch_short(index.scanned, coming + BLOCK - 1)
        start, stop = np.uint64(counting.starts[at]), np.uint64(counting.stops[at])
        to, size = size, size + stop - start
        while True:
            copy_widened(counting.batch[to:], index.scanned[start:])
            for place in range(BLOCK if len(index.scanned_high) else 0):
                counting.batch[to:][place] |= np.uint32(index.scanned_high[start:][place]) << 16
            if not once_each:
                fill_block(counting.batch_owners[to:], counting.owners[at], 0)
            to, start = to + np.uint64(BLOCK), start + np.uint64(BLOCK)
            if start >= stop:
                break
        if size >= SCAN_BATCH or at == last:
            _count_batch(counting, size, once_each)
            size = np.uint64(0)
    counting.seen[-1] += len(index.scans)


@lean_step
def _count_batch(counting: PrefixCounts, size: Any, once_each: bool) -> None:
    counts, weights, seen, first_visit = (
        counting.counts,
        counting.weights,
        counting.seen,
        counting.seen[-1] + 1,
    )
    if once_each:
        for single in counting.batch[:size]:
            counts[single] += 1
        return
    for at in range(size):
        single, owner = counting.batch[at], counting.batch_owners[at]
        counts[single] += (weights[owner] if len(weights) else 1) * (seen[single] != first_visit + owner)
        seen[single] = first_visit + owner


@lean_step
def add_words(words: Words, indexes: Indexes, size: Any, counts: Int32s) -> None:
    """Add the words at the first `size` indexes, up to `LANE_LIMIT`. Those that fill the last octet must be empty."""
    lanes, start = no_lanes(), np.uint64(0)
    while start < np.uint64(min(size, LANE_LIMIT)):
        lanes = add_bits(lanes, words, indexes[start:])
        start += np.uint64(OCTET)
    add_lanes(counts, lanes)


@lean_step
def add_merged(
    ahead: Words, entries: Indexes, customers: Any, counting: PrefixCounts, counts: Int32s
) -> None:
    """Where a customer may have several entries, or a weight."""
    merged = counting.merged
    for spare in range(OCTET):
        merged[np.uint64(customers + spare)] = NONE
    union, previous = NONE, counting.owners[0]
    for at in range(len(entries)):
        owner = counting.owners[at]
        union = merged[owner] = union & NONE - np.uint64(owner == previous) | ahead[entries[at]]
        previous = owner
    if len(counting.weights):
        for owner in range(customers):
            add_weight(counts, merged[owner], counting.weights[owner])
    else:
        for start in range(0, customers, LANE_LIMIT):
            add_words(merged[start:], counting.in_order, customers - start, counts)


@lean_step
def probe_each(
    index: ShardIndex, projections: Projections, depth: Any, base: Any, mask: Any, counts: Int32s
) -> None:
    holders = index.holders
    while mask:
        litemset = base + lowest_bit(mask)
        baskets = holders.members[holders.starts[litemset] : holders.starts[litemset + 1]]
        matches = probe(index, projections, depth, baskets, projections.matches)
        count, previous = 0, np.int64(-1)
        for basket in projections.matches[:matches]:
            owner = customer_rank(index, basket)
            count += (owner != previous) * (index.weights[owner] if len(index.weights) else 1)
            previous = owner
        counts[litemset] = count
        mask = without_lowest(mask)
