"""From the observed and permuted counts to each journey's z-score and q-value."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import BatchedCustomers
from seqmine.findings.journeys.permutation_test import (
    Hypothesis,
    PermutationTest,
    ScoreSums,
    sum_scores,
)
from seqmine.findings.significance import q_values_of
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Bools, Floats
from seqmine.matching.shuffled_histories import FORWARD, REVERSED, STATISTICS
from seqmine.sequences.patterns import Steps

LEAST_LIFT = 1.1
"""With very many customers, a smaller excess can be the null model's own error."""
_REVERSE_STANDARD = 0.8
"""The share of the other statistics' z-score by which a journey must beat its reverse.

They rule out chance among all pairs. This one has only the few that pass them to sift.
"""
_FIRST_ROUND, _GROWTH, _EARLY_ROUNDS = 400, 4, 2
"""The fewest customers in the first round; how each round multiplies them; the most rounds before the last."""
_FUTILITY_BOUND = 4
"""Standard deviations below the least lift at which a hypothesis is dropped."""


class Journey(NamedTuple):
    """A tested hypothesis. Its counts are over the tested customers."""

    steps: Steps
    window: int
    observed: float
    expected: float
    z_score: float
    """The least among its statistics."""
    q_value: float
    similar: tuple[Steps, ...] = ()
    usual: bool = False

    @property
    def excess(self) -> float:
        return self.observed - self.expected


def strongest_first(journeys: Iterable[Journey]) -> list[Journey]:
    return sorted(journeys, key=lambda journey: (-journey.z_score, -journey.excess, journey[:2]))


def evaluate_hypotheses(
    batches: BatchedCustomers,
    hypotheses: Sequence[Hypothesis],
    test: PermutationTest,
    tests: int,
    *,
    stop_early: bool = False,
) -> list[Journey]:
    """Each pattern once, in the window where it is strongest. The q-values correct for `tests` in all."""
    sums = _sum_in_rounds(batches, hypotheses, test, stop_early)
    observed, reverse, shuffles = sums[FORWARD].positive, sums[REVERSED], test.permutations - 1
    expected = np.maximum(sums[FORWARD].all_positive - observed, 0.5) / shuffles
    # Items bought around the same time, in either order, vary more than shuffled ones. The reverse order
    # shows by how much, since a real journey doesn't add to it.
    overdispersion = (reverse.negative + 1) / ((reverse.all_negative - reverse.negative) / shuffles + 1)
    each = np.array([_z_scores(statistic, test.permutations) for statistic in sums])
    each[REVERSED] /= np.sqrt(np.maximum(overdispersion, 1)) * _REVERSE_STANDARD
    z_scores = np.where(observed < LEAST_LIFT * expected, 0, each.min(0))
    figures = np.transpose([observed, expected, z_scores, q_values_of(z_scores, tests)]).tolist()
    journeys = (Journey(*hypothesis, *row) for hypothesis, row in zip(hypotheses, figures, strict=True))
    best: dict[Steps, Journey] = {}
    for journey in strongest_first(journeys):
        best.setdefault(journey.steps, journey)
    return list(best.values())


def _sum_in_rounds(
    batches: BatchedCustomers, hypotheses: Sequence[Hypothesis], test: PermutationTest, stop_early: bool
) -> list[ScoreSums]:
    """Each statistic's sums. To `stop_early`, which needs equal weights, take growing random samples.

    A hypothesis is dropped once it is sure to fall short of the least lift. So the pairs that most customers
    have, which cost the most, are settled by a few thousand of them.
    """
    first_rounds = max(batches.sequences.customers / _FIRST_ROUND, 1)
    rounds = min(_EARLY_ROUNDS, int(math.log(first_rounds, _GROWTH))) if stop_early else 0
    totals = np.zeros((len(STATISTICS), len(ScoreSums._fields), len(hypotheses)))
    live = np.arange(len(hypotheses))
    for sample in pairwise([0.0, *(1 / _GROWTH**later for later in range(rounds, -1, -1))]):
        if len(live):
            totals[..., live] += sum_scores(batches, [hypotheses[at] for at in live.tolist()], test, sample)
            live = live[~_is_futile(ScoreSums(*totals[FORWARD][:, live]), test.permutations - 1)]
    return [ScoreSums(*statistic) for statistic in totals]


def _is_futile(forward: ScoreSums, shuffles: int) -> Bools:
    expected = (forward.all_positive - forward.positive) / shuffles
    # Chance moves both the real count and its estimate, and the sample may hold more or fewer who could match.
    variance = forward.variance / shuffles**2 * LEAST_LIFT + (LEAST_LIFT - 1) ** 2 * expected
    return np.asarray(LEAST_LIFT * expected - forward.positive > _FUTILITY_BOUND * np.sqrt(variance + 1))


def _z_scores(sums: ScoreSums, permutations: int) -> Floats:
    """The normal deviate with the same upper tail as the observed score; 0 below the mean.

    A normal curve would overstate rare events. This takes the signed root of the saddlepoint exponent for a
    difference of two Poisson counts with the same variance and skew, whose tails are at least as heavy.
    """
    variance = np.maximum(sums.variance / permutations**2, 1e-9)
    skew = np.clip(sums.skew / permutations**3, 0, variance)
    excess = sums.positive - sums.negative - (sums.all_positive - sums.all_negative) / permutations
    score = np.maximum(excess - 0.5, 0) + skew
    rises, falls = (variance + skew) / 2, (variance - skew) / 2
    tilt = (score + np.sqrt(score**2 + 4 * rises * falls)) / (2 * rises)
    exponent = score * elementary.log(tilt) - rises * (tilt - 1) - falls * (1 / tilt - 1)
    return np.asarray(np.sqrt(2 * np.maximum(exponent, 0)))
