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
from seqmine.prediction.model.ranker import NextItemModel
from seqmine.prediction.model.reasons import explaining_rules
from seqmine.prediction.model.rule_selection import choose_rules, pool_rules
from seqmine.prediction.model.training_set import build_training_set
from seqmine.prediction.points import only_items
from seqmine.prediction.sampling import MOST_ENTRIES, sample_customers, sequences_of
from seqmine.prediction.step_statistics import last_waits
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings.prediction import ModelSettings

_ENTRIES_AN_ITEM, _FEWEST_ENTRIES = 5_000, 250_000


def fit_model(
    sequences: Sequences, patterns: CodedPatterns, settings: ModelSettings, workers: Workers
) -> NextItemModel:
    """Learn from a sample of the sequences: as it was at some earlier times, and as a whole."""
    from seqmine.prediction.model.boosting import fit_ranker

    whole, items = training_sample(sequences, workers), len(sequences.items)
    sample = only_items(whole, Filters.of(sequences.items, settings).mined)
    if not len(sample.items):
        raise InputError("There is nothing to learn from: --include and --exclude leave no item.")
    # The sample is in memory, so all work on it stays in this process.
    gaps, resources, local = sequences.clock.gaps(settings), workers.resources, Workers(workers.resources)
    recent = recent_period(sequences.clock, sequences.period)
    beginnings = sample.times[sample.basket_starts[:-1]]
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(beginnings))
    pool = pool_rules(sequences_of(whole, sequences), patterns, settings, local)

    def context_at(past: Histories, now: int) -> FeatureContext:
        statistics = count_item_statistics(past, items, now, recent, resources)
        rules = choose_rules(pool, sequences_of(past, sequences), statistics.features, settings, local)
        return FeatureContext(
            statistics,
            rules,
            measure_rules(rules, past, statistics.features, gaps, resources),
            gaps,
            calendar,
        )

    def current_context() -> tuple[FeatureContext, Floats]:
        context = context_at(sample, sequences.period[1])
        explaining, waits = explaining_rules(context), np.full(len(context.rules.items), np.nan)
        rules = take_patterns(context.rules.patterns, explaining)
        waits[explaining] = last_waits(rules, sequences_of(whole, sequences), gaps, local)
        return context, waits

    activity.debug("Building the training set")
    training = build_training_set(sample, calendar, context_at, resources)
    if training is None or not len(training.labels):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    jobs: list[Callable[[], Any]] = [partial(fit_ranker, training), current_context]
    ranker, (context, waits) = resources.map(call, jobs)
    return NextItemModel(context, ranker, waits)


def training_sample(sequences: Sequences, workers: Workers) -> Histories:
    """A small catalogue is learned from fewer customers."""
    entries = max(_ENTRIES_AN_ITEM * len(sequences.items), _FEWEST_ENTRIES)
    return sample_customers(sequences, workers, min(entries, MOST_ENTRIES))
