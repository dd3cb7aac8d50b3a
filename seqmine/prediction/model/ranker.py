"""The fitted default predictor: plain arrays that rank a customer's candidates and give their chances."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats, Int64s
from seqmine.prediction.features.matrix import (
    COUNT,
    HUNCH,
    PATTERN_FEATURES,
    PLAIN_FEATURES,
    SMOOTH_FEATURES,
    TRAITS,
)
from seqmine.prediction.features.signals import Describer
from seqmine.prediction.model.forest import Forest, Singles, add_trees
from seqmine.prediction.model.regression import Regression
from seqmine.settings import Gaps

MODEL_OPTIONS = {"include", "exclude", *Gaps.model_fields}
"""The settings that a model depends on, beside the sequences and patterns."""
LEAST_SLOPE = 0.5
"""The calibrator adds a rising function to this much of the score, so it can temper but never reorder."""
_REGRESSION_SHARE = 0.4


class Ranker(NamedTuple):
    """Each stage corrects the one before, starting from the `HUNCH`."""

    plain: Forest
    """Reads no `PATTERN_FEATURES`."""
    regression: Regression
    """Averaged with that."""
    patterned: Forest
    """Reads only those, and the score so far."""
    calibrator: Forest

    def scores(self, features: Singles) -> Singles:
        return self.with_patterns(features, self.scores_without_patterns(features))

    def with_patterns(self, features: Singles, plain: Singles) -> Singles:
        return add_trees(self.patterned, pattern_features(features, plain), plain)

    def scores_without_patterns(self, features: Singles) -> Singles:
        return plain_scores(self.plain, self.regression, features)

    def probabilities(self, features: Singles, scores: Singles, rows: Int64s) -> Floats:
        """These rows' chances of being in the next basket. For one customer they rise with the score."""
        context = calibrating_features(features, scores, rows)
        log_odds = add_trees(self.calibrator, context, LEAST_SLOPE * context[0])
        chances: Floats = 1 / (1 + np.exp(-log_odds.astype(np.float64)))
        return chances


class Model(NamedTuple):
    describer: Describer
    ranker: Ranker
    waits: Floats
    """(clues) The time within which three in four went on to the item. NaN if the clue is never a reason."""


def plain_scores(trees: Forest, regression: Regression, features: Singles) -> Singles:
    by_trees = add_trees(trees, features[PLAIN_FEATURES], features[HUNCH])
    by_regression = features[HUNCH] + regression.log_odds(features[SMOOTH_FEATURES], features[COUNT] == 0)
    scores: Singles = by_trees + _REGRESSION_SHARE * (by_regression - by_trees)
    return scores


def calibrating_features(features: Singles, scores: Singles, rows: Int64s) -> Singles:
    return np.vstack([scores[rows], features[:TRAITS].take(rows, axis=1)])


def pattern_features(features: Singles, scores: Singles) -> Singles:
    return np.vstack([scores, features[PATTERN_FEATURES]])
