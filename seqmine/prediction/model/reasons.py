"""The plainest fact in favour of each prediction."""

import math
import struct
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Array, Bools, Float32s, Floats, Int64s, from_arrow, to_arrow, to_texts
from seqmine.prediction.features import signals
from seqmine.prediction.features.signals import FeatureContext
from seqmine.sequences.model import DAY_SECONDS, FEWEST_SHOWN, Clock
from seqmine.text.nouns import Nouns
from seqmine.text.words import duration_in_words, path_in_words, percent, plural

_LEAST_LIFT = 1.5
_LEAST_STRENGTH = 0.1
"""A Markov chance or a cosine must reach this, and be `_LEAST_LIFT` times the item's popularity."""
_HABIT = 3
"""Who has had an item this often is not told of a pattern that leads to it."""
_REMEMBERED = 1 << 17

Phrase = tuple[Bools, Callable[[float, float], str], Array, Array]
"""Which rows it suits, and what to say of a row's values in two columns."""


def explaining_rules(context: FeatureContext) -> Int64s:
    """The rules that can be a reason."""
    return np.flatnonzero(context.rule_statistics.lift >= _LEAST_LIFT)


class _Texts(dict[int, str]):
    """What a phrase has lately said, by the bits of its two single-precision values."""

    def __init__(self, phrase: Callable[[float, float], str]) -> None:
        self._phrase = phrase

    def __missing__(self, pair: int) -> str:
        if len(self) >= _REMEMBERED:
            self.clear()
        return self.setdefault(pair, self._phrase(*struct.unpack("ff", struct.pack("q", pair))))


class Reasons:
    def __init__(
        self, context: FeatureContext, waits: Floats, names: list[str], clock: Clock, nouns: Nouns
    ) -> None:
        self._customers, self._basket = nouns.customer.many, nouns.reword("basket")
        self._context, self._waits, self._names, self._clock = context, waits, names, clock
        self._said: dict[Callable[[float, float], str], _Texts] = {}

    def of(self, own: Float32s, baskets: Int64s) -> pa.Array:
        """For these rows of signals. `baskets` has the length of the history for each."""
        count, overall, recent = own[[signals.COUNT, signals.POPULARITY, signals.RECENT_POPULARITY]]
        habit, least = count / (baskets + 1), np.maximum(_LEAST_STRENGTH, _LEAST_LIFT * overall)
        calendar, chance = self._context.calendar, own[signals.BEST_MARKOV]
        by_pattern = (own[signals.OPEN_LIFT] >= _LEAST_LIFT) & (own[signals.OPEN_CONFIDENCE] > 2 * habit)
        by_pattern &= count < _HABIT
        by_markov = chance >= np.maximum(least, 2 * habit)
        lately = (recent > 0) & calendar
        facts = self._first_suitable(
            (by_pattern, self._pattern, own[signals.RULE], own[signals.RULE]),
            (by_markov, self._markov, own[signals.MARKOV_ITEM], chance),
            (count > 0, self._habit, count, baskets),
            (
                own[signals.BEST_BASKET_COSINE] >= least,
                self._cosine,
                own[signals.COSINE_ITEM],
                own[signals.COSINE_ITEM],
            ),
            (count == 0, self._popularity, np.where(lately, recent, overall), lately),
        )
        by_habit = (count > 0) & ~by_pattern & ~by_markov
        age = own[signals.TIME_SINCE_LAST] * (self._context.statistics.recent / self._clock.ticks_per_unit)
        if self._clock.kind == "timestamp":
            # Only whole days are said, and so far fewer phrases are distinct.
            age = np.where(age >= 2 * DAY_SECONDS, np.round(age / DAY_SECONDS) * DAY_SECONDS, age)
        back = own[signals.BASKETS_SINCE_LAST]
        endings = self._first_suitable(
            (by_habit & (age > 0) & calendar, self._time_ago, age, count > 1),
            (by_habit & (baskets > 1), self._baskets_ago, back, back),
        )
        return pc.binary_join_element_wise(facts, endings, to_texts([""])[0])

    def _first_suitable(self, *phrases: Phrase) -> pa.Array:
        """Each row's text, or an empty one. Rows with the same values share the work."""
        texts, chosen = [""], np.zeros(len(phrases[0][0]), np.int64)
        for suits, phrase, *columns in phrases:
            rows = np.flatnonzero(suits & (chosen == 0))
            values = np.stack([column[rows] for column in columns], axis=1, dtype=np.float32)
            pairs = to_arrow(values.view(np.int64).ravel()).dictionary_encode()
            chosen[rows] = len(texts) + from_arrow(pairs.indices, np.int64)
            texts += map(
                self._said.setdefault(phrase, _Texts(phrase)).__getitem__,
                from_arrow(pairs.dictionary, np.int64).tolist(),
            )
        return to_texts(texts).take(to_arrow(chosen))

    def _pattern(self, number: float, _: float) -> str:
        rule, (basket_starts, item_starts, items) = int(number), self._context.rules.patterns
        *steps, (outcome,) = (
            [self._names[item] for item in items[item_starts[basket] : item_starts[basket + 1]]]
            for basket in range(basket_starts[rule], basket_starts[rule + 1])
        )
        share, wait = percent(self._context.rule_statistics.confidence[rule]), self._waits[rule]
        when = "" if math.isnan(wait) else f", usually within {duration_in_words(wait, self._clock)}"
        path = "".join(path_in_words(steps))
        return f"had {path}; {share} of such {self._customers} went on to {outcome}{when}"

    def _markov(self, item: float, chance: float) -> str:
        how = "has come next before" if self._is_rare(item) else f"comes next {percent(chance)} of the time"
        return f"their last {self._basket} had {self._names[int(item)]}; this {how}"

    def _cosine(self, item: float, _: float) -> str:
        shares = "has shared" if self._is_rare(item) else "often shares"
        return f"had {self._names[int(item)]}, which {shares} a {self._basket} with this"

    def _is_rare(self, item: float) -> bool:
        """What so few customers did gives no rate."""
        return bool(self._context.statistics.customers[int(item)] < FEWEST_SHOWN)

    def _time_ago(self, age: float, repeated: float) -> str:
        return f", {'last ' if repeated else ''}{duration_in_words(age, self._clock)} ago"

    def _habit(self, count: float, baskets: float) -> str:
        if baskets == 1:
            return f"in their only {self._basket}"
        return f"in {count:,.0f} of their {plural(int(baskets), self._basket)}"

    def _baskets_ago(self, back: float, _: float) -> str:
        return ", including the latest" if back == 1 else f", last {plural(back, self._basket)} ago"

    def _popularity(self, share: float, lately: float) -> str:
        return f"in {percent(share)} of all {self._customers}' {'recent ' if lately else ''}{self._basket}s"
