"""How active a customer had been by a moment, whatever the items were."""

import math
from typing import Any, NamedTuple

import numpy as np

from seqmine.findings.drivers.customers import CustomerRecords
from seqmine.findings.drivers.moments import CustomerMoments
from seqmine.findings.drivers.study_design import StudyDesign
from seqmine.kernels.arrays import Floats, Int64s
from seqmine.kernels.compiling import kernel
from seqmine.sequences.model import UNBOUNDED, Histories

_MEMORY_IN_HORIZONS = np.array([0.5, 2.0])
"""The times in which a visit's weight falls by a factor of e."""
_PRIOR_TENURE = 0.15


class RunningTotals(NamedTuple):
    """Each customer's activity up to and including each basket."""

    visits: Floats
    spend: Floats
    pauses: Floats
    """Ticks between the latest two visits, or 0."""
    recent_visits: Floats
    """(memories, baskets) Visits, with older ones counting less."""
    recent_spend: Floats
    """Likewise, with the longest memory."""
    regularity: Floats
    """As `_regularity` gives."""


class CustomerActivity:
    def __init__(self, records: CustomerRecords, design: StudyDesign) -> None:
        self.records, self.design = records, design
        horizon = 4 * design.pause if design.horizon == UNBOUNDED else design.horizon
        self._memories = _MEMORY_IN_HORIZONS * horizon
        baskets = len(records.paid)
        self.sizes = np.diff(records.histories.item_starts)
        self.totals = RunningTotals(
            visits=np.empty(baskets),
            spend=np.empty(baskets),
            pauses=np.empty(baskets),
            recent_visits=np.empty((len(self._memories), baskets)),
            recent_spend=np.empty(baskets),
            regularity=np.empty(baskets),
        )
        _accumulate(records.histories, records.paid, design.same_visit, self._memories, self.totals)

    def time_since_basket(self, moments: CustomerMoments) -> Int64s:
        return moments.times - self.records.histories.times[moments.baskets]

    def features(self, moments: CustomerMoments) -> list[Floats]:
        """An array for each measure of activity and for the date, with a value for each moment."""
        histories, totals, pause = self.records.histories, self.totals, self.design.pause
        baskets, first = moments.baskets, histories.basket_starts[moments.customers]
        visits, idle = totals.visits[baskets], self.time_since_basket(moments)
        tenure = moments.times - histories.times[first]
        mean_pause = (tenure - idle + pause) / visits
        fading = np.exp(-idle / self._memories[:, None])
        regularity = _regularity(totals.regularity[baskets], idle, *self._memories)
        measures = [
            visits,
            idle / pause,
            tenure / pause,
            totals.pauses[baskets] / pause,
            idle / mean_pause,
            visits * pause / (tenure + pause),
            *(totals.recent_visits[:, baskets] * fading),
            self.sizes[baskets],
            histories.item_starts[baskets + 1] - histories.item_starts[first],
            self.records.paid[baskets],
            totals.spend[baskets],
            totals.recent_spend[baskets] * fading[-1],
            regularity / (_PRIOR_TENURE - np.expm1(-tenure / self._memories[-1])),
        ]
        elapsed = (moments.times - self.design.period[0]).astype(np.float64)
        dates: list[Floats] = [] if self.design.is_positional else [elapsed]
        return [*(np.log1p(np.maximum(measure, 0)) for measure in measures), *dates]


@kernel
def _regularity(before: Any, pause: Any, reach: float, memory: float) -> Any:
    """The time that lay within `reach` after a basket, with older time counting less, when a pause has gone by."""
    return (before - 1) * np.exp(-pause / memory) + np.exp(-np.maximum(pause - reach, 0) / memory)


@kernel
def _accumulate(
    histories: Histories, paid: Floats, same_visit: int, memories: Floats, totals: RunningTotals
) -> None:
    for customer in range(len(histories.weights)):
        first = histories.basket_starts[customer]
        totals.visits[first], totals.pauses[first], totals.regularity[first] = 1, 0, 0
        totals.spend[first] = totals.recent_spend[first] = paid[first]
        for memory in range(len(memories)):
            totals.recent_visits[memory, first] = 1
        for basket in range(first + 1, histories.basket_starts[customer + 1]):
            pause = histories.times[basket] - histories.times[basket - 1]
            is_visit = pause > same_visit
            totals.visits[basket] = totals.visits[basket - 1] + is_visit
            totals.spend[basket] = totals.spend[basket - 1] + paid[basket]
            totals.pauses[basket] = pause if is_visit else totals.pauses[basket - 1]
            totals.regularity[basket] = _regularity(
                totals.regularity[basket - 1], pause, memories[0], memories[1]
            )
            fading = 1.0
            for memory in range(len(memories)):
                fading = math.exp(-pause / memories[memory])
                totals.recent_visits[memory, basket] = (
                    totals.recent_visits[memory, basket - 1] * fading + is_visit
                )
            totals.recent_spend[basket] = totals.recent_spend[basket - 1] * fading + paid[basket]
