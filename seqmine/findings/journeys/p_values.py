"""From the worlds' counts to how sure each journey is."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.analysis.significance import q_values
from seqmine.findings.batches import Cohorts
from seqmine.findings.journeys.permutation_test import Contrast, Terms, Trial, contrast_trials
from seqmine.kernels.arrays import Bools, Floats
from seqmine.matching.shuffled_histories import FORMS, PLAIN, REVERSED

LEAST_LIFT = 1.1
"""With very many customers, a smaller excess can be the null model's own error."""
_REVERSE_STANDARD = 0.8
"""The share of the other contrasts' standard deviations by which a journey must beat its reverse.

They rule out chance among all pairs. This one has only the few that pass them to sift.
"""
_FIRST_ROUND, _GROWTH, _EARLY_ROUNDS = 400, 4, 2
"""The fewest customers in the first round; how each round multiplies them; the most rounds before the last."""
_HOPELESS = 4
"""Standard deviations below the least lift."""


class Evidence(NamedTuple):
    """One entry for each trial, over the tested customers."""

    customers: Floats
    expected: Floats
    strength: Floats
    """In standard deviations: that of the weakest contrast."""
    q_value: Floats


def gather(cohorts: Cohorts, trials: Sequence[Trial], terms: Terms, alike: int) -> list[Contrast]:
    """Each form's contrast, over growing random samples of the customers, if that many are `alike` in weight.

    A trial stops once it is sure to fall short of the least lift. So the pairs that most customers have, which
    cost the most, are settled by a few thousand of them.
    """
    rounds = min(_EARLY_ROUNDS, int(math.log(max(alike / _FIRST_ROUND, 1), _GROWTH)))
    totals, live = np.zeros((len(FORMS), len(Contrast._fields), len(trials))), np.arange(len(trials))
    for lots in pairwise([0.0, *(1 / _GROWTH**later for later in range(rounds, -1, -1))]):
        if len(live):
            totals[..., live] += contrast_trials(cohorts, [trials[at] for at in live.tolist()], terms, lots)
            live = live[~_hopeless(Contrast(*totals[PLAIN][:, live]), terms.worlds)]
    return [Contrast(*form) for form in totals]


def _hopeless(having: Contrast, worlds: int) -> Bools:
    expected = (having.all_up - having.up) / (worlds - 1)
    # Chance moves both the real count and its estimate, and the sample may hold more or fewer who could match.
    variance = having.variance / (worlds - 1) ** 2 * LEAST_LIFT + (LEAST_LIFT - 1) ** 2 * expected
    return np.asarray(LEAST_LIFT * expected - having.up > _HOPELESS * np.sqrt(variance + 1))


def weigh(contrasts: list[Contrast], worlds: int, tests: int) -> Evidence:
    having, direction = contrasts[PLAIN], contrasts[REVERSED]
    expected = np.maximum(having.all_up - having.up, 0.5) / (worlds - 1)
    # Items bought around the same time, in either order, vary more than shuffled ones. The reverse order
    # shows by how much, since a real journey doesn't add to it.
    bunching = (direction.down + 1) / ((direction.all_down - direction.down) / (worlds - 1) + 1)
    deviations = np.array([_deviations(contrast, worlds) for contrast in contrasts])
    deviations[REVERSED] /= np.sqrt(np.maximum(bunching, 1)) * _REVERSE_STANDARD
    strength = deviations.min(0)
    strength[having.up < LEAST_LIFT * expected] = 0
    return Evidence(having.up, expected, strength, corrected(strength, tests))


def corrected(strength: Floats, tests: int) -> Floats:
    """The q-values of some of `tests` in all; the others count as having shown nothing."""
    p_values = np.array([math.erfc(deviate / math.sqrt(2)) / 2 for deviate in strength])
    return q_values(p_values * max(1, tests / max(len(p_values), 1)))


def _deviations(contrast: Contrast, worlds: int) -> Floats:
    """The normal deviate with the same upper tail as the real world's score; 0 below the mean.

    A normal curve would overstate rare events. This takes the signed root of the saddlepoint exponent for a
    difference of two Poisson counts with the same variance and skew, whose tails are at least as heavy.
    """
    variance = np.maximum(contrast.variance / worlds**2, 1e-9)
    skew = np.clip(contrast.skew / worlds**3, 0, variance)
    excess = contrast.up - contrast.down - (contrast.all_up - contrast.all_down) / worlds
    score = np.maximum(excess - 0.5, 0) + skew
    rises, falls = (variance + skew) / 2, (variance - skew) / 2
    tilt = (score + np.sqrt(score**2 + 4 * rises * falls)) / (2 * rises)
    exponent = score * np.log(tilt) - rises * (tilt - 1) - falls * (1 / tilt - 1)
    return np.asarray(np.sqrt(2 * np.maximum(exponent, 0)))
