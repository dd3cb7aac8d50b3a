"""Counting the candidates of each prefix: the one counting code, for litemsets and sequences alike.

A prefix is projected from its parent, which the level before has saved, or else from what it shares with the last
prefix. Its candidates are counted in whichever way is estimated to be cheapest:

- scan: walk the singles open to each entry;
- lanes: add up one word of the dense table for each entry, which counts 64 litemsets at once;
- probe: test each basket that holds a candidate.

In `a b c | a c`, the prefix `a` leaves `b c` open to one customer and `c` to the other. A scan adds 1 to `b`, `c` and
`c`. Lanes add the words 110 and 100, in which bit 0 is `a`. A probe for `c` finds both its baskets open. All give
`a > b` 1 and `a > c` 2.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int32s, Int64s, Words
from seqmine.kernels.bits import (
    BLOCK,
    LANE_LIMIT,
    NONE,
    OCTET,
    WORD,
    add_bits,
    add_lanes,
    add_weight,
    at_least,
    below,
    bit_count,
    clear_counts,
    copy_widened,
    fill_block,
    lowest_bit,
    next_set,
    no_lanes,
    prefetch_short,
    without_lowest,
)
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.counting.litemset_sets import LitemsetSets
from seqmine.mining.counting.projection import (
    EARLIEST,
    UNBUILT,
    Projections,
    SavedProjections,
    ShardIndex,
    customer_rank,
    find_start,
    probe,
    project,
    save_projection,
)

_LOOK_AHEAD = 24
SCAN_BATCH = 256
"""A scan gathers at least this many singles before it counts them."""


class Costs(NamedTuple):
    """In units of one lane addition, about half a nanosecond. They choose a strategy, and never change a count."""

    scan_entry: float = 16.0
    scan_single: float = 1.5
    mark_entry: float = 8.0
    probe_holder: float = 1.5
    build_basket: float = 5.0
    build_holder: float = 4.0
    """Building one word's dense tables takes this for each basket, and for each holder of its litemsets."""


class CandidateSets(NamedTuple):
    """A prefix's candidates are what two sets of litemsets share, up to a limit."""

    prefixes: Indexes
    """(prefixes, length) Litemset ids, in ascending order of rows."""
    parents: Int32s
    """(prefixes) The row of each, less its last litemset, in the level before."""
    sets: LitemsetSets
    first: Int32s
    second: Int32s
    """(prefixes) The two sets."""
    limits: Indexes
    """(prefixes) Candidates have lower ids than this."""
    singles: bool
    """Whether every candidate is one item."""


class Counted(NamedTuple):
    """Candidates and their counts, in ascending order of prefix and then litemset."""

    prefixes: Int32s
    litemsets: Indexes
    counts: Int32s

    def take(self, rows: slice | Array) -> "Counted":
        return Counted(self.prefixes[rows], self.litemsets[rows], self.counts[rows])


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


@lean_kernel
def count_candidates(
    index: ShardIndex,
    candidates: CandidateSets,
    projections: Projections,
    counting: PrefixCounts,
    out: Counted,
    earlier: SavedProjections,
    saved: SavedProjections,
    span: tuple[int, int],
    floor: int,
    costs: Costs,
    work_limit: float,
) -> tuple[int, int]:
    """Count the prefixes in `span`, and write out the candidates that reach `floor`.

    Stops early when `out` may not hold another prefix's, or after `work_limit` units of work. Gives the next
    prefix to count, and how many candidates it wrote.
    """
    prefixes = candidates.prefixes
    last = prefixes.shape[1] - 1
    written, work = 0, 0.0
    for prefix in range(span[0], span[1]):
        runs = _join(candidates, prefix, counting)
        if not runs:
            continue
        if work > work_limit or written + runs * WORD > len(out.counts):
            return prefix, written
        shared = find_start(projections, prefixes[prefix], earlier, candidates.parents[prefix])
        for depth in range(shared, last + 1):
            work += project(index, projections, depth, prefixes[prefix, depth])
        written_before = written
        work += _count(index, projections, last, counting, runs, candidates.singles, costs)
        for run in range(runs):
            base = np.int64(counting.words[run]) * WORD
            frequent = counting.masks[run] & at_least(counting.counts[base:], floor)
            while frequent:
                litemset = base + lowest_bit(frequent)
                out.prefixes[written], out.litemsets[written] = prefix, litemset
                out.counts[written] = counting.counts[litemset]
                written += 1
                frequent = without_lowest(frequent)
        if written > written_before:
            save_projection(projections, saved, prefix, counting.room)
    return span[1], written


