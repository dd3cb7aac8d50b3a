"""From counts to z-scores, and from z-scores to q-values."""

import math

import numpy as np

from seqmine.analysis.significance import q_values
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Array, Floats


def binomial_z(observed: Array, expected: Array, trials: Array) -> Floats:
    """The signed root of the likelihood ratio, which unlike a normal curve holds far into the tail; 0 below the mean.

    >>> binomial_z(np.array([111, 70]), np.array([73.5, 73.5]), np.array([147, 147])).round(1).tolist()
    [6.3, 0.0]
    """
    expected = np.maximum(expected, 1e-9)
    failures, expected_failures = np.maximum(trials - observed, 1e-9), np.maximum(trials - expected, 1e-9)
    deviance = observed * elementary.log(np.maximum(observed / expected, 1)) + failures * elementary.log(
        failures / expected_failures
    )
    return np.where(observed > expected, np.sqrt(2 * np.maximum(deviance, 0)), 0)


def upper_tail(z_score: float) -> float:
    """Of the standard normal distribution."""
    return math.erfc(z_score / math.sqrt(2)) / 2


def q_values_of(z_scores: Floats, tests: float, weights: Floats | float = 1) -> Floats:
    """The one-sided q-values of some of `tests` in all; the others count as having shown nothing.

    With `weights`, which mustn't depend on the results, `tests` is the sum of the weights of all.
    """
    p_values = np.array([upper_tail(z_score) for z_score in z_scores.tolist()])
    p_values[z_scores <= 0] = 1
    return q_values(p_values * np.maximum(1, tests / weights / max(len(p_values), 1)))
