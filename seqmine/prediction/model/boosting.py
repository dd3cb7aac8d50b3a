"""Fitting trees to lessons, with LightGBM. It is slow to import, and a stored model doesn't need it."""

from typing import Any

import lightgbm
import numpy as np

from seqmine.kernels.arrays import Array, Bools
from seqmine.prediction.features.matrix import COUNT, HUNCH, PLAIN_FEATURES, SMOOTH_FEATURES, TRAITS
from seqmine.prediction.model.forest import Forest, Singles, add_trees, forest_of
from seqmine.prediction.model.ranker import (
    LEAST_SLOPE,
    Ranker,
    calibrating_features,
    pattern_features,
    plain_scores,
)
from seqmine.prediction.model.regression import fit_regression
from seqmine.prediction.model.training_set import Lessons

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
    "max_delta_step": 4,  # A leaf of hits that were thought very unlikely would overshoot.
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
    "monotone_constraints": [1] + [0] * TRAITS,
}
_HUGE = 1e30


def fit_ranker(lessons: Lessons) -> Ranker:
    features, came, emphasis = lessons.features, lessons.came, lessons.emphasis.copy()
    for kind in (came, ~came):
        emphasis[kind] *= kind.sum() / (emphasis[kind].sum() or 1)

    rows = ~lessons.by_patterns
    own, taught = (
        features.compress(rows, axis=1),
        (came[rows], emphasis[rows], (features[HUNCH] + lessons.offsets)[rows]),
    )
    plain = _boost(_PLAIN, own[PLAIN_FEATURES], *taught)
    regression = fit_regression(own[SMOOTH_FEATURES], own[COUNT] == 0, *taught)
    scores = plain_scores(plain, regression, features)

    own = pattern_features(features, scores)
    patterned = _boost(_PATTERNED, own, came, emphasis, scores + lessons.offsets)
    scores = add_trees(patterned, own, scores)

    own = calibrating_features(features, scores, np.arange(len(came)))
    return Ranker(
        plain, regression, patterned, _boost(_CALIBRATOR, own, came, lessons.weights, LEAST_SLOPE * scores)
    )


def _boost(
    parameters: dict[str, Any], features: Singles, came: Bools, weights: Array, log_odds: Array
) -> Forest:
    """Trees to add to the log odds. The first also holds the constant that puts them at the right level."""
    level = np.log((weights[came].sum() + 1) / ((weights * np.exp(log_odds))[~came].sum() + 1))
    finite = np.fmin(np.fmax(features, -_HUGE), _HUGE)
    rows = lightgbm.Dataset(finite.T, came, weight=weights, init_score=log_odds + level)
    forest = forest_of(lightgbm.train(parameters, rows).dump_model())
    forest.leaves[0] += level
    return forest
