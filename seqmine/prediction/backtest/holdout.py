"""Splitting sequences into what a backtest may learn from and what it must predict."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.ingest.baskets.periods import period_of
from seqmine.kernels.arrays import Int64s, to_arrow
from seqmine.prediction.points import (
    PredictionPoints,
    before_stops,
    last_time,
    points_after,
    points_within,
    stops_after,
)
from seqmine.prediction.sampling import sample_customers, without_outliers
from seqmine.sequences.model import Histories, Sequences, Shard, ShardSource
from seqmine.sequences.sharding import DerivedShard, map_shards, shard_sources
from seqmine.settings import Reading
from seqmine.settings.prediction import Backtesting
from seqmine.text.words import plural, time_in_words, window_in_words

_LEARNED_SHARE = 0.8
_MOST_POINTS = 20_000
_MOST_LISTED = 1_000_000
"""With a horizon, every method's lists are held in memory together."""


class Holdout(NamedTuple):
    earlier: Sequences
    """Has nothing that is held out."""
    histories: Histories
    """Whole histories, in which the points lie."""
    points: PredictionPoints
    description: str
    notes: tuple[str, ...]


def hold_out(sequences: Sequences, settings: Backtesting, workers: Workers) -> Holdout:
    customers, notes, unit = sample_customers(sequences, workers), [], "basket"
    is_everyone = customers.histories.weights.sum() == sequences.customers
    sample = without_outliers(customers).histories
    cutoff: int | None
    if settings.within:
        if settings.holdout != "date":
            raise InputError(f"--within does not apply to --holdout {settings.holdout}.")
        horizon = sequences.clock.ticks(settings.within, "--within")
        cutoff = _cutoff_before_horizon(settings, horizon, sequences, sample)
        points, unit = points_within(sample, cutoff, horizon), "customer"
        held = f"the {window_in_words(settings.within, sequences.clock)} after {time_in_words(cutoff, sequences.clock)}"
    elif settings.holdout == "last-basket":
        if settings.cutoff:
            raise InputError("--cutoff does not apply to --holdout last-basket.")
        cutoff, stops = None, _stops(sample, None)
        points = PredictionPoints(
            customers=np.arange(len(stops)), stops=stops, ends=stops + 1, now=sample.times[stops - 1]
        )
        held = "each customer's last basket"
        notes.append("Other customers' later baskets were learned from, which flatters most methods.")
    else:
        cutoff = _cutoff(settings.cutoff, sequences, sample)
        points, first = points_after(sample, cutoff)
        every = settings.holdout == "every-step"
        points = points.take(first | every)
        held = "every basket" if every else "each customer's first basket"
        held += f" after {time_in_words(cutoff, sequences.clock)}"

    known = points.stops > sample.basket_starts[points.customers]
    earlier = _before(sequences, cutoff, workers)
    if earlier is None or not (points.ends > points.stops)[known].any():
        raise InputError(
            f"There is nothing to test by holding out {held}: no customer has both a basket to learn from and "
            f"one to predict. {_period(sequences)} Try another --cutoff or --holdout."
        )
    if not known.all():
        notes.append(f"Not scored, since no history leads to them: {plural((~known).sum(), 'first basket')}.")
    points = points.take(known)
    most = min(_MOST_POINTS, _MOST_LISTED // (settings.top or 1)) if settings.within else _MOST_POINTS
    if len(points.stops) > most or not is_everyone:
        chosen = np.random.default_rng(0).permutation(len(points.stops))[:most]
        points = points.take(np.sort(chosen))
        notes.append(f"The {unit}s scored are a random sample of those held out.")
    predicted = plural(len(points.stops), unit)
    if settings.within:
        predicted = f"for {predicted}, of whom {np.count_nonzero(points.ends > points.stops):,} came"
    description = f"Held out {held}, and predicted {predicted}."
    return Holdout(earlier, sample, points, description, tuple(notes))


def _stops(histories: Histories, cutoff: int | None) -> Int64s:
    return histories.basket_starts[1:] - 1 if cutoff is None else stops_after(histories, cutoff)


def _earlier_part(cutoff: int | None, shard: Shard) -> Shard:
    """Up to the cutoff, or without each customer's last basket."""
    histories, kept = before_stops(shard.histories, _stops(shard.histories, cutoff))
    return Shard(histories, shard.customer_ids.take(to_arrow(kept)))


def _before(sequences: Sequences, cutoff: int | None, workers: Workers) -> Sequences | None:
    sizes = map_shards(partial(_size_before, cutoff), sequences, workers)
    kept = [
        (whole, size) for whole, size in zip(shard_sources(sequences, workers), sizes, strict=True) if size
    ]
    if not kept:
        return None
    parts: list[ShardSource] = [DerivedShard(whole, partial(_earlier_part, cutoff)) for whole, _ in kept]
    customers, baskets, starts, ends = zip(*(size for _, size in kept), strict=True)
    return replace(
        sequences,
        parts=(parts[0].load(),) if len(parts) == 1 and not workers.is_remote else tuple(parts),
        customers=sum(customers),
        baskets=sum(baskets),
        period=(min(starts), max(ends)),
        segments=(),
    )


def _size_before(cutoff: int | None, shard: Shard, _: Resources) -> tuple[int, int, int, int] | None:
    """The customers, baskets, first time and last time of a shard's earlier part, if it has one."""
    *_rest, times, weights = _earlier_part(cutoff, shard).histories
    return (int(weights.sum()), len(times), int(times.min()), int(times.max())) if len(times) else None


def _cutoff(text: str | None, sequences: Sequences, sample: Histories) -> int:
    """The last tick to learn from."""
    clock, start, end = sequences.clock, sequences.period[0], int(sample.times.max())
    if not text:
        learned = np.quantile(sample.times, _LEARNED_SHARE, method="lower")
        return int(min(learned, sample.times[sample.times < end].max(initial=start)))
    try:
        # A day means what it does for --until, and a duration counts back as it does for --since.
        if clock.kind == "timestamp" and text.strip()[-1:].isalpha() and ":" not in text:
            cutoff = period_of(Reading(since=text), clock, lambda: end)[0]
        else:
            cutoff = period_of(Reading(until=text), clock, lambda: end)[1]
    except InputError as error:
        raise InputError(re.sub("^--(since|until)", "--cutoff", str(error))) from None
    if cutoff is None or not start <= cutoff < end:
        raise InputError(
            f"--cutoff {text} leaves nothing to learn from or nothing to test. {_period(sequences)}"
        )
    return cutoff


def _cutoff_before_horizon(
    settings: Backtesting, horizon: int, sequences: Sequences, sample: Histories
) -> int:
    """The last time with a basket that is learned from. A whole horizon follows it."""
    start, end = int(sample.times.min()), int(sample.times.max())
    if 3 * horizon > end - start:
        raise InputError(
            f"A backtest of --within {settings.within} needs three times that much data. {_period(sequences)}"
        )
    cutoff = last_time(
        sample, _cutoff(settings.cutoff, sequences, sample) if settings.cutoff else end - horizon
    )
    if cutoff + horizon > end:
        raise InputError(
            f"--cutoff {settings.cutoff} leaves less than --within {settings.within} to test. {_period(sequences)}"
        )
    return cutoff


def _period(sequences: Sequences) -> str:
    start, end = (time_in_words(ticks, sequences.clock) for ticks in sequences.period)
    return f"The data runs from {start} to {end}."
