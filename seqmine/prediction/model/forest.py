"""Fitted trees as plain arrays, and their sum over many rows at once.

No row walks down a tree. Each split is tested on a whole block of rows, in vector instructions, and rules out
the leaves on its left for the rows that go right. The leftmost leaf that remains is the row's own. This is
QuickScorer's method. LightGBM's own `predict` is many times slower, and a stored model need not import it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.kernels.arrays import Float32s, Int32s, Int64s
from seqmine.kernels.bits import lowest_bit
from seqmine.kernels.compiling import lean_kernel

MOST_LEAVES = 32
_BLOCK = 512


class Forest(NamedTuple):
    starts: Int64s
    """(trees + 1) Tree t has splits `starts[t]` up to `starts[t + 1]`."""
    features: Int32s
    """(splits)"""
    thresholds: Float32s
    """(splits) A row goes right if its feature is higher. NaN goes left."""
    lefts: NDArray[np.uint32]
    """(splits) A bit for each leaf on the left."""
    leaves: Float32s
    """(trees, `MOST_LEAVES`) Their values, from left to right."""


def forest_of(dump: Mapping[str, Any]) -> Forest:
    """From the `dump_model()` of a LightGBM booster that saw no missing values."""
    starts, splits = [0], []
    leaves = np.zeros((len(dump["tree_info"]), MOST_LEAVES), np.float32)

    def enter(node: Mapping[str, Any], values: Float32s, first: int) -> int:
        """Number the node's leaves from `first`, and give the number after their last."""
        if "leaf_value" in node:
            values[first] = node["leaf_value"]
            return first + 1
        middle = enter(node["left_child"], values, first)
        splits.append((node["split_feature"], node["threshold"], 2**middle - 2**first))
        return enter(node["right_child"], values, middle)

    for tree, values in zip(dump["tree_info"], leaves, strict=True):
        enter(tree["tree_structure"], values, 0)
        starts.append(len(splits))
    features, exact, lefts = np.array(splits, np.float64).reshape(-1, 3).T
    nearest = exact.astype(np.float32)
    thresholds = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    return Forest(
        starts=np.array(starts),
        features=features.astype(np.int32),
        thresholds=thresholds,
        lefts=lefts.astype(np.uint32),
        leaves=leaves,
    )


def add_trees(forest: Forest, features: Float32s, scores: Float32s) -> Float32s:
    """The scores with every tree's value added. `features` is (features, rows)."""
    scores = scores.astype(np.float32)
    _add_trees(forest, np.ascontiguousarray(features), np.empty(_BLOCK, np.uint32), scores)
    return scores


@lean_kernel
def _add_trees(forest: Forest, features: Float32s, ruled_out: NDArray[np.uint32], scores: Float32s) -> None:
    for first in range(0, len(scores), len(ruled_out)):
        sums = scores[first : first + len(ruled_out)]
        for tree in range(len(forest.leaves)):
            for row in range(len(sums)):
                ruled_out[row] = 0
            for split in range(forest.starts[tree], forest.starts[tree + 1]):
                values = features[forest.features[split]][first:]
                threshold, left = forest.thresholds[split], forest.lefts[split]
                for row in range(len(sums)):
                    ruled_out[row] |= left * np.uint32(values[row] > threshold)
            leaves = forest.leaves[tree]
            for row in range(len(sums)):
                sums[row] += leaves[np.uint64(lowest_bit(~np.uint64(ruled_out[row])))]
