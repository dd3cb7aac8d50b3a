"""Mining and fitting on earlier baskets, and scoring the predictions of later ones beside simple baselines."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from seqmine.mining import mine_sequences
from seqmine.prediction.backtest.holdout import Holdout, hold_out
from seqmine.prediction.backtest.scores import (
    AVERAGE_PRECISION,
    WITH_INTERVALS,
    Backtest,
    average_precision,
    calibration_table,
    mean_with_interval,
    measure_lists,
    scores_schema,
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
from seqmine.text.words import plural, window_in_words

_OWN_RATE = "own purchase rate"
_BASELINES = {
    "patterns alone": signals.CONFIDENCE,
    "personal frequency": signals.COUNT,
    "decayed personal frequency": signals.DECAYED,
    "recent popularity": signals.RECENT_POPULARITY,
    "Markov chain": signals.MARKOV,
    "co-purchase": signals.CUSTOMER_COSINE,
}
_BASELINES_WITHIN = {
    _OWN_RATE: signals.COUNT,
    "time-decayed personal frequency": signals.TIME_DECAYED,
    **{
        name: _BASELINES[name]
        for name in ("personal frequency", "decayed personal frequency", "recent popularity")
    },
}
_DEFAULTS = ("default", "default without patterns")
KINDS = ("all", "repeat", "new")
_CALIBRATED = KINDS[0], _DEFAULTS[0]

_ITEMS_A_PLACE = 5
_BASELINE_LIMITS = NeighbourLimits(neighbours=50, latest=200)
_ABLATION = "The default without patterns reads no mined pattern. It keeps all else, the Markov chain too."


class _Lists(NamedTuple):
    """How one method's lists of one kind of item fared."""

    measures: Floats
    """(points, measures)"""
    items: Int32s
    """The distinct items listed."""
    scores: Array
    """(rows) Of the items listed. Rows are kept only for average precision and calibration."""
    labels: Bools
    """(rows)"""
    points: Int32s
    """(rows)"""


class _Evaluated(NamedTuple):
    """The lists for some points, and what they should have held."""

    sizes: Int64s
    """(kinds, points) Items of each kind in the outcome."""
    lists: dict[tuple[str, str], _Lists]
    """By kind and method. The default's scores are its probabilities."""


def run_backtest(sequences: Sequences, settings: BacktestSettings, workers: Workers) -> Backtest:
    holdout = hold_out(sequences, settings, workers)
    earlier, resources = holdout.earlier, workers.resources
    mined = mine_sequences(earlier, MiningSettings.select(settings), workers)
    wanted = Filters.of(earlier.items, settings).mined
    holdout = holdout._replace(histories=only_items(holdout.histories, wanted))
    model = fit_model(earlier, mined.coded, ModelSettings.select(settings), workers)
    activity.debug("Predicting the held-out baskets")
    catalogue = model.context.statistics.features.popularity > 0
    top, top_notes = _list_length(settings.top, int(catalogue.sum()))
    baselines = model.context
    if not settings.within:
        sample = only_items(training_sample(earlier, workers).histories, wanted)
        baselines = baseline_context(model.context, sample, mined.coded, resources)
    evaluated = resources.map(
        partial(_evaluate, holdout, model, baselines, top),
        split_points(holdout.histories, holdout.points, top),
    )
    weights = holdout.histories.weights[holdout.points.customers]
    default = _joined(evaluated, _CALIBRATED)
    found = (
        f"Mined {plural(len(mined.table), 'pattern')} of {mined.min_count:,} or more customers from the rest."
    )
    return Backtest(
        table=_tabulate(holdout, evaluated, catalogue, scores_schema(settings.within)),
        calibration=calibration_table(default.scores, default.labels, weights[default.points]),
        top=top,
        description=f"{holdout.description} {found}",
        notes=(*holdout.notes, *top_notes, _ABLATION),
        within=settings.within and window_in_words(settings.within, sequences.clock),
    )


