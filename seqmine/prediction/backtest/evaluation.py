"""Mining and fitting on earlier baskets, and judging the predictions of later ones beside simple rivals."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.opening import open_workers
from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Bools, Floats, Int64s
from seqmine.mining import mine_sequences
from seqmine.prediction.backtest.holdout import Holdout, hold_out
from seqmine.prediction.backtest.scores import (
    SCORES,
    Backtest,
    calibration_table,
    mean_with_interval,
    measure_lists,
)
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import Candidates, ballot_for, ballot_of, find_candidates
from seqmine.prediction.features.matrix import describe
from seqmine.prediction.features.neighbours import Reach, companions, followers
from seqmine.prediction.features.rules import clues_in, index_clues, weigh_clues
from seqmine.prediction.features.signals import Describer
from seqmine.prediction.model.fitting import fit_model, learning_sample
from seqmine.prediction.model.ranker import Model
from seqmine.prediction.moments import (
    Moments,
    came_next,
    item_keys,
    known_at,
    next_items,
    only_items,
    split_moments,
)
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings import Settings
from seqmine.settings.mining import MiningSettings
from seqmine.settings.prediction import DEFAULT_TOP
from seqmine.text.words import plural

_RIVALS = {
    "patterns alone": signals.CONFIDENCE,
    "personal frequency": signals.COUNT,
    "decayed personal frequency": signals.DECAYED,
    "recent popularity": signals.RECENT_POPULARITY,
    "Markov chain": signals.FOLLOWS,
    "co-purchase": signals.COMPANY,
}
METHODS = ("default", "default without patterns", *_RIVALS)
KINDS = ("all", "repeat", "new")

_RIVALS_REACH = Reach(neighbours=50, latest=200)
_ABLATION = "The default without patterns reads no mined pattern. It keeps all else, the Markov chain too."


class _Judged(NamedTuple):
    """How the lists for some moments fared."""

    sizes: Int64s
    """(kinds, moments) Items of each kind in the next basket."""
    measures: Floats
    """(kinds, methods, measures, moments)"""
    listed: dict[tuple[str, str], Array]
    """The distinct items listed, by kind and method."""
    forecasts: Floats
    """(3, predictions) The default's probability, whether the item came, and the customer's weight."""


def run_backtest(sequences: Sequences, settings: Settings) -> Backtest:
    holdout, top = hold_out(sequences, settings), settings.top or DEFAULT_TOP
    earlier, resources = holdout.earlier, Resources.of(settings)
    with open_workers(settings) as workers:
        mined = mine_sequences(earlier, MiningSettings.select(settings), workers)
    wanted = Filters.of(earlier.items, settings).mined
    holdout = holdout._replace(histories=only_items(holdout.histories, wanted))
    model = fit_model(earlier, mined.coded, settings)
    activity.debug("Predicting the held-out baskets")
    rivals = inform_rivals(
        model.describer, only_items(learning_sample(earlier), wanted), mined.coded, resources
    )
    judged = resources.map(
        lambda moments: _judge(holdout.histories, moments, model, rivals, top),
        split_moments(holdout.histories, holdout.moments, top),
    )
    probabilities, came, weights = np.concatenate([part.forecasts for part in judged], axis=1)
    found = (
        f"Mined {plural(len(mined.table), 'pattern')} of {mined.min_count:,} or more customers from the rest."
    )
    return Backtest(
        _tabulate(holdout, judged, rivals.knowledge.facts.popularity > 0),
        calibration_table(probabilities, came, weights),
        top,
        f"{holdout.description} {found}",
        (*holdout.notes, _ABLATION),
    )


def inform_rivals(
    describer: Describer, sample: Histories, patterns: CodedPatterns, resources: Resources
) -> Describer:
    """The rivals read all of the patterns, and more neighbours than the model does."""
    items, knowledge = len(describer.knowledge.standing), describer.knowledge
    clues, _ = index_clues(clues_in(patterns), items)
    return describer._replace(
        knowledge=knowledge._replace(
            followers=followers(sample, items, _RIVALS_REACH, resources),
            companions=companions(sample, items, _RIVALS_REACH, resources),
            basket_mates=knowledge.basket_mates._replace(latest=0),
        ),
        clues=clues,
        evidence=weigh_clues(clues, sample, knowledge.facts, describer.gaps, resources),
    )


def _judge(histories: Histories, moments: Moments, model: Model, rivals: Describer, top: int) -> _Judged:
    known = known_at(histories, moments.customers, moments.stops)
    coming = next_items(histories, moments)
    repeats = np.isin(coming, item_keys(known))
    sizes = np.array(
        [
            np.bincount(keys >> 32, minlength=len(moments.stops))
            for keys in (coming, coming[repeats], coming[~repeats])
        ]
    )
    own, features = describe(known, moments.now, model.describer, ballot_for(top))
    others = find_candidates(
        known, moments.now, rivals, ballot_of([*_RIVALS.values(), signals.POPULARITY], top)
    )
    plain_scores = model.ranker.scores_without_patterns(features)
    default_scores = model.ranker.with_patterns(features, plain_scores)
    contenders: list[tuple[Candidates, Array, Bools | bool]] = [
        (own, default_scores, True),
        (own, plain_scores, ~own.by_patterns),
        *((others, others.signals[column], True) for column in _RIVALS.values()),
    ]

    measures, listed = np.empty((len(KINDS), len(METHODS), 3, len(moments.stops))), {}
    for method, (found, scores, eligible) in enumerate(contenders):
        for kind, allowed in enumerate((eligible, ~found.new & eligible, found.new & eligible)):
            owners, ranks, rows = found.best(scores, top, allowed)
            came = came_next(coming, owners, found.items[rows])
            measures[kind, method] = measure_lists(owners, ranks, came, sizes[kind], top)
            listed[KINDS[kind], METHODS[method]] = np.unique(found.items[rows])

    owners, _, rows = own.best(default_scores, top)
    forecasts = [
        model.ranker.probabilities(features, default_scores, rows),
        came_next(coming, owners, own.items[rows]),
        known.weights[owners],
    ]
    return _Judged(sizes, measures, listed, np.array(forecasts))


def _tabulate(holdout: Holdout, judged: list[_Judged], catalogue: Bools) -> pa.Table:
    """`catalogue` flags the items of the earlier baskets."""
    sizes = np.concatenate([part.sizes for part in judged], axis=-1)
    measures = np.concatenate([part.measures for part in judged], axis=-1)
    rows: list[dict[str, Any]] = []
    for kind, scored, values in zip(KINDS, sizes > 0, measures, strict=True):
        customers = holdout.moments.customers[scored]
        figures: list[list[float]] = [[] for _ in METHODS]
        if scored.any():
            weights = holdout.histories.weights[customers]
            leads = values[0, :1] - values[:, :1]
            values = np.concatenate([values, leads], axis=1)
            means = mean_with_interval(values[..., scored].reshape(-1, len(customers)), customers, weights)
            figures = means.T.reshape(len(METHODS), -1).tolist()
            for method, row in zip(METHODS, figures, strict=True):
                listed = np.unique(np.concatenate([part.listed[kind, method] for part in judged]))
                row.append(np.count_nonzero(catalogue[listed]) / np.count_nonzero(catalogue))
        for method, row in zip(METHODS, figures, strict=True):
            rows.append(dict(zip(SCORES.names, [method, kind, len(customers), *row], strict=False)))
    return pa.Table.from_pylist(rows, SCORES)
