from itertools import pairwise
from random import Random

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import seqmine
from seqmine.analysis.measures import waits as timing
from seqmine.analysis.measures.columns import measure_patterns
from seqmine.analysis.measures.segments import MOST_SEGMENTS, compare_groups, pool_segments
from seqmine.analysis.significance import fisher_log_p, q_values
from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.sequences.model import UNBOUNDED, GapTicks
from seqmine.sequences.patterns import patterns_of
from seqmine.settings import Settings
from tests.analysis import cases


def measure(sequences, patterns, settings, counts=None):
    return measure_patterns(sequences, patterns, settings, Workers.on_threads(settings), counts)


def plain_measures(customers, pattern, gaps):
    waits, value, by_segment = [], 0, [0, 0, 0]
    for member in customers:
        if positions := cases.occurrence(member, pattern, gaps):
            baskets = [member.baskets[position] for position in positions]
            waits += [[later[0] - earlier[0] for earlier, later in pairwise(baskets)]] * member.weight
            value += member.weight * sum(
                spent[item] for (_, spent), step in zip(baskets, pattern, strict=True) for item in step
            )
            by_segment[member.segment] += member.weight
    quartiles = (
        np.quantile(waits, [0.25, 0.5, 0.75], axis=0) if waits else np.full((3, len(pattern) - 1), np.nan)
    )
    return quartiles, value, by_segment


@pytest.mark.parametrize("seed", range(24))
def test_measures_equal_the_brute_force_however_the_work_is_split(seed, monkeypatch):
    random = Random(seed)
    customers, patterns = cases.random_customers(random, 45), cases.random_patterns(random, 20)
    if seed % 2:
        customers = [member._replace(weight=1) for member in customers]
    gaps = cases.random_gaps(random)
    if seed % 3:
        # Waits that share a unit, and waits too many to count or to hold in 32 bits.
        unit, jitter = (3, 0) if seed % 3 == 1 else (2**31, 1)
        gaps = GapTicks(*(min(ticks * unit + 1, UNBOUNDED) for ticks in gaps))
        customers = [
            member._replace(baskets=[(t * unit + random.randint(0, jitter), b) for t, b in member.baskets])
            for member in customers
        ]
    whole = measure(cases.sequences_of(customers, 1, "xyz"), patterns_of(patterns), cases.settings_of(gaps))

    for pattern, row in zip(patterns, whole.table.to_pylist(), strict=True):
        quartiles, value, by_segment = plain_measures(customers, pattern, gaps)
        assert row["funnel"] == cases.funnel(customers, pattern, gaps)
        np.testing.assert_array_equal([row["gap_q1"], row["gap_median"], row["gap_q3"]], quartiles)
        assert row["value"] == pytest.approx(value)
        assert row["value_per_customer"] * row["funnel"][-1] == pytest.approx(value)
        assert row["segment_counts"] == by_segment

    for name, size in (("_LEAST_CELLS", 30), ("_CELLS_PER_PURCHASE", 0), ("_CELLS_PER_JOB", 20)):
        monkeypatch.setattr(timing, name, size)
    random.shuffle(customers)
    for shards, threads in ((1, 1), (3, 2)):
        split = measure(
            cases.sequences_of(customers, shards, "xyz"),
            patterns_of(patterns),
            cases.settings_of(gaps, threads=threads),
            pa.chunked_array([[row[-1] for row in whole.table["funnel"].to_pylist()]])
            if shards == 1
            else None,
        )
        np.testing.assert_equal(split.table.to_pylist(), whole.table.to_pylist())


def test_timing_uses_the_first_completion_and_the_latest_steps_before_it():
    sequences = cases.sequences_of([cases.customer("x", "a@0 a@8 b@9 a@11 b@20")])
    assert measure(sequences, patterns_of([[[0], [1]]]), Settings()).table["gap_median"].to_pylist() == [[1]]


def test_patterns_past_the_limit_are_null_and_the_limit_is_said():
    sequences = cases.sequences_of([cases.customer("x", "a@0 b@3")])
    found = measure(sequences, patterns_of([[[1]], [[0]], [[0], [1]]]), Settings(measure_limit=2))
    assert found.table["funnel"].to_pylist() == [[1], [1], None]
    assert "commonest 2 of 3 patterns" in found.notes[0]


def test_no_patterns_give_an_empty_table_with_every_column():
    sequences = cases.sequences_of(cases.random_customers(Random(0), 40), segments="xyz")
    found = measure(sequences, patterns_of([]), Settings())
    assert found.table.schema == measure(sequences, patterns_of([[[0]]]), Settings()).table.schema
    assert (len(found.table), found.has_segment_test) == (0, False)