def _list_length(given: int | None, items: int) -> tuple[int, list[str]]:
    """And a note on it. A list with much of the catalogue in it is right whatever the method."""
    top = given or max(1, min(DEFAULT_TOP, items // _ITEMS_A_PLACE))
    if top >= items:
        return top, [
            f"There are only {plural(items, 'item')}, so every list has them all, and only NDCG says much."
        ]
    if not given and top < DEFAULT_TOP:
        return top, [
            f"Each list has {plural(top, 'item')}, since there are only {items}. --top changes that."
        ]
    return top, []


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
    holdout: Holdout, model: NextItemModel, baselines: FeatureContext, top: int, batch: slice
) -> _Evaluated:
    points = holdout.points.take(batch)
    known = known_at(holdout.histories, points.customers, points.stops)
    outcomes = outcome_keys(holdout.histories, points)
    repeats = np.isin(outcomes, item_keys(known))
    sizes = [
        np.bincount(keys >> 32, minlength=len(points.stops))
        for keys in (outcomes, outcomes[repeats], outcomes[~repeats])
    ]
    own, features = build_features(known, points.now, model.context, model_quota(top))
    methods: dict[str, tuple[CandidateItems, Array, Bools | bool]] = {
        _DEFAULTS[0]: (own, model.ranker.scores(features), True),
        _DEFAULTS[1]: (own, plain_scores(model.ranker.plain, features), ~own.by_patterns),
        **{
            name: (*scored, True)
            for name, scored in _score_baselines(known, points.now, baselines, top).items()
        },
    }
    lists = {}
    for method, (found, scores, eligible) in methods.items():
        for kind, size, allowed in zip(
            KINDS, sizes, (np.ones_like(found.new), ~found.new, found.new), strict=True
        ):
            owners, ranks, rows = found.best(scores, top, allowed & eligible)
            labels = labels_of(outcomes, owners, found.items[rows])
            kept = slice(None if model.context.horizon or (kind, method) == _CALIBRATED else 0)
            lists[kind, method] = _Lists(
                measures=measure_lists(owners, ranks, labels, size, top).T,
                items=np.unique(found.items[rows]),
                scores=model.ranker.probabilities(features, scores, rows[kept])
                if method in _DEFAULTS
                else scores[rows[kept]],
                labels=labels[kept].copy(),
                points=(owners[kept] + batch.start).astype(np.int32),
            )
    return _Evaluated(sizes=np.array(sizes), lists=lists)


def _score_baselines(
    known: Histories, now: Int64s, context: FeatureContext, top: int
) -> dict[str, tuple[CandidateItems, Array]]:
    columns = _BASELINES_WITHIN if context.horizon else _BASELINES
    found = find_candidates(known, now, context, column_quota([*columns.values(), signals.POPULARITY], top))
    scored: dict[str, tuple[CandidateItems, Array]] = {
        name: (found, found.signals[column]) for name, column in columns.items()
    }
    if context.horizon:
        tenures = (now - known.times[known.basket_starts[:-1]]) / context.statistics.recent
        periods = np.repeat(np.maximum(tenures, context.horizon), np.diff(found.starts))
        scored[_OWN_RATE] = found, found.signals[signals.COUNT] / periods
    return scored


def _joined(evaluated: list[_Evaluated], key: tuple[str, str]) -> _Lists:
    return _Lists(*map(np.concatenate, zip(*(part.lists[key] for part in evaluated), strict=True)))


def _tabulate(holdout: Holdout, evaluated: list[_Evaluated], catalogue: Bools, schema: pa.Schema) -> pa.Table:
    """`catalogue` flags the items of the earlier baskets."""
    customers = holdout.points.customers
    weights = holdout.histories.weights[customers]
    rows: list[dict[str, Any]] = []
    for kind, sizes in zip(KINDS, np.concatenate([part.sizes for part in evaluated], axis=1), strict=True):
        scored, measures = sizes > 0, []
        own = [
            {"method": method, "items": kind, "baskets": int(scored.sum())}
            for of, method in evaluated[0].lists
            if of == kind
        ]
        rows += own
        if not scored.any():
            continue
        for row in own:
            lists = _joined(evaluated, (kind, str(row["method"])))
            measures.append(lists.measures[scored].T)
            row["coverage"] = np.count_nonzero(catalogue[np.unique(lists.items)]) / np.count_nonzero(
                catalogue
            )
            if AVERAGE_PRECISION in schema.names:
                positives = int(np.sum(sizes * weights))
                row[AVERAGE_PRECISION] = average_precision(
                    lists.scores, lists.labels, weights[lists.points], positives
                )
        values = np.concatenate([[*values, measures[0][0] - values[0]] for values in measures])
        means = mean_with_interval(values, customers[scored], weights[scored])
        for row, figures in zip(own, means.T.reshape(len(own), -1).tolist(), strict=True):
            row.update(zip(WITH_INTERVALS, figures, strict=True))
    return pa.Table.from_pylist(rows, schema)
