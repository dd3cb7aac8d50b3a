"""Growing proven pairs into longer journeys, and folding near-duplicates together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from seqmine.analysis.findings.contrast import Steps, Trial
from seqmine.analysis.findings.evidence import Evidence
from seqmine.arrays import Int32s
from seqmine.mining.search import Search

MOST_ITEMS = 8
_MOST_PARENTS, _MOST_CHILDREN = 200, 2000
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


def fits(steps: Steps, search: Search) -> bool:
    """Whether the pattern passes the length limits and pattern filters."""
    items, filters = items_of(steps), search.filters
    return (
        search.min_length <= len(steps) <= search.max_length
        and len(items) <= search.max_items
        and all(mask[items].any() for mask in filters.contains)
        and (filters.starts_with is None or bool(filters.starts_with[list(steps[0])].any()))
        and (filters.ends_with is None or bool(filters.ends_with[list(steps[-1])].any()))
    )


class Links:
    """The proven pairs. In a longer journey, each item must have a link to every item of the next step."""

    def __init__(self, pairs: Sequence[Journey], families: Families) -> None:
        self._pairs = {(pair.steps[0][0], pair.steps[1][0]): pair for pair in pairs}
        self._families = families
        self._after: dict[int, set[int]] = defaultdict(set)
        self._before: dict[int, set[int]] = defaultdict(set)
        for first, second in self._pairs:
            self._after[first].add(second)
            self._before[second].add(first)

    def of(self, steps: Steps) -> list[Journey]:
        return [self._pairs[link] for early, late in pairwise(steps) for link in product(early, late)]

    def grow(self, count: Callable[[list[Trial]], list[int]], search: Search) -> list[Trial]:
        """Add an item at a time, for as long as that keeps the floor and enough of the customers."""
        grown: list[Trial] = []
        parents = {pair.steps: pair.excess for pair in self._pairs.values()}
        for _ in range(2, min(MOST_ITEMS, search.max_items)):
            needed: dict[Steps, float] = {}
            for parent in self._strongest(parents, _MOST_PARENTS):
                for child in self._children(parent):
                    if len(child) <= search.max_length:
                        needed[child] = min(parents[parent], needed.get(child, parents[parent]))
            children = self._strongest(needed, _MOST_CHILDREN)
            trials = [Trial(child, max(link.window for link in self.of(child))) for child in children]
            kept = {
                trial: customers
                for trial, customers in zip(trials, count(trials), strict=True)
                if customers >= max(search.min_count, _SAME_STORY * needed[trial.steps])
            }
            grown += kept
            parents = {trial.steps: customers for trial, customers in kept.items()}
        return grown

    def _strongest(self, patterns: Iterable[Steps], most: int) -> list[Steps]:
        return sorted(patterns, key=lambda steps: (-min(link.strength for link in self.of(steps)), steps))[
            :most
        ]

    def _children(self, steps: Steps) -> Iterator[Steps]:
        taken, padded = self._families.of(items_of(steps)), ((), (), *steps, (), ())
        for at in range(1, len(padded) - 1):
            choices = [self._after[item] for item in padded[at - 1]]
            choices += [self._before[item] for item in padded[at + 1]]
            for item in set.intersection(*choices) - taken:
                child = (*padded[:at], tuple(sorted((*padded[at], item))), *padded[at + 1 :])
                yield tuple(step for step in child if step)


def fold(journeys: Iterable[Journey], families: Families) -> list[Journey]:
    """Best first. A journey takes in its parts, and its forms at other catalogue levels, with their strength."""
    kept: list[Journey] = []
    holders = defaultdict(set)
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