def test_too_little_memory_is_a_budget_error():
    with pytest.raises(BudgetError, match="memory limit"):
        measure(
            cases.sequences_of([cases.customer("x", "a@0")]),
            patterns_of([[[0]]]),
            Settings(memory_limit="1MB"),
        )


def pooled(sizes):
    customers = [
        cases.customer(name, "a@0", weight=size, segment=place)
        for place, (name, size) in enumerate(sizes.items())
    ]
    groups = pool_segments(cases.sequences_of(customers, segments=list(sizes)), cases.WORKERS)
    return dict(zip(groups.names, groups.sizes.tolist(), strict=True))


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ({"x": 5, "y": 9}, {"x": 5, "y": 9}),
        ({"x": 9, "y": 3, "z": 2}, {"x": 9, "(other)": 5}),
        ({"x": 9, "y": 6, "z": 1}, {"x": 9, "(other)": 7}),
        ({"(other)": 9, "y": 6, "z": 1}, {"y": 6, "(other)": 10}),
        ({"x": 90, "y": 4}, {}),
        ({"x": 2, "y": 2}, {}),
    ],
)
def test_no_group_has_fewer_than_five_customers_not_even_by_subtraction(sizes, shown):
    assert pooled(sizes) == shown


def test_nothing_is_said_of_segments_that_were_not_compared(cli, tmp_path):
    rows = [
        f"{customer},{time},{'ab'[time]},{'x' if customer else 'y'}"
        for customer in range(20)
        for time in (0, 1)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["customer,time,item,segment", *rows]))
    for command in (["mine"], ["explain", "a > b"]):
        printed = "".join(cli(*command, "log.csv", "--segment", "segment")[1:])
        assert ("Segments are not compared" in printed, "than chance" in printed) == (True, False)


def test_values_are_net_of_returns_and_an_unknown_one_adds_nothing(tmp_path):
    rows = [
        "x,1,a,1,10",
        "x,2,b,100,900",
        "x,3,b,-100,-900",
        "y,1,a,1,20",
        "y,2,b,1,#DIV/0!",
        "z,1,a,1,1",
        "z,2,b,1,9",
    ]
    (tmp_path / "shop.csv").write_text("\n".join(["customer,time,item,quantity,value", *rows]))
    found = seqmine.mine(tmp_path / "shop.csv", value="value", min_count=3, measures=True)
    assert found.to_arrow().select(["count", "value"]).to_pylist() == [{"count": 3, "value": 40}]
    assert found.explain("a > b").value == 40


def test_only_the_largest_of_very_many_segments_are_named():
    shown = pooled({f"s{size}": size for size in range(5, MOST_SEGMENTS + 7)})
    assert (len(shown), shown["(other)"]) == (MOST_SEGMENTS + 1, 11)


@pytest.mark.parametrize("scale", [8, 300, 20_000])
def test_the_tests_agree_with_scipy(scale):
    random = np.random.default_rng(scale)
    sizes = random.integers(5, scale, 3)
    counts = random.binomial(sizes, np.clip(random.random((60, 1)) + random.normal(0, 0.02, (60, 3)), 0, 1))
    law = stats.hypergeom(sizes.sum(), counts.sum(1, keepdims=True), sizes)
    expected = np.minimum(1, 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)))
    np.testing.assert_allclose(np.exp(fisher_log_p(counts, sizes)), expected, rtol=1e-6)
    np.testing.assert_allclose(q_values(expected[:, 0]), stats.false_discovery_control(expected[:, 0]))


def test_segments_that_do_not_differ_are_seldom_said_to():
    random, sizes = np.random.default_rng(0), np.array([5, 40, 300, 2000])
    trials = [compare_groups(random.binomial(sizes, random.random((300, 1))), sizes) for _ in range(100)]
    assert sum(trial.q_values.min() <= 0.05 for trial in trials) <= 8


def test_the_segment_that_differs_is_named():
    customers = [
        cases.customer(
            f"c{n}", "a@0 b@1" if n % 3 == 1 and n < 120 else "a@0 c@1" if n % 2 else "a@0", segment=n % 3
        )
        for n in range(150)
    ]
    found = measure(
        cases.sequences_of(customers, 2, "xyz"),
        patterns_of([[[0]], [[0], [1]]]),
        cases.settings_of(GapTicks()),
    )
    assert [q <= 0.05 for q in found.table["segment_q_value"].to_pylist()] == [False, True]
    assert (found.table["segment"][1].as_py(), found.table["segment_lift"][1].as_py()) == ("y", 3)
