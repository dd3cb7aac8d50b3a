"""The default method: each customer's most likely next items, with their probabilities and reasons."""

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import to_arrow
from seqmine.prediction.audience import Audience
from seqmine.prediction.features.candidates import NO_ITEMS, ballot_for
from seqmine.prediction.features.item_statistics import with_more_items
from seqmine.prediction.features.matrix import describe
from seqmine.prediction.model.ranker import Model
from seqmine.prediction.model.reasons import Reasons
from seqmine.prediction.moments import only_items
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Clock, Histories
from seqmine.settings import Settings
from seqmine.settings.prediction import DEFAULT_TOP


class Ranking:
    """The model is that of the run's customers, whoever the audience is. `fitted_by` is their clock."""

    def __init__(self, model: Model, fitted_by: Clock, settings: Settings, audience: Audience):
        self._audience, self._new_only, self._ranker = audience, settings.new_only, model.ranker
        self._top = (settings.top or DEFAULT_TOP) if audience.target is None else 1
        targets = NO_ITEMS if audience.target is None else np.array([audience.target], np.int32)
        self._ballot = ballot_for(self._top, targets)
        self._wanted = Filters.of(audience.items, settings).mined

        describer, clock, items = model.describer, audience.sequences.clock, len(audience.items)
        knowledge, tree = with_more_items(describer.knowledge, items), describer.clues.tree
        now, recent = (
            ticks * clock.ticks_per_unit // fitted_by.ticks_per_unit
            for ticks in (knowledge.now, knowledge.recent)
        )
        holder_starts = np.pad(tree.holder_starts, (0, items + 1 - len(tree.holder_starts)), "edge")
        self._describer = describer._replace(
            knowledge=knowledge._replace(now=now, recent=max(recent, 1)),
            clues=describer.clues._replace(tree=tree._replace(holder_starts=holder_starts)),
            gaps=clock.gaps(settings),
        )
        self._reasons = Reasons(self._describer, model.waits, audience.items.names.to_pylist(), clock)

    def predict(self, ids: pa.Array, histories: Histories) -> pa.RecordBatch:
        audience, now = self._audience, np.full(len(ids), self._audience.now)
        found, features = describe(only_items(histories, self._wanted), now, self._describer, self._ballot)
        allowed = found.new if self._new_only else np.ones(len(found.items), np.bool_)
        if audience.target is not None:
            allowed &= found.items == audience.target
        scores = self._ranker.scores(features)
        best = found.best(scores, self._top, allowed)
        items, baskets = to_arrow(found.items[best.rows]), np.diff(histories.basket_starts)[best.groups]
        return pa.record_batch(
            {
                "customer": ids.take(to_arrow(best.groups)),
                "rank": to_arrow(best.ranks),
                "item": audience.items.ids.take(items),
                "label": audience.items.names.take(items),
                "probability": to_arrow(self._ranker.probabilities(features, scores, best.rows)),
                "new": to_arrow(found.new[best.rows]),
                "reason": self._reasons.of(found.signals[:, best.rows], baskets),
            }
        )
