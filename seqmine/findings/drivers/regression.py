"""A generalised additive model: logistic for a chance, and Poisson for an amount.

Each feature adds a piecewise linear function to the linear predictor. It does as well here as boosted trees, whose
library takes longer to import than this takes to fit.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Floats, starts_of

_KNOT_QUANTILES = np.array([0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999])
_RIDGE = 0.5
_SMOOTHING = 20.0
_MOST_ITERATIONS = 40
_TOLERANCE = 0.01
_LARGEST_PREDICTOR = 30.0
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Family(NamedTuple):
    """How an outcome's mean and variance follow from the linear predictor."""

    is_amount: bool
    scale: float = 1.0
    """For an amount, the variance over the mean. Dividing by it makes amounts behave like counts."""

    @classmethod
    def of(cls, outcomes: Floats, is_amount: bool) -> "Family":
        return (
            cls(True, float(outcomes.var() / outcomes.mean()))
            if is_amount and outcomes.var()
            else cls(is_amount)
        )

    def mean(self, predictor: Floats) -> Floats:
        odds = np.exp(np.clip(predictor, -_LARGEST_PREDICTOR, _LARGEST_PREDICTOR))
        return np.asarray(odds * self.scale if self.is_amount else odds / (1 + odds))

    def slope(self, means: Floats) -> Floats:
        """Of the mean, against the predictor."""
        return means if self.is_amount else means * (1 - means)

    def constant(self, outcomes: Floats) -> float:
        """The predictor that gives about the outcomes' mean."""
        total = outcomes.sum() / self.scale + 0.5
        return float(np.log(total / (len(outcomes) + 1 - (0 if self.is_amount else total))))

    def loss(self, outcomes: Floats, predictor: Floats) -> float:
        odds = np.exp(np.minimum(predictor, _LARGEST_PREDICTOR))
        cumulant = odds if self.is_amount else np.log1p(odds) + np.maximum(predictor - _LARGEST_PREDICTOR, 0)
        return float((cumulant - outcomes / self.scale * predictor).sum())


class AdditiveModel(NamedTuple):
    knots: list[Floats]
    """For each feature. Beyond the outer ones its function is flat."""
    coefficients: Floats
    """The constant, and then how much each function rises from each knot to the next."""

    def predictor(self, features: Sequence[Array]) -> Floats:
        """Row by row, so a row's result doesn't depend on the rows beside it."""
        total = np.full(len(features[0]), self.coefficients[0])
        bounds = 1 + starts_of(np.array([len(knots) - 1 for knots in self.knots]))
        for feature, knots, (start, stop) in zip(features, self.knots, pairwise(bounds), strict=True):
            if stop > start:
                total += np.interp(feature, knots, np.append(0, np.cumsum(self.coefficients[start:stop])))
        return total


class SplineBasis(NamedTuple):
    knots: list[Floats]
    terms: Floats
    """(coefficients, rows) All ones, and then a ramp from 0 to 1 between each knot and the next."""
    penalty: Floats
    """(coefficients, coefficients) It keeps the rises small, and like their neighbours."""

    def joined(self, more: "SplineBasis") -> "SplineBasis":
        """With the features of both, and one constant."""
        penalty = np.pad(self.penalty, (0, len(more.terms) - 1))
        penalty[len(self.terms) :, len(self.terms) :] = more.penalty[1:, 1:]
        return SplineBasis(self.knots + more.knots, np.vstack([self.terms, more.terms[1:]]), penalty)


def spline_basis(features: Sequence[Array], ridge: float = _RIDGE) -> SplineBasis:
    ranks = (_KNOT_QUANTILES * len(features[0])).astype(np.int64)
    all_knots = [np.unique(np.sort(feature)[ranks]).astype(np.float64) for feature in features]
    size = 1 + sum(len(knots) - 1 for knots in all_knots)
    terms, penalty, term = np.ones((size, len(features[0]))), ridge * np.eye(size), 1
    penalty[0, 0] = 1e-3
    for feature, knots in zip(features, all_knots, strict=True):
        for piece, (low, high) in enumerate(pairwise(knots)):
            np.clip((feature - low) / (high - low), 0, 1, out=terms[term])
            if piece:
                penalty[term - 1 : term + 1, term - 1 : term + 1] += _SMOOTHING * np.array([[1, -1], [-1, 1]])
            term += 1
    return SplineBasis(all_knots, terms, penalty)


def fit_additive_model(features: Sequence[Array], outcomes: Floats, family: Family) -> AdditiveModel:
    basis = spline_basis(features)
    return AdditiveModel(basis.knots, fit_coefficients(basis.terms, basis.penalty, outcomes, family))


def fit_coefficients(
    terms: Floats,
    penalty: Floats,
    outcomes: Floats,
    family: Family,
    start: Floats | None = None,
    offsets: Floats | float = 0.0,
) -> Floats:
    """The penalised maximum likelihood, by Newton's method. The first term is all ones."""
    if start is None:
        start = np.append(family.constant(outcomes), np.zeros(len(terms) - 1))

    def evaluate(coefficients: Floats) -> tuple[float, Floats]:
        predictor = offsets + coefficients @ terms
        return family.loss(outcomes, predictor) + float(coefficients @ penalty @ coefficients) / 2, predictor

    coefficients, (loss, predictor) = start, evaluate(start)
    for _ in range(_MOST_ITERATIONS):
        means = family.mean(predictor)
        gradient = terms @ (outcomes - means) / family.scale - penalty @ coefficients
        weighted = terms * np.sqrt(family.slope(means) / family.scale)
        step = np.linalg.solve(weighted @ weighted.T + penalty, gradient)
        while (trial := evaluate(coefficients + step))[0] > loss + _TOLERANCE:
            step /= 2
        coefficients, (loss, predictor) = coefficients + step, trial
        if step @ gradient < 100 * _TOLERANCE:
            break
    return coefficients


def thinned(rows: int, most: int) -> Array | slice:
    """About `most` of the rows, spread evenly but with no period that could match the length of a history."""
    if rows <= most:
        return slice(None)
    return np.flatnonzero(np.arange(rows) * _GOLDEN_RATIO % 1 < most / rows)


def area_under_curve(scores: Floats, positive: Array) -> float:
    """The chance that a positive row scores above a negative one. Ties count half.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True]))
    0.875
    """
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    below = (
        np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    ).sum()
    return float(below / (2 * len(negatives) * len(positives)))
