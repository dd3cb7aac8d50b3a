"""Examples to fit on: moments in the past, described with only what was known then."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Bools, Floats, groups_of
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import ballot_for
from seqmine.prediction.features.matrix import HUNCH, USUAL_SIZE, describe
from seqmine.prediction.features.signals import Describer
from seqmine.prediction.model.forest import Singles
from seqmine.prediction.moments import (
    Moments,
    came_next,
    entries_known,
    known_at,
    moments_after,
    next_items,
    split_moments,
    stops_after,
    take_customers,
)
from seqmine.sequences.model import Histories

_CUTOFF_QUANTILES = (0.9, 0.8, 0.7, 0.6)
_MOMENTS_A_CUTOFF = 2_500
_ENTRIES_A_CUTOFF = 3_000_000
_HITS_A_CUTOFF, _MISSES_A_CUTOFF = 12_000, 18_000
"""Most candidates plainly won't come. A sample that favours the others teaches as much as all of them."""
_SMALL_BASKET_EMPHASIS = 0.4
"""An item that is all of a small basket matters more than one of fifty."""

_Cutoff = tuple[Histories, int, Moments]
"""The past, its last time, and the moments to predict from it, with the most useful first."""


class Lessons(NamedTuple):
    """A sample of the moments' candidates. Each array has a last axis of (rows)."""

    features: Singles
    came: Bools
    """Whether the item was in the next basket."""
    weights: Floats
    """How many candidates the row stands for."""
    emphasis: Floats
    """Its weight in ranking."""
    offsets: Floats
    """Log odds that ranking need not explain: those of an unusually large next basket, and of the sampling."""
    by_patterns: Bools
    """Whether only patterns made it a candidate."""


def gather_lessons(
    histories: Histories,
    calendar: bool,
    describer_at: Callable[[Histories, int], Describer],
    resources: Resources,
) -> Lessons | None:
    """`describer_at(past, now)` studies earlier baskets. None if no basket comes after another."""

    def replay(cutoff: _Cutoff) -> list[Lessons]:
        past, now, moments = cutoff
        within = np.cumsum(entries_known(histories, moments.customers, moments.stops)) <= _ENTRIES_A_CUTOFF
        moments = moments.take(slice(max(1, min(_MOMENTS_A_CUTOFF, int(within.sum())))))
        teach = partial(_teach, histories, describer_at(past, now), len(moments.stops))
        return resources.map(teach, split_moments(histories, moments))

    cutoffs = (_by_date if calendar else _by_customer)(histories, np.random.default_rng(0))
    parts = list(chain.from_iterable(resources.map(replay, cutoffs)))
    return (
        Lessons(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))) if parts else None
    )


def _teach(histories: Histories, describer: Describer, total: int, moments: Moments) -> Lessons:
    """The lessons of some of a cutoff's `total` moments."""
    known = known_at(histories, moments.customers, moments.stops)
    found, features = describe(known, moments.now, describer, ballot_for(top=1))
    owners, share = groups_of(found.starts), len(moments.stops) / total
    came, own = came_next(next_items(histories, moments), owners, found.items), found.signals
    sizes = np.maximum(histories.item_starts[moments.stops + 1] - histories.item_starts[moments.stops], 1)
    emphasis = (sizes**-_SMALL_BASKET_EMPHASIS)[owners]
    hit_chances = _chances(emphasis, came, _HITS_A_CUTOFF * share)
    led = np.maximum(own[signals.LEADER_CHANCE] - own[signals.POPULARITY], 0)
    appeal = np.sqrt(np.exp(2 * features[HUNCH]) + own[signals.OPEN_IMMEDIACY] + led, dtype=np.float64)
    miss_chances = _chances(appeal, ~came, _MISSES_A_CUTOFF * share)
    chances = np.where(came, hit_chances, miss_chances)
    luck = np.random.default_rng([moments.stops[0], describer.knowledge.now % 2**32]).random(len(came))
    rows = np.flatnonzero(luck < chances)

    weights = known.weights[owners[rows]] / histories.weights.min()
    usual = np.nan_to_num(features[USUAL_SIZE, rows], nan=len(histories.items) / len(histories.times))
    return Lessons(
        features.take(rows, axis=1),
        came[rows],
        weights / chances[rows],
        weights * emphasis[rows] / np.where(came[rows], hit_chances[rows], 1),
        np.log(sizes[owners[rows]] / np.maximum(usual, 1) / miss_chances[rows]),
        found.by_patterns[rows],
    )


def _chances(appeal: Floats, among: Bools, wanted: float) -> Array:
    """Of sampling each row, in proportion to its appeal, so as to get at most about `wanted` of those `among`."""
    return np.minimum(appeal * wanted / (appeal[among].sum() or 1.0), 1)


def _by_date(histories: Histories, random: np.random.Generator) -> Iterator[_Cutoff]:
    """Known customers' first baskets after a cutoff are the most useful, since a real prediction is of those.

    A few strangers teach what to say of an unknown customer, and later steps fill up.
    """
    until = last = histories.times.max()
    earlier = histories.times[histories.times < last]
    if not len(earlier):
        return
    cutoffs = np.minimum(np.quantile(histories.times, _CUTOFF_QUANTILES, method="lower"), earlier.max())
    for cutoff in np.unique(cutoffs)[::-1].tolist():
        moments, first = moments_after(histories, cutoff)
        stranger = moments.stops == histories.basket_starts[moments.customers]
        luck = random.random(len(first))
        order = np.argsort(luck + np.where(stranger, luck > 0.2, ~first), kind="stable")
        order = order[((first & ~stranger) | (histories.times[moments.stops] <= until))[order]]
        stops = stops_after(histories, cutoff)
        present = np.flatnonzero(stops > histories.basket_starts[:-1])
        yield known_at(histories, present, stops[present]), cutoff, moments.take(order)
        until = cutoff


def _by_customer(histories: Histories, random: np.random.Generator) -> Iterator[_Cutoff]:
    """Without a shared calendar, each quarter of the customers is predicted from the others."""
    owners = groups_of(histories.basket_starts).astype(np.int64)
    everyone, folds = np.arange(len(histories.weights)), len(_CUTOFF_QUANTILES)
    for fold in range(min(folds, len(everyone))):
        stops = random.permutation(np.flatnonzero(owners % folds == fold))
        others = take_customers(histories, everyone[everyone % folds != fold])
        yield others, int(histories.times.max()), Moments(owners[stops], stops, np.zeros_like(stops))
