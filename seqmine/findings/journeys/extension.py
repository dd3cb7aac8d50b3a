"""Extending proven pairs into longer journeys."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from heapq import nsmallest
from itertools import pairwise, product

from seqmine.findings.catalogue_levels import CatalogueRelatives
from seqmine.findings.journeys.folding import LEAST_EXCESS_KEPT
from seqmine.findings.journeys.p_values import Journey, strongest_first
from seqmine.findings.journeys.permutation_test import Hypothesis, items_of
from seqmine.sequences.filters import Filters
from seqmine.sequences.patterns import Steps

_MOST_ITEMS, _MOST_PAIRS_EXTENDED, _MOST_EXTENSIONS = 8, 100, 20


class ProvenPairs:
    """In a longer journey, each item must form a proven pair with every item of the next step."""

    def __init__(self, pairs: Sequence[Journey], relatives: CatalogueRelatives) -> None:
        self._pairs = {(pair.steps[0][0], pair.steps[1][0]): pair for pair in pairs}
        self._relatives = relatives
        self._after: dict[int, dict[int, float]] = defaultdict(dict)
        self._before: dict[int, dict[int, float]] = defaultdict(dict)
        for (first, second), pair in self._pairs.items():
            self._after[first][second] = self._before[second][first] = pair.excess

    def within(self, steps: Steps) -> list[Journey]:
        return [self._pairs[pair] for early, late in pairwise(steps) for pair in product(early, late)]

    def extend(
        self, count: Callable[[list[Hypothesis]], dict[Hypothesis, int]], filters: Filters, floor: int
    ) -> dict[Hypothesis, float]:
        """From each of the strongest pairs, keep adding the item that keeps the most customers, if enough.

        Gives each longer journey's customers.
        """
        extended: dict[Hypothesis, float] = {}
        strongest = strongest_first(self._pairs.values())[:_MOST_PAIRS_EXTENDED]
        customers = {Hypothesis(pair.steps, pair.window): pair.excess for pair in strongest}
        for _ in range(2, min(_MOST_ITEMS, filters.max_items)):
            choices = {base: self._likeliest_extensions(base, filters.max_length) for base in customers}
            counts = count(sorted({longer for options in choices.values() for longer in options}))
            best = {
                base: max(options, key=counts.__getitem__) for base, options in choices.items() if options
            }
            customers = {
                longer: counts[longer]
                for base, longer in best.items()
                if counts[longer] >= max(floor, LEAST_EXCESS_KEPT * customers[base])
            }
            extended |= customers
        return extended

    def _likeliest_extensions(self, base: Hypothesis, max_length: int) -> list[Hypothesis]:
        """Each is in the widest window of the base and of its own pairs."""
        return [
            Hypothesis(steps, max(base.window, *(pair.window for pair in self.within(steps))))
            for _, steps in nsmallest(_MOST_EXTENSIONS, self._extensions(base.steps, max_length))
        ]

    def _extensions(self, steps: Steps, max_length: int) -> Iterator[tuple[float, Steps]]:
        """The steps with one more item, in a step or on its own. Each comes with its least pair's excess, negated."""
        taken = self._relatives.of(items_of(steps))
        splits = [(steps[:at], steps[at], steps[at + 1 :]) for at in range(len(steps))]
        splits += [(steps[:at], (), steps[at:]) for at in range(len(steps) + 1) if len(steps) < max_length]
        for before, step, after in splits:
            choices = [self._after[item] for item in items_of(before[-1:])]
            choices += [self._before[item] for item in items_of(after[:1])]
            if items := set(choices[0]).intersection(*choices[1:]) - taken:
                kept = min((pair.excess for pair in self.within((*before, step, *after))), default=math.inf)
                for item in items:
                    weakest = min(kept, *[excess[item] for excess in choices])
                    yield -weakest, (*before, tuple(sorted((*step, item))), *after)
