"""The default method: each customer's most likely next items, with their probabilities and reasons."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import Float32s, Int32s, Int64s, to_arrow, with_nulls
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import NO_ITEMS, model_quota
from seqmine.prediction.features.item_statistics import with_more_items
from seqmine.prediction.features.matrix import CUSTOMER_FEATURES, at_last_basket, build_features
from seqmine.prediction.model.due_dates import due_dates
from seqmine.prediction.model.ranker import NextItemModel
from seqmine.prediction.model.reasons import Reasons
from seqmine.prediction.points import PredictionPoints, split_points
from seqmine.prediction.scoring_set import ScoringSet
from seqmine.sequences.customers import known_at
from seqmine.sequences.filters import Filters, only_items
from seqmine.sequences.model import Clock, Histories
from seqmine.settings.prediction import DEFAULT_TOP, PredictSettings
from seqmine.text.nouns import nouns_of


class _Listed(NamedTuple):
    """The best candidates of some customers. Each array has a last axis of (rows)."""

    customers: Int64s
    ranks: Int64s
    items: Int32s
    scores: Float32s
    customer_features: Float32s
    signals: Float32s


class ModelScorer:
    """The model is that of the run's customers, whoever is scored. `fitted_by` is their clock."""

    def __init__(
        self, model: NextItemModel, fitted_by: Clock, settings: PredictSettings, scoring_set: ScoringSet
    ):
        self._items, self._clock, self._target = (
            scoring_set.items,
            scoring_set.sequences.clock,
            scoring_set.target,
        )
        self._new_only, self._ranker = settings.new_only, model.ranker
        self._top = (settings.top or DEFAULT_TOP) if scoring_set.target is None else 1
        targets = NO_ITEMS if scoring_set.target is None else np.array([scoring_set.target], np.int32)
        self._quota = model_quota(self._top, targets)
        self._wanted = Filters.of(scoring_set.items, settings).mined

        context, clock, items = model.context, scoring_set.sequences.clock, len(scoring_set.items)
        statistics, tree = with_more_items(context.statistics, items), context.rules.tree
        now, recent = (
            ticks * clock.ticks_per_unit // fitted_by.ticks_per_unit
            for ticks in (statistics.now, statistics.recent)
        )
        holder_starts = np.pad(tree.holder_starts, (0, items + 1 - len(tree.holder_starts)), "edge")
        self._context = context._replace(
            statistics=statistics._replace(now=now, recent=max(recent, 1)),
            rules=context.rules._replace(tree=tree._replace(holder_starts=holder_starts)),
            gaps=clock.gaps(settings),
        )
        self._reasons = Reasons(
            self._context,
            model.waits,
            scoring_set.items.names.to_pylist(),
            clock,
            nouns_of(scoring_set.sequences),
        )
        self._usual_gaps = np.append(model.usual_gaps, np.full(items - len(model.usual_gaps), np.nan))
        # The run's own customers are scored as of the model's last time, which no outlier moves. Nobody is known to
        # have bought since the run ended, so an older file's customers have been away until then.
        self.now = (
            now if scoring_set.is_own else max(scoring_set.now, now) if context.horizon else scoring_set.now
        )

    def predict(self, ids: pa.Array, histories: Histories) -> pa.RecordBatch:
        baskets = np.diff(histories.basket_starts)
        now = np.where(baskets, np.maximum(self.now, at_last_basket(histories, histories.times)), self.now)
        stops, mined = histories.basket_starts[1:], only_items(histories, self._wanted)
        points = PredictionPoints(customers=np.arange(len(ids)), stops=stops, ends=stops, now=now)
        parts = [self._list(mined, points.take(part)) for part in split_points(mined, points) or [slice(0)]]
        best = _Listed(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))
        columns = {
            "customer": ids.take(to_arrow(best.customers)),
            "rank": to_arrow(best.ranks),
            "item": self._items.ids.take(to_arrow(best.items)),
            "label": self._items.names.take(to_arrow(best.items)),
            "probability": to_arrow(self._ranker.probabilities(best.customer_features, best.scores)),
            "new": to_arrow(best.signals[signals.COUNT] == 0),
            "reason": self._reasons.of(best.signals, baskets[best.customers]),
        }
        if self._context.horizon:
            dates = due_dates(
                histories, best.customers, best.items, self._usual_gaps, self._context.statistics.recent
            )
            for name, ticks in dates._asdict().items():
                columns[name] = with_nulls(self._clock.to_arrow(ticks.data), np.ma.getmaskarray(ticks))
        return pa.record_batch(columns)

    def _list(self, histories: Histories, points: PredictionPoints) -> _Listed:
        """For so few customers that their features stay in the processor's cache."""
        known = known_at(histories, points.customers, points.stops)
        found, features = build_features(known, points.now, self._context, self._quota)
        allowed = found.new if self._new_only else np.ones(len(found.items), np.bool_)
        if self._target is not None:
            allowed &= found.items == self._target
        scores = self._ranker.scores(features)
        best = found.best(scores, self._top, allowed)
        return _Listed(
            customers=points.customers[best.groups],
            ranks=best.ranks,
            items=found.items[best.rows],
            scores=scores[best.rows],
            customer_features=features[:CUSTOMER_FEATURES].take(best.rows, axis=1),
            signals=found.signals[:, best.rows],
        )
