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

from seqmine.kernels.arrays import Array, Indexes, Int32s
from seqmine.kernels.bits import (
    LANE_LIMIT,
    NONE,
    WORD,
    at_least,
    below,
    bit_count,
    clear_counts,
    fill_block,
    lowest_bit,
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
    find_start,
    project,
    save_projection,
)
from seqmine.mining.counting.strategies import (
    PrefixCounts,
    add_merged,
    add_words,
    number_owners,
    probe_each,
    scan,
)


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
    customers = len(entries) if once_each else number_owners(index, entries, counting)
    if by_scan < by_words:
        scan(index, entries, counting, once_each)
        return work
    fill_block(projections.entries[depth, len(entries) :], len(index.scans) - 1, 0)
    for run in range(runs):
        base, slot = np.int64(counting.words[run]) * WORD, index.slots[counting.words[run]]
        if slot == UNBUILT:
            probe_each(index, projections, depth, base, counting.masks[run], counting.counts)
        elif once_each:
            for start in range(0, customers, LANE_LIMIT):
                add_words(index.ahead[slot], entries[start:], customers - start, counting.counts[base:])
        else:
            add_merged(index.ahead[slot], entries, customers, counting, counting.counts[base:])
    return work + runs
