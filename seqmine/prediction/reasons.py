"""The plainest fact in favour of each prediction."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from seqmine.arrays import Floats, Int64s
from seqmine.prediction import signals
from seqmine.prediction.features import Described, Describer
from seqmine.sequences.model import Clock
from seqmine.text.words import duration_in_words, percent, plural

_TELLING_LIFT = 1.5
_TELLING_STRENGTH = 0.1
"""A Markov chance or a cosine must reach this, and be `_TELLING_LIFT` times the item's popularity."""
_in_words = lru_cache(1 << 12)(duration_in_words)


def telling_clues(describer: Describer) -> Int64s:
    """Those that can be a reason. Signals hold a lift in single precision."""
    return np.flatnonzero(describer.evidence.lift.astype(np.float32) >= _TELLING_LIFT)


@dataclass(frozen=True)
class Reasons:
    describer: Describer
    waits: Floats
    """(clues) The time within which three in four went on to the item. Only `telling_clues` need one."""
    names: list[str]
    clock: Clock
    _told: dict[int, str] = field(default_factory=dict)

    def of(self, described: Described, baskets: Int64s) -> list[str]:
        """`baskets` has the length of the history for each row."""
        return list(map(self._reason, described.signals.tolist(), baskets.tolist()))

    def _reason(self, row: list[float], baskets: int) -> str:
        habit = row[signals.COUNT] / (baskets + 1)
        telling = max(_TELLING_STRENGTH, _TELLING_LIFT * row[signals.POPULARITY])
        if row[signals.OPEN_LIFT] >= _TELLING_LIFT and row[signals.OPEN_CONFIDENCE] > 2 * habit:
            return self._pattern(int(row[signals.CLUE]))
        if row[signals.LEADER_CHANCE] >= max(telling, 2 * habit):
            leader, chance = self.names[int(row[signals.LEADER])], percent(row[signals.LEADER_CHANCE])
            return f"just had {leader}; this comes next {chance} of the time"
        if habit:
            return self._habit(row, baskets)
        if row[signals.MATE_COSINE] >= telling:
            return f"had {self.names[int(row[signals.MATE])]}, which often shares a basket with this"
        if row[signals.RECENT_POPULARITY] and self.describer.calendar:
            return f"in {percent(row[signals.RECENT_POPULARITY])} of all customers' recent baskets"
        return f"in {percent(row[signals.POPULARITY])} of all customers' baskets"

    def _habit(self, row: list[float], baskets: int) -> str:
        count, back = int(row[signals.COUNT]), int(row[signals.BASKETS_SINCE_LAST])
        often = "in their only basket" if baskets == 1 else f"in {count:,} of their {baskets:,} baskets"
        age = row[signals.TIME_SINCE_LAST] * self.describer.knowledge.recent / self.clock.ticks_per_unit
        if age and self.describer.calendar:
            return f"{often}, {'last ' * (count > 1)}{_in_words(age, self.clock)} ago"
        if baskets == 1:
            return often
        return (
            f"{often}, {'including the latest' if back == 1 else 'last ' + plural(back, 'basket') + ' ago'}"
        )

    def _pattern(self, clue: int) -> str:
        if clue not in self._told:
            basket_starts, item_starts, items = self.describer.clues.patterns
            *steps, outcome = (
                " and ".join(
                    self.names[item] for item in items[item_starts[basket] : item_starts[basket + 1]]
                )
                for basket in range(basket_starts[clue], basket_starts[clue + 1])
            )
            share, wait = percent(self.describer.evidence.confidence[clue]), self.waits[clue]
            when = "" if math.isnan(wait) else f", usually within {duration_in_words(wait, self.clock)}"
            self._told[clue] = (
                f"had {', then '.join(steps)}; {share} of such customers went on to {outcome}{when}"
            )
        return self._told[clue]
