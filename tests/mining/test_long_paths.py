"""Closed and maximal patterns, found without listing what lies within them."""

from random import Random

import pytest

import seqmine
from seqmine.mining import level_counting, litemsets, long_paths
from seqmine.mining.depth_first import pipeline, search
from tests import brute_force
from tests.brute_force import parse_customers
from tests.mining.helpers import counts_of, mined, random_customers
from tests.mining.test_against_brute_force import random_options

STEPS = [f"s{number:03}" for number in range(200)]


def on_a_shared_path(random):
    """Customers who mostly follow one history, so that the backward scan has much to skip."""
    path = random_customers(random, baskets=6, basket_size=2)[0]
    customers = []
    for _ in range(random.randint(2, 5)):
        own = {time: set(items) for time, items in path if random.random() < 0.9}
        own.setdefault(random.randint(-3, 13), set()).add(random.choice("abcde"))
        customers.append(sorted(own.items()))
    return customers


@pytest.mark.parametrize("make", [random_customers, on_a_shared_path])
def test_the_depth_first_search_equals_the_brute_force(monkeypatch, make):
    monkeypatch.setattr(search, "_FIRST_ROWS", 1)
    monkeypatch.setattr(long_paths, "_LONG", 1)
    for seed in range(200):
        random = Random(seed)
        monkeypatch.setattr(level_counting, "is_exploding", lambda *_: True)
        monkeypatch.setattr(litemsets, "is_exploding", lambda *_, seed=seed: seed % 2)
        customers = make(random)
        weights = [random.randint(1, 2) for _ in customers] if seed % 5 == 0 else None
        options = random_options(random) | {"min_count": 2, "patterns": random.choice(["closed", "maximal"])}
        options.pop("top_k", None)
        found = mined(customers, weights, 1 + seed % 3, threads=1 + seed % 2, **options)
        assert counts_of(found.table) == brute_force.mine(customers, weights=weights, **options)[0], seed
        gaps = {name: limit for name, limit in options.items() if name.endswith(("gap", "span", "skip"))}
        for row in found.table.to_pylist():
            before = brute_force.count(customers, row["pattern"][:-1], weights, **gaps)
            assert row["confidence"] == (row["count"] / before if row["length"] > 1 else None)


def test_looking_ahead_equals_the_brute_force(monkeypatch):
    monkeypatch.setattr(level_counting, "is_exploding", lambda *_: True)
    for seed in range(100):
        random = Random(seed)
        path = [set(random.sample("abcdefg", random.choice([1, 1, 1, 2]))) for _ in range(4)]
        customers = []
        for _ in range(random.randint(4, 6)):
            own = [set(items) for items in path if random.random() < 0.9]
            for _ in range(random.choice([0, 0, 1, 2]) or not own):
                own.insert(random.randint(0, len(own)), set(random.sample("abcdefg", random.randint(1, 2))))
            customers.append(list(enumerate(own)))
        options = {"min_count": random.randint(2, 4), "patterns": "maximal"}
        found = mined(customers, shards=1 + seed % 2, **options)
        assert counts_of(found.table) == brute_force.mine(customers, **options)[0], seed


def test_a_process_whose_every_step_is_sometimes_skipped_or_repeated_has_one_maximal_pattern(monkeypatch):
    monkeypatch.setattr(pipeline, "_SHOWN_LIMIT", pipeline._SHOWN_LIMIT._replace(nodes=1000))
    random = Random(0)
    cases = [
        " ".join(step for step in STEPS[:30] for _ in range(random.choices([0, 1, 2], [3, 95, 2])[0]))
        for _ in range(500)
    ]
    found = mined(parse_customers("|".join(cases)), min_support="20%")
    assert found.table["pattern"].to_pylist() == [[[step] for step in STEPS[:30]]]
    assert found.closed["pattern"].equals(found.table["pattern"])


@pytest.mark.parametrize(("limit", "patterns"), [({"max_length": 50}, 1), ({"max_items": 38}, 780)])
def test_a_long_path_is_mined_under_a_high_limit_on_size(limit, patterns):
    assert (
        len(mined(parse_customers("|".join([" ".join(STEPS[:40])] * 3)), min_count=2, **limit).table)
        == patterns
    )


@pytest.mark.parametrize(
    "options", [{}, {"patterns": "closed"}, {"max_gap": 50}, {"max_span": 300, "max_patterns": 1}]
)
def test_200_identical_customers_with_200_steps_have_one_pattern(options):
    found = mined(parse_customers("|".join([" ".join(STEPS)] * 200)), min_count=100, **options)
    assert counts_of(found.table) == {tuple((step,) for step in STEPS): 200}


def test_a_wide_shared_basket_is_one_pattern():
    found = mined(parse_customers("|".join([f"{','.join(STEPS[:60])} x"] * 3)), min_count=2)
    assert counts_of(found.table) == {(tuple(STEPS[:60]), ("x",)): 3}


def test_threads_and_shards_change_no_row():
    random = Random(0)
    noise = random_customers(random, STEPS[20:40], customers=300)
    customers = parse_customers("|".join([" ".join(STEPS[:30])] * 9)) + noise
    whole = mined(customers, min_count=3, patterns="closed", threads=1)
    assert "found directly" in whole.notes[0]
    assert mined(customers, shards=4, min_count=3, patterns="closed", threads=2).table.equals(whole.table)
    assert counts_of(whole.closed.filter(whole.closed["maximal"])) == counts_of(
        mined(customers, min_count=3).table
    )


def test_the_threshold_advised_for_too_many_closed_patterns_fits():
    customers = parse_customers("|".join(" ".join(STEPS[:length]) for length in range(30, 40)))
    with pytest.raises(seqmine.BudgetError, match=r"10 patterns are closed.* --min-count 7 would fit"):
        mined(customers, min_count=1, patterns="closed", max_patterns=4)
    assert len(mined(customers, min_count=7, patterns="closed", max_patterns=4).table) == 4


@pytest.mark.parametrize("options", [{"patterns": "all"}, {"max_length": 12, "patterns": "all"}])
def test_the_automatic_threshold_rises_above_ties_that_cannot_be_listed(options):
    customers = parse_customers("|".join([" ".join(STEPS[:30])] * 6 + ["x y"] * 9))
    found = mined(customers, max_patterns=100_000, **options)
    assert (found.min_count, len(found.table)) == (7, 3)
    assert "Too many patterns reach 6 customers" in found.notes[1]


def test_a_default_run_on_a_long_process_ends_in_a_report(prefect_server, tmp_path):
    rows = [f"case{case},{time},{step}" for case in range(40) for time, step in enumerate(STEPS[:30])]
    (log := tmp_path / "log.csv").write_text("\n".join(["customer,time,item", *rows]))
    published = seqmine.run(log, workspace=tmp_path)
    assert published.patterns.select(["length", "count"]).to_pylist() == [{"length": 30, "count": 40}]
    assert {"litemsets", "transform", "level-2", "maximal"} < {
        stage["name"] for stage in published.manifest["stages"]
    }
