"""Which of a search's nodes lie within another: the last word on what is closed or maximal."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Lists
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member, pack
from seqmine.mining.depth_first.search import symbols_of

_GRAIN = 2_000


class _Children(NamedTuple):
    sets: LitemsetSets
    """The symbols that follow each node."""
    nodes: Int64s
    """The child for each of their members."""
    needs: Int32s
    """(nodes) The fewest more items that lead from each to a node that may yet be cleared."""


def closed_among(nodes: Array, passes: Bools, *, same_customers: bool) -> Bools:
    """Of the nodes that pass, those within no other of the same count.

    With `same_customers`, two such patterns have the same score, so a node with a score of its own holds no other.
    """
    kept, counts, parents = passes.copy(), np.ascontiguousarray(nodes["count"]), nodes["parent"]
    kept[parents[passes & (counts == counts[parents])]] = False
    rows = np.flatnonzero(kept)
    keys = counts[rows] + (nodes["score"][rows] << 20 if same_customers else 0)
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return _without_contained(nodes, rows[sizes[groups] > 1], counts, kept)


def maximal_among(nodes: Array, passes: Bools) -> Bools:
    kept = passes.copy()
    kept[nodes["parent"][passes]] = False
    return _without_contained(nodes, np.flatnonzero(kept), np.zeros(len(nodes), np.int32), kept)


def _without_contained(nodes: Array, containers: Int64s, ranks: Int32s, kept: Bools) -> Bools:
    """Clear `kept` for each node that lies within one of the containers, and has its rank. The largest go first."""
    order = 1 + np.argsort(nodes["parent"][1:].astype(np.int64) << 32 | nodes["symbol"][1:])
    sets, needs = (
        pack(nodes["parent"][order], nodes["symbol"][order], len(nodes)),
        np.empty(len(nodes), np.int32),
    )
    children, sizes = _Children(sets=sets, nodes=order, needs=needs), nodes["size"][containers]
    visited, stack = np.zeros(len(nodes), np.int64), np.empty((int(nodes["size"].max()) + 1, 4), np.int64)
    for size in np.unique(sizes)[::-1]:
        alike = containers[(sizes == size) & kept[containers]]
        if len(alike):
            _find_needs(nodes, kept, int(size), needs)
        for some in np.split(alike, range(_GRAIN, len(alike), _GRAIN)) if len(alike) else ():
            _drop_contained(some, symbols_of(nodes, some), children, ranks, visited, stack, kept)
    return kept


@lean_kernel
def _find_needs(nodes: Array, kept: Bools, size: int, needs: Int32s) -> None:
    """For containers of this size. A parent comes before its children."""
    for node in range(len(nodes)):
        needs[node] = 0 if kept[node] and nodes[node].size < size else size
    for node in range(len(nodes) - 1, 0, -1):
        needs[nodes[node].parent] = min(needs[nodes[node].parent], needs[node] + 1)


@lean_kernel
def _drop_contained(
    containers: Int64s,
    symbols: Lists,
    children: _Children,
    ranks: Int32s,
    visited: Int64s,
    stack: Int64s,
    kept: Bools,
) -> None:
    """Walk the trie through each container, taking its items in order.

    A frame is a node, the container's next item to try, the end of those to try, and the end of the node's basket.
    The first visit to a node is by its earliest embedding, so only that one goes on to later baskets.
    """
    for row in range(len(containers)):
        container, own = containers[row], symbols.members[symbols.starts[row] : symbols.starts[row + 1]]
        depth = 0
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, len(own), 0
        while depth >= 0:
            node, place, stop, basket_stop = stack[depth]
            member = MISSING
            while place < stop and member == MISSING:
                member = find_member(children.sets, node, own[place] & ~1 | (place < basket_stop))
                place += 1
            if member == MISSING:
                depth -= 1
                continue
            stack[depth, 1], child, basket_stop = place, children.nodes[member], place
            if children.needs[child] > len(own) - place:
                continue
            while basket_stop < len(own) and own[basket_stop] & 1:
                basket_stop += 1
            stop = basket_stop if visited[child] == container else len(own)
            visited[child] = container
            kept[child] &= ranks[child] != ranks[container]
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = (
                child,
                place,
                stop,
                basket_stop,
            )
