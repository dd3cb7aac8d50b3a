"""Folding near-duplicate journeys into one row."""

from collections import defaultdict
from collections.abc import Iterable

from seqmine.findings.catalogue_levels import CatalogueRelatives
from seqmine.findings.journeys.p_values import Journey, strongest_first
from seqmine.findings.journeys.permutation_test import items_of
from seqmine.sequences.patterns import Steps

LEAST_EXCESS_KEPT = 0.5
"""A journey stands for a part of itself when it has this share of the part's excess customers."""


def fold(journeys: Iterable[Journey], relatives: CatalogueRelatives) -> list[Journey]:
    """Best first. A journey takes in its parts, and itself at other catalogue levels, and their best z-score."""
    kept: list[Journey] = []
    kept_with: dict[int, set[int]] = defaultdict(set)
    for journey in sorted(strongest_first(journeys), key=lambda journey: -len(items_of(journey.steps))):
        for at in sorted(set.intersection(*(kept_with[item] for item in items_of(journey.steps)))):
            whole = kept[at]
            is_enough = whole.excess >= LEAST_EXCESS_KEPT * journey.excess
            if is_enough and _contains(whole.steps, journey.steps, relatives):
                z_score = max(whole.z_score, journey.z_score)
                kept[at] = whole._replace(z_score=z_score, similar=(*whole.similar, journey.steps))
                break
        else:
            for item in relatives.of(items_of(journey.steps)):
                kept_with[item].add(len(kept))
            kept.append(journey)
    return strongest_first(kept)


def fold_usual_path(journeys: list[Journey], level: float, customers: int) -> list[Journey]:
    """If most customers take a proven journey, put the longest such first, as the usual path.

    A procedure fixes the order of nearly everything in it, so its stages and detours all beat shuffled histories.
    Its stages are the items of the common journeys that are linked to it. It takes in each pair with one stage,
    and each longer journey with two.
    """
    common = [
        journey for journey in journeys if journey.q_value <= level and 2 * journey.observed > customers
    ]
    if not common:
        return journeys
    usual = max(common, key=lambda journey: (len(items_of(journey.steps)), journey.observed))
    stages = set(items_of(usual.steps))
    while linked := [journey for journey in common if stages.intersection(items_of(journey.steps))]:
        stages.update(item for journey in linked for item in items_of(journey.steps))
        common = [journey for journey in common if journey not in linked]

    def is_variant(journey: Journey) -> bool:
        return len(stages.intersection(items_of(journey.steps))) >= min(2, len(items_of(journey.steps)) - 1)

    variants = [
        row.steps for row in journeys if row is not usual and row.q_value <= level and is_variant(row)
    ]
    others = [journey for journey in journeys if not is_variant(journey)]
    return [usual._replace(usual=True, similar=(*variants, *usual.similar)), *others]


def _contains(whole: Steps, part: Steps, relatives: CatalogueRelatives) -> bool:
    remaining = map(relatives.of, whole)
    return all(any(step.issuperset(wanted) for step in remaining) for wanted in part)
