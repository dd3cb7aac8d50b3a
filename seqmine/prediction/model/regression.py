"""A logistic regression on the logarithms of some features. Averaged with the trees, it evens out their steps."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from seqmine.kernels.arrays import Array, Bools, Floats
from seqmine.prediction.model.forest import Singles

_CEILING = 1000
_PENALTY = 5


class Regression(NamedTuple):
    floors: Singles
    """(features) Added before taking the logarithm."""
    weights: Singles
    """(2, 1 + features) The constant and the slopes, for repeat items and for new ones."""

    def log_odds(self, features: Singles, new: Bools) -> Singles:
        sums = np.zeros((2, len(new)), np.float32)
        # Term by term, since a matrix product would round by the size of the batch.
        for weights, term in zip(self.weights.T, _terms(features, self.floors), strict=True):
            sums += weights[:, None] * term
        own: Singles = np.where(new, sums[1], sums[0])
        return own


def fit_regression(features: Singles, new: Bools, came: Bools, weights: Floats, offsets: Array) -> Regression:
    """Of what to add to the `offsets`. `features` is (features, rows)."""
    floors = (_bounded(features).mean(axis=1) / 10 + 1e-6).astype(np.float32)
    terms = _terms(features, floors)
    slopes = [
        _fit(terms.compress(rows, axis=1), came[rows], weights[rows], offsets[rows]) for rows in (~new, new)
    ]
    return Regression(floors, np.array(slopes, np.float32))


def _bounded(features: Singles) -> Singles:
    return np.fmin(np.fmax(features, 0), _CEILING)


def _terms(features: Singles, floors: Singles) -> Singles:
    return np.vstack([np.ones_like(features[0]), np.log(_bounded(features) / floors[:, None] + 1)])


def _fit(singles: Singles, came: Bools, weights: Floats, offsets: Array) -> Floats:
    from scipy.optimize import minimize
    from scipy.special import expit

    terms = singles.astype(np.float64)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        log_odds = np.einsum("t,tr->r", slopes, terms) + offsets
        errors = weights * (np.logaddexp(0, log_odds) - came * log_odds)
        gradient = np.einsum("tr,r->t", terms, weights * (expit(log_odds) - came))
        return errors.sum() + _PENALTY / 2 * np.sum(slopes**2), gradient + _PENALTY * slopes

    def curvature(slopes: Floats) -> Array:
        chances = expit(np.einsum("t,tr->r", slopes, terms) + offsets)
        scaled = terms * np.sqrt(weights * chances * (1 - chances))
        return np.asarray(scaled @ scaled.T + _PENALTY * np.eye(len(slopes)))

    with threadpool_limits(1):
        found = minimize(loss, np.zeros(len(terms)), jac=True, hess=curvature, method="trust-exact", tol=1)
    return np.asarray(found.x)
