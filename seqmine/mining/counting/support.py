"""Counting the candidates of each prefix: the one counting code, for litemsets and sequences alike.

Prefixes are walked in order, like a trie, so that each reuses the projections that it shares with the last.
Its candidates are counted in whichever way is estimated to be cheapest:

- scan: walk the singles open to each entry;
- lanes: add up one word of the dense table for each entry, which counts 64 litemsets at once;
- probe: test each basket that holds a candidate.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int32s, Int64s, Words
from seqmine.kernels.bits import (
    LANE_LIMIT,
    NONE,
    WORD,
    add_bits,
    add_lanes,
    add_weight,
    at_least,
    below,
    bit_count,
    clear_counts,
    lowest_bit,
    no_lanes,
    prefetch,
    without_lowest,
)
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.counting.litemset_sets import Families
from seqmine.mining.counting.projection import EARLIEST, UNBUILT, Path, Tables, customer_rank, probe, project

_LOOK_AHEAD = 12


class Costs(NamedTuple):
    """In units of one lane addition, about half a nanosecond. They choose a strategy, and never change a count."""

    scan_entry: float = 16.0
    scan_single: float = 1.5
    mark_entry: float = 8.0
    probe_holder: float = 1.5
    build_basket: float = 14.0
    build_holder: float = 4.0
    """Building one word's dense tables takes this for each basket, and for each holder of its litemsets."""


class Candidates(NamedTuple):
    """Never listed: a prefix's candidates are what two families share, up to a limit."""

    prefixes: Indexes
    """(prefixes, length) Litemset ids, in ascending order of rows."""
    families: Families
    first: Int32s
    second: Int32s
    """(prefixes) The two families."""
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


class Tally(NamedTuple):
    """One thread's work on one prefix."""

    words: Indexes
    masks: Words
    """The prefix's candidates."""
    counts: Int32s
    """(words * 64) Meaningful only for the candidates."""
    owners: Indexes
    starts: Indexes
    stops: Indexes
    """Of each entry, gathered in one go so that the cache misses overlap."""
    seen: Int64s
    """(words * 64 + 1) The visit at which each single was last counted; then the current visit."""


@lean_kernel
def count_candidates(
    tables: Tables,
    candidates: Candidates,
    path: Path,
    tally: Tally,
    out: Counted,
    span: tuple[int, int],
    floor: int,
    costs: Costs,
    patience: float,
) -> tuple[int, int]:
    """Count the prefixes in `span`, and write out the candidates that reach `floor`.

    Stops early when `out` may not hold another prefix's, or after `patience` units of work. Gives the next
    prefix to count, and how many candidates it wrote.
    """
    prefixes = candidates.prefixes
    last = prefixes.shape[1] - 1
    projected, written, work = -1, 0, 0.0
    for prefix in range(span[0], span[1]):
        runs = _share(candidates, prefix, tally)
        if not runs:
            continue
        if work > patience or written + runs * WORD > len(out.counts):
            return prefix, written
        shared = 0
        while projected >= 0 and shared < last and prefixes[prefix, shared] == prefixes[projected, shared]:
            shared += 1
        for depth in range(shared, last + 1):
            work += project(tables, path, depth, prefixes[prefix, depth])
        projected = prefix
        work += _count(tables, path, last, tally, runs, candidates.singles, costs)
        for run in range(runs):
            base = np.int64(tally.words[run]) * WORD
            frequent = tally.masks[run] & at_least(tally.counts[base:], floor)
            while frequent:
                litemset = base + lowest_bit(frequent)
                out.prefixes[written], out.litemsets[written] = prefix, litemset
                out.counts[written] = tally.counts[litemset]
                written += 1
                frequent = without_lowest(frequent)
    return span[1], written


@lean_step
def _share(candidates: Candidates, prefix: Any, tally: Tally) -> Any:
    """Put the prefix's candidates in the tally. Gives the number of runs."""
    families, limit = candidates.families, candidates.limits[prefix]
    if not limit:
        return 0
    one, one_stop = families.starts[candidates.first[prefix]], families.starts[candidates.first[prefix] + 1]
    two, two_stop = families.starts[candidates.second[prefix]], families.starts[candidates.second[prefix] + 1]
    runs = 0
    while one < one_stop and two < two_stop and families.runs[one].word <= limit >> 6:
        word, other = families.runs[one].word, families.runs[two].word
        mask = families.runs[one].mask & families.runs[two].mask
        if word == limit >> 6:
            mask &= below(limit)
        tally.words[runs], tally.masks[runs] = word, mask
        runs += (word == other) & (mask != NONE)
        one += word <= other
        two += other <= word
    return runs


