"""Finding the few patterns that best account for the outcome: a beam search, and then forward selection."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.findings.drivers.evidence import PatternEvidence, parts_of
from seqmine.findings.drivers.occurrences import CUSTOMERS, EARLIER_STEP, SAME_STEP, SLOPE
from seqmine.kernels.arrays import Array, Floats, Int64s
from seqmine.sequences.filters import Filters
from seqmine.sequences.patterns import Steps

MOST_PATTERNS = 12
STRONG_Z = 5.0
"""A search through patterns that mean nothing hardly ever reaches this z-score."""
_DOMINANT_Z = 7.0
_LEAST_Z = 2.5
_LENIENCE = 0.2
_LEAD, _CLEAR_LEAD = 0.5, 3.0
_STRONG_PART_Z = 3.5
_Z_OF_A_PART = 3.5
_NEARLY_AS_STRONG = 0.65
_MOST_ITEMS = 4
_ROUNDS = 3
_CANDIDATES_PER_SIZE = 40
_BEAM_WIDTH = 300
_MOST_EXTENSIONS = 500_000
_ENTRIES_PER_THREAD = 1_000_000
_ENTRIES_PER_SIZE = 25_000_000
"""About how many entries of histories are read to extend one size of pattern."""


class FoundPattern(NamedTuple):
    steps: Steps
    z_score: float
    close_leads: dict[Steps, float]
    """Its lead over each part that belongs together with the rest."""
    substitutes: list[Steps]
    """The parts that would have been candidates by themselves."""


class Extensions(NamedTuple):
    """The patterns with one item more than a pattern of the beam, and enough customers."""

    beam: list[Steps]
    parents: Int64s
    places: Int64s
    """`EARLIER_STEP` or `SAME_STEP`."""
    items: Int64s
    customers: Int64s
    strength: Floats
    """The size of the z-score."""

    def steps(self, row: int) -> Steps:
        parent, item = self.beam[self.parents[row]], int(self.items[row])
        if self.places[row] == SAME_STEP:
            return (tuple(sorted((item, *parent[0]))), *parent[1:])
        return ((item,), *parent)


def find_patterns(
    evidence: PatternEvidence, filters: Filters, floor: int, resources: Resources
) -> list[FoundPattern]:
    """In the order chosen. Each adds to its parts and to those before it, and has at least `floor` customers."""
    found: list[FoundPattern] = []
    for _ in range(_ROUNDS):
        # Variants of one strong pattern can fill the beam, so the search is repeated with that one allowed for.
        before = len(found)
        _select(evidence, dict(_candidates(evidence, filters, floor, resources)), filters, found)
        if len(found) == MOST_PATTERNS or all(
            abs(pattern.z_score) < _DOMINANT_Z for pattern in found[before:]
        ):
            break
    return found


def _candidates(
    evidence: PatternEvidence, filters: Filters, floor: int, resources: Resources
) -> Iterator[tuple[Steps, float]]:
    """The strongest patterns of each size, with the z-score that each must keep.

    That is a little under the highest that chance gives among the patterns that are at least as common.
    The strongest and the commonest patterns of one size are extended to the next.
    """
    entries_each = len(evidence.index.histories.items) / evidence.customers
    width = min(_BEAM_WIDTH, 1 + _MOST_EXTENSIONS // len(filters.mined))
    beam: list[Steps] = [()]
    for _ in range(min(max(_MOST_ITEMS, filters.min_length), filters.max_items)):
        grown = _extend(evidence, beam, filters.max_length, floor, resources)
        as_common = np.cumsum(np.bincount(grown.customers)[::-1])[::-1][grown.customers]
        least = np.maximum(np.sqrt(2 * np.log(as_common)) - _LENIENCE, _LEAST_Z)
        passing = np.flatnonzero(grown.strength >= least)
        best = (
            (grown.steps(row), least[row]) for row in passing[_highest(grown.strength[passing], _BEAM_WIDTH)]
        )
        yield from islice((pair for pair in best if filters.passes(pair[0])), _CANDIDATES_PER_SIZE)
        by_turns = np.column_stack(
            [_highest(grown.strength, width), _highest(grown.customers, width)]
        ).ravel()
        by_turns = by_turns[np.sort(np.unique(by_turns, return_index=True)[1])][:width]
        affordable = by_turns[np.cumsum(grown.customers[by_turns]) * entries_each <= _ENTRIES_PER_SIZE]
        beam = list(dict.fromkeys(map(grown.steps, affordable)))


def _extend(
    evidence: PatternEvidence, beam: list[Steps], max_length: int, floor: int, resources: Resources
) -> Extensions:
    index, by_basket = evidence.index, evidence.by_patterns.rows.take(evidence.basket_moments, axis=0)
    totals = np.zeros((len(beam), 2, index.items, SLOPE + 1))

    def add(start: int, stop: int) -> None:
        for steps, own in zip(beam[start:stop], totals[start:stop], strict=True):
            index.add_extensions(steps, by_basket, own)
            for item in steps[0] if steps else ():
                own[SAME_STEP, item] = 0
            if len(steps) >= max_length:
                own[EARLIER_STEP] = 0

    resources.map_ranges(add, len(beam), grain=1 + _ENTRIES_PER_THREAD // (1 + len(index.histories.items)))
    parents, places, items = np.nonzero(totals[..., CUSTOMERS] >= floor)
    totals = totals[parents, places, items]
    return Extensions(
        beam=beam,
        parents=parents,
        places=places,
        items=items,
        customers=totals[:, CUSTOMERS].astype(np.int64),
        strength=np.abs(evidence.by_patterns.z_scores(totals)),
    )


def _highest(values: Array, count: int) -> Int64s:
    """The places of the highest values, from the highest down. Ties go to the first."""
    least = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _select(
    evidence: PatternEvidence, least_z: dict[Steps, float], filters: Filters, found: list[FoundPattern]
) -> None:
    """Add the strongest candidate to `found` and allow for it, until none reaches its least z-score.

    Of two that are equally strong, the one that chance had fewer tries at goes first.
    """
    waiting = list(least_z)
    while len(found) < MOST_PATTERNS:
        explained = {steps for pattern in found for steps in (pattern.steps, *parts_of(pattern.steps))}
        waiting = [
            steps
            for steps in waiting
            if steps not in explained and abs(evidence.z_score(steps)) >= least_z[steps]
        ]
        if not waiting:
            return
        best = max(waiting, key=lambda steps: abs(evidence.z_score(steps)) - least_z[steps] / 2)
        direction = np.sign(evidence.z_score(best))
        parts = [part for part in parts_of(best) if part not in explained and filters.passes(part)]
        if _leads_its_parts(evidence, best, direction) and not evidence.is_variant(best, direction):
            best = _fuller_pattern(evidence, best, waiting, direction)
            best = _part_with_own_effect(evidence, best, parts, direction) or best
            found.append(_describe(evidence, best, direction))
            evidence.allow_for(best)
        else:
            unseen = [part for part in parts if part not in least_z]
            least_z |= dict.fromkeys(unseen, _LEAST_Z)
            waiting = [steps for steps in [*waiting, *unseen] if steps != best]


def _leads_its_parts(evidence: PatternEvidence, steps: Steps, direction: float) -> bool:
    """Of the many ways to pick a few of a strong part's customers, some do well by chance. They must lead clearly."""
    return all(
        lead >= _CLEAR_LEAD
        or (
            lead >= _LEAD
            and (
                evidence.belongs_together(steps, part) or direction * evidence.z_score(part) < _STRONG_PART_Z
            )
        )
        for part, lead in evidence.leads_over_parts(steps, direction)
    )


