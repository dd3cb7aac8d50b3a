"""The steps from sequences to journeys: screen pairs, test them, extend the proven ones, and fold."""

from functools import partial

import numpy as np

from seqmine.findings.journeys.extension import ProvenPairs
from seqmine.findings.journeys.folding import fold
from seqmine.findings.journeys.p_values import Journey, evaluate_hypotheses
from seqmine.findings.journeys.permutation_test import Hypothesis, PermutationTest
from seqmine.findings.journeys.screening import SHORTLIST, shortlist_pairs
from seqmine.findings.journeys.table import journey_table
from seqmine.findings.null_model.seasonality import count_sales, fit_seasons, flat_seasons
from seqmine.findings.relatives import CatalogueRelatives
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.significance import q_values_of
from seqmine.findings.windows import ANY
from seqmine.matching import count_patterns
from seqmine.sequences.patterns import patterns_of
from seqmine.text.words import plural

_CANDIDATES_SHOWN = 20
_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS, _PURCHASES_IN_ALL_PERMUTATIONS = 8, 64, 32_000_000
"""More permutations give a little more power, which large data can spare."""
_PERMUTATIONS_PER_SEASONAL_DRAW = 8


def find_journeys(scope: Scope) -> KindResult:
    level, relatives = scope.false_discovery_rate, CatalogueRelatives(scope.sequences.items.ancestors)
    tested, tests = _screen_and_test(scope, relatives)
    tested = [journey for journey in tested if journey.z_score > 0 and scope.filters.passes(journey.steps)]
    rows = fold([journey for journey in tested if journey.q_value <= level], relatives)
    rows += fold([journey for journey in tested if journey.q_value > level], relatives)
    # Each discovery lowers the bar for the next, so near-duplicates must count once.
    q_values = q_values_of(np.array([row.z_score for row in rows]), tests).tolist()
    rows = [row._replace(q_value=max(row.q_value, q)) for row, q in zip(rows, q_values, strict=True)]
    proven = [row for row in rows if row.q_value <= level]
    unproven = [row for row in rows if row.q_value > level]
    table = journey_table(proven + unproven[:_CANDIDATES_SHOWN], scope)
    return KindResult(table, tests, _notes(scope, tests, tested, len(proven)))


def _screen_and_test(scope: Scope, relatives: CatalogueRelatives) -> tuple[list[Journey], int]:
    """The shortlisted pairs and the extensions of the proven ones; and how many tests there were in all."""
    windows, level = np.array([window.ticks for window in scope.windows]), scope.false_discovery_rate
    seasons = flat_seasons(scope)
    sales = count_sales(scope.batches, seasons)
    pairs, tests = shortlist_pairs(scope, seasons, sales)
    if not len(pairs):
        return [], tests
    affordable = _PURCHASES_IN_ALL_PERMUTATIONS // scope.profile.purchases
    permutations = min(_MOST_PERMUTATIONS, max(_FEWEST_PERMUTATIONS, affordable))
    seasons = fit_seasons(scope.batches, seasons, sales, permutations // _PERMUTATIONS_PER_SEASONAL_DRAW)
    test = PermutationTest(
        windows=windows, gaps=scope.evidence_gaps, seasons=seasons, permutations=permutations
    )
    shortlist = [Hypothesis(((first,), (second,)), window) for first, second, window in pairs.tolist()]
    tested = evaluate_hypotheses(scope.batches, shortlist, test, tests, stop_early=not scope.profile.weighted)
    proven = ProvenPairs([pair for pair in tested if pair.q_value <= level], relatives)
    if extended := proven.extend(partial(_count, scope), scope.filters, scope.floor):
        widened = {
            Hypothesis(steps, wider) for steps, window in extended for wider in range(window, len(windows))
        }
        tested += [
            journey._replace(q_value=max(part.q_value for part in (journey, *proven.within(journey.steps))))
            for journey in evaluate_hypotheses(scope.batches, sorted(widened), test, tests)
            if journey.q_value <= level
        ]
    return tested, tests


def _count(scope: Scope, hypotheses: list[Hypothesis]) -> dict[Hypothesis, int]:
    counts: dict[Hypothesis, int] = {}
    for number, window in enumerate(scope.windows):
        if members := [hypothesis for hypothesis in hypotheses if hypothesis.window == number]:
            patterns = patterns_of([hypothesis.steps for hypothesis in members])
            gaps = scope.evidence_gaps._replace(max_gap=window.ticks)
            found = count_patterns(scope.sequences, patterns, gaps, scope.workers)
            counts.update(zip(members, found.tolist(), strict=True))
    return counts


def _notes(scope: Scope, tests: int, tested: list[Journey], proven: int) -> tuple[str, ...]:
    level, untested = scope.false_discovery_rate, scope.profile.untested
    bounds = ", ".join(window.name for window in scope.windows if window.name != ANY)
    apart = [f"at most {bounds} apart"] * bool(bounds) + ["at any distance"] * (scope.windows[-1].name == ANY)
    notes = [
        f"Journeys need {plural(scope.floor, 'customer')} (--findings-floor), with steps {' or '.join(apart)}."
    ]
    standard = f"at q ≤ {level:g}, in {plural(tests, 'test')}"
    if not tests:
        notes.append(
            "No journey could be tested: too few customers have several baskets and the same two items."
        )
    elif proven:
        notes.append(f"{plural(proven, 'journey beats', 'journeys beat')} habit and the calendar {standard}.")
    else:
        candidates = " The strongest candidates are marked as unproven." if tested else ""
        notes.append(
            f"No journey is proven {standard}: none stands out from habit and the calendar.{candidates}"
        )
    if tests and scope.same_visit_gap:
        notes.append("Steps under an hour apart are one errand, and no evidence. --min-gap 0 counts them.")
    if sum(journey.q_value <= level for journey in tested) >= SHORTLIST // 2:
        notes.append(
            f"Only the {SHORTLIST} most promising pairs of each window are tested in full, so weaker journeys "
            "may be missing. --contains looks further into one item's."
        )
    if untested:
        notes.append(f"{plural(untested, 'history', 'histories')} too long to shuffle gave no evidence.")
    return tuple(notes)
