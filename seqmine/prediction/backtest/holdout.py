"""Splitting sequences into what a backtest may learn from and what it must predict."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.baskets.periods import period_of
from seqmine.kernels.arrays import Int64s
from seqmine.prediction.moments import Moments, known_at, moments_after, stops_after
from seqmine.prediction.sampling import sample_customers
from seqmine.sequences.model import Histories, Sequences, Shard, ShardSource
from seqmine.settings import Reading
from seqmine.settings.prediction import Backtesting
from seqmine.text.words import plural, time_in_words

_LEARNED_SHARE = 0.8
_MOST_MOMENTS = 20_000


class Holdout(NamedTuple):
    earlier: Sequences
    """Has nothing that is held out."""
    histories: Histories
    """Whole histories, in which the moments lie."""
    moments: Moments
    description: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Earlier:
    """A shard up to a cutoff, or without each customer's last basket."""

    whole: ShardSource
    cutoff: int | None

    def load(self) -> Shard:
        shard = self.whole.load()
        stops = _stops(shard.histories, self.cutoff)
        present = np.flatnonzero(stops > shard.histories.basket_starts[:-1])
        return Shard(known_at(shard.histories, present, stops[present]), shard.customer_ids.take(present))


def hold_out(sequences: Sequences, settings: Backtesting) -> Holdout:
    sample, notes = sample_customers(sequences), []
    if settings.holdout == "last-basket":
        if settings.cutoff:
            raise InputError("--cutoff does not apply to --holdout last-basket.")
        cutoff, stops = None, _stops(sample, None)
        moments = Moments(np.arange(len(stops)), stops, sample.times[stops - 1])
        held = "each customer's last basket"
        notes.append("Other customers' later baskets were learned from, which flatters most methods.")
    else:
        cutoff = _cutoff(settings.cutoff, sequences, sample)
        moments, first = moments_after(sample, cutoff)
        every = settings.holdout == "every-step"
        moments = moments.take(first | every)
        held = "every basket" if every else "each customer's first basket"
        held += f" after {time_in_words(cutoff, sequences.clock)}"

    known = moments.stops > sample.basket_starts[moments.customers]
    earlier = _before(sequences, cutoff)
    if earlier is None or not known.any():
        raise InputError(
            f"There is nothing to test by holding out {held}: no customer has both a basket to learn from and "
            f"one to predict. {_period(sequences)} Try another --cutoff or --holdout."
        )
    if not known.all():
        notes.append(f"Not scored, since no history leads to them: {plural((~known).sum(), 'first basket')}.")
    moments = moments.take(known)
    if len(moments.stops) > _MOST_MOMENTS or sample.weights.sum() < sequences.customers:
        chosen = np.random.default_rng(0).permutation(len(moments.stops))[:_MOST_MOMENTS]
        moments = moments.take(np.sort(chosen))
        notes.append("The baskets scored are a random sample of those held out.")
    description = f"Held out {held}, and predicted {plural(len(moments.stops), 'basket')}."
    return Holdout(earlier, sample, moments, description, tuple(notes))


def _stops(histories: Histories, cutoff: int | None) -> Int64s:
    return histories.basket_starts[1:] - 1 if cutoff is None else stops_after(histories, cutoff)


def _before(sequences: Sequences, cutoff: int | None) -> Sequences | None:
    parts: list[ShardSource] = []
    customers, baskets, times = 0, 0, []
    for whole in sequences.parts:
        part = _Earlier(whole, cutoff)
        shard = part.load()
        if len(shard.histories.times):
            parts.append(shard if len(sequences.parts) == 1 else part)
            customers += int(shard.histories.weights.sum())
            baskets += len(shard.histories.times)
            times += [int(shard.histories.times.min()), int(shard.histories.times.max())]
    if not parts:
        return None
    period = min(times), max(times)
    return replace(
        sequences, parts=tuple(parts), customers=customers, baskets=baskets, period=period, segments=()
    )


def _cutoff(text: str | None, sequences: Sequences, sample: Histories) -> int:
    """The last tick to learn from."""
    clock, (start, end) = sequences.clock, sequences.period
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


def _period(sequences: Sequences) -> str:
    start, end = (time_in_words(ticks, sequences.clock) for ticks in sequences.period)
    return f"The data runs from {start} to {end}."