def _describe(evidence: PatternEvidence, steps: Steps, direction: float) -> FoundPattern:
    leads = evidence.leads_over_parts(steps, direction)
    return FoundPattern(
        steps=steps,
        z_score=evidence.z_score(steps),
        close_leads={part: lead for part, lead in leads if evidence.belongs_together(steps, part)},
        substitutes=[part for part in parts_of(steps) if direction * evidence.z_score(part) >= _LEAST_Z],
    )


def _fuller_pattern(evidence: PatternEvidence, steps: Steps, waiting: list[Steps], direction: float) -> Steps:
    """The longest candidate that holds the pattern, belongs together with it and is nearly as strong.

    A part foretells the rest, so it can be the stronger by a little although it means nothing by itself.
    """
    fuller = [
        other
        for other in waiting
        if steps in parts_of(other)
        and evidence.z_score(other) / evidence.z_score(steps) >= _NEARLY_AS_STRONG
        and evidence.belongs_together(other, steps)
        and _leads_its_parts(evidence, other, direction)
    ]
    return max(fuller, key=lambda other: (sum(map(len, other)), abs(evidence.z_score(other))), default=steps)


def _part_with_own_effect(
    evidence: PatternEvidence, steps: Steps, parts: list[Steps], direction: float
) -> Steps | None:
    """The shortest part that has a good share of the effect without the rest. The pattern must then add to it."""
    moments = evidence.moments(steps)
    least_effect = abs(evidence.effect(moments)) / 5
    for part in reversed(parts):
        customers, z, effect = evidence.effect_apart(part, steps)
        if (
            customers >= len(moments)
            and direction * effect >= least_effect
            and direction * z >= _Z_OF_A_PART
            and direction * evidence.z_score(part) >= _LEAST_Z
        ):
            return part
    return None
