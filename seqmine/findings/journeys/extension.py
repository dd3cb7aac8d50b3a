"""Growing proven pairs into longer journeys, and folding near-duplicates together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import pairwise, product
from typing import NamedTuple

from seqmine.findings.journeys.p_values import Evidence
from seqmine.findings.journeys.permutation_test import Steps, Trial
from seqmine.kernels.arrays import Int32s
from seqmine.mining.query import Query

MOST_ITEMS = 8
_MOST_SEEDS, _MOST_CHILDREN = 100, 20
_SAME_STORY = 0.5
"""A journey speaks for a part of itself when it has this share of the part's unexplained customers."""


class Journey(NamedTuple):
    steps: Steps
    window: int
    customers: float
    expected: float
    strength: float
    q_value: float
    similar: tuple[Steps, ...] = ()

    @property
    def excess(self) -> float:
        return self.customers - self.expected


class Families:
    """An item's family is itself and the catalogue values above and below it."""

    def __init__(self, ancestors: Int32s) -> None:
        self._relatives = defaultdict(set)
        for item, ancestor in ancestors.tolist():
            self._relatives[item].add(ancestor)
            self._relatives[ancestor].add(item)

    def of(self, items: Iterable[int]) -> set[int]:
        return {relative for item in items for relative in (item, *self._relatives.get(item, ()))}


def items_of(steps: Steps) -> list[int]:
    return [item for step in steps for item in step]


def strongest_first(journeys: Iterable[Journey]) -> list[Journey]:
    return sorted(journeys, key=lambda journey: (-journey.strength, -journey.excess, journey[:2]))


def best_windows(trials: Sequence[Trial], evidence: Evidence) -> list[Journey]:
    """Each pattern once, in the window where it is strongest."""
    best: dict[Steps, Journey] = {}
    figures = zip(*(column.tolist() for column in evidence), strict=True)
    for journey in strongest_first(Journey(*trial, *row) for trial, row in zip(trials, figures, strict=True)):
        best.setdefault(journey.steps, journey)
    return list(best.values())


class Links:
    """The proven pairs. In a longer journey, each item must have a link to every item of the next step."""

    def __init__(self, pairs: Sequence[Journey], families: Families) -> None:
        self._pairs = {(pair.steps[0][0], pair.steps[1][0]): pair for pair in pairs}
        self._families = families
        self._after: dict[int, dict[int, float]] = defaultdict(dict)
        self._before: dict[int, dict[int, float]] = defaultdict(dict)
        for (first, second), pair in self._pairs.items():
            self._after[first][second] = self._before[second][first] = pair.excess

    def of(self, steps: Steps) -> list[Journey]:
        return [self._pairs[link] for early, late in pairwise(steps) for link in product(early, late)]

    def grow(self, count: Callable[[list[Trial]], list[int]], search: Query) -> list[Trial]:
        """From each of the strongest pairs, keep adding the item that keeps the most customers, if enough."""
        grown: list[Trial] = []
        seeds = strongest_first(self._pairs.values())[:_MOST_SEEDS]
        parents = {Trial(pair.steps, pair.window): pair.excess for pair in seeds}
        for _ in range(2, min(MOST_ITEMS, search.filters.max_items)):
            broods = {parent: self._brood(parent, search.filters.max_length) for parent in parents}
            children = sorted({child for brood in broods.values() for child in brood})
            counts = dict(zip(children, count(children), strict=True))
            heirs = {parent: max(brood, key=counts.__getitem__) for parent, brood in broods.items() if brood}
            parents = {
                heir: counts[heir]
                for parent, heir in heirs.items()
                if counts[heir] >= max(search.min_count, _SAME_STORY * parents[parent])
            }
            grown += parents
        return grown

    def _brood(self, parent: Trial, max_length: int) -> list[Trial]:
        """The likeliest children, each in the widest window of its parent and its links."""
        likeliest = [
            child for _, child in nsmallest(_MOST_CHILDREN, self._children(parent.steps, max_length))
        ]
        return [
            Trial(child, max(parent.window, *(link.window for link in self.of(child)))) for child in likeliest
        ]

    def _children(self, steps: Steps, max_length: int) -> Iterator[tuple[float, Steps]]:
        """With one more item, in one of the steps or as a step of its own; after minus its weakest link's excess."""
        taken = self._families.of(items_of(steps))
        splits = [(steps[:at], steps[at], steps[at + 1 :]) for at in range(len(steps))]
        splits += [(steps[:at], (), steps[at:]) for at in range(len(steps) + 1) if len(steps) < max_length]
        for before, step, after in splits:
            choices = [self._after[item] for item in items_of(before[-1:])]
            choices += [self._before[item] for item in items_of(after[:1])]
            if items := set(choices[0]).intersection(*choices[1:]) - taken:
                kept = min((link.excess for link in self.of((*before, step, *after))), default=math.inf)
                for item in items:
                    weakest = min(kept, *[excess[item] for excess in choices])
                    yield -weakest, (*before, tuple(sorted((*step, item))), *after)


def fold(journeys: Iterable[Journey], families: Families) -> list[Journey]:
    """Best first. A journey takes in its parts, and its forms at other catalogue levels, with their strength."""
    kept: list[Journey] = []
    holders: dict[int, set[int]] = defaultdict(set)
    for journey in sorted(strongest_first(journeys), key=lambda journey: -len(items_of(journey.steps))):
        for at in sorted(set.intersection(*(holders[item] for item in items_of(journey.steps)))):
            whole = kept[at]
            if whole.excess >= _SAME_STORY * journey.excess and _holds(whole.steps, journey.steps, families):
                strength = max(whole.strength, journey.strength)
                kept[at] = whole._replace(strength=strength, similar=(*whole.similar, journey.steps))
                break
        else:
            for item in families.of(items_of(journey.steps)):
                holders[item].add(len(kept))
            kept.append(journey)
    return strongest_first(kept)


def _holds(whole: Steps, part: Steps, families: Families) -> bool:
    remaining = map(families.of, whole)
    return all(any(step.issuperset(wanted) for step in remaining) for wanted in part)
