"""Fitting the trees, with LightGBM. It is slow to import, and a stored model doesn't need it."""

from typing import Any

import lightgbm
import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from seqmine.kernels.arrays import Array, Bools, Float32s
from seqmine.prediction.features.matrix import (
    CUSTOMER_FEATURES,
    INITIAL_SCORE,
    PLAIN_FEATURES,
)
from seqmine.prediction.model.forest import Forest, add_trees, forest_of
from seqmine.prediction.model.ranker import (
    Ranker,
    calibrating_features,
    pattern_features,
    plain_scores,
)
from seqmine.prediction.model.training_set import TrainingSet

# One thread, since sums made by several depend on how many there are.
_SHARED: dict[str, Any] = {
    "objective": "binary",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "use_missing": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "bin_construct_sample_cnt": 1_000_000,  # All the rows: a sample of them would move the bins.
    "lambda_l2": 20,
    "max_delta_step": 4,  # A leaf of positives that were thought very unlikely would overshoot.
    "verbose": -1,
    "seed": 0,
}
# Many small steps, so that a few more rows change the result little.
_PLAIN = _SHARED | {
    "num_iterations": 100,
    "learning_rate": 0.08,
    "num_leaves": 20,
    "max_bin": 63,
    "feature_fraction": 0.35,
}
_PATTERNED = _SHARED | {"num_iterations": 15, "learning_rate": 0.3, "num_leaves": 8, "max_bin": 63}
_CALIBRATOR = _SHARED | {
    "num_iterations": 40,
    "learning_rate": 0.3,
    "num_leaves": 3,
    "min_sum_hessian_in_leaf": 10,
    "monotone_constraints": [1] + [0] * CUSTOMER_FEATURES,
}
_LEAST_SLOPE = 0.5
"""The calibrator adds a rising function to this much of the score, so it can flatten but never reorder."""
_HUGE = 1e30


def fit_ranker(without_patterns: TrainingSet, training: TrainingSet, has_horizon: bool) -> Ranker:
    """With a horizon the scores are log odds already, and need no calibrator."""

    def boost(parameters: dict[str, Any], rows: TrainingSet, features: Float32s, scores: Float32s) -> Forest:
        labels, weights = rows.labels, rows.ranking_weights.copy()
        # Weights average 1. Where only the order matters, positives' and negatives' each do.
        for kind in [np.ones_like(labels)] if has_horizon else [labels, ~labels]:
            weights[kind] *= kind.sum() / (weights[kind].sum() or 1)
        return _boost(parameters, features, labels, weights, scores + rows.offsets)

    features = without_patterns.features
    # A customer's rows rise and fall together, so they are less evidence than their number says.
    penalty = {"lambda_l2": float(np.clip(without_patterns.labels.sum() / 200, 20, 150))}
    plain = boost(_PLAIN | penalty, without_patterns, features[PLAIN_FEATURES], features[INITIAL_SCORE])

    scores = plain_scores(plain, training.features)
    features = pattern_features(training.features, scores)
    patterned = boost(_PATTERNED | (penalty if has_horizon else {}), training, features, scores)
    if has_horizon:
        return Ranker(plain=plain, patterned=patterned, calibrator=forest_of({"tree_info": []}), slope=1.0)

    scores = add_trees(patterned, features, scores)
    features = calibrating_features(training.features, scores)
    calibrator = _boost(_CALIBRATOR, features, training.labels, training.weights, _LEAST_SLOPE * scores)
    return Ranker(plain=plain, patterned=patterned, calibrator=calibrator, slope=_LEAST_SLOPE)


def _boost(
    parameters: dict[str, Any], features: Float32s, labels: Bools, weights: Array, log_odds: Array
) -> Forest:
    """Trees to add to the log odds. The first also holds the constant that puts them at the right level."""
    level = _intercept(labels, weights, log_odds.astype(np.float64))
    finite = np.fmin(np.fmax(features, -_HUGE), _HUGE)
    rows = lightgbm.Dataset(finite.T, labels, weight=weights, init_score=log_odds + level)
    forest = forest_of(lightgbm.train(parameters, rows).dump_model())
    forest.leaves[0] += level
    return forest


def _intercept(labels: Bools, weights: Array, log_odds: Array) -> float:
    """What to add to the log odds so that they expect as many positives as there are.

    One more positive and one more negative, at even odds, keep it finite.
    """
    positives = weights[labels].sum() + 1

    def excess(level: float) -> float:
        return float(np.sum(weights * expit(log_odds + level)) + 2 * expit(level) - positives)

    return float(brentq(excess, -100, 100, xtol=1e-3))
