"""Fitted trees as plain arrays, and their sum over many rows at once.

No row walks down a tree. Each feature is first turned into a byte, its bin among the thresholds that the trees use.
Every row then starts at a tree's leftmost leaf, and each split, parents first, is tested on a whole block of rows in
vector instructions. LightGBM's own `predict` is many times slower, and a stored model need not import it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bytes, Float32s, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel, lean_step

MOST_LEAVES = 32
_BLOCK = 1024
_TOGETHER = 4
"""Thresholds are tested, and trees are added, this many at a time."""


class Forest(NamedTuple):
    threshold_starts: Int64s
    """(features + 1) Each has a multiple of `_TOGETHER` thresholds, and at most 255 that are finite."""
    thresholds: Float32s
    """A value's bin is the number of its feature's thresholds that it is higher than. NaN is in the first."""
    starts: Int64s
    """(trees + 1) Tree t has splits `starts[t]` up to `starts[t + 1]`, each before those below it."""
    features: Int32s
    """(splits)"""
    splits: Bytes
    """(splits, 3) The first bin that goes right, the leftmost leaf below the split, and the leaves on its left."""
    leaves: Float32s
    """(trees, `MOST_LEAVES`) Their values, from left to right. Empty trees make a multiple of `_TOGETHER`."""


class _Block(NamedTuple):
    """Room for the work on `_BLOCK` rows."""

    counts: Int32s
    bins: Bytes
    """(features, rows)"""
    leaves: Bytes
    """(`_TOGETHER`, rows)"""


def forest_of(dump: Mapping[str, Any]) -> Forest:
    """From the `dump_model()` of a LightGBM booster that saw no missing values."""
    trees, splits = dump["tree_info"], list[tuple[int, float, int, int]]()
    leaves = np.zeros((_rounded_up(len(trees)), MOST_LEAVES), np.float32)

    def enter(node: Mapping[str, Any], values: Float32s, first: int) -> int:
        """Number the node's leaves from `first`, and give the number after their last."""
        if "leaf_value" in node:
            values[first] = node["leaf_value"]
            return first + 1
        place = len(splits)
        middle = enter(node["left_child"], values, first)
        splits.insert(place, (node["split_feature"], node["threshold"], first, middle - first))
        return enter(node["right_child"], values, middle)

    sizes = np.zeros(len(leaves), np.int64)
    for number, tree in enumerate(trees):
        sizes[number] = enter(tree["tree_structure"], leaves[number], 0) - 1
    features, exact, firsts, lefts = np.array(splits, np.float64).reshape(-1, 4).T
    nearest = exact.astype(np.float32)
    limits = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    bins, by_feature = np.zeros(len(splits)), []
    for feature in range(int(features.max(initial=-1)) + 1):
        own, places = np.unique(limits[features == feature], return_inverse=True)
        bins[features == feature] = places + 1
        by_feature.append(np.pad(own, (0, _rounded_up(len(own)) - len(own)), constant_values=np.inf))
    return Forest(
        threshold_starts=starts_of(np.array(list(map(len, by_feature)), np.int64)),
        thresholds=np.concatenate([limits[:0], *by_feature]),
        starts=starts_of(sizes),
        features=features.astype(np.int32),
        splits=np.column_stack([bins, firsts, lefts]).astype(np.uint8),
        leaves=leaves,
    )


def _rounded_up(count: int) -> int:
    return -(-count // _TOGETHER) * _TOGETHER


def add_trees(forest: Forest, features: Float32s, scores: Float32s) -> Float32s:
    """The scores with every tree's value added. `features` is (features, rows)."""
    scores = scores.astype(np.float32)
    block = _Block(
        counts=np.empty(_BLOCK, np.int32),
        bins=np.empty((len(features), _BLOCK), np.uint8),
        leaves=np.empty((_TOGETHER, _BLOCK), np.uint8),
    )
    _add_trees(forest, np.ascontiguousarray(features), block, scores)
    return scores


@lean_kernel
def _add_trees(forest: Forest, features: Float32s, block: _Block, scores: Float32s) -> None:
    for first in range(0, len(scores), _BLOCK):
        sums = scores[first : first + _BLOCK]
        for feature in range(len(forest.threshold_starts) - 1):
            _find_bins(forest, feature, features[feature][first : first + _BLOCK], block)
        for tree in range(0, len(forest.leaves), _TOGETHER):
            for number in range(_TOGETHER):
                _find_leaves(forest, tree + number, block.bins, block.leaves[number])
            values = forest.leaves[tree:]
            for row in range(len(sums)):
                total = sums[row]
                for number in range(_TOGETHER):
                    total += values[number, block.leaves[number, row]]
                sums[row] = total


@lean_step
def _find_bins(forest: Forest, feature: int, values: Float32s, block: _Block) -> None:
    counts, bins = block.counts, block.bins[feature]
    for row in range(len(values)):
        counts[row] = 0
    for at in range(forest.threshold_starts[feature], forest.threshold_starts[feature + 1], _TOGETHER):
        own = forest.thresholds[at:]
        one, two, three, four = own[0], own[1], own[2], own[3]
        for row in range(len(values)):
            value = values[row]
            counts[row] += (value > one) + (value > two) + (value > three) + (value > four)
    for row in range(len(values)):
        bins[row] = counts[row]


@lean_step
def _find_leaves(forest: Forest, tree: int, bins: Bytes, leaves: Bytes) -> None:
    """A row at a split's leftmost leaf has reached the split. If it goes right, it passes the leaves on the left."""
    for row in range(_BLOCK):
        leaves[row] = 0
    for split in range(forest.starts[tree], forest.starts[tree + 1]):
        own = bins[forest.features[split]]
        least, leftmost, passed = forest.splits[split, 0], forest.splits[split, 1], forest.splits[split, 2]
        for row in range(_BLOCK):
            leaves[row] += passed * np.uint8((leaves[row] == leftmost) & (own[row] >= least))
