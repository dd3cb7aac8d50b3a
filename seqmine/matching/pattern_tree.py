"""Patterns as a tree of shared prefixes, so that each prefix is sought once in a history."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Int32s, Int64s, groups_of, starts_of, take_groups, transpose
from seqmine.sequences.patterns import UNKNOWN_ITEM, CodedPatterns

ROOT = 0


class PatternTree(NamedTuple):
    """A step is a distinct basket of the patterns. A node is a distinct run of first steps."""

    steps: Int32s
    """(nodes) The step that leads to each node."""
    parents: Int32s
    """(nodes) Ascending, so a node's children are consecutive."""
    child_starts: Int64s
    """(nodes + 1) Node n's children are `child_starts[n]` up to `child_starts[n + 1]`."""
    openers: Int32s
    """(steps) The root's child for each step, or `ROOT` if no pattern opens with it."""
    needed: Int32s
    """(steps) How many of a step's items a basket must have."""
    holder_starts: Int64s
    """(items + 1) Item i is in steps `holders[holder_starts[i]:holder_starts[i + 1]]`."""
    holders: Int32s


def grow_tree(
    patterns: CodedPatterns, items: int, similarity: Fraction = Fraction(1)
) -> tuple[PatternTree, Int32s]:
    """The tree, and the node that each basket of `patterns` reaches."""
    _, samples, steps = np.unique(
        _share_prefixes(patterns.item_starts, patterns.items + 1)[0][patterns.item_starts[1:] - 1],
        return_index=True,
        return_inverse=True,
    )
    nodes, parents, node_steps = _share_prefixes(patterns.basket_starts, steps)
    child_starts = starts_of(np.bincount(parents[1:], minlength=len(parents))) + 1
    openers = np.zeros(len(samples), np.int32)
    openers[node_steps[1 : child_starts[1]]] = np.arange(1, child_starts[1])

    step_starts, entries = take_groups(patterns.item_starts, samples)
    sizes = np.diff(step_starts)
    needed = np.array([math.ceil(similarity * size) for size in range(sizes.max(initial=0) + 1)], np.int32)
    known = patterns.items[entries] != UNKNOWN_ITEM
    holder_starts, holders = transpose(groups_of(step_starts)[known], patterns.items[entries][known], items)
    return PatternTree(
        steps=node_steps,
        parents=parents,
        child_starts=child_starts,
        openers=openers,
        needed=needed[sizes],
        holder_starts=holder_starts,
        holders=holders,
    ), nodes


def _share_prefixes(starts: Int64s, symbols: Array) -> tuple[Int32s, Int32s, Int32s]:
    """A trie of the groups, level by level: each element's node, and each node's parent and symbol."""
    nodes = np.zeros(len(symbols), np.int32)
    keys = [np.zeros(1, np.int64)]
    elements, stops = starts[:-1], starts[1:]
    above = np.zeros(len(elements), np.int64)
    while len(elements):
        distinct, found = np.unique(above << 32 | symbols[elements], return_inverse=True)
        nodes[elements] = above = found + sum(map(len, keys))
        keys.append(distinct)
        longer = elements + 1 < stops
        elements, stops, above = elements[longer] + 1, stops[longer], above[longer]
    every_key = np.concatenate(keys)
    return nodes, (every_key >> 32).astype(np.int32), (every_key & 0xFFFFFFFF).astype(np.int32)
