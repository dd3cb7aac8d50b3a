"""Candidate elimination: the conjunctions that agree with some examples, kept as two boundaries.

A condition is one attribute having one value. An example or a hypothesis is a set of conditions, held as the
bits of an integer, and a hypothesis covers an example that has all of its conditions.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from seqmine.errors import BudgetError

NOTHING = -1
"""The hypothesis with every condition, which covers no example."""
_SUBSETS_A_SCAN = 4
"""Looking a subset up costs about this many comparisons."""


class VersionSpace:
    def __init__(self, attributes: Sequence[int], max_general: int) -> None:
        """`attributes` has, for each, the set of its conditions."""
        self._attributes, self._max_general = attributes, max_general
        self.specific = [NOTHING]
        """The least general hypothesis that agrees: conjunctions have only one. Empty once none agrees."""
        self.general = [0]
        """The most general ones."""

    def add(self, example: int, is_positive: bool) -> None:
        if not self.specific:
            return
        if is_positive:
            self.general = [hypothesis for hypothesis in self.general if covers(hypothesis, example)]
            self.specific = [self.specific[0] & example] if self.general else []
        elif covers(self.specific[0], example):
            self.specific, self.general = [], []
        else:
            self.general = self._without(example) or [NOTHING]

    def _without(self, example: int) -> list[int]:
        """Keep the hypotheses that reject the example, and add one condition that it fails to each other."""
        kept = [hypothesis for hypothesis in self.general if hypothesis & ~example]
        if len(kept) == len(self.general):
            return kept
        # A new hypothesis can be less general only than a kept one that the example fails by that one condition.
        rivals: defaultdict[int, set[int]] = defaultdict(set)
        for hypothesis in kept:
            rivals[hypothesis & ~example].add(hypothesis & example)
        for hypothesis in (hypothesis for hypothesis in self.general if covers(hypothesis, example)):
            for condition in conditions_of(self._may_add(hypothesis) & ~example):
                if not _has_subset(rivals[condition], hypothesis):
                    kept.append(hypothesis | condition)
                    self._check_budget(len(kept))
        return kept

    def _may_add(self, hypothesis: int) -> int:
        if self.specific[0] != NOTHING:
            return self.specific[0]
        return sum(conditions for conditions in self._attributes if not conditions & hypothesis)

    def _check_budget(self, size: int) -> None:
        if size > self._max_general:
            raise BudgetError(
                f"The general boundary has grown past {self._max_general:,} hypotheses. Raise --max-general, "
                "leave attributes out with --ignore, or give more positive examples."
            )


def covers(hypothesis: int, example: int) -> bool:
    return not hypothesis & ~example


def conditions_of(conditions: int) -> Iterator[int]:
    """
    >>> list(conditions_of(0b101))
    [1, 4]
    """
    while conditions:
        yield (lowest := conditions & -conditions)
        conditions ^= lowest


def _has_subset(rivals: set[int], hypothesis: int) -> bool:
    if len(rivals) <= _SUBSETS_A_SCAN << hypothesis.bit_count():
        return any(covers(rival, hypothesis) for rival in rivals)
    parts = list(conditions_of(hypothesis))
    return any(sum(some) in rivals for size in range(len(parts) + 1) for some in combinations(parts, size))
