"""Mining and fitting on earlier baskets, and judging the predictions of later ones beside simple rivals."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.arrays import Array, Floats, Int64s
from seqmine.mining import mine_sequences
from seqmine.mining.search import Filters
from seqmine.prediction import signals
from seqmine.prediction.features import Described
from seqmine.prediction.holdout import Holdout, hold_out
from seqmine.prediction.model import Model, fit_model
from seqmine.prediction.moments import (
    Moments,
    came_next,
    item_keys,
    known_at,
    next_items,
    only_items,
    sample_customers,
    split_moments,
)
from seqmine.prediction.scores import SCORES, Backtest, calibration_table, mean_with_interval, measure_lists
from seqmine.progress import activity
from seqmine.resources import Resources
from seqmine.sequences.model import Histories, Sequences
from seqmine.settings import Settings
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

_ABLATION = (
    "The default without patterns has neither the mined patterns nor the Markov chain's two-step ones."
)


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
    mined = mine_sequences(earlier, settings)
    sample, wanted = sample_customers(earlier), Filters.of(earlier.items, settings).mined
    holdout = holdout._replace(histories=only_items(holdout.histories, wanted))
    models = resources.map(
        lambda patterns: fit_model(earlier, sample, patterns, settings, wanted),
        [mined.coded, None],
    )
    activity.debug("Predicting the held-out baskets")
    judged = resources.map(
        lambda moments: _judge(holdout.histories, moments, models, top),
        split_moments(holdout.histories, holdout.moments, top),
    )
    probabilities, came, weights = np.concatenate([part.forecasts for part in judged], axis=1)
    found = (
        f"Mined {plural(len(mined.table), 'pattern')} of {mined.min_count:,} or more customers from the rest."
    )
    return Backtest(
        _tabulate(holdout, judged, np.bincount(sample.items, minlength=len(wanted)) * wanted),
        calibration_table(probabilities, came, weights),
        top,
        f"{holdout.description} {found}",
        (*holdout.notes, _ABLATION),
    )


def _judge(histories: Histories, moments: Moments, models: list[Model], top: int) -> _Judged:
    known = known_at(histories, moments.customers, moments.stops)
    coming = next_items(histories, moments)
    repeats = np.isin(coming, item_keys(known))
    sizes = np.array(
        [
            np.bincount(keys >> 32, minlength=len(moments.stops))
            for keys in (coming, coming[repeats], coming[~repeats])
        ]
    )
    full, plain = (model.describer.describe(known, moments.now, top) for model in models)
    default_scores = models[0].scores(full)
    contenders: list[tuple[Described, Array]] = [(full, default_scores), (plain, models[1].scores(plain))]
    contenders += [(full, full.signals[:, column]) for column in _RIVALS.values()]

    measures, listed = np.empty((len(KINDS), len(METHODS), 3, len(moments.stops))), {}
    for method, (described, scores) in enumerate(contenders):
        for kind, allowed in enumerate((None, ~described.new, described.new)):
            rows, ranks = described.best(scores, top, allowed)
            owners, items = described.customers[rows], described.items[rows]
            came = came_next(coming, owners, items)
            measures[kind, method] = measure_lists(owners, ranks, came, sizes[kind], top)
            listed[KINDS[kind], METHODS[method]] = np.unique(items)

    rows, _ = full.best(default_scores, top)
    best = full.take(rows)
    forecasts = [
        models[0].probabilities(best.features, default_scores[rows]),
        came_next(coming, best.customers, best.items),
        known.weights[best.customers],
    ]
    return _Judged(sizes, measures, listed, np.array(forecasts))


def _tabulate(holdout: Holdout, judged: list[_Judged], catalogue: Int64s) -> pa.Table:
    """`catalogue` counts each item's earlier baskets."""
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
