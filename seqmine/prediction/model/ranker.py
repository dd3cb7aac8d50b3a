"""The fitted default predictor: plain arrays that rank a customer's candidates and give their chances."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels import elementary
from seqmine.kernels.arrays import Float32s, Floats
from seqmine.prediction.features.matrix import (
    CUSTOMER_FEATURES,
    INITIAL_SCORE,
    PATTERN_FEATURES,
    PLAIN_FEATURES,
)
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.forest import Forest, add_trees


class Ranker(NamedTuple):
    """Three boosted forests. Each corrects the one before, starting from the `INITIAL_SCORE`."""

    plain: Forest
    """Reads no `PATTERN_FEATURES`."""
    patterned: Forest
    """Reads only those, and the score so far."""
    calibrator: Forest
    """Turns a score into a probability, given the customer's features."""
    slope: float
    """The calibrator's trees are added to this much of the score."""

    def scores(self, features: Float32s) -> Float32s:
        plain = plain_scores(self.plain, features)
        return add_trees(self.patterned, pattern_features(features, plain), plain)

    def probabilities(self, features: Float32s, scores: Float32s) -> Floats:
        """The rows' chances of being bought. For one customer they rise with the score."""
        context = calibrating_features(features, scores)
        log_odds = add_trees(self.calibrator, context, self.slope * context[0])
        return 1 / (1 + elementary.exp(-log_odds))


class NextItemModel(NamedTuple):
    context: FeatureContext
    ranker: Ranker
    waits: Floats
    """(rules) The time within which three in four went on to the item. NaN if the rule is never a reason."""
    usual_gaps: Floats
    """(items) For due dates, in recent periods. Empty without a horizon."""


def plain_scores(trees: Forest, features: Float32s) -> Float32s:
    return add_trees(trees, features[PLAIN_FEATURES], features[INITIAL_SCORE])


def calibrating_features(features: Float32s, scores: Float32s) -> Float32s:
    """Only the first `CUSTOMER_FEATURES` need be given."""
    return np.vstack([scores, features[:CUSTOMER_FEATURES]])


def pattern_features(features: Float32s, scores: Float32s) -> Float32s:
    return np.vstack([scores, features[PATTERN_FEATURES]])
