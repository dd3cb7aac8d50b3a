"""Fitting the default predictor by replaying the past."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats
from seqmine.prediction.features.item_statistics import recent_period, study
from seqmine.prediction.features.rules import weigh_clues
from seqmine.prediction.features.signals import Describer
from seqmine.prediction.model.ranker import Model
from seqmine.prediction.model.reasons import telling_clues
from seqmine.prediction.model.rule_selection import choose_clues, pool_clues
from seqmine.prediction.model.training_set import gather_lessons
from seqmine.prediction.moments import only_items
from seqmine.prediction.sampling import MOST_ENTRIES, sample_customers, sequences_of
from seqmine.prediction.step_statistics import last_waits
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings import Settings

_ENTRIES_AN_ITEM, _FEWEST_ENTRIES = 5_000, 250_000


def fit_model(sequences: Sequences, patterns: CodedPatterns, settings: Settings) -> Model:
    """Learn from a sample of the sequences: as it was at some earlier times, and as a whole."""
    from seqmine.prediction.model.boosting import fit_ranker

    whole, items = learning_sample(sequences), len(sequences.items)
    sample = only_items(whole, Filters.of(sequences.items, settings).mined)
    if not len(sample.items):
        raise InputError("There is nothing to learn from: --include and --exclude leave no item.")
    gaps, resources = sequences.clock.gaps(settings), Resources.of(settings)
    recent = recent_period(sequences.clock, sequences.period)
    beginnings = sample.times[sample.basket_starts[:-1]]
    calendar = sequences.clock.kind == "timestamp" or bool(np.ptp(beginnings))
    pool = pool_clues(sequences_of(whole, sequences), patterns, settings)

    def describer_at(past: Histories, now: int) -> Describer:
        knowledge = study(past, items, now, recent, resources)
        clues = choose_clues(pool, sequences_of(past, sequences), knowledge.facts, settings)
        return Describer(
            knowledge, clues, weigh_clues(clues, past, knowledge.facts, gaps, resources), gaps, calendar
        )

    def study_the_present() -> tuple[Describer, Floats]:
        describer = describer_at(sample, sequences.period[1])
        telling, waits = telling_clues(describer), np.full(len(describer.clues.items), np.nan)
        clues = take_patterns(describer.clues.patterns, telling)
        waits[telling] = last_waits(clues, sequences_of(whole, sequences), settings)
        return describer, waits

    activity.debug("Describing earlier baskets")
    lessons = gather_lessons(sample, calendar, describer_at, resources)
    if lessons is None or not len(lessons.came):
        raise InputError("There is nothing to learn from: no basket comes after another.")
    activity.debug("Fitting the model")
    jobs: list[Callable[[], Any]] = [partial(fit_ranker, lessons), study_the_present]
    ranker, (describer, waits) = resources.map(call, jobs)
    return Model(describer, ranker, waits)


def learning_sample(sequences: Sequences) -> Histories:
    """A small catalogue is learned from fewer customers."""
    entries = max(_ENTRIES_AN_ITEM * len(sequences.items), _FEWEST_ENTRIES)
    return sample_customers(sequences, min(entries, MOST_ENTRIES))
