"""The steps from sequences to journeys: screen pairs, test them, extend the proven ones, and fold."""

from functools import partial

import numpy as np

from seqmine.findings.journeys.extension import ProvenPairs
from seqmine.findings.journeys.folding import fold, fold_usual_path
from seqmine.findings.journeys.p_values import Journey, evaluate_hypotheses
from seqmine.findings.journeys.permutation_test import Hypothesis, PermutationTest
from seqmine.findings.journeys.screening import SHORTLIST, shortlist_pairs
from seqmine.findings.journeys.table import journey_table
from seqmine.findings.null_model.seasonality import fit_seasons
from seqmine.findings.result import KindResult
from seqmine.findings.scope import CANDIDATES_SHOWN, Scope
from seqmine.findings.significance import q_values_of
from seqmine.findings.windows import ANY
from seqmine.matching import count_patterns
from seqmine.sequences.patterns import patterns_of
from seqmine.text.words import plural

_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS, _PURCHASES_IN_ALL_PERMUTATIONS = 8, 64, 32_000_000
"""More permutations give a little more power, which large data can spare."""
_PERMUTATIONS_PER_SEASONAL_DRAW = 8
_MANY_MATCHES, _PERMUTATIONS_IN_ONE_PASS = 500_000, 16
"""On a long procedure, most customers have hundreds of longer journeys. Those too have power to spare."""


def find_journeys(scope: Scope) -> KindResult:
    tested, tests = _screen_and_test(scope)
    tested = [journey for journey in tested if journey.z_score > 0]
    proven, candidates = _fold(
        [journey for journey in tested if scope.filters.passes(journey.steps)], scope, tests
    )
    hidden = [row for row in _fold(tested, scope, tests)[0] if not _is_shown(row, scope)]
    table = journey_table(proven + candidates[:CANDIDATES_SHOWN], scope)
    return KindResult(table, tests, _notes(scope, tests, tested), len(hidden))


def _fold(journeys: list[Journey], scope: Scope, tests: int) -> tuple[list[Journey], list[Journey]]:
    """The proven rows, and the candidates. Those with q = 1 are noise."""
    level = scope.false_discovery_rate
    rows = fold([journey for journey in journeys if journey.q_value <= level], scope.relatives)
    rows += fold([journey for journey in journeys if journey.q_value > level], scope.relatives)
    # Each discovery lowers the bar for the next, so near-duplicates must count once.
    q_values = q_values_of(np.array([row.z_score for row in rows]), tests).tolist()
    rows = [row._replace(q_value=max(row.q_value, q)) for row, q in zip(rows, q_values, strict=True)]
    rows = fold_usual_path(rows, level, scope.sequences.customers)
    return [row for row in rows if row.q_value <= level], [row for row in rows if level < row.q_value < 1]


def _is_shown(row: Journey, scope: Scope) -> bool:
    return any(map(scope.filters.passes, (row.steps, *row.similar)))


def _screen_and_test(scope: Scope) -> tuple[list[Journey], int]:
    """The shortlisted pairs and the extensions of the proven ones; and how many tests there were in all."""
    windows, level = np.array([window.ticks for window in scope.windows]), scope.false_discovery_rate
    pairs, tests = shortlist_pairs(scope)
    if not len(pairs):
        return [], tests
    affordable = _PURCHASES_IN_ALL_PERMUTATIONS // scope.profile.purchases
    permutations = min(_MOST_PERMUTATIONS, max(_FEWEST_PERMUTATIONS, affordable))
    seasons = fit_seasons(scope, permutations // _PERMUTATIONS_PER_SEASONAL_DRAW)
    test = PermutationTest(
        windows=windows, gaps=scope.evidence_gaps, seasons=seasons, permutations=permutations
    )
    shortlist = [Hypothesis(((first,), (second,)), window) for first, second, window in pairs.tolist()]
    tested = evaluate_hypotheses(scope.batches, shortlist, test, tests, stop_early=not scope.profile.weighted)
    proven = ProvenPairs([pair for pair in tested if pair.q_value <= level], scope.relatives)
    if extended := proven.extend(partial(_count, scope), scope.filters, scope.floor):
        widened = {
            Hypothesis(steps, wider) for steps, window in extended for wider in range(window, len(windows))
        }
        if sum(extended.values()) > _MANY_MATCHES:
            test = test._replace(permutations=min(permutations, _PERMUTATIONS_IN_ONE_PASS))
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


def _notes(scope: Scope, tests: int, tested: list[Journey]) -> tuple[str, ...]:
    level = scope.false_discovery_rate
    bounds = ", ".join(window.name for window in scope.windows if window.name != ANY)
    apart = [f"at most {bounds} apart"] * bool(bounds) + ["at any distance"] * (scope.windows[-1].name == ANY)
    notes = [
        f"Journeys need {plural(scope.floor, 'customer')} (--findings-floor), with steps {' or '.join(apart)}."
    ]
    if tests and scope.same_visit_gap:
        notes.append("Steps under an hour apart are one visit, and no evidence. --min-gap 0 counts them.")
    if sum(journey.q_value <= level for journey in tested) >= SHORTLIST // 2:
        notes.append(
            f"Only the {SHORTLIST} most promising pairs of each window are tested in full, so weaker journeys "
            "may be missing. --contains looks further into one item's."
        )
    return tuple(notes)
