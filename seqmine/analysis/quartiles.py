"""Exact quartiles of many lists at once."""

from itertools import pairwise

import numpy as np

from seqmine.arrays import Floats, Int64s


def quartiles(values: Int64s, starts: Int64s, weights: Int64s | None = None) -> Floats:
    """(3, lists) The first quartile, median and third quartile of each list; NaN for an empty one.

    They interpolate as `numpy.quantile` does, with each value repeated by its weight. The lists are sorted in
    place, and neighbours of equal size are sorted in one call.

    >>> quartiles(np.array([9, 1, 5, 3]), np.array([0, 2, 4]), np.array([1, 1, 1, 4])).T.tolist()
    [[3.0, 5.0, 7.0], [3.0, 3.0, 3.0]]
    """
    _sort_lists(values, starts, weights)
    reached = None if weights is None else np.concatenate([[0], np.cumsum(weights)])
    bounds = starts if reached is None else reached[starts]
    filled = np.flatnonzero(np.diff(bounds))
    first, last = bounds[filled], bounds[filled + 1] - 1
    result = np.full((3, len(starts) - 1), np.nan)
    for quarter in (1, 2, 3):
        fourths = (last - first) * quarter
        ranks = first + (fourths >> 2), first + (fourths + 3 >> 2)
        low, high = (
            values[at if reached is None else np.searchsorted(reached, at, "right") - 1] for at in ranks
        )
        result[quarter - 1, filled] = low + (high - low) * ((fourths & 3) / 4)
    return result


def _sort_lists(values: Int64s, starts: Int64s, weights: Int64s | None) -> None:
    runs = np.flatnonzero(np.diff(np.diff(starts), prepend=-1, append=-1))
    for first, stop in pairwise(runs.tolist()):
        part = slice(starts[first], starts[stop])
        rows = values[part].reshape(stop - first, starts[first + 1] - starts[first])
        if weights is not None:
            weights[part] = np.take_along_axis(weights[part].reshape(rows.shape), rows.argsort(), 1).ravel()
        rows.sort()
