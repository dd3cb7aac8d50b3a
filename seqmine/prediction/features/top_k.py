"""Keeping the best few of many scores. A score and its tie-break are packed into one whole number."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Float32s, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step

TIE_BREAK = 2**32 - 1
"""The part of a key that holds its tie-break, where the higher wins. The score's bits are above it."""
_ABSENT = np.iinfo(np.int64).min
_MAGNITUDE = 2**31 - 1
_MOST_SAMPLES = 32


class TopRows(NamedTuple):
    """Each is (rows chosen), by group and then by rank."""

    groups: Int64s
    ranks: Int64s
    """From 1."""
    rows: Int64s


def best_rows(
    starts: Int64s, scores: Array, tie_breaks: Array, top: int, allowed: Array | bool = True
) -> TopRows:
    """The best of the allowed rows of each group. A group's tie-breaks must differ.

    >>> best = best_rows(np.array([0, 3, 4]), np.array([-1.0, 2, 2, -5]), np.arange(4), 2)
    >>> best.rows.tolist(), best.ranks.tolist()
    ([2, 1, 3], [1, 2, 1])
    """
    most = int(np.diff(starts).max(initial=0))
    keys, rows = np.full((2, len(starts) - 1, min(top, most) + 1), _ABSENT)
    _keep_best_rows(
        starts,
        np.ascontiguousarray(scores, np.float32),
        np.ascontiguousarray(tie_breaks, np.int32),
        np.full(len(scores), allowed),
        np.empty((2, most), np.int64),
        (keys, rows),
    )
    places = keys.argsort(axis=1)[:, :0:-1]
    groups, ranks = np.nonzero(keys[:, :-1] != _ABSENT)
    return TopRows(groups, ranks + 1, rows[groups, places[groups, ranks]])


@lean_kernel
def _keep_best_rows(
    starts: Int64s,
    scores: Float32s,
    tie_breaks: Int32s,
    allowed: Bools,
    scratch: Int64s,
    best: tuple[Int64s, Int64s],
) -> None:
    """`best` gets the keys and the rows of each group's best, in no order. Its last column is spare."""
    own, kept, (keys, rows) = scratch[0], scratch[1], best
    for group in range(len(keys)):
        first, stop = np.uint64(starts[group]), np.uint64(starts[group + 1])
        count = filled = np.uint64(0)
        for row in range(first, stop):
            own[row - first] = kept[count] = key_of(scores[row], tie_breaks[row])
            count += np.uint64(allowed[row])
        least = _ABSENT
        if count >= keys.shape[1]:
            move_best_first(kept[:count], keys.shape[1] - 1)
            least = kept[keys.shape[1] - 1]
        for row in range(first, stop):
            keys[group, filled], rows[group, filled] = own[row - first], row
            filled += np.uint64(allowed[row] & (own[row - first] > least))
        keys[group, filled] = _ABSENT


@lean_step
def key_of(score: Any, tie_break: Any) -> Any:
    """Keys are in the order of their scores, in single precision. A positive score has a positive key."""
    bits = np.int64(np.float32(score).view(np.int32))
    return (-(bits & _MAGNITUDE) if bits < 0 else bits) << 32 | np.int64(tie_break)


@lean_step
def score_of(key: Any) -> Any:
    """Of a key that isn't negative."""
    return np.int32(key >> 32).view(np.float32)


@lean_step
def move_best_first(keys: Int64s, wanted: int) -> None:
    """Quickselect: the `wanted` highest of these distinct keys come first, in no order, and then the next highest.

    Its partition has no branch to mispredict. Where few are wanted, the pivot is the highest of several keys.
    """
    low, high = 0, len(keys)
    while high - low > 1 and wanted < high:
        samples = min((high - low) // (3 * (wanted - low + 1)) + 1, _MOST_SAMPLES)
        stride = (high - low) // samples
        at = low + stride // 2
        for other in range(at, high, stride):
            at = other if keys[other] > keys[at] else at
        pivot, keys[at], above = keys[at], keys[high - 1], np.uint64(low)
        for place in range(np.uint64(low), np.uint64(high - 1)):
            key, keys[place] = keys[place], keys[above]
            keys[above] = key
            above += np.uint64(key > pivot)
        keys[high - 1], keys[above] = keys[above], pivot
        if above == wanted:
            return
        low, high = (int(np.int64(above)) + 1, high) if above < wanted else (low, int(np.int64(above)))
