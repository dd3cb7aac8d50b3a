"""The kernels against plain enumeration."""

import math
from collections import Counter
from itertools import combinations, permutations, product
from random import Random

import numpy as np
import pytest
from scipy import stats

from seqmine.findings.journeys import screening
from seqmine.findings.journeys.p_values import LEAST_LIFT, _z_scores, evaluate_hypotheses
from seqmine.findings.journeys.permutation_test import Hypothesis, PermutationTest, ScoreSums, sum_scores
from seqmine.findings.null_model.permutations import SeasonalWeights
from seqmine.findings.pairs import counting
from seqmine.findings.time_slots import TimeSlots, count_sales
from seqmine.findings.windows import Window
from seqmine.generate import generate_table
from seqmine.ingest import load_sequences
from seqmine.matching.shuffled_histories import FORWARD, REVERSED
from seqmine.sequences.model import UNBOUNDED, GapTicks
from seqmine.settings import Settings
from tests import brute_force
from tests.findings.helpers import scope_of
from tests.mining.helpers import random_customers, sequences_of


def flat_calendar(items):
    return SeasonalWeights(
        -10, UNBOUNDED, np.arange(items, dtype=np.int32), 1, np.ones(items + 1, np.float32)
    )


def sums_of(sequences, patterns, windows, gaps, calendar, count=64):
    ids = sequences.items.ids.to_pylist()
    hypotheses = [
        Hypothesis(tuple(tuple(map(ids.index, step)) for step in pattern), window)
        for pattern in patterns
        for window in range(len(windows))
    ]
    test = PermutationTest(np.array(windows), gaps, calendar, count)
    return [ScoreSums(*statistic) for statistic in sum_scores(scope_of(sequences).batches, hypotheses, test)]


@pytest.mark.parametrize("seed", range(25))
def test_the_observed_history_matches_as_the_brute_force_does(seed):
    random = Random(seed)
    customers = [*random_customers(random, customers=20, baskets=12), [(0, set("abcde"))]]
    weights = [random.randint(1, 3) for _ in customers]
    gaps = GapTicks(random.choice([0, 2, 3]), UNBOUNDED, random.choice([UNBOUNDED, 7, 12]))
    windows = [3, 6, min(UNBOUNDED, gaps.max_span)]
    patterns = [
        tuple(sorted(random.sample("abcde", random.choice([1, 1, 2]))) for _ in range(random.randint(2, 4)))
        for _ in range(15)
    ]
    sums = sums_of(sequences_of(customers, weights, 3), patterns, windows, gaps, flat_calendar(5))
    for hypothesis, (pattern, window) in enumerate(product(patterns, windows)):
        limits = {"min_gap": gaps.min_gap, "max_gap": window, "max_span": gaps.max_span}
        ways = Counter()
        for customer, weight in zip(customers, weights, strict=True):
            ways[tuple(brute_force.supports(customer, pattern[::way], **limits) for way in (1, -1))] += weight
        forward = ways[True, True] + ways[True, False]
        assert [statistic.positive[hypothesis] for statistic in sums] == [
            forward,
            ways[True, False],
            forward,
            forward,
        ]
        assert sums[REVERSED].negative[hypothesis] == ways[False, True]


@pytest.mark.parametrize("seed", range(25))
def test_screening_counts_every_pair_in_every_window(seed, monkeypatch):
    monkeypatch.setattr(counting, "_BLOCK_CELLS", 1 + seed % 9)
    random = Random(seed)
    customers = [*random_customers(random, customers=30, baskets=8), [(0, set("abcde"))]]
    weights = [random.randint(1, 3) for _ in customers]
    min_gap, windows, floor = (
        random.choice([0, 2]),
        [2, 5, random.choice([8, UNBOUNDED])],
        random.randint(2, 12),
    )
    scope = scope_of(sequences_of(customers, weights, random.choice([1, 4])), findings_floor=floor, threads=2)
    scope.frequent, scope.evidence_gaps = np.arange(5, dtype=np.int32), GapTicks(min_gap)
    scope.windows, scope.slots = [Window("", ticks) for ticks in windows], TimeSlots(-10, UNBOUNDED, 1)
    scope.rows, scope.sales = scope.frequent, count_sales(scope.batches, scope.slots, scope.frequent, 6)
    pairs, tests = screening.shortlist_pairs(scope)

    def count(first, second, window):
        pattern = [["abcde"[first]], ["abcde"[second]]]
        return brute_force.count(customers, pattern, weights, min_gap=min_gap, max_gap=windows[window])

    assert pairs.tolist() == [
        [first, second, window]
        for (first, second), window in product(permutations(range(5), 2), range(3))
        if count(first, second, window) >= max(floor, count(second, first, window) + 1)
    ]
    owned = [
        set().union(*(items for _, items in history)) if len(history) > 1 else set() for history in customers
    ]
    both = [
        sum(weight for weight, items in zip(weights, owned, strict=True) if items.issuperset(pair))
        for pair in permutations("abcde", 2)
    ]
    assert tests == 3 * sum(customers >= floor for customers in both)


