"""Which of the levels' patterns pass the filters, and which of those lie within another."""

from functools import partial
from typing import Any

import numpy as np

from seqmine.kernels.arrays import Bools, Indexes, Int32s, Int64s
from seqmine.kernels.compiling import kernel, lean_kernel, step
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.pattern_trie import PatternTrie, Subpatterns
from seqmine.mining.query import Query
from seqmine.settings.mining import PatternKind

_GRAIN = 20_000


def passing(level: Level, litemsets: Litemsets, query: Query) -> Bools:
    """Which rows are long enough and pass the pattern filters."""
    return query.filters.passing(level.sequences, litemsets.holding)


def choose_nodes(trie: PatternTrie, litemsets: Litemsets, query: Query, kind: PatternKind) -> Int64s:
    """The nodes to report, ascending."""
    passes = np.concatenate([[False], *(passing(level, litemsets, query) for level in trie.levels)])
    if kind == "all":
        return np.flatnonzero(passes)
    # A pattern is dropped for a larger one of equal rank. For maximal patterns all ranks are equal.
    ranks = trie.counts if kind == "closed" else np.ones(len(passes), np.int32)
    kept = _by_search if query.gaps.limits_steps else _by_links
    return np.flatnonzero(kept(trie, litemsets, ranks, passes, query))


def _by_links(trie: PatternTrie, litemsets: Litemsets, ranks: Int32s, passes: Bools, query: Query) -> Bools:
    """If a passing pattern lies within another, it lies within one that has just one item more.

    That holds under the filters too: of the larger pattern's items, add first those that open and close it.
    """
    kept = passes.copy()
    for first, links in zip(
        trie.level_starts[1:].tolist(), trie.links(litemsets.links, query.resources), strict=False
    ):
        query.resources.map_ranges(
            partial(_drop_linked, links, first, ranks, passes, kept), len(links.starts) - 1, _GRAIN
        )
    return kept


@lean_kernel
def _drop_linked(
    links: Subpatterns, first: int, ranks: Int32s, passes: Bools, kept: Bools, start: int, stop: int
) -> None:
    for row in range(start, stop):
        if passes[first + row]:
            rank = ranks[first + row]
            for target in links.targets[links.starts[row] : links.starts[row + 1]]:
                if ranks[np.uint32(target)] == rank:
                    kept[np.uint32(target)] = False


def _by_search(trie: PatternTrie, litemsets: Litemsets, ranks: Int32s, passes: Bools, query: Query) -> Bools:
    """Under a maximum gap a pattern's parts may be infrequent, so links can't reach all that lies within it."""
    length = len(trie.levels)
    parts = length * min(2 ** (len(litemsets.size_starts) - 1), len(litemsets))
    visited, listed = np.zeros(len(passes), np.int64), np.zeros(len(litemsets) + 1, np.int64)
    drop = partial(_drop_by_search, trie.parents, trie.lasts, trie.extensions, litemsets.links, ranks)
    for stop in range(len(passes), 0, -_GRAIN):
        drop((max(stop - _GRAIN, 0), stop), parts, length, visited, listed, passes)
    return passes


@kernel
def _drop_by_search(
    parents: Int32s,
    lasts: Indexes,
    extensions: LitemsetSets,
    subsets: Subpatterns,
    ranks: Int32s,
    span: tuple[int, int],
    most_parts: int,
    most_length: int,
    visited: Int64s,
    listed: Int64s,
    passes: Bools,
) -> None:
    """Walk the trie through each pattern not yet dropped, largest first, taking each basket's subsets in order."""
    parts, resumes = np.empty(most_parts, np.uint32), np.empty(most_parts, np.int64)
    nodes, cursors = np.empty(most_length + 1, np.int64), np.empty(most_length + 1, np.int64)
    for pattern in range(span[1] - 1, span[0] - 1, -1):
        if not passes[pattern]:
            continue
        depth, nodes[0] = 0, 0
        cursors[0] = _list_parts(pattern, parents, lasts, subsets, listed, parts, resumes)
        while depth >= 0:
            if cursors[depth] == 0:
                depth -= 1
                continue
            cursors[depth] -= 1
            part = cursors[depth]
            node = find_member(extensions, nodes[depth], parts[part]) + 1
            # The first visit is by the earliest embedding, which leaves the most baskets to go on with.
            if node and visited[node] != pattern:
                visited[node] = pattern
                passes[node] &= node == pattern or ranks[node] != ranks[pattern]
                depth += 1
                nodes[depth], cursors[depth] = node, resumes[part]


@step
def _list_parts(
    pattern: Any,
    parents: Int32s,
    lasts: Indexes,
    subsets: Subpatterns,
    listed: Int64s,
    parts: Indexes,
    resumes: Int64s,
) -> int:
    """List each basket's sub-litemsets, last basket first. `resumes` has how many belong to later baskets."""
    size = 0
    while pattern:
        listed[-1] += 1
        later = unopened = size
        parts[size] = lasts[pattern]
        size += 1
        while unopened < size:
            litemset, resumes[unopened] = parts[unopened], later
            unopened += 1
            for subset in subsets.targets[subsets.starts[litemset] : subsets.starts[litemset + 1]]:
                if subset != MISSING and listed[subset] != listed[-1]:
                    listed[subset] = listed[-1]
                    parts[size] = subset
                    size += 1
        pattern = parents[pattern]
    return size
