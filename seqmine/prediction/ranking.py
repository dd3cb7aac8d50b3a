"""The default method: each customer's most likely next items, with their probabilities and reasons."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from seqmine.arrays import to_arrow
from seqmine.mining.search import Filters
from seqmine.prediction.audience import Audience
from seqmine.prediction.features import NO_ITEMS
from seqmine.prediction.model import fit_model
from seqmine.prediction.moments import only_items, sample_customers
from seqmine.prediction.reasons import Reasons, telling_clues
from seqmine.prediction.timing import waits_before
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings import Settings
from seqmine.settings.prediction import DEFAULT_TOP


class Ranking:
    """Fitted on the run's customers, whoever the audience is."""

    def __init__(self, sequences: Sequences, patterns: CodedPatterns, settings: Settings, audience: Audience):
        target = settings.target
        self._targets = NO_ITEMS if target is None else np.array([audience.code_of(target)], np.int32)
        self._audience, self._new_only = audience, settings.new_only
        self._top = (settings.top or DEFAULT_TOP) if target is None else 1
        self._wanted = Filters.of(audience.items, settings).mined
        sample = sample_customers(sequences)
        self._model = fit_model(sequences, sample, patterns, settings, self._wanted)

        describer, clock = self._model.describer, audience.sequences.clock
        recent = describer.knowledge.recent * clock.ticks_per_unit // sequences.clock.ticks_per_unit
        knowledge = describer.knowledge._replace(recent=max(recent, 1))
        self._describer = replace(describer, knowledge=knowledge, gaps=clock.gaps(settings))
        telling, waits = telling_clues(describer), np.full(len(describer.clues.items), np.nan)
        clues = take_patterns(describer.clues.patterns, telling)
        waits[telling] = waits_before(clues, "gap_q3", sequences, sample, settings)[
            clues.basket_starts[1:] - 1
        ]
        self._reasons = Reasons(self._describer, waits, audience.items.names.to_pylist(), clock)

    def predict(self, ids: pa.Array, histories: Histories) -> pa.RecordBatch:
        now = np.full(len(ids), self._audience.now)
        described = self._describer.describe(
            only_items(histories, self._wanted), now, self._top, self._targets
        )
        if len(self._targets):
            described = described.take(described.items == self._targets[0])
        if self._new_only:
            described = described.take(described.new)
        scores = self._model.scores(described)
        rows, ranks = described.best(scores, self._top)
        best, items = described.take(rows), self._audience.items
        baskets = np.diff(histories.basket_starts)[best.customers]
        return pa.record_batch(
            {
                "customer": ids.take(to_arrow(best.customers)),
                "rank": to_arrow(ranks),
                "item": items.ids.take(to_arrow(best.items)),
                "label": items.names.take(to_arrow(best.items)),
                "probability": to_arrow(self._model.probabilities(best.features, scores[rows])),
                "new": pa.array(best.new),
                "reason": pa.array(self._reasons.of(best, baskets), pa.string()),
            }
        )