def test_stopping_futile_tests_early_changes_no_evidence():
    sequences = load_sequences(generate_table(customers=6000, baskets=20), Settings())
    items = [
        sequences.items.find(name)[0] for name in ("milk", "bread", "eggs", "tent", "stove", "ink", "printer")
    ]
    hypotheses = [Hypothesis(((first,), (second,)), 0) for first, second in permutations(items, 2)]
    test = PermutationTest(np.array([UNBOUNDED]), GapTicks(), flat_calendar(len(sequences.items)), 8)
    batches = scope_of(sequences).batches
    whole, early = (
        sorted(evaluate_hypotheses(batches, hypotheses, test, 1000, stop_early=stop))
        for stop in (False, True)
    )
    assert [journey.z_score for journey in early] == [journey.z_score for journey in whole]
    assert min(journey.q_value for journey in early) < 1e-6
    stopped = [full for full, part in zip(whole, early, strict=True) if part.observed < full.observed]
    assert stopped
    assert all(journey.observed < LEAST_LIFT * journey.expected for journey in stopped)


def rearrangements(history):
    """Every history with the same times, basket sizes and number of each item."""
    purchases = Counter(item for _, items in history for item in items)
    for baskets in product(*(combinations(purchases, len(items)) for _, items in history)):
        if Counter(item for basket in baskets for item in basket) == purchases:
            yield [(time, set(basket)) for (time, _), basket in zip(history, baskets, strict=True)]


@pytest.mark.parametrize("start", ["from the null model", "all in order"])
def test_shuffling_reaches_the_exact_null_distribution(start):
    [history] = brute_force.parse_customers("a,c@0 b@1 a,c,d@4 c@5")
    seasons = {"a": (1, 3), "b": (2, 1), "c": (1, 1), "d": (1, 2)}
    histories = list(rearrangements(history))
    odds = [math.prod(seasons[item][time // 3] for time, items in h for item in items) for h in histories]
    customers = (
        Random(0).choices(histories, odds, k=4000) if start == "from the null model" else [history] * 4000
    )
    calendar = SeasonalWeights(
        0, 3, np.arange(4, dtype=np.int32), 2, np.array([*seasons.values(), (1, 1)], np.float32).ravel()
    )
    patterns, windows = [("a", "b"), ("b", "d"), ("a", "c", "d"), ("ac", "b")], [1, UNBOUNDED]
    having = sums_of(sequences_of(customers), patterns, windows, GapTicks(), calendar)[FORWARD]
    exact = [
        brute_force.count(histories, pattern, odds, max_gap=window) / sum(odds)
        for pattern, window in product(patterns, windows)
    ]
    assert (having.all_positive - having.positive) / 63 / 4000 == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    ("customers", "ups", "downs", "score"),
    [(300, 1, 0, 20), (40, 32, 0, 36), (400, 16, 0, 150), (30, 3, 3, 14), (500, 8, 8, 60), (100, 2, 10, 10)],
)
def test_tail_probabilities_are_never_too_small(customers, ups, downs, score):
    chances = np.array([downs, 64 - ups - downs, ups]) / 64
    values = np.array([-1, 0, 1]) - chances @ [-1, 0, 1]
    sums = [score, 0, customers * ups, customers * downs]
    moments = [customers * chances @ (64 * values) ** power for power in (2, 3)]
    [deviations] = _z_scores(ScoreSums(*np.array([[*sums, *moments]], float).T), 64)
    exact = chances
    for _ in range(customers - 1):
        exact = np.convolve(exact, chances)
    exact_deviations = stats.norm.isf(exact[customers + score :].sum())
    assert 0.75 * exact_deviations < deviations <= exact_deviations + 0.1
