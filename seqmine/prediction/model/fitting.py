"""Fitting the default predictor by replaying the past."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats
from seqmine.prediction.features.item_statistics import count_item_statistics, recent_period
from seqmine.prediction.features.rules import measure_rules
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.cutoffs import by_customer, by_date, by_horizon
from seqmine.prediction.model.due_dates import usual_gaps
from seqmine.prediction.model.ranker import NextItemModel
from seqmine.prediction.model.reasons import explaining_rules
from seqmine.prediction.model.rule_selection import choose_rules, pool_rules
from seqmine.prediction.model.training_set import build_training_sets
from seqmine.prediction.points import only_items
from seqmine.prediction.sampling import (
    MOST_ENTRIES,
    CustomerSample,
    sample_customers,
    sequences_of,
    without_outliers,
)
from seqmine.prediction.step_statistics import last_waits
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Clock, Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings.prediction import ModelSettings
from seqmine.text.words import duration_in_words

_ENTRIES_AN_ITEM, _FEWEST_ENTRIES = 5_000, 250_000


def fit_model(
    sequences: Sequences, patterns: CodedPatterns, settings: ModelSettings, workers: Workers
) -> NextItemModel:
    """Learn from a sample of the sequences: as it was at some earlier times, and as a whole."""
    from seqmine.prediction.model.boosting import fit_ranker

    (whole, hashes), items = training_sample(sequences, workers), len(sequences.items)
    sample = only_items(whole, Filters.of(sequences.items, settings).mined)
    if not len(sample.items):
        raise InputError("There is nothing to learn from: --include and --exclude leave no item.")
    # The sample is in memory, so all work on it stays in this process.
    gaps, resources, local = sequences.clock.gaps(settings), workers.resources, Workers(workers.resources)
    period = int(sample.times.min()), int(sample.times.max())
    recent = recent_period(sequences.clock, period)
    beginnings = sample.times[sample.basket_starts[:-1]]
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(beginnings))
    horizon = _horizon(settings.within, sequences.clock, period, calendar) if settings.within else 0
    pool = pool_rules(sequences_of(whole, sequences), patterns, settings, local)

    def context_at(past: Histories, now: int) -> FeatureContext:
        statistics = count_item_statistics(past, items, now, recent, resources)
        rules = choose_rules(pool, sequences_of(past, sequences), statistics.features, settings, local)
        return FeatureContext(
            statistics=statistics,
            rules=rules,
            rule_statistics=measure_rules(rules, past, statistics.features, gaps, resources),
            gaps=gaps,
            calendar=calendar,
            horizon=horizon / recent,
        )

    def current_context() -> tuple[FeatureContext, Floats]:
        context = context_at(sample, period[1])
        explaining, waits = explaining_rules(context), np.full(len(context.rules.items), np.nan)
        rules = take_patterns(context.rules.patterns, explaining)
        waits[explaining] = last_waits(rules, sequences_of(whole, sequences), gaps, local)
        return context, waits

    activity.debug("Building the training set")
    if horizon:
        cutoffs = by_horizon(sample, hashes, horizon, recent)
    else:
        cutoffs = (by_date if calendar else by_customer)(sample, hashes)
    training = build_training_sets(sample, cutoffs, context_at, resources)
    if horizon and not (training and training[0].labels.any()):
        raise InputError(
            f"There is nothing to learn from: lately no customer bought again within {settings.within}. "
            "Give a longer --within."
        )
    if not training or not len(training[0].labels):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    jobs: list[Callable[[], Any]] = [
        partial(fit_ranker, training[0], training[1], bool(horizon)),
        current_context,
    ]
    ranker, (context, waits) = resources.map(call, jobs)
    item_gaps = usual_gaps(sample, items, recent) if horizon else np.empty(0)
    return NextItemModel(context=context, ranker=ranker, waits=waits, usual_gaps=item_gaps)


def training_sample(sequences: Sequences, workers: Workers) -> CustomerSample:
    """A small catalogue is learned from fewer customers."""
    entries = max(_ENTRIES_AN_ITEM * len(sequences.items), _FEWEST_ENTRIES)
    return without_outliers(sample_customers(sequences, workers, min(entries, MOST_ENTRIES)))


def _horizon(within: str, clock: Clock, period: tuple[int, int], calendar: bool) -> int:
    """In ticks."""
    horizon, span = clock.ticks(within, "--within"), period[1] - period[0]
    if not calendar:
        raise InputError(
            "--within needs times that all customers share, but here every history starts at the same number. "
            "Leave it out to predict each one's next basket."
        )
    if 2 * horizon > span:
        raise InputError(
            f"--within {within} needs at least twice that time to learn from, and there is "
            f"{duration_in_words(span / clock.ticks_per_unit, clock)}. Give a shorter time, or more data."
        )
    return max(horizon, 1)
