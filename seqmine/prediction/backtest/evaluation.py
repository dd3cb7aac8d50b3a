"""Mining and fitting on earlier baskets, and scoring the predictions of later ones beside simple baselines."""

from collections.abc import Sequence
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
from seqmine.prediction.features.matrix import CUSTOMER_FEATURES, build_features
from seqmine.prediction.features.neighbours import NeighbourLimits, customer_cosines, transitions
from seqmine.prediction.features.rules import index_rules, measure_rules, rules_in
from seqmine.prediction.features.signals import FeatureContext
from seqmine.prediction.model.fitting import fit_to_sample, training_sample
from seqmine.prediction.model.ranker import NextItemModel, plain_scores
from seqmine.prediction.model.rule_selection import own_memory_advice
from seqmine.prediction.points import item_keys, labels_of, outcome_keys, split_points
from seqmine.progress import activity
from seqmine.sequences.customers import known_at
from seqmine.sequences.filters import Filters, only_items
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import without_shards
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
    """The lists of one kind of item for some points, and what they should have held."""

    kind: str
    sizes: Int64s
    """(points) Items of the kind in the outcome."""
    lists: dict[str, _Lists]
    """By method. The default's scores are its probabilities."""


def run_backtest(sequences: Sequences, settings: BacktestSettings, workers: Workers) -> Backtest:
    holdout = hold_out(sequences, settings, workers)
    earlier = holdout.earlier
    with own_memory_advice("The backtest's mining", workers):
        mined = mine_sequences(earlier, MiningSettings.select(settings), workers)
    wanted = Filters.of(earlier.items, settings).mined
    holdout = holdout._replace(
        earlier=without_shards(earlier), histories=only_items(holdout.histories, wanted)
    )
    sample = training_sample(earlier, workers)
    model = fit_to_sample(sample, earlier, mined.coded, ModelSettings.select(settings), workers)
    activity.debug("Predicting the held-out baskets")
    catalogue = model.context.statistics.features.popularity > 0
    top, top_notes = _list_length(settings.top, int(catalogue.sum()))
    baselines = model.context
    if not settings.within:
        (baselines,) = workers.call_all(
            partial(baseline_context, model.context, only_items(sample.histories, wanted), mined.coded)
        )
    evaluated = workers.each(
        partial(_evaluate, holdout, model, baselines, top),
        split_points(holdout.histories, holdout.points, top),
    )
    by_kind = [_joined(parts) for parts in zip(*evaluated, strict=True)]
    schema, customers = scores_schema(settings.within), holdout.points.customers
    weights = holdout.histories.weights[customers]
    rows = workers.each(partial(_tabulate, customers, weights, catalogue, schema), by_kind)
    default = by_kind[0].lists[_DEFAULTS[0]]
    found = (
        f"Mined {plural(len(mined.table), 'pattern')} of {mined.min_count:,} or more customers from the rest."
    )
    return Backtest(
        table=pa.Table.from_pylist([row for own in rows for row in own], schema),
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
    """The baselines read more of the patterns, and more neighbours, than the model does."""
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
    holdout: Holdout, model: NextItemModel, baselines: FeatureContext, top: int, batch: slice, _: Resources
) -> list[_Evaluated]:
    """One for each kind."""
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
    evaluated = [_Evaluated(kind, size, {}) for kind, size in zip(KINDS, sizes, strict=True)]
    for method, (found, scores, eligible) in methods.items():
        for (kind, size, lists), allowed in zip(
            evaluated, (np.ones_like(found.new), ~found.new, found.new), strict=True
        ):
            owners, ranks, rows = found.best(scores, top, allowed & eligible)
            labels = labels_of(outcomes, owners, found.items[rows])
            kept = slice(None if model.context.horizon or (kind, method) == _CALIBRATED else 0)
            lists[method] = _Lists(
                measures=measure_lists(owners, ranks, labels, size, top).T,
                items=np.flatnonzero(np.bincount(found.items[rows])).astype(np.int32),
                scores=model.ranker.probabilities(
                    features[:CUSTOMER_FEATURES, rows[kept]], scores[rows[kept]]
                )
                if method in _DEFAULTS
                else scores[rows[kept]],
                labels=labels[kept].copy(),
                points=(owners[kept] + batch.start).astype(np.int32),
            )
    return evaluated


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


def _joined(parts: Sequence[_Evaluated]) -> _Evaluated:
    lists = {
        method: _Lists(*map(np.concatenate, zip(*(part.lists[method] for part in parts), strict=True)))
        for method in parts[0].lists
    }
    return _Evaluated(parts[0].kind, np.concatenate([part.sizes for part in parts]), lists)


def _tabulate(
    customers: Int64s,
    weights: Int64s,
    catalogue: Bools,
    schema: pa.Schema,
    evaluated: _Evaluated,
    _: Resources,
) -> list[dict[str, Any]]:
    """A row for each method. `customers` and `weights` are the points'; `catalogue` flags the items learned from."""
    scored = evaluated.sizes > 0
    rows: list[dict[str, Any]] = [
        {"method": method, "items": evaluated.kind, "baskets": int(scored.sum())}
        for method in evaluated.lists
    ]
    if not scored.any():
        return rows
    for row, lists in zip(rows, evaluated.lists.values(), strict=True):
        listed = np.bincount(lists.items, minlength=len(catalogue)) > 0
        row["coverage"] = np.count_nonzero(catalogue & listed) / np.count_nonzero(catalogue)
        if AVERAGE_PRECISION in schema.names:
            positives = int(np.sum(evaluated.sizes * weights))
            row[AVERAGE_PRECISION] = average_precision(
                lists.scores, lists.labels, weights[lists.points], positives
            )
    measures = [lists.measures[scored].T for lists in evaluated.lists.values()]
    values = np.concatenate([[*values, measures[0][0] - values[0]] for values in measures])
    means = mean_with_interval(values, customers[scored], weights[scored])
    for row, figures in zip(rows, means.T.reshape(len(rows), -1).tolist(), strict=True):
        row.update(zip(WITH_INTERVALS, figures, strict=True))
    return rows
