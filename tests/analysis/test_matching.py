from random import Random

import pytest

from seqmine import matching
from seqmine.matching import count_patterns, count_steps, find_matches, plan_patterns
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import patterns_of
from tests.analysis import cases


@pytest.mark.parametrize(
    ("history", "pattern", "gaps", "count"),
    [
        ("a@0 a@8 b@9", [[0], [1]], GapTicks(max_gap=2), 1),
        ("a@0 b@1 b@5 c@9", [[0], [1], [2]], GapTicks(max_gap=5), 1),
        ("a@0 b@1 b@5 c@9", [[0], [2]], GapTicks(max_gap=5), 0),
        ("a@0 b@4 c@8", [[0], [1], [2]], GapTicks(max_gap=5), 1),
        ("a@0 b@4 c@8", [[0], [1], [2]], GapTicks(max_gap=5, max_span=7), 0),
        ("ab@0", [[0], [1]], GapTicks(), 0),
        ("a@0", [[-1]], GapTicks(), 0),
    ],
)
def test_any_occurrence_that_fits_counts(history, pattern, gaps, count):
    sequences = cases.sequences_of([cases.customer("x", history)])
    assert count_patterns(sequences, patterns_of([pattern]), gaps, cases.RESOURCES).tolist() == [count]


def test_no_patterns_have_no_counts():
    sequences = cases.sequences_of([cases.customer("x", "a@0")])
    assert count_patterns(sequences, patterns_of([]), GapTicks(), cases.RESOURCES).tolist() == []


@pytest.mark.parametrize("seed", range(60))
def test_funnels_and_occurrences_equal_the_brute_force(seed, monkeypatch):
    random = Random(seed)
    if seed % 2:
        for name, size in (("_BLOCK_BASKETS", 20), ("_STEPS_PER_JOB", 9), ("_FOUND_BASKETS", 1)):
            monkeypatch.setattr(matching, name, size)
    if seed % 10 == 0:
        customers, patterns = cases.random_customers(random, 3, 150), cases.random_patterns(random, 6, 2)
    else:
        customers = cases.random_customers(random, random.choice([1, 12, 70]))
        patterns = cases.random_patterns(random, 25)
    gaps, coded = cases.random_gaps(random), patterns_of(patterns)

    counts = count_steps(cases.sequences_of(customers, 1 + seed % 3), coded, gaps, cases.RESOURCES)
    assert counts.tolist() == [
        count for pattern in patterns for count in cases.funnel(customers, pattern, gaps)
    ]

    histories, found = cases.sequences_of(customers).parts[0].histories, {}
    for matches in find_matches(histories, plan_patterns(coded), gaps):
        baskets = iter(matches.baskets)
        for row, owner, last in zip(
            matches.match_rows(), matches.customers, matches.last_baskets(), strict=True
        ):
            found[row, owner] = tuple(next(baskets) - histories.basket_starts[owner] for _ in patterns[row])
            assert found[row, owner][-1] == last - histories.basket_starts[owner]
    assert found == {
        (row, owner): positions
        for row, pattern in enumerate(patterns)
        for owner, member in enumerate(customers)
        if (positions := cases.occurrence(member, pattern, gaps))
    }
