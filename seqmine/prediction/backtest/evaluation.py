"""Mining and fitting on earlier baskets, and scoring the predictions of later ones beside simple baselines."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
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
from seqmine.prediction.features.candidates import CandidateItems, column_quota, find_candidates, model_quota
from seqmine.prediction.features.matrix import build_features
from seqmine.prediction.features.neighbours import NeighbourLimits, customer_cosines, transitions
from seqmine.prediction.features.rules import index_rules, measure_rules, rules_in
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.fitting import fit_model, training_sample
from seqmine.prediction.model.ranker import NextItemModel, plain_scores
from seqmine.prediction.points import (
    PredictionPoints,
    item_keys,
    known_at,
    labels_of,
    only_items,
    outcome_keys,
    split_points,
)
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings.mining import MiningSettings
from seqmine.settings.prediction import DEFAULT_TOP, BacktestSettings, ModelSettings
from seqmine.text.words import plural

_BASELINES = {
    "patterns alone": signals.CONFIDENCE,
    "personal frequency": signals.COUNT,
    "decayed personal frequency": signals.DECAYED,
    "recent popularity": signals.RECENT_POPULARITY,
    "Markov chain": signals.MARKOV,
    "co-purchase": signals.CUSTOMER_COSINE,
}
METHODS = ("default", "default without patterns", *_BASELINES)
KINDS = ("all", "repeat", "new")

_BASELINE_LIMITS = NeighbourLimits(neighbours=50, latest=200)
_ABLATION = "The default without patterns reads no mined pattern. It keeps all else, the Markov chain too."


class _Evaluated(NamedTuple):
    """How the lists for some points fared."""

    sizes: Int64s
    """(kinds, points) Items of each kind in the next basket."""
    measures: Floats
    """(kinds, methods, measures, points)"""
    listed: dict[tuple[str, str], Array]
    """The distinct items listed, by kind and method."""
    forecasts: Floats
    """(3, predictions) The default's probability, whether the item came, and the customer's weight."""


def run_backtest(sequences: Sequences, settings: BacktestSettings, workers: Workers) -> Backtest:
    holdout, top = hold_out(sequences, settings, workers), settings.top or DEFAULT_TOP
    earlier, resources = holdout.earlier, workers.resources
    mined = mine_sequences(earlier, MiningSettings.select(settings), workers)
    wanted = Filters.of(earlier.items, settings).mined
    holdout = holdout._replace(histories=only_items(holdout.histories, wanted))
    model = fit_model(earlier, mined.coded, ModelSettings.select(settings), workers)
    activity.debug("Predicting the held-out baskets")
    baselines = baseline_context(
        model.context, only_items(training_sample(earlier, workers), wanted), mined.coded, resources
    )
    evaluated = resources.map(
        lambda points: _evaluate(holdout.histories, points, model, baselines, top),
        split_points(holdout.histories, holdout.points, top),
    )
    probabilities, labels, weights = np.concatenate([part.forecasts for part in evaluated], axis=1)
    found = (
        f"Mined {plural(len(mined.table), 'pattern')} of {mined.min_count:,} or more customers from the rest."
    )
    return Backtest(
        _tabulate(holdout, evaluated, baselines.statistics.features.popularity > 0),
        calibration_table(probabilities, labels, weights),
        top,
        f"{holdout.description} {found}",
        (*holdout.notes, _ABLATION),
    )


def baseline_context(
    context: FeatureContext, sample: Histories, patterns: CodedPatterns, resources: Resources
) -> FeatureContext:
    """The baselines read all of the patterns, and more neighbours than the model does."""
    items, statistics = len(context.statistics.tie_breaks), context.statistics
    rules = index_rules(rules_in(patterns), items)
    return context._replace(
        statistics=statistics._replace(
            transitions=transitions(sample, items, _BASELINE_LIMITS, resources),
            customer_cosines=customer_cosines(sample, items, _BASELINE_LIMITS, resources),
            basket_cosines=statistics.basket_cosines._replace(latest=0),
        ),
        rules=rules,
        rule_statistics=measure_rules(rules, sample, statistics.features, context.gaps, resources),
    )


def _evaluate(
    histories: Histories, points: PredictionPoints, model: NextItemModel, baselines: FeatureContext, top: int
) -> _Evaluated:
    known = known_at(histories, points.customers, points.stops)
    outcomes = outcome_keys(histories, points)
    repeats = np.isin(outcomes, item_keys(known))
    sizes = np.array(
        [
            np.bincount(keys >> 32, minlength=len(points.stops))
            for keys in (outcomes, outcomes[repeats], outcomes[~repeats])
        ]
    )
    own, features = build_features(known, points.now, model.context, model_quota(top))
    others = find_candidates(
        known, points.now, baselines, column_quota([*_BASELINES.values(), signals.POPULARITY], top)
    )
    default_scores = model.ranker.scores(features)
    methods: list[tuple[CandidateItems, Array, Bools | bool]] = [
        (own, default_scores, True),
        (own, plain_scores(model.ranker.plain, features), ~own.by_patterns),
        *((others, others.signals[column], True) for column in _BASELINES.values()),
    ]

    measures, listed = np.empty((len(KINDS), len(METHODS), 3, len(points.stops))), {}
    for method, (found, scores, eligible) in enumerate(methods):
        for kind, allowed in enumerate((eligible, ~found.new & eligible, found.new & eligible)):
            owners, ranks, rows = found.best(scores, top, allowed)
            labels = labels_of(outcomes, owners, found.items[rows])
            measures[kind, method] = measure_lists(owners, ranks, labels, sizes[kind], top)
            listed[KINDS[kind], METHODS[method]] = np.unique(found.items[rows])

    owners, _, rows = own.best(default_scores, top)
    forecasts = [
        model.ranker.probabilities(features, default_scores, rows),
        labels_of(outcomes, owners, own.items[rows]),
        known.weights[owners],
    ]
    return _Evaluated(sizes=sizes, measures=measures, listed=listed, forecasts=np.array(forecasts))


def _tabulate(holdout: Holdout, evaluated: list[_Evaluated], catalogue: Bools) -> pa.Table:
    """`catalogue` flags the items of the earlier baskets."""
    sizes = np.concatenate([part.sizes for part in evaluated], axis=-1)
    measures = np.concatenate([part.measures for part in evaluated], axis=-1)
    rows: list[dict[str, Any]] = []
    for kind, scored, values in zip(KINDS, sizes > 0, measures, strict=True):
        customers = holdout.points.customers[scored]
        figures: list[list[float]] = [[] for _ in METHODS]
        if scored.any():
            weights = holdout.histories.weights[customers]
            leads = values[0, :1] - values[:, :1]
            values = np.concatenate([values, leads], axis=1)
            means = mean_with_interval(values[..., scored].reshape(-1, len(customers)), customers, weights)
            figures = means.T.reshape(len(METHODS), -1).tolist()
            for method, row in zip(METHODS, figures, strict=True):
                listed = np.unique(np.concatenate([part.listed[kind, method] for part in evaluated]))
                row.append(np.count_nonzero(catalogue[listed]) / np.count_nonzero(catalogue))
        for method, row in zip(METHODS, figures, strict=True):
            rows.append(dict(zip(SCORES.names, [method, kind, len(customers), *row], strict=False)))
    return pa.Table.from_pylist(rows, SCORES)
