"""Keeping the best few of many scores. A score and its tie-break are packed into one whole number."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Int64s
from seqmine.kernels.compiling import lean_step

TIE_BREAK = 2**32 - 1
"""The part of a key that holds its tie-break, where the higher wins. The score's bits are above it."""
_ABSENT = np.iinfo(np.int64).min


class TopRows(NamedTuple):
    """Each is (rows chosen), by group and then by rank."""

    groups: Int64s
    ranks: Int64s
    """From 1."""
    rows: Int64s


def best_rows(
    starts: Int64s, scores: Array, tie_breaks: Array, top: int, allowed: Array | bool = True
) -> TopRows:
    """The best of the allowed rows of each group.

    >>> best = best_rows(np.array([0, 3, 4]), np.array([-1.0, 2, 2, -5]), np.arange(4), 2)
    >>> best.rows.tolist(), best.ranks.tolist()
    ([2, 1, 3], [1, 2, 1])
    """
    bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    ordered = np.where(bits < 0, -(bits & 2**31 - 1), bits)
    sizes = np.diff(starts)
    keys = np.full((len(sizes), sizes.max(initial=0)), _ABSENT)
    keys[np.arange(keys.shape[1]) < sizes[:, None]] = np.where(allowed, ordered << 32 | tie_breaks, _ABSENT)
    places = keys.argsort(axis=1)[:, : -top - 1 : -1]
    groups, ranks = np.nonzero(np.take_along_axis(keys, places, 1) != _ABSENT)
    return TopRows(groups, ranks + 1, starts[groups] + places[groups, ranks])


@lean_step
def keep_best(heap: Int64s, score: float, tie_break: int) -> None:
    """Put a positive score's key in place of the heap's lowest, if it is higher. A heap starts as zeros."""
    key = np.int64(np.float32(score).view(np.int32)) << 32 | tie_break
    if key <= heap[0]:
        return
    place, child = 0, 1
    while child < len(heap):
        child += heap[min(child + 1, len(heap) - 1)] < heap[child]
        if key <= heap[child]:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = key
