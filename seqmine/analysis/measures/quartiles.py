"""Exact quartiles of many lists at once. They interpolate as `numpy.quantile` does."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, starts_of

GAP_COLUMNS = ("gap_q1", "gap_median", "gap_q3")


def quartiles(values: Array, starts: Int64s, weights: Int64s | None = None) -> Floats:
    """(3, lists) The first quartile, median and third quartile of each list; NaN for an empty one.

    Each value is repeated by its weight. The lists are sorted in place, neighbours of equal size in one call.

    >>> quartiles(np.array([9, 1, 5, 3]), np.array([0, 2, 4]), np.array([1, 1, 1, 4])).T.tolist()
    [[3.0, 5.0, 7.0], [3.0, 3.0, 3.0]]
    """
    _sort_lists(values, starts, weights)
    if weights is None:
        return _interpolate(starts, values.__getitem__)
    reached = starts_of(weights)
    return _interpolate(reached[starts], lambda ranks: values[np.searchsorted(reached, ranks, "right") - 1])


def counted_quartiles(counts: Int32s) -> Floats:
    """The same, where list i has the value v `counts[i, v]` times.

    >>> counted_quartiles(np.array([[0, 3, 0, 1], [1, 0, 1, 0]])).T.tolist()
    [[1.0, 1.0, 1.5], [0.5, 1.0, 1.5]]
    """
    reached, width = starts_of(counts.ravel()), counts.shape[1]
    return _interpolate(
        reached[::width], lambda ranks: (np.searchsorted(reached, ranks, "right") - 1) % width
    )


def gap_columns(waits: Floats) -> dict[str, Floats]:
    """The three quartiles of some waits, by the names of their columns in every table."""
    return dict(zip(GAP_COLUMNS, waits, strict=True))


def _interpolate(bounds: Int64s, ranked: Callable[[Int64s], Array]) -> Floats:
    """List i has the ranks from `bounds[i]` up to the next, and `ranked` gives their values."""
    filled = np.flatnonzero(np.diff(bounds))
    first, last = bounds[filled], bounds[filled + 1] - 1
    result = np.full((3, len(bounds) - 1), np.nan)
    for quarter in (1, 2, 3):
        fourths = (last - first) * quarter
        low, high = ranked(first + (fourths >> 2)), ranked(first + (fourths + 3 >> 2))
        result[quarter - 1, filled] = low + (high - low) * ((fourths & 3) / 4)
    return result


def _sort_lists(values: Array, starts: Int64s, weights: Int64s | None) -> None:
    runs = np.flatnonzero(np.diff(np.diff(starts), prepend=-1, append=-1))
    for first, stop in pairwise(runs.tolist()):
        part = slice(starts[first], starts[stop])
        rows = values[part].reshape(stop - first, starts[first + 1] - starts[first])
        if weights is not None:
            weights[part] = np.take_along_axis(weights[part].reshape(rows.shape), rows.argsort(), 1).ravel()
        rows.sort()
