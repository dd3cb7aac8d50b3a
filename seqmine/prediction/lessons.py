"""Examples to fit on: moments in the past, described with only what was known then."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.arrays import Bools, Floats, Int32s, Int64s, groups_of
from seqmine.prediction.features import Described, Describer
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
from seqmine.resources import Resources
from seqmine.sequences.model import Histories

_CUTOFF_QUANTILES = (0.9, 0.8, 0.7, 0.6)
_ROWS_A_CUTOFF = 300_000
_USUAL_CANDIDATES = 150
_MOMENTS_A_CUTOFF = 8_000
_ENTRIES_A_CUTOFF = 10_000_000
_NEW_MISSES_KEPT = 0.3
"""Most rows are new items that did not come. A share of them, weighted up, teaches as much."""


class Lessons(NamedTuple):
    features: NDArray[np.float32]
    came: Bools
    """(rows) Whether the item was in the next basket."""
    weights: Floats
    folds: Int32s
    """(rows) Which cutoff, counting back from the latest, or which quarter of the customers."""
    next_baskets: Int64s
    next_sizes: Int64s
    """(rows) The number of items in the next basket."""


def gather_lessons(
    histories: Histories,
    calendar: bool,
    describer_at: Callable[[Histories, int], Describer],
    resources: Resources,
) -> Lessons | None:
    """`describer_at(past, now)` studies earlier baskets. None if no basket comes after another."""
    random = np.random.default_rng(0)
    items = len(np.unique(histories.items))
    most = min(_MOMENTS_A_CUTOFF, _ROWS_A_CUTOFF // min(items, _USUAL_CANDIDATES))
    parts = []
    for fold, (past, now, moments) in enumerate((_by_date if calendar else _by_customer)(histories, random)):
        within = np.cumsum(entries_known(histories, moments.customers, moments.stops)) <= _ENTRIES_A_CUTOFF
        moments = moments.take(slice(max(1, min(most, int(within.sum())))))
        batches = split_moments(histories, moments)
        described = resources.map(partial(_describe, describer_at(past, now), histories), batches)
        for batch, rows in zip(batches, described, strict=True):
            parts.append(_label(histories, batch, rows, fold, items, random))
    resources.require(2 * sum(part.features.nbytes for part in parts), "Fitting the model")
    return Lessons(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _describe(describer: Describer, histories: Histories, moments: Moments) -> Described:
    return describer.describe(known_at(histories, moments.customers, moments.stops), moments.now, top=1)


def _by_date(histories: Histories, random: np.random.Generator) -> Iterator[tuple[Histories, int, Moments]]:
    """For each of some cutoffs: the past, and the moments after it with the most useful first.

    Those are known customers' first baskets after the cutoff, as a real prediction is. A few strangers teach
    what to say of an unknown customer, and later steps fill up.
    """
    until, last = histories.times.max(), histories.times.max()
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


def _by_customer(
    histories: Histories, random: np.random.Generator
) -> Iterator[tuple[Histories, int, Moments]]:
    """Without a shared calendar, each quarter of the customers is predicted from the others."""
    owners = groups_of(histories.basket_starts).astype(np.int64)
    everyone, folds = np.arange(len(histories.weights)), len(_CUTOFF_QUANTILES)
    for fold in range(min(folds, len(everyone))):
        stops = random.permutation(np.flatnonzero(owners % folds == fold))
        others = take_customers(histories, everyone[everyone % folds != fold])
        yield others, int(histories.times.max()), Moments(owners[stops], stops, np.zeros_like(stops))


def _label(
    histories: Histories,
    moments: Moments,
    described: Described,
    fold: int,
    items: int,
    random: np.random.Generator,
) -> Lessons:
    came = came_next(next_items(histories, moments), described.customers, described.items)
    chances = np.where(described.new & ~came & (items > _USUAL_CANDIDATES), _NEW_MISSES_KEPT, 1.0)
    kept = random.random(len(came)) < chances
    rows = moments.take(described.customers[kept])
    return Lessons(
        described.features[kept],
        came[kept],
        histories.weights[rows.customers] / chances[kept],
        np.full(len(rows.stops), fold, np.int32),
        rows.stops,
        histories.item_starts[rows.stops + 1] - histories.item_starts[rows.stops],
    )
