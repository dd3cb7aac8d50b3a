"""The training set: labelled candidates at past prediction points, with features from what was known then."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Bools, Float32s, Floats, Words, groups_of
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import NO_ITEMS, model_quota
from seqmine.prediction.features.matrix import INITIAL_SCORE, USUAL_SIZE, build_features
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.cutoffs import Cutoff
from seqmine.prediction.points import before_stops, labels_of, outcome_keys, split_points
from seqmine.sequences.customers import as_uniform, draw, known_at
from seqmine.sequences.model import Histories

_POSITIVES_A_CUTOFF, _NEGATIVES_A_CUTOFF = 12_000, 18_000
"""Most candidates are easy negatives. Sampling in favour of the hard ones loses little."""
_BASKET_SIZE_EXPONENT = 0.4
"""An item that is all of a small basket matters more than one of fifty."""
_JITTER = 0.2
"""Training features are off by up to this share. Else the trees tell the cutoffs apart by an item's exact figures."""
_RANDOM_CANDIDATES = 3
"""With a horizon, some items are candidates for no reason, as a `--target` is for most customers."""


class TrainingSet(NamedTuple):
    """A sample of the points' candidates. Each array has a last axis of (rows)."""

    features: Float32s
    labels: Bools
    """Whether the item was in the next basket, or was bought within the horizon."""
    weights: Floats
    """Sample weights: how many candidates the row stands for."""
    ranking_weights: Floats
    """The sample weights that the ranking is fitted with."""
    offsets: Floats
    """Log odds that ranking need not explain: those of an unusually large next basket, and of the sampling."""


def build_training_sets(
    histories: Histories,
    cutoffs: Sequence[Cutoff],
    context_at: Callable[[Histories, int, Resources], FeatureContext],
    workers: Workers,
) -> list[TrainingSet]:
    """One set that depends on no pattern, and one that does; or none, if there is no point.

    `context_at(past, now, resources)` counts the statistics of earlier baskets.
    """
    return _joined(workers.each(partial(_replay, histories, context_at), cutoffs))


def _replay(
    histories: Histories,
    context_at: Callable[[Histories, int, Resources], FeatureContext],
    cutoff: Cutoff,
    resources: Resources,
) -> list[TrainingSet]:
    context = context_at(before_stops(histories, cutoff.stops)[0], cutoff.now, resources)
    label = partial(_label_rows, histories, context, cutoff)
    return _joined(resources.map(label, split_points(histories, cutoff.points)))


def _joined(parts: list[list[TrainingSet]]) -> list[TrainingSet]:
    return [
        TrainingSet(*(np.concatenate(column, axis=-1) for column in zip(*batches, strict=True)))
        for batches in zip(*filter(None, parts), strict=True)
    ]


def _label_rows(
    histories: Histories, context: FeatureContext, cutoff: Cutoff, batch: slice
) -> list[TrainingSet]:
    """Each set's rows for some of a cutoff's points."""
    points = cutoff.points.take(batch)
    known = known_at(histories, points.customers, points.stops)
    sold = np.flatnonzero(context.statistics.features.popularity).astype(np.int32)
    included = (
        sold[np.argsort(draw(sold.astype(np.uint64), batch.start))[:_RANDOM_CANDIDATES]]
        if context.horizon
        else NO_ITEMS
    )
    found, features = build_features(known, points.now, context, model_quota(1, included))
    owners, share = groups_of(found.starts), len(points.stops) / len(cutoff.points.stops)
    labels, own = labels_of(outcome_keys(histories, points), owners, found.items), found.signals
    seeds = draw(cutoff.seeds[batch][owners], found.items)
    weights = (known.weights * cutoff.weights[batch])[owners] / histories.weights.min()
    sizes = np.maximum(histories.item_starts[points.ends] - histories.item_starts[points.stops], 1)[owners]
    # Within a horizon, how much the customer buys is part of what is predicted.
    by_size = sizes ** (0.0 if context.horizon else -_BASKET_SIZE_EXPONENT)

    def sample(allowed: Bools, rough_chances: Array, jitter: float = 0) -> TrainingSet:
        positive_rates = _sampling_rates(by_size, labels & allowed, _POSITIVES_A_CUTOFF * share)
        importance = np.sqrt(rough_chances, dtype=np.float64)
        negative_rates = _sampling_rates(importance, ~labels & allowed, _NEGATIVES_A_CUTOFF * share)
        rates = np.where(labels, positive_rates, negative_rates)
        rows = np.flatnonzero(allowed & (as_uniform(seeds) < rates))
        if context.horizon:
            ranking_weights, odds = weights, positive_rates / negative_rates
        else:
            usual = np.nan_to_num(features[USUAL_SIZE], nan=len(histories.items) / len(histories.times))
            ranking_weights = weights * by_size / np.where(labels, positive_rates, 1)
            odds = sizes / np.maximum(usual, 1) / negative_rates
        return TrainingSet(
            features=_jittered(features.take(rows, axis=1), seeds[rows], jitter),
            labels=labels[rows],
            weights=weights[rows] / rates[rows],
            ranking_weights=ranking_weights[rows],
            offsets=np.log(odds[rows]),
        )

    rough = np.exp(2 * features[INITIAL_SCORE]) + np.maximum(
        own[signals.BEST_MARKOV] - own[signals.POPULARITY], 0
    )
    return [
        sample(~found.by_patterns, rough, _JITTER),
        sample(np.ones_like(labels), rough + own[signals.OPEN_NEXT_RATE]),
    ]


def _jittered(features: Float32s, seeds: Words, jitter: float) -> Float32s:
    """Changes the `features`, all but the initial score."""
    for number, values in enumerate(features):
        if jitter and number != INITIAL_SCORE:
            values *= 1 + jitter * (2 * as_uniform(draw(seeds, number)) - 1)
    return features


def _sampling_rates(importance: Floats, among: Bools, wanted: float) -> Array:
    """Of sampling each row, in proportion to its importance, so as to get at most about `wanted` of those `among`."""
    return np.minimum(importance * wanted / (importance[among].sum() or 1.0), 1)
