"""Stage 4: which patterns pass the filters, and which of those lie within another."""

from typing import Any

import numpy as np

from seqmine.arrays import Bools, Indexes, Int32s, Int64s
from seqmine.compiled import kernel, lean_kernel, step
from seqmine.mining.families import MISSING, Families, find_member
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.search import Search
from seqmine.mining.trie import Links, Trie
from seqmine.sequences.model import UNBOUNDED

_NODES_PER_CALL = 50_000


def passing(level: Level, litemsets: Litemsets, search: Search) -> Bools:
    """Which rows are long enough and pass the pattern filters."""
    filters = search.filters
    passes = np.full(len(level), level.length >= search.min_length)
    if filters.starts_with is not None:
        passes &= litemsets.holding(filters.starts_with)[level.sequences[:, 0]]
    if filters.ends_with is not None:
        passes &= litemsets.holding(filters.ends_with)[level.lasts]
    for items in filters.contains:
        passes &= litemsets.holding(items)[level.sequences].any(axis=1)
    return passes


def choose_nodes(trie: Trie, litemsets: Litemsets, search: Search) -> Int64s:
    """The nodes to report, ascending."""
    passes = np.concatenate([[False], *(passing(level, litemsets, search) for level in trie.levels)])
    if search.kind == "all":
        return np.flatnonzero(passes)
    # A pattern is dropped for a larger one of equal rank. For maximal patterns all ranks are equal.
    ranks = trie.counts if search.kind == "closed" else np.ones(len(passes), np.int32)
    if search.gaps.max_gap == UNBOUNDED:
        _drop_by_links(trie.links(litemsets.links, search.resources), ranks, np.zeros_like(ranks), passes)
    else:
        parts = len(trie.levels) * min(2 ** (len(litemsets.size_starts) - 1), len(litemsets))
        visited, listed = np.zeros(len(passes), np.int64), np.zeros(len(litemsets) + 1, np.int64)
        for stop in range(len(passes), 0, -_NODES_PER_CALL):
            span = max(stop - _NODES_PER_CALL, 0), stop
            _drop_by_search(
                trie.parents,
                trie.lasts,
                trie.families,
                litemsets.links,
                ranks,
                span,
                parts,
                len(trie.levels),
                visited,
                listed,
                passes,
            )
    return np.flatnonzero(passes)


@lean_kernel
def _drop_by_links(links: Links, ranks: Int32s, best_above: Int32s, passes: Bools) -> None:
    """Largest patterns first, hand down the highest rank of a passing pattern, through those that don't pass."""
    for node in range(len(passes) - 1, 0, -1):
        handed = max(best_above[node], ranks[node] * passes[node])
        passes[node] &= best_above[node] < ranks[node]
        for target in links.targets[links.starts[node] : links.starts[node + 1]]:
            best_above[np.uint32(target)] = max(best_above[np.uint32(target)], handed)


@kernel
def _drop_by_search(
    parents: Int32s,
    lasts: Indexes,
    families: Families,
    subsets: Links,
    ranks: Int32s,
    span: tuple[int, int],
    most_parts: int,
    most_length: int,
    visited: Int64s,
    listed: Int64s,
    passes: Bools,
) -> None:
    """Under a maximum gap a pattern's parts may be infrequent, so links can't reach all that lies within it.

    Walk the trie through each pattern that is still standing instead, taking each basket's subsets in order.
    """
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
            node = find_member(families, nodes[depth], parts[part]) + 1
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
    subsets: Links,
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
