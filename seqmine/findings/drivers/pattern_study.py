"""Patterns are sought among half of the customers, and checked on the rest."""

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.findings.drivers.activity import CustomerActivity
from seqmine.findings.drivers.customers import CustomerRecords, take_histories
from seqmine.findings.drivers.evidence import Baseline, PatternEvidence, parts_of
from seqmine.findings.drivers.moments import CustomerMoments, evidence_moments, follow
from seqmine.findings.drivers.occurrences import OccurrenceIndex
from seqmine.findings.drivers.regression import Family, fit_additive_model, thinned
from seqmine.findings.drivers.rows import DriverRow, mean_interval
from seqmine.findings.drivers.search import FoundPattern, find_patterns
from seqmine.findings.drivers.wording import Wording
from seqmine.findings.significance import upper_tail
from seqmine.kernels.arrays import Bools, Floats, groups_of
from seqmine.sequences.filters import Filters, only_items
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import Steps

SPEND_CAP = 0.99
"""For patterns, amounts count up to this quantile, so that a few large customers decide nothing."""
_LEAD, _JOINT_LEAD = 1.645, 1.28
_WORTH_ALLOWING_FOR = 0.1
_FEWEST_CHECKED = 10
_MOST_FITTED_MOMENTS = 60_000
_MOST_SEARCHED_BASKETS = 150_000
_MOST_SEARCHED_ENTRIES = 1_000_000


def half_of(records: CustomerRecords) -> Bools:
    """(customers) Which half each is in."""
    return np.asarray(records.keys & np.uint64(1) == 1)


class PatternStudy:
    """Every moment that counts, with its outcome and what activity alone leads one to expect."""

    def __init__(self, activity: CustomerActivity, filters: Filters, gaps: GapTicks, floor: int) -> None:
        records, design = activity.records, activity.design
        self._records, self._filters, self._gaps, self._floor = records, filters, gaps, floor
        self._has_one_moment = design.has_one_moment
        self._moments, outcomes = follow(records, evidence_moments(records, design), design)
        if design.outcome.is_amount:
            first = outcomes[(np.diff(self._moments.customers, prepend=-1) > 0) & (outcomes > 0)]
            outcomes = np.minimum(outcomes, np.quantile(first, SPEND_CAP) if len(first) else np.inf)
        self._baseline = _fit_baseline(activity, self._moments, outcomes)

    def searched_customers(self, half: Bools) -> Bools:
        """As many of them as the search has time for."""
        histories = self._records.histories
        baskets = np.cumsum(np.diff(histories.basket_starts) * half)
        entries = np.cumsum(np.diff(histories.item_starts[histories.basket_starts]) * half)
        return half & (baskets <= _MOST_SEARCHED_BASKETS) & (entries <= _MOST_SEARCHED_ENTRIES)

    def search(self, customers: Bools, resources: Resources) -> list[FoundPattern]:
        evidence = self._evidence(customers)
        return find_patterns(evidence, self._filters, self._floor, resources) if evidence else []

    def check(self, found: list[FoundPattern], customers: Bools, wording: Wording) -> list[DriverRow]:
        """Each pattern's row for these customers, who must have played no part in finding it."""
        wanted = np.zeros_like(self._filters.mined)
        wanted[[item for pattern in found for step in pattern.steps for item in step]] = True
        evidence = self._evidence(customers, wanted) if found else None
        if evidence is None:
            return []
        checked: list[DriverRow] = []
        family = evidence.baseline.family
        for pattern in found:
            steps, direction = self._confirmed(evidence, pattern), np.sign(pattern.z_score)
            if steps is None or len(moments := evidence.moments(steps)) < min(self._floor, _FEWEST_CHECKED):
                continue
            if any(row.steps == steps for row in checked):
                continue
            outcomes = evidence.baseline.outcomes[moments]
            usual = float(family.mean(evidence.baseline.predictor[moments]).mean())
            low, high = mean_interval(outcomes, family.is_amount)
            p_value = min(1, 2 * upper_tail(direction * evidence.z_score(steps)))
            row = DriverRow(
                kind="pattern",
                condition="",
                who=f"{wording.nouns.who} had {wording.path(steps)}{wording.early}",
                after=f"those {wording.first}" if self._has_one_moment else "",
                customers=len(moments),
                observed=float(outcomes.sum()),
                expected=usual * len(moments),
                ratio_low=low / usual,
                ratio_high=high / usual,
                p_value=1.0 if low <= usual <= high else p_value,
                steps=steps,
                nearest_item=_nearest_item(evidence, steps, direction),
            )
            checked.append(row)
            if row.p_value < _WORTH_ALLOWING_FOR:
                evidence.allow_for(steps)
        return checked

    def _confirmed(self, evidence: PatternEvidence, pattern: FoundPattern) -> Steps | None:
        """The pattern if it leads each of its parts, or else the longest of its substitutes that does.

        Where few customers have only the part, a lead is hard to show, so that of the search counts too.
        """
        direction = np.sign(pattern.z_score)
        for steps in [pattern.steps, *filter(self._filters.passes, pattern.substitutes)]:
            earlier = pattern.close_leads if steps == pattern.steps else {}
            if all(
                lead >= _LEAD
                or (lead > 0 and (lead + earlier.get(part, -np.inf)) / np.sqrt(2) >= _JOINT_LEAD)
                for part, lead in evidence.leads_over_parts(steps, direction)
            ):
                is_covered = any(steps in (other, *parts_of(other)) for other in evidence.allowed_for)
                return None if is_covered or evidence.is_variant(steps, direction) else steps
        return None

    def _evidence(self, chosen: Bools, items: Bools | None = None) -> PatternEvidence | None:
        """Of these customers, whose histories are cut at their last moment. None if they are too few."""
        rows = np.flatnonzero(chosen[self._moments.customers])
        moments, baseline = self._moments.take(rows), self._baseline
        is_last = np.diff(moments.customers, append=-1) != 0
        if is_last.sum() < self._floor:
            return None
        histories = take_histories(
            self._records.histories, moments.customers[is_last], moments.baskets[is_last] + 1
        )
        items = self._filters.mined if items is None else items
        index = OccurrenceIndex(only_items(histories, items), len(items), self._gaps)
        owners = groups_of(histories.basket_starts).astype(np.int64)
        return PatternEvidence(
            index,
            owners if self._has_one_moment else np.arange(len(owners)),
            baseline._replace(
                customers=np.arange(len(rows)) if self._has_one_moment else owners,
                outcomes=baseline.outcomes[rows],
                predictor=baseline.predictor[rows],
            ),
        )


def _nearest_item(evidence: PatternEvidence, steps: Steps, direction: float) -> tuple[int, float] | None:
    """Of a pattern with several, the item whose own mean outcome goes furthest that way, and that mean."""
    items = [part for part in parts_of(steps) if sum(map(len, part)) == 1]
    means = [(part[0][0], evidence.mean_outcome(part)) for part in items]
    return max(means, key=lambda pair: direction * pair[1], default=None)


def _fit_baseline(activity: CustomerActivity, moments: CustomerMoments, outcomes: Floats) -> Baseline:
    features = activity.features(moments)
    family = Family.of(outcomes, activity.design.outcome.is_amount)
    some = thinned(len(outcomes), _MOST_FITTED_MOMENTS)
    model = fit_additive_model([feature[some] for feature in features], outcomes[some], family)
    return Baseline(moments.customers, outcomes, model.predictor(features), family)
