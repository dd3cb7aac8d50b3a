"""The training set: labelled candidates at past prediction points, with features from what was known then."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Bools, Float32s, Floats, groups_of
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import model_quota
from seqmine.prediction.features.matrix import INITIAL_SCORE, USUAL_SIZE, build_features
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.points import (
    PredictionPoints,
    before_stops,
    entries_known,
    known_at,
    labels_of,
    outcome_keys,
    points_after,
    split_points,
    stops_after,
    take_customers,
)
from seqmine.sequences.model import Histories

_CUTOFF_QUANTILES = (0.9, 0.8, 0.7, 0.6)
_POINTS_A_CUTOFF = 2_500
_ENTRIES_A_CUTOFF = 3_000_000
_POSITIVES_A_CUTOFF, _NEGATIVES_A_CUTOFF = 12_000, 18_000
"""Most candidates are easy negatives. Sampling in favour of the hard ones loses little."""
_BASKET_SIZE_EXPONENT = 0.4
"""An item that is all of a small basket matters more than one of fifty."""

_Cutoff = tuple[Histories, int, PredictionPoints]
"""The past, its last time, and the points to predict from it, with the most useful first."""


class TrainingSet(NamedTuple):
    """A sample of the points' candidates. Each array has a last axis of (rows)."""

    features: Float32s
    labels: Bools
    """Whether the item was in the next basket."""
    weights: Floats
    """Sample weights: how many candidates the row stands for."""
    ranking_weights: Floats
    """The sample weights that the ranking is fitted with."""
    offsets: Floats
    """Log odds that ranking need not explain: those of an unusually large next basket, and of the sampling."""
    by_patterns: Bools
    """Whether only patterns made it a candidate."""


def build_training_set(
    histories: Histories,
    calendar: bool,
    context_at: Callable[[Histories, int], FeatureContext],
    resources: Resources,
) -> TrainingSet | None:
    """`context_at(past, now)` counts the statistics of earlier baskets. None if no basket comes after another."""

    def replay(cutoff: _Cutoff) -> list[TrainingSet]:
        past, now, points = cutoff
        within = np.cumsum(entries_known(histories, points.customers, points.stops)) <= _ENTRIES_A_CUTOFF
        points = points.take(slice(max(1, min(_POINTS_A_CUTOFF, int(within.sum())))))
        label = partial(_label_rows, histories, context_at(past, now), len(points.stops))
        return resources.map(label, split_points(histories, points))

    cutoffs = (_by_date if calendar else _by_customer)(histories, np.random.default_rng(0))
    parts = list(chain.from_iterable(resources.map(replay, cutoffs)))
    return (
        TrainingSet(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))
        if parts
        else None
    )


def _label_rows(
    histories: Histories, context: FeatureContext, total: int, points: PredictionPoints
) -> TrainingSet:
    """The rows of some of a cutoff's `total` points."""
    known = known_at(histories, points.customers, points.stops)
    found, features = build_features(known, points.now, context, model_quota(top=1))
    owners, share = groups_of(found.starts), len(points.stops) / total
    labels, own = labels_of(outcome_keys(histories, points), owners, found.items), found.signals
    sizes = np.maximum(histories.item_starts[points.stops + 1] - histories.item_starts[points.stops], 1)
    ranking_weights = (sizes**-_BASKET_SIZE_EXPONENT)[owners]
    positive_rates = _sampling_rates(ranking_weights, labels, _POSITIVES_A_CUTOFF * share)
    markov_gain = np.maximum(own[signals.BEST_MARKOV] - own[signals.POPULARITY], 0)
    importance = np.sqrt(
        np.exp(2 * features[INITIAL_SCORE]) + own[signals.OPEN_NEXT_RATE] + markov_gain, dtype=np.float64
    )
    negative_rates = _sampling_rates(importance, ~labels, _NEGATIVES_A_CUTOFF * share)
    rates = np.where(labels, positive_rates, negative_rates)
    draws = np.random.default_rng([points.stops[0], context.statistics.now % 2**32]).random(len(labels))
    rows = np.flatnonzero(draws < rates)

    weights = known.weights[owners[rows]] / histories.weights.min()
    usual = np.nan_to_num(features[USUAL_SIZE, rows], nan=len(histories.items) / len(histories.times))
    return TrainingSet(
        features=features.take(rows, axis=1),
        labels=labels[rows],
        weights=weights / rates[rows],
        ranking_weights=weights * ranking_weights[rows] / np.where(labels[rows], positive_rates[rows], 1),
        offsets=np.log(sizes[owners[rows]] / np.maximum(usual, 1) / negative_rates[rows]),
        by_patterns=found.by_patterns[rows],
    )


def _sampling_rates(importance: Floats, among: Bools, wanted: float) -> Array:
    """Of sampling each row, in proportion to its importance, so as to get at most about `wanted` of those `among`."""
    return np.minimum(importance * wanted / (importance[among].sum() or 1.0), 1)


def _by_date(histories: Histories, random: np.random.Generator) -> Iterator[_Cutoff]:
    """Known customers' first baskets after a cutoff are the most useful, since a real prediction is of those.

    A few customers' very first baskets cover those with no history, and later baskets fill the rest.
    """
    until = last = histories.times.max()
    earlier = histories.times[histories.times < last]
    if not len(earlier):
        return
    cutoffs = np.minimum(np.quantile(histories.times, _CUTOFF_QUANTILES, method="lower"), earlier.max())
    for cutoff in np.unique(cutoffs)[::-1].tolist():
        points, first = points_after(histories, cutoff)
        unseen = points.stops == histories.basket_starts[points.customers]
        draws = random.random(len(first))
        order = np.argsort(draws + np.where(unseen, draws > 0.2, ~first), kind="stable")
        order = order[((first & ~unseen) | (histories.times[points.stops] <= until))[order]]
        yield before_stops(histories, stops_after(histories, cutoff))[0], cutoff, points.take(order)
        until = cutoff


def _by_customer(histories: Histories, random: np.random.Generator) -> Iterator[_Cutoff]:
    """Without a shared calendar, each quarter of the customers is predicted from the others."""
    owners = groups_of(histories.basket_starts).astype(np.int64)
    everyone, folds = np.arange(len(histories.weights)), len(_CUTOFF_QUANTILES)
    for fold in range(min(folds, len(everyone))):
        stops = random.permutation(np.flatnonzero(owners % folds == fold))
        others = take_customers(histories, everyone[everyone % folds != fold])
        yield (
            others,
            int(histories.times.max()),
            PredictionPoints(customers=owners[stops], stops=stops, now=np.zeros_like(stops)),
        )
