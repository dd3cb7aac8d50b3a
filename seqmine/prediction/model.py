"""The default predictor: boosted trees that rank a customer's candidates, and more that calibrate them."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from seqmine.arrays import Array, Bools, Floats
from seqmine.errors import InputError
from seqmine.prediction.evidence import gather_clues, tally_clues, weigh_clues
from seqmine.prediction.features import TRAITS, Described, Describer
from seqmine.prediction.knowledge import recent_period, study
from seqmine.prediction.lessons import Lessons, gather_lessons
from seqmine.prediction.moments import only_items
from seqmine.prediction.neighbours import Neighbours
from seqmine.progress import activity
from seqmine.resources import Resources
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, patterns_of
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
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 20,
    "monotone_constraints": [1] + [0] * TRAITS,
}
_MOST_TREES, _PATIENCE, _CALIBRATING_TREES = 150, 10, 60
_LEAST_SLOPE = 0.5
"""The calibrator adds a rising function to this much of the score, so it can temper but never reorder."""
_SMALL_BASKET_EMPHASIS = 0.75
"""An item that is all of a small basket matters more than one of fifty."""


@dataclass(frozen=True)
class Model:
    describer: Describer
    ranker: lightgbm.Booster
    calibrator: lightgbm.Booster

    def scores(self, described: Described) -> Floats:
        return _raw(self.ranker, described.features)

    def probabilities(self, features: Array, scores: Floats) -> Floats:
        """The chance of being in the next basket. For one customer it rises with the score."""
        chances: Floats = expit(_LEAST_SLOPE * scores + _raw(self.calibrator, _context(features, scores)))
        return chances


def fit_model(
    sequences: Sequences, sample: Histories, patterns: CodedPatterns | None, settings: Settings, wanted: Bools
) -> Model:
    """Fit on a sample of the sequences. `wanted` flags the items to use, and may cover further ones.

    With `None` for the patterns, the Markov chain's two-step patterns are left out as well.
    """
    sample, items = only_items(sample, wanted), len(wanted)
    if not len(sample.items):
        raise InputError("There is nothing to learn from: --include and --exclude leave no item.")
    gaps, resources = sequences.clock.gaps(settings), Resources.of(settings)
    recent = recent_period(sequences.clock, sequences.period)
    beginnings = sample.times[sample.basket_starts[:-1]]
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(beginnings))
    clues = gather_clues(patterns or patterns_of([]), items)

    tallies = tally_clues(clues, sample, gaps, resources)
    # A clue that was not yet frequent is known only thanks to later baskets, and would give them away.
    least = min(tallies[0, clues.nodes], default=0)

    def describer_at(past: Histories, now: int) -> Describer:
        knowledge = study(past, items, now, recent, resources)
        if patterns is None:
            knowledge = knowledge._replace(
                followers=Neighbours(np.empty((items, 0), np.int32), np.empty((items, 0)))
            )
        counted = tallies if past is sample else tally_clues(clues, past, gaps, resources)
        evidence = weigh_clues(clues, counted, knowledge.facts, least)
        return Describer(knowledge, clues, evidence, gaps, calendar)

    activity.debug("Describing earlier baskets")
    lessons = gather_lessons(sample, calendar, describer_at, resources)
    if lessons is None or not len(lessons.came):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    return Model(describer_at(sample, sequences.period[1]), *_fit_trees(lessons, resources))


def _fit_trees(lessons: Lessons, resources: Resources) -> tuple[lightgbm.Booster, lightgbm.Booster]:
    """A trial ranker is tested on the latest fold. That gives the number of trees, and what to calibrate.

    The real ranker grows meanwhile on another thread, and any trees beyond that number are dropped.
    """
    features, came = lessons.features, lessons.came
    weights = lessons.weights / lessons.weights.min()
    emphasis = np.ones(len(came))
    if came.any():
        emphasis[came] = lessons.next_sizes[came] ** -_SMALL_BASKET_EMPHASIS
        emphasis[came] /= emphasis[came].mean()
    kept = lessons.folds == 0
    # One basket can be a customer's next after several cutoffs, and the trial must not have seen it.
    taught = ~np.isin(lessons.next_baskets, lessons.next_baskets[kept])
    if not (came[kept].any() and came[taught].any()):
        kept = taught = np.ones_like(kept)

    everything = lightgbm.Dataset(features, came, weight=weights * emphasis, params=_RANKER)
    earlier, latest = (
        everything.subset(np.flatnonzero(rows).tolist()).construct() for rows in (taught, kept)
    )
    trees = _MOST_TREES

    def calibrate() -> lightgbm.Booster:
        nonlocal trees
        stopping = lightgbm.early_stopping(_PATIENCE, verbose=False)
        trial = lightgbm.train(_RANKER, earlier, _MOST_TREES, [latest], callbacks=[stopping])
        trees, scores = max(trial.best_iteration, 1), _raw(trial, features[kept])
        errors = lightgbm.Dataset(
            _context(features[kept], scores),
            came[kept],
            weight=weights[kept],
            init_score=_LEAST_SLOPE * scores,
        )
        return lightgbm.train(_CALIBRATOR, errors, _CALIBRATING_TREES)

    def rank() -> lightgbm.Booster:
        growing, grown = lightgbm.Booster(_RANKER, everything), 0
        while grown < trees:
            growing.update()
            grown += 1
        return growing

    calibrator, ranker = resources.map(lambda fit: fit(), [calibrate, rank])
    return lightgbm.Booster(model_str=ranker.model_to_string(num_iteration=trees)), calibrator


def _context(features: Array, scores: Floats) -> Floats:
    return np.column_stack([scores, features[:, :TRAITS]])


def _raw(trees: lightgbm.Booster, features: Array) -> Floats:
    if not len(features):
        return np.empty(0)
    return np.asarray(trees.predict(features, raw_score=True, num_threads=1))
