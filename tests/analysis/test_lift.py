from random import Random

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import brentq

import seqmine
from seqmine.analysis.measures.lift import expected_counts
from seqmine.sequences.patterns import patterns_of
from tests.analysis import cases


def plain_expected(customers, pattern, gaps):
    def open_baskets(member, prefix):
        """Those that could be a next step: marked with an item of their own, they would complete the pattern."""
        for at, (time, basket) in enumerate(member.baskets):
            marked = [*member.baskets[:at], (time, {"next": 0})]
            if cases.occurrence(member._replace(baskets=marked), [*prefix, ["next"]], gaps):
                yield basket

    sizes, weights, followed = [], [], 0
    for member in customers:
        for at, (time, _) in enumerate(member.baskets):
            later = list(
                open_baskets(
                    member._replace(baskets=[(time, {"any": 0}), *member.baskets[at + 1 :]]), [["any"]]
                )
            )
            sizes.append(sum(map(len, later)))
            weights.append(member.weight / len(member.baskets))
            followed += weights[-1] * any(set(pattern[-1]) <= basket.keys() for basket in later)
    rate = brentq(lambda rate: -np.expm1(-rate * np.array(sizes)) @ weights - followed, 0, 50)
    return sum(
        -np.expm1(-rate * sum(map(len, open_baskets(member, pattern[:-1])))) * member.weight
        for member in customers
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_expected_count_equals_the_brute_force(seed):
    random = Random(seed)
    customers, patterns = cases.random_customers(random, 25, 6), cases.random_patterns(random, 8, 3)
    gaps = cases.random_gaps(random)
    found = expected_counts(
        cases.sequences_of(customers, 1 + seed % 3), patterns_of(patterns), gaps, cases.WORKERS
    )
    plain = [plain_expected(customers, pattern, gaps) if len(pattern) > 1 else 0 for pattern in patterns]
    assert found.tolist() == pytest.approx(plain, rel=1e-3, abs=1e-9)


@pytest.fixture(scope="module")
def shuffled():
    """Customers who differ widely in how often they come and how much they buy, and items drawn at random."""
    random = np.random.default_rng(0)
    visits, sizes = random.geometric(0.2, 3000), random.geometric(0.4, 3000)
    owners = np.repeat(np.arange(3000), visits)
    baskets = np.repeat(np.arange(len(owners)), sizes[owners])
    items = random.choice(60, len(baskets), p=(shares := 1 / np.arange(3, 63)) / shares.sum())
    return pa.table(
        {"customer": owners[baskets], "time": random.integers(0, 365, len(owners))[baskets], "item": items}
    )


@pytest.mark.parametrize("limits", [{}, {"max_gap": 30}, {"min_gap": 20, "max_span": 90}])
def test_lift_is_about_one_on_shuffled_data_and_the_table_agrees_with_explain(shuffled, limits):
    found = seqmine.mine(shuffled, min_count=50, patterns="all", max_length=3, max_items=3, **limits)
    rows = [row for row in found.measured().to_arrow().to_pylist() if row["length"] > 1 and row["count"] > 80]
    for length in {row["length"] for row in rows}:
        lifts = [row["lift"] for row in rows if row["length"] == length and len(row["pattern"][-1]) == 1]
        assert 0.93 < np.median(lifts) < 1.12
    plain = next(row for row in found.head(100).to_pylist() if row["length"] > 1)
    assert [plain["lift"], found.explain(plain["pattern"]).lift] == pytest.approx([rows[0]["lift"]] * 2)


def test_a_large_table_has_lift_in_its_first_rows_or_once_measured(shuffled, monkeypatch):
    found = seqmine.mine(shuffled, min_count=300, patterns="all")
    whole = found.to_arrow()
    monkeypatch.setattr("seqmine.result._MOST_WITH_LIFT", len(found) - 1)
    assert whole["lift"].null_count == whole["confidence"].null_count < len(whole)
    assert found.head(len(found) - 1)["lift"].to_pylist() == pytest.approx(whole["lift"].to_pylist()[:-1])
    assert found.to_arrow()["lift"].null_count == len(found)
    assert ("--measures" in found.notes[-1], "--measures" in " ".join(found.measured().notes)) == (
        True,
        False,
    )
    fresh = seqmine.mine(shuffled, min_count=300, patterns="all", measure_limit=len(found) - 1)
    assert pa.array(fresh.to_pandas()["lift"]).to_pylist() == pytest.approx(
        [*whole["lift"].to_pylist()[:-1], None]
    )
    assert found.measured().to_arrow()["lift"] == whole["lift"]


def test_the_teapot_follows_the_cakestand_more_than_by_chance(public_data):
    assert seqmine.explain("22423 > 23173", public_data / "online_retail.parquet", max_gap="30d").lift > 1.5
