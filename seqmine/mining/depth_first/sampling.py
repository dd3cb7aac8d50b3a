"""Searching a random sample of a tree, in which each pattern stands for those passed over: Knuth's estimator.

The higher a child's bound, the likelier it is to be drawn. With a chance of one in three, it has a weight of 3, and so
has the work below it. The draws depend on neither the order of the histories nor the threads.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.kernels.random import INCREMENT, mix
from seqmine.mining.depth_first.search import copy_child

_ROOT_DRAWS, _DRAWS = 8, (12, 2, 1)


class Sampling(NamedTuple):
    draws: Int64s
    """How many children to draw below a pattern of 1 item, of 2, and so on; the last goes for all larger ones."""
    seed: int


EVERYTHING = Sampling(draws=np.empty(0, np.int64), seed=0)


def draw_roots(roots: Array, seed: int) -> tuple[Array, Sampling]:
    """Some of the `CHILD` records, with their weights, and how to go on drawing below them."""
    sampling = Sampling(draws=np.array(_DRAWS, np.int64), seed=seed)
    chances = getattr(_chance, "py_func", _chance)(roots, sampling)
    expected = chances * _ROOT_DRAWS / chances.sum()
    # Evenly spaced draws, so that the most and the least valuable roots both have their share.
    hits = np.diff(np.floor(np.cumsum(expected) + np.random.default_rng(seed).random()), prepend=0)
    drawn = roots[hits > 0]
    drawn["weight"] = 1 / np.minimum(expected[hits > 0], 1)
    return drawn, sampling


@lean_step
def draw_children(children: Array, parent: Any, sampling: Sampling) -> Any:
    """Move those drawn to the front, with their weights, and give how many they are."""
    draws, total, kept = sampling.draws[min(parent.size, len(sampling.draws)) - 1], 0.0, 0
    if len(children) <= draws:
        return len(children)
    for child in children:
        total, child.weight = total + _chance(child, sampling), 0
    for draw in range(draws):
        # Each child waits for an exponential time at the rate of its chance, and the first is drawn.
        stream = mix(mix(np.uint64(sampling.seed << 32 | parent.size << 8 | draw)) + np.uint64(parent.bound))
        first, soonest = 0, math.inf
        for at in range(len(children)):
            word = mix(stream + np.uint64(children[at].symbol + 1) * INCREMENT)
            wait = -math.log((word + 1.0) / 2.0**64) / _chance(children[at], sampling)
            if wait < soonest:
                first, soonest = at, wait
        children[first].weight += parent.weight * total / (draws * _chance(children[first], sampling))
    for child in children:
        if child.weight:
            copy_child(children[kept], child)
            kept += 1
    return kept


@lean_step
def _chance(child: Any, sampling: Sampling) -> Any:
    """Every other sample favours what has much left for each customer: a few long histories can hold most of a tree."""
    depth = (child["bound"] - child["score"]) / child["count"] + 1.0
    return (child["bound"] + 1.0) * (depth * depth if sampling.seed & 1 else 1.0)
