"""Fitting the trees, with LightGBM. It is slow to import, and a stored model doesn't need it."""

from typing import Any

import lightgbm
import numpy as np

from seqmine.kernels.arrays import Array, Bools, Float32s
from seqmine.prediction.features.matrix import (
    CUSTOMER_FEATURES,
    INITIAL_SCORE,
    PLAIN_FEATURES,
)
from seqmine.prediction.model.forest import Forest, add_trees, forest_of
from seqmine.prediction.model.ranker import (
    LEAST_SLOPE,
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
    "bin_construct_sample_cnt": 5000,
    "lambda_l2": 20,
    "max_delta_step": 4,  # A leaf of positives that were thought very unlikely would overshoot.
    "verbose": -1,
    "seed": 0,
}
_PLAIN = _SHARED | {
    "num_iterations": 50,
    "learning_rate": 0.15,
    "num_leaves": 16,
    "max_bin": 31,
    "feature_fraction": 0.35,
}
_PATTERNED = _SHARED | {"num_iterations": 15, "learning_rate": 0.3, "num_leaves": 8, "max_bin": 63}
_CALIBRATOR = _SHARED | {
    "num_iterations": 30,
    "learning_rate": 0.3,
    "num_leaves": 6,
    "min_sum_hessian_in_leaf": 10,
    "monotone_constraints": [1] + [0] * CUSTOMER_FEATURES,
}
_HUGE = 1e30


def fit_ranker(training: TrainingSet) -> Ranker:
    features, labels, weights = training.features, training.labels, training.ranking_weights.copy()
    # Positives and negatives each weigh 1 on average, whatever the sampling.
    for kind in (labels, ~labels):
        weights[kind] *= kind.sum() / (weights[kind].sum() or 1)

    rows = ~training.by_patterns
    offsets = features[INITIAL_SCORE] + training.offsets
    own = features[PLAIN_FEATURES].compress(rows, axis=1)
    plain = _boost(_PLAIN, own, labels[rows], weights[rows], offsets[rows])
    scores = plain_scores(plain, features)

    own = pattern_features(features, scores)
    patterned = _boost(_PATTERNED, own, labels, weights, scores + training.offsets)
    scores = add_trees(patterned, own, scores)

    own = calibrating_features(features, scores, np.arange(len(labels)))
    calibrator = _boost(_CALIBRATOR, own, labels, training.weights, LEAST_SLOPE * scores)
    return Ranker(plain=plain, patterned=patterned, calibrator=calibrator)


def _boost(
    parameters: dict[str, Any], features: Float32s, labels: Bools, weights: Array, log_odds: Array
) -> Forest:
    """Trees to add to the log odds. The first also holds the constant that puts them at the right level."""
    level = np.log((weights[labels].sum() + 1) / ((weights * np.exp(log_odds))[~labels].sum() + 1))
    finite = np.fmin(np.fmax(features, -_HUGE), _HUGE)
    rows = lightgbm.Dataset(finite.T, labels, weight=weights, init_score=log_odds + level)
    forest = forest_of(lightgbm.train(parameters, rows).dump_model())
    forest.leaves[0] += level
    return forest
