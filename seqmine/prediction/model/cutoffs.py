"""Where the training set's prediction points lie: at earlier cutoffs, or in folds of the customers.

Points are sampled by the `hashes` of their customers' ids, so one more customer leaves the others' as they were.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats, Int64s, Words, groups_of
from seqmine.prediction.points import (
    PredictionPoints,
    entries_known,
    last_time,
    points_after,
    points_within,
    stops_after,
)
from seqmine.sequences.customers import as_uniform, draw
from seqmine.sequences.model import Histories

_QUANTILES = (0.9, 0.8, 0.7, 0.6)
_FOLDS, _HORIZON_CUTOFFS = 4, 6
_MOST_POINTS, _MOST_ENTRIES = 2_500, 3_000_000
"""For one cutoff: the points, and the entries known at them."""


class Cutoff(NamedTuple):
    stops: Int64s
    """(customers) The features' statistics are counted from each one's baskets before this one."""
    now: int
    points: PredictionPoints
    weights: Floats
    """(points) How many points each stands for."""
    seeds: Words
    """(points) For sampling their candidates."""


def by_date(histories: Histories, hashes: Words) -> Iterator[Cutoff]:
    """Known customers' first baskets after a cutoff are the most useful, since a real prediction is of those.

    A few customers' very first baskets cover those with no history, and later baskets fill the rest.
    """
    until = last = histories.times.max()
    earlier = histories.times[histories.times < last]
    if not len(earlier):
        return
    cutoffs = np.minimum(np.quantile(histories.times, _QUANTILES, method="lower"), earlier.max())
    for number, cutoff in enumerate(np.unique(cutoffs)[::-1].tolist()):
        points, first = points_after(histories, cutoff)
        unseen = points.stops == histories.basket_starts[points.customers]
        seeds = _seeds(histories, hashes, points, number)
        draws = as_uniform(seeds)
        order = np.argsort(draws + np.where(unseen, draws > 0.2, ~first), kind="stable")
        order = order[((first & ~unseen) | (histories.times[points.stops] <= until))[order]]
        yield _first_that_fit(
            histories, stops_after(histories, cutoff), cutoff, points.take(order), seeds[order]
        )
        until = cutoff


def by_customer(histories: Histories, hashes: Words) -> Iterator[Cutoff]:
    """Without a shared calendar, each quarter of the customers is predicted from the others."""
    owners, folds = groups_of(histories.basket_starts).astype(np.int64), hashes % _FOLDS
    for fold in np.unique(folds).tolist():
        stops = np.flatnonzero(folds[owners] == fold)
        points = PredictionPoints(
            customers=owners[stops], stops=stops, ends=stops + 1, now=np.zeros_like(stops)
        )
        seeds = _seeds(histories, hashes, points, fold)
        others = np.where(folds == fold, histories.basket_starts[:-1], histories.basket_starts[1:])
        order = np.argsort(seeds)
        yield _first_that_fit(histories, others, int(histories.times.max()), points.take(order), seeds[order])


def by_horizon(histories: Histories, hashes: Words, horizon: int, recent: int) -> Iterator[Cutoff]:
    """The latest cutoffs that a whole horizon follows. Each keeps at least half of the latest one's past.

    Those who came again and those who didn't are sampled apart, since either may be rare.
    """
    latest = int(histories.times.max()) - horizon
    step = min(
        max(horizon, recent // 2), (latest - int(histories.times.min())) // (2 * (_HORIZON_CUTOFFS - 1))
    )
    cutoffs = {last_time(histories, latest - back * step) for back in range(_HORIZON_CUTOFFS)}
    for number, cutoff in enumerate(sorted(cutoffs)):
        points = points_within(histories, cutoff, horizon)
        entries, rates = entries_known(histories, points.customers, points.stops), np.ones(len(points.stops))
        for group in (points.ends > points.stops, points.ends == points.stops):
            rates[group] = 1 / max(1, group.sum() / _MOST_POINTS, entries[group].sum() / _MOST_ENTRIES)
        seeds = _seeds(histories, hashes, points, number)
        kept = as_uniform(seeds) < rates
        yield Cutoff(
            stops=stops_after(histories, cutoff),
            now=cutoff,
            points=points.take(kept),
            weights=1 / rates[kept],
            seeds=seeds[kept],
        )


def _seeds(histories: Histories, hashes: Words, points: PredictionPoints, number: int) -> Words:
    """From each point's customer, its place in their history, and the cutoff's number."""
    return draw(
        draw(hashes[points.customers], points.stops - histories.basket_starts[points.customers]), number
    )


def _first_that_fit(
    histories: Histories, stops: Int64s, now: int, points: PredictionPoints, seeds: Words
) -> Cutoff:
    fits = np.cumsum(entries_known(histories, points.customers, points.stops)) <= _MOST_ENTRIES
    kept = slice(max(1, min(_MOST_POINTS, int(fits.sum()))))
    return Cutoff(
        stops=stops, now=now, points=points.take(kept), weights=np.ones(len(seeds[kept])), seeds=seeds[kept]
    )
