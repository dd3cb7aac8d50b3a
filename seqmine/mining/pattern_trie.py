"""All levels as one trie, and each pattern's links to those with one item fewer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Lists
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member, pack
from seqmine.mining.level import Level

_GRAIN = 10_000


class Subpatterns(NamedTuple):
    """For each of some things, the things that have one item fewer."""

    starts: Int64s
    targets: Int32s


@dataclass(frozen=True)
class PatternTrie:
    """Node 0 is the empty pattern. The levels' rows follow, in order, so a pattern comes after all within it."""

    levels: Sequence[Level]

    @cached_property
    def level_starts(self) -> Int64s:
        """The first node of each length from 0 up, and the number of nodes."""
        return starts_of(np.array([1, *map(len, self.levels)]))

    @cached_property
    def counts(self) -> Int32s:
        return np.concatenate([np.zeros(1, np.int32), *(level.counts for level in self.levels)])

    @cached_property
    def lengths(self) -> Array:
        lengths = np.arange(len(self.levels) + 1, dtype=np.min_scalar_type(len(self.levels)))
        return np.repeat(lengths, np.diff(self.level_starts))

    @cached_property
    def parents(self) -> Int32s:
        firsts = self.level_starts.tolist()
        by_level = (level.prefixes + first for level, first in zip(self.levels, firsts, strict=False))
        return np.concatenate([np.zeros(1, np.int32), *by_level])

    @cached_property
    def lasts(self) -> Indexes:
        return np.concatenate([np.zeros(1, np.uint32), *(level.lasts for level in self.levels)])

    @cached_property
    def extensions(self) -> LitemsetSets:
        """`find_member` gives a child's node less one."""
        return pack(self.parents[1:], self.lasts[1:], len(self.parents))

    def litemsets_of(self, nodes: Int64s) -> Lists:
        """The litemsets of each node."""
        starts = starts_of(self.lengths.take(nodes))
        rows = Lists(starts, np.empty(starts[-1], np.uint32))
        follow_parents(self.parents, self.lasts, nodes, rows)
        return rows

    def links(self, subsets: Subpatterns, resources: Resources) -> Iterator[Subpatterns]:
        """Level by level: for each row, the nodes that lack one of its items. All of those must be in the trie.

        `subsets` has each litemset without each of its items: `MISSING`, for a single.
        """
        sizes = np.diff(subsets.starts)
        above = Subpatterns(np.zeros(2, np.int64), np.empty(0, np.int32))
        for level, first_above in zip(self.levels, self.level_starts.tolist(), strict=False):
            starts = np.zeros(len(level) + 1, np.int64)
            _count_items(level.prefixes, level.lasts, above.starts, sizes, starts)
            if len(level) > _GRAIN:
                advice = "Raise --min-count or --memory-limit."
                resources.require(4 * int(starts[-1]), "Comparing the patterns", advice)
            links = Subpatterns(starts, np.empty(starts[-1], np.int32))
            link = partial(
                _link, level.prefixes, level.lasts, self.extensions, subsets, above, links, first_above
            )
            resources.map_ranges(link, len(level), _GRAIN)
            yield links
            above = links


@lean_kernel
def follow_parents(parents: Int32s, lasts: Indexes, nodes: Int64s, rows: Lists) -> None:
    for row in range(len(nodes)):
        node = np.uint32(nodes[row])
        for at in range(rows.starts[row + 1] - 1, rows.starts[row] - 1, -1):
            rows.members[np.uint64(at)] = lasts[node]
            node = np.uint32(parents[node])


@lean_kernel
def _count_items(
    prefixes: Int32s, lasts: Indexes, starts_above: Int64s, sizes: Int64s, starts: Int64s
) -> None:
    total = 0
    for row in range(len(prefixes)):
        total += starts_above[prefixes[row] + 1] - starts_above[prefixes[row]] + sizes[lasts[row]]
        starts[row + 1] = total


@lean_kernel
def _link(
    prefixes: Int32s,
    lasts: Indexes,
    extensions: LitemsetSets,
    subsets: Subpatterns,
    above: Subpatterns,
    links: Subpatterns,
    first_above: int,
    start: int,
    stop: int,
) -> None:
    """Dropping an item of the prefix commutes with adding the last litemset, so the prefix's links lead on."""
    at = np.uint64(links.starts[start])
    for row in range(start, stop):
        prefix, last = prefixes[row], lasts[row]
        for smaller in above.targets[above.starts[prefix] : above.starts[prefix + 1]]:
            links.targets[at] = find_member(extensions, smaller, last) + 1
            at += np.uint64(1)
        parent = first_above + prefix
        for subset in subsets.targets[subsets.starts[last] : subsets.starts[last + 1]]:
            links.targets[at] = (
                parent if subset == MISSING else find_member(extensions, parent, np.uint32(subset)) + 1
            )
            at += np.uint64(1)
