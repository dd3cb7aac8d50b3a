"""The default predictor: boosted trees that rank a customer's candidates, and more that calibrate them."""

import logging
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from seqmine.arrays import Array, Floats
from seqmine.errors import InputError
from seqmine.prediction.evidence import gather_clues, weigh_clues
from seqmine.prediction.features import TRAITS, Described, Describer
from seqmine.prediction.knowledge import recent_period, study
from seqmine.prediction.lessons import Lessons, gather_lessons
from seqmine.resources import Resources
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings import Settings

# One thread, since sums made by several depend on how many there are.
_SHARED: dict[str, Any] = {
    "objective": "binary",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
    "seed": 0,
}
_RANKER = _SHARED | {
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 20,
    "lambda_l2": 20,
    "max_bin": 63,
    "feature_fraction": 0.5,
}
_CALIBRATOR = _SHARED | {
    "learning_rate": 0.2,
    "num_leaves": 6,
    "min_sum_hessian_in_leaf": 20,
    "lambda_l2": 20,
    "monotone_constraints": [1] + [0] * TRAITS,
}
_MOST_TREES, _PATIENCE, _CALIBRATING_TREES = 200, 15, 40
_ONE_CUSTOMER_IN = 6
"""This share of the customers is kept from the ranker, to stop it and to calibrate it."""
_SMALL_BASKET_EMPHASIS = 0.75
"""An item that is all of a small basket matters more than one of fifty."""

activity = logging.getLogger("seqmine.activity")


@dataclass(frozen=True)
class Model:
    describer: Describer
    ranker: lightgbm.Booster
    calibrator: lightgbm.Booster

    def scores(self, described: Described) -> Floats:
        return _raw(self.ranker, described.features)

    def probabilities(self, features: Array, scores: Floats) -> Floats:
        """The chance of being in the next basket. For one customer it rises with the score."""
        chances: Floats = expit(scores + _raw(self.calibrator, _context(features, scores)))
        return chances


def fit_model(
    sequences: Sequences, sample: Histories, patterns: CodedPatterns, settings: Settings, items: int
) -> Model:
    """Fit on a sample of the sequences. `items` may count further items, which they don't have."""
    gaps, resources = sequences.clock.gaps(settings), Resources.of(settings)
    recent = recent_period(sequences.clock, sequences.period)
    beginnings = sample.times[sample.basket_starts[:-1]]
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(beginnings))
    clues = gather_clues(patterns, items)

    def describer_at(past: Histories, now: int) -> Describer:
        knowledge = study(past, items, now, recent, resources)
        evidence = weigh_clues(clues, past, gaps, knowledge.facts.buyers, 1)
        return Describer(knowledge, clues, evidence, gaps, calendar)

    activity.debug("Describing earlier baskets")
    lessons = gather_lessons(sample, calendar, describer_at)
    if lessons is None or not len(lessons.came):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    return Model(describer_at(sample, sequences.period[1]), *_fit_trees(lessons))


def _fit_trees(lessons: Lessons) -> tuple[lightgbm.Booster, lightgbm.Booster]:
    features, came = lessons.features, lessons.came
    weights = lessons.weights / lessons.weights.min()
    emphasis = np.ones(len(came))
    if came.any():
        emphasis[came] = lessons.next_sizes[came] ** -_SMALL_BASKET_EMPHASIS
        emphasis[came] /= emphasis[came].mean()
    kept = lessons.customers % _ONE_CUSTOMER_IN == _ONE_CUSTOMER_IN - 1
    taught = ~kept
    if not (came[kept].any() and came[taught].any()):
        kept = taught = np.ones_like(kept)

    def emphasised(rows: Array) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[rows], came[rows], weight=(weights * emphasis)[rows])

    stopping = lightgbm.early_stopping(_PATIENCE, verbose=False)
    ranker = lightgbm.train(
        _RANKER, emphasised(taught), _MOST_TREES, [emphasised(kept)], callbacks=[stopping]
    )
    scores = _raw(ranker, features[kept])
    misses = lightgbm.Dataset(
        _context(features[kept], scores), came[kept], weight=weights[kept], init_score=scores
    )
    return ranker, lightgbm.train(_CALIBRATOR, misses, _CALIBRATING_TREES)


def _context(features: Array, scores: Floats) -> Floats:
    return np.column_stack([scores, features[:, :TRAITS]])


def _raw(trees: lightgbm.Booster, features: Array) -> Floats:
    if not len(features):
        return np.empty(0)
    return np.asarray(trees.predict(features, raw_score=True, num_threads=1))
