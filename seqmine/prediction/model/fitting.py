"""Fitting the default predictor by replaying the past."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Words
from seqmine.prediction.features.item_statistics import count_item_statistics, recent_period
from seqmine.prediction.features.rules import measure_rules
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.cutoffs import Cutoff, by_customer, by_date, by_horizon
from seqmine.prediction.model.due_dates import usual_gaps
from seqmine.prediction.model.ranker import NextItemModel, Ranker
from seqmine.prediction.model.reasons import explaining_rules
from seqmine.prediction.model.rule_selection import RulePool, choose_rules, pool_rules
from seqmine.prediction.model.training_set import TrainingSet, build_training_sets
from seqmine.prediction.sampling import (
    MOST_ENTRIES,
    CustomerSample,
    sample_customers,
    sequences_of,
    without_outliers,
)
from seqmine.prediction.step_statistics import last_waits
from seqmine.progress import activity
from seqmine.sequences.filters import Filters, only_items
from seqmine.sequences.model import Clock, Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings.prediction import ModelSettings
from seqmine.text.words import duration_in_words

_ENTRIES_AN_ITEM, _FEWEST_ENTRIES = 5_000, 250_000


@dataclass(frozen=True)
class _Fitting:
    """The steps of a fit. Each may run on a worker, and needs only the sample."""

    whole: Sequences
    """The sample, with all of its items."""
    sample: Histories
    """The same, with the items that are mined."""
    hashes: Words
    settings: ModelSettings
    recent: int
    calendar: bool
    horizon: int

    def rule_pool(self, patterns: CodedPatterns, resources: Resources) -> RulePool:
        return pool_rules(self.whole, patterns, self.settings, Workers(resources))

    def cutoffs(self, _: Resources) -> list[Cutoff]:
        if self.horizon:
            return list(by_horizon(self.sample, self.hashes, self.horizon, self.recent))
        return list((by_date if self.calendar else by_customer)(self.sample, self.hashes))

    def context_at(self, pool: RulePool, past: Histories, now: int, resources: Resources) -> FeatureContext:
        gaps, earlier = self.whole.clock.gaps(self.settings), sequences_of(past, self.whole)
        statistics = count_item_statistics(past, len(self.whole.items), now, self.recent, resources)
        rules = choose_rules(pool, earlier, statistics.features, self.settings, Workers(resources))
        return FeatureContext(
            statistics=statistics,
            rules=rules,
            rule_statistics=measure_rules(rules, past, statistics.features, gaps, resources),
            gaps=gaps,
            calendar=self.calendar,
            horizon=self.horizon / self.recent,
        )

    def current(self, pool: RulePool, resources: Resources) -> tuple[FeatureContext, Floats, Floats]:
        """The model's `context`, `waits` and `usual_gaps`."""
        context = self.context_at(pool, self.sample, int(self.sample.times.max()), resources)
        explaining, waits = explaining_rules(context), np.full(len(context.rules.items), np.nan)
        rules = take_patterns(context.rules.patterns, explaining)
        waits[explaining] = last_waits(rules, self.whole, context.gaps, Workers(resources))
        items = len(self.whole.items)
        return context, waits, usual_gaps(self.sample, items, self.recent) if self.horizon else np.empty(0)


def fit_model(
    sequences: Sequences, patterns: CodedPatterns, settings: ModelSettings, workers: Workers
) -> NextItemModel:
    return fit_to_sample(training_sample(sequences, workers), sequences, patterns, settings, workers)


def fit_to_sample(
    customers: CustomerSample,
    sequences: Sequences,
    patterns: CodedPatterns,
    settings: ModelSettings,
    workers: Workers,
) -> NextItemModel:
    """Learn from the `training_sample` of the sequences: as it was at some earlier times, and as a whole."""
    sample = only_items(customers.histories, Filters.of(sequences.items, settings).mined)
    if not len(sample.items):
        raise InputError("There is nothing to learn from: --include and --exclude leave no item.")
    period = int(sample.times.min()), int(sample.times.max())
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(sample.times[sample.basket_starts[:-1]]))
    horizon = _horizon(settings.within, sequences.clock, period, calendar) if settings.within else 0
    fitting = _Fitting(
        whole=sequences_of(customers.histories, sequences),
        sample=sample,
        hashes=customers.hashes,
        settings=settings,
        recent=recent_period(sequences.clock, period),
        calendar=calendar,
        horizon=horizon,
    )
    activity.debug("Building the training set")
    cutoffs, pool = workers.call_all(fitting.cutoffs, partial(fitting.rule_pool, patterns))
    training = build_training_sets(sample, cutoffs, partial(fitting.context_at, pool), workers)
    if horizon and not (training and training[0].labels.any()):
        raise InputError(
            f"There is nothing to learn from: lately no customer bought again within {settings.within}. "
            "Give a longer --within."
        )
    if not training or not len(training[0].labels):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    ranker, (context, waits, item_gaps) = workers.call_all(
        partial(_fit_ranker, training, bool(horizon)), partial(fitting.current, pool)
    )
    return NextItemModel(context=context, ranker=ranker, waits=waits, usual_gaps=item_gaps)


def _fit_ranker(training: list[TrainingSet], has_horizon: bool, _: Resources) -> Ranker:
    from seqmine.prediction.model.boosting import fit_ranker

    return fit_ranker(training[0], training[1], has_horizon)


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
