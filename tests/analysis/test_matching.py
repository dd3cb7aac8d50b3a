from random import Random

import pytest

from seqmine.execution.workers import Workers
from seqmine.matching import count_patterns, count_steps, list_matches, plan, trace_progress
from seqmine.matching import scheduling as sweep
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
        ("@0 @1 a@8 b@9", [[0], [1]], GapTicks(max_gap=1), 1),
        ("a@0 @1 @2 b@9 @10", [[0], [1]], GapTicks(max_gap=1), 0),
        ("a@0 @1 b@2", [[0], [1]], GapTicks(max_skip=0), 0),
    ],
)
def test_any_occurrence_that_fits_counts(history, pattern, gaps, count):
    sequences = cases.sequences_of([cases.customer("x", history)])
    assert count_patterns(sequences, patterns_of([pattern]), gaps, Workers(cases.RESOURCES)).tolist() == [
        count
    ]


def test_no_patterns_have_no_counts():
    sequences = cases.sequences_of([cases.customer("x", "a@0")])
    assert count_patterns(sequences, patterns_of([]), GapTicks(), Workers(cases.RESOURCES)).tolist() == []


@pytest.mark.parametrize("seed", range(60))
def test_funnels_and_occurrences_equal_the_brute_force(seed, monkeypatch):
    random = Random(seed)
    if seed % 2:
        for name, size in (("_BLOCK_BASKETS", 20), ("_BATCH_BYTES", 1), ("_LEAST_STEPS_PER_JOB", 1)):
            monkeypatch.setattr(sweep, name, size)
        monkeypatch.setattr(plan, "_STEPS_PER_PLAN", 19)
    if seed % 10 == 0:
        customers, patterns = cases.random_customers(random, 3, 150), cases.random_patterns(random, 6, 2)
    else:
        customers = cases.random_customers(random, random.choice([1, 12, 70]))
        patterns = cases.random_patterns(random, 25)
    gaps, coded = cases.random_gaps(random), patterns_of(patterns)

    counts = count_steps(cases.sequences_of(customers, 1 + seed % 3), coded, gaps, Workers(cases.RESOURCES))
    assert counts.tolist() == [
        count for pattern in patterns for count in cases.funnel(customers, pattern, gaps)
    ]

    sequences = cases.sequences_of(customers)
    [shard], room = sequences.parts, counts[coded.basket_starts[1:] - 1]
    matches = list_matches(sequences, coded, gaps, Workers(cases.RESOURCES), room)
    for pattern, start, stop in zip(patterns, matches.starts, matches.stops, strict=True):
        expected = {
            owner: positions
            for owner, member in enumerate(customers)
            if (positions := cases.occurrence(member, pattern, gaps))
        }
        assert matches.customers[start:stop].tolist() == list(expected)
        progress = trace_progress(shard, pattern, gaps)
        assert expected == {
            owner: tuple(baskets - shard.histories.basket_starts[owner])
            for owner, baskets in enumerate(progress.baskets)
            if progress.steps[owner] == len(pattern)
        }


def test_steps_far_apart_in_a_long_history_are_found():
    history = " ".join(
        f"{'a' if time in (3, 70) else 'b' if time == 400 else 'c'}@{time}" for time in range(500)
    )
    [shard] = cases.sequences_of([cases.customer("x", history), cases.customer("y", history)]).parts
    for gaps in (GapTicks(), GapTicks(max_gap=330)):
        assert trace_progress(shard, [[0], [1]], gaps).baskets.tolist() == [[70, 400], [570, 900]]