@lean_step
def _count(
    tables: Tables, path: Path, depth: Any, tally: Tally, runs: Any, singles: bool, costs: Costs
) -> Any:
    """Fill in the candidates' counts. Gives the estimated work."""
    entries = path.entries[depth, : path.sizes[depth]]
    probes, unbuilt = 0.0, 0
    for run in range(runs):
        word = tally.words[run]
        clear_counts(tally.counts[word * WORD :])
        if tables.slots[word] == UNBUILT:
            probes += costs.probe_holder * bit_count(tally.masks[run]) * tables.mean_holders[word]
            unbuilt += 1
    by_words = len(entries) * (runs - unbuilt + (costs.mark_entry if unbuilt else 0)) + probes
    by_scan = len(entries) * (costs.scan_entry + costs.scan_single * tables.mean_scan) if singles else np.inf
    work = min(by_words, by_scan)
    if unbuilt and work > len(entries) * runs:
        for word in tally.words[:runs]:
            tables.regrets[word] += (work - len(entries) * runs) / unbuilt
    plain = tables.mode == EARLIEST and not len(tables.weights)
    if not plain:
        for index in range(len(entries)):
            tally.owners[index] = customer_rank(tables, entries[index])
    if by_scan < by_words:
        _scan(tables, entries, tally, plain)
        return work
    for run in range(runs):
        base, slot = np.int64(tally.words[run]) * WORD, tables.slots[tally.words[run]]
        if slot == UNBUILT:
            _probe_each(tables, path, depth, base, tally.masks[run], tally.counts)
        elif len(tables.weights):
            _add_weights(tables.ahead[slot], entries, tally.owners, tables.weights, tally.counts[base:])
        else:
            _add_lanes(tables.ahead[slot], entries, tally.owners, plain, tally.counts[base:])
    return work + runs


@lean_step
def _scan(tables: Tables, baskets: Indexes, tally: Tally, plain: bool) -> None:
    counts, seen, entries = tally.counts, tally.seen, len(baskets)
    for entry in range(entries):
        scan = tables.scans[baskets[entry]]
        tally.starts[entry], tally.stops[entry] = scan.start, scan.stop
    if plain:
        for entry in range(entries):
            prefetch(tables.scanned, tally.starts[min(entry + _LOOK_AHEAD, entries - 1)])
            for at in range(tally.starts[entry], tally.stops[entry]):
                counts[tables.scanned[np.uint64(at)]] += 1
        return
    visit, previous = seen[-1], np.int64(-1)
    for entry in range(entries):
        prefetch(tables.scanned, tally.starts[min(entry + _LOOK_AHEAD, entries - 1)])
        owner = np.int64(tally.owners[entry])
        visit += owner != previous
        previous = owner
        weight = tables.weights[owner] if len(tables.weights) else 1
        for at in range(tally.starts[entry], tally.stops[entry]):
            single = tables.scanned[np.uint64(at)]
            counts[single] += weight * (seen[single] != visit)
            seen[single] = visit
    seen[-1] = visit


@lean_step
def _add_lanes(ahead: Words, entries: Indexes, owners: Indexes, one_each: bool, counts: Int32s) -> None:
    seen, previous = NONE, np.int64(-1)
    for start in range(0, len(entries), LANE_LIMIT):
        lanes = no_lanes()
        batch = entries[start : start + LANE_LIMIT]
        if one_each:
            for entry in batch:
                lanes = add_bits(lanes, ahead[entry])
        else:
            for index in range(len(batch)):
                owner, bits = np.int64(owners[np.uint64(start + index)]), ahead[batch[index]]
                seen &= NONE - np.uint64(owner == previous)
                lanes = add_bits(lanes, bits & ~seen)
                seen, previous = seen | bits, owner
        add_lanes(counts, lanes)


@lean_step
def _add_weights(ahead: Words, entries: Indexes, owners: Indexes, weights: Int32s, counts: Int32s) -> None:
    seen, previous = NONE, np.int64(-1)
    for index in range(len(entries)):
        owner, bits = np.int64(owners[index]), ahead[entries[index]]
        seen &= NONE - np.uint64(owner == previous)
        add_weight(counts, bits & ~seen, weights[owners[index]])
        seen, previous = seen | bits, owner


@lean_step
def _probe_each(tables: Tables, path: Path, depth: Any, base: Any, mask: Any, counts: Int32s) -> None:
    holders = tables.holders
    while mask:
        litemset = base + lowest_bit(mask)
        baskets = holders.members[holders.starts[litemset] : holders.starts[litemset + 1]]
        matches = probe(tables, path, depth, baskets, path.matches)
        count, previous = 0, np.int64(-1)
        for basket in path.matches[:matches]:
            owner = customer_rank(tables, basket)
            count += (owner != previous) * (tables.weights[owner] if len(tables.weights) else 1)
            previous = owner
        counts[litemset] = count
        mask = without_lowest(mask)
