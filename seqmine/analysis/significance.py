"""Tests that say whether a difference is more than chance."""

import math

import numpy as np

from seqmine.kernels.arrays import Floats, Int64s
from seqmine.kernels.compiling import kernel, lean_step

FALSE_DISCOVERY_RATE = 0.05


def q_values(p_values: Floats, tests: int = 0) -> Floats:
    """Benjamini and Hochberg's adjustment. scipy.stats has it too, but takes most of a second to import.

    If there were more `tests` than there are p-values, the others count as having shown nothing.

    >>> q_values(np.array([0.04, 0.01, 0.9, 0.03])).round(3).tolist()
    [0.053, 0.04, 0.9, 0.053]
    >>> q_values(np.array([0.01]), tests=4).tolist()
    [0.04]
    """
    largest_first = np.argsort(p_values)[::-1]
    scaled = p_values[largest_first] * max(tests, len(p_values)) / np.arange(len(p_values), 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[largest_first] = np.minimum(np.minimum.accumulate(scaled), 1)
    return adjusted


@kernel
def fisher_log_p(counts: Int64s, sizes: Int64s) -> Floats:
    """(patterns, groups) Fisher's exact test of each group against the rest: log of twice the nearer tail.

    `counts[p, g]` of the `sizes[g]` customers of group g have pattern p. Logs keep the strongest in order.
    """
    log_p = np.zeros(counts.shape)
    everyone = sizes.sum()
    for pattern in range(len(counts)):
        having = counts[pattern].sum()
        for group in range(len(sizes)):
            count, size = counts[pattern, group], sizes[group]
            if count / size < having / everyone:
                # Too few inside the group is too many outside it.
                count, size = having - count, everyone - size
            tail = _log_upper_tail(float(count), float(size), float(having), float(everyone))
            log_p[pattern, group] = min(0.0, tail + math.log(2))
    return log_p


@lean_step
def _log_upper_tail(count: float, size: float, having: float, everyone: float) -> float:
    """Of the hypergeometric distribution, from a count at or above its mean, where the terms shrink."""
    lacking = everyone - having
    first = _log_choose(having, count) + _log_choose(lacking, size - count) - _log_choose(everyone, size)
    term = total = 1.0
    while term > total * 1e-12:
        term *= (having - count) * (size - count) / ((count + 1) * (lacking - size + count + 1))
        total += term
        count += 1
    return first + math.log(total)


@lean_step
def _log_choose(things: float, chosen: float) -> float:
    return math.lgamma(things + 1) - math.lgamma(chosen + 1) - math.lgamma(things - chosen + 1)
