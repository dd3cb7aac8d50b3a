"""All levels as one trie, and each pattern's links to those with one item fewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seqmine.arrays import Indexes, Int32s, Int64s, starts_of
from seqmine.compiled import lean_kernel
from seqmine.mining.families import MISSING, Families, find_member, pack
from seqmine.mining.level import Level
from seqmine.resources import Resources

_GRAIN = 10_000


class Links(NamedTuple):
    """For each of some things, the things that have one item fewer."""

    starts: Int64s
    targets: Int32s


@dataclass(frozen=True)
class Trie:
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
    def parents(self) -> Int32s:
        firsts = self.level_starts.tolist()
        by_level = (level.prefixes + first for level, first in zip(self.levels, firsts, strict=False))
        return np.concatenate([np.zeros(1, np.int32), *by_level])

    @cached_property
    def lasts(self) -> Indexes:
        return np.concatenate([np.zeros(1, np.uint32), *(level.lasts for level in self.levels)])

    @cached_property
    def families(self) -> Families:
        """`find_member` gives a child's node less one."""
        return pack(self.parents[1:], self.lasts[1:], len(self.parents))

    def links(self, subsets: Links, resources: Resources) -> Links:
        """Each node without each of its items in turn. All of those must be in the trie.

        `subsets` has each litemset without each of its items: `MISSING`, for a single.
        """
        starts = np.zeros(len(self.parents) + 1, np.int64)
        _count_items(self.parents, self.lasts, subsets.starts, starts)
        resources.require(
            4 * int(starts[-1]), "Comparing the patterns", "Use --patterns all, or raise --memory-limit."
        )
        links = Links(starts, np.empty(starts[-1], np.int32))
        link = partial(_link, self.parents, self.lasts, self.families, subsets, links)
        for first, level in zip(self.level_starts[1:].tolist(), self.levels, strict=False):
            resources.map_ranges(partial(link, first), len(level), _GRAIN)
        return links


@lean_kernel
def _count_items(parents: Int32s, lasts: Indexes, item_starts: Int64s, starts: Int64s) -> None:
    for node in range(1, len(parents)):
        before = starts[parents[node] + 1] - starts[parents[node]]
        starts[node + 1] = starts[node] + before + item_starts[lasts[node] + 1] - item_starts[lasts[node]]


@lean_kernel
def _link(
    parents: Int32s,
    lasts: Indexes,
    families: Families,
    subsets: Links,
    links: Links,
    first: int,
    start: int,
    stop: int,
) -> None:
    """Dropping an item of the prefix commutes with adding the last litemset, so the parent's links lead on."""
    for node in range(first + start, first + stop):
        parent, last, at = parents[node], lasts[node], links.starts[node]
        for smaller in links.targets[links.starts[parent] : links.starts[parent + 1]]:
            links.targets[at] = find_member(families, smaller, last) + 1
            at += 1
        for subset in subsets.targets[subsets.starts[last] : subsets.starts[last + 1]]:
            links.targets[at] = (
                parent if subset == MISSING else find_member(families, parent, np.uint32(subset)) + 1
            )
            at += 1
