"""From z-scores to q-values."""

import math

import numpy as np

from seqmine.analysis.significance import q_values
from seqmine.kernels.arrays import Floats


def q_values_of(z_scores: Floats, tests: int) -> Floats:
    """The one-sided q-values of some of `tests` in all; the others count as having shown nothing."""
    p_values = np.array([math.erfc(z_score / math.sqrt(2)) / 2 for z_score in z_scores])
    return q_values(p_values * max(1, tests / max(len(p_values), 1)))