@lean_step
def _join(candidates: CandidateSets, prefix: Any, counting: PrefixCounts) -> Any:
    """Put the prefix's candidates in `counting`. Gives the number of runs."""
    sets, limit = candidates.sets, candidates.limits[prefix]
    if not limit:
        return 0
    one, one_stop = sets.starts[candidates.first[prefix]], sets.starts[candidates.first[prefix] + 1]
    two, two_stop = sets.starts[candidates.second[prefix]], sets.starts[candidates.second[prefix] + 1]
    runs = 0
    while one < one_stop and two < two_stop and sets.runs[one].word <= limit >> 6:
        word, other = sets.runs[one].word, sets.runs[two].word
        mask = sets.runs[one].mask & sets.runs[two].mask
        if word == limit >> 6:
            mask &= below(limit)
        counting.words[runs], counting.masks[runs] = word, mask
        runs += (word == other) & (mask != NONE)
        one += word <= other
        two += other <= word
    return runs


@lean_step
def _count(
    index: ShardIndex,
    projections: Projections,
    depth: Any,
    counting: PrefixCounts,
    runs: Any,
    singles: bool,
    costs: Costs,
) -> Any:
    """Fill in the candidates' counts. Gives the estimated work."""
    entries = projections.entries[depth, : projections.sizes[depth]]
    probes, unbuilt = 0.0, 0
    for run in range(runs):
        word = counting.words[run]
        clear_counts(counting.counts[word * WORD :])
        if index.slots[word] == UNBUILT:
            probes += costs.probe_holder * bit_count(counting.masks[run]) * index.mean_holders[word]
            unbuilt += 1
    by_words = len(entries) * (runs - unbuilt + (costs.mark_entry if unbuilt else 0)) + probes
    by_scan = len(entries) * (costs.scan_entry + costs.scan_single * index.mean_scan) if singles else np.inf
    work = min(by_words, by_scan)
    if unbuilt and work > len(entries) * runs:
        for word in counting.words[:runs]:
            index.missed_savings[word] += (work - len(entries) * runs) / unbuilt
    once_each = index.mode == EARLIEST and not len(index.weights)
    customers = len(entries) if once_each else _number_owners(index, entries, counting)
    if by_scan < by_words:
        _scan(index, entries, counting, once_each)
        return work
    fill_block(projections.entries[depth, len(entries) :], len(index.scans) - 1, 0)
    for run in range(runs):
        base, slot = np.int64(counting.words[run]) * WORD, index.slots[counting.words[run]]
        if slot == UNBUILT:
            _probe_each(index, projections, depth, base, counting.masks[run], counting.counts)
        elif once_each:
            for start in range(0, customers, LANE_LIMIT):
                _add_lanes(index.ahead[slot], entries[start:], customers - start, counting.counts[base:])
        else:
            _add_merged(index.ahead[slot], entries, customers, counting, counting.counts[base:])
    return work + runs


@lean_step
def _number_owners(index: ShardIndex, entries: Indexes, counting: PrefixCounts) -> Any:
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
def _scan(index: ShardIndex, entries: Indexes, counting: PrefixCounts, once_each: bool) -> None:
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
def _add_lanes(words: Words, indexes: Indexes, size: Any, counts: Int32s) -> None:
    """Add the words at the first `size` indexes, up to `LANE_LIMIT`. Those that fill the last octet must be empty."""
    lanes, start = no_lanes(), np.uint64(0)
    while start < np.uint64(min(size, LANE_LIMIT)):
        lanes = add_bits(lanes, words, indexes[start:])
        start += np.uint64(OCTET)
    add_lanes(counts, lanes)


@lean_step
def _add_merged(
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
            _add_lanes(merged[start:], counting.in_order, customers - start, counts)


@lean_step
def _probe_each(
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
