from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.mining.depth_first import planning, search
from seqmine.mining.depth_first.high_utility import ValueSearch
from tests import brute_force
from tests.mining.helpers import counts_of, mined, random_customers
from tests.mining.test_against_brute_force import random_options

SHOP = pa.Table.from_pylist(
    [
        {"customer": f"c{number}", "time": time, "item": item, "value": value}
        for number in range(40)
        for time, (item, value) in enumerate(
            [("milk", 1.1), ("bread", 2.2)]
            + [("tent", 100), ("stove", 50)] * (number < 5)
            + [("boat", 9000)] * (number == 0)
        )
    ]
)


def test_mining_by_value_equals_the_brute_force(monkeypatch):
    monkeypatch.setattr(search, "_FIRST_ROWS", 1)
    monkeypatch.setattr(planning, "_SPARE", 0.5)
    for seed in range(200):
        random = Random(seed)
        # Some of the searches follow a forecast, whose guess at the k-th utility is often too high.
        monkeypatch.setattr(planning, "_TINY_WORK", 0 if seed % 5 == 0 else 10**6)
        customers, options = random_customers(random, basket_size=2), random_options(random)
        amounts = [0, 1, 2, 3, 20] + [-4] * (seed % 3 == 0)
        values = [
            [{item: random.choice(amounts) for item in sorted(items)} for _, items in history]
            for history in customers
        ]
        weights = [random.randint(1, 3) if seed % 4 == 0 else 1 for _ in customers]
        options |= {"top_k": None, "min_count": random.randint(1, 3), "patterns": "all"}
        gaps = {name: limit for name, limit in options.items() if name.endswith(("gap", "span", "skip"))}
        counts, _ = brute_force.mine(customers, weights=weights, **options)
        utilities, largest = {}, {}
        for pattern in counts:
            own = [
                brute_force.utility(*customer, pattern, **gaps)
                for customer in zip(customers, values, strict=True)
            ]
            utilities[pattern] = sum(
                weight * (worth or 0) for weight, worth in zip(weights, own, strict=True)
            )
            largest[pattern] = max(worth for worth in own if worth is not None)
        if seed % 2:
            options["top_value"] = top = random.randint(1, 12)
            least = min(sorted(utilities.values())[-top:], default=0)
        else:
            options["min_value"] = least = random.randint(-1, 50)
        table = mined(customers, weights, 1 + seed % 3, values, threads=random.randint(1, 2), **options).table
        found = counts_of(table)
        assert found == {
            pattern: count for pattern, count in counts.items() if utilities[pattern] >= least
        }, seed
        assert table["utility"].to_pylist() == sorted(map(utilities.get, found), reverse=True)
        shares = [largest[pattern] / utilities[pattern] if utilities[pattern] > 0 else 0 for pattern in found]
        assert table["largest_share"].to_pylist() == pytest.approx(shares)


@pytest.mark.parametrize("gaps", [{}, {"max_span": 41}, {"max_gap": 2}])
def test_marking_items_again_keeps_patterns_that_just_reach_the_threshold(gaps):
    """Only long histories are marked again. Here all have a path, whose first step is dearer the second time."""
    steps = [f"s{number:02}" for number in range(40)]
    path = [{steps[0]: 3}, *({step: 10} for step in steps)]
    extras = [{f"x{number}": 1 for number in range(60)}]
    values = [path + extras] * 5 + [path]
    customers = [[(time, set(basket)) for time, basket in enumerate(own)] for own in values]
    found = mined(customers, values=values, min_value=6 * 390, **gaps).table
    # The whole path and the path without any one later step, each with and without its cheap start; then the
    # path from its second step on.
    assert found["utility"].to_pylist() == [6 * 403, 6 * 400] + [6 * 393] * 39 + [6 * 390] * 40


def test_a_rare_costly_journey_leads_but_not_one_customers():
    [row] = seqmine.mine(SHOP, value="value", top_value=1).to_arrow().to_pylist()
    assert (row["pattern"], row["count"]) == ([["milk"], ["bread"], ["tent"], ["stove"]], 5)
    assert (row["utility"], row["largest_share"]) == (766.5, 0.2)
    assert (
        seqmine.mine(SHOP, value="value", top_value=1, min_count=1).to_arrow()["utility"][0].as_py() == 9153.3
    )


def test_an_item_never_shares_a_step_with_its_own_category(tmp_path):
    (catalogue := tmp_path / "items.csv").write_text(
        "item,kind\nmilk,food\nbread,food\ntent,camp\nstove,camp\nboat,camp\n"
    )
    options = {"value": "value", "items": catalogue, "level": ["item", "kind"], "min_count": 5}
    by_value, by_count = (
        seqmine.mine(SHOP, **options, **how).mined.table for how in ({"min_value": 0}, {"patterns": "all"})
    )
    assert counts_of(by_value) == counts_of(by_count)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_value": 1}, "--value or --price"),
        ({"top_value": 1, "top_k": 1}, "--top-k ranks by count"),
        ({"top_value": 1, "min_value": 1}, "only one of"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(seqmine.InputError, match=message):
        seqmine.mine([[["a"], ["b"]]] * 5, **options)


@pytest.mark.parametrize(("name", "value", "patterns"), [("sign", 12_686, 7_943), ("kosarak10k", 24_016, 22)])
def test_published_utility_miners_find_as_many(public_data, name, value, patterns):
    assert (
        len(seqmine.mine(public_data / f"{name}_utility.spmf.gz", min_value=value, min_count=1)) == patterns
    )


def wholesalers_and_shoppers(shoppers):
    """Six long and varied histories, which share countless patterns, and some short ones."""
    random = Random(0)
    customers = [
        [(time, set(random.sample("abcdefgh", 3))) for time in range(baskets)]
        for baskets in [60] * 6 + [3] * shoppers
    ]
    values = [
        [{item: random.randint(1, 9) for item in sorted(items)} for _, items in own] for own in customers
    ]
    return {"customers": customers, "values": values, "top_value": 10}


def test_a_hopeless_search_is_refused_with_limits_that_end_it():
    with pytest.raises(
        seqmine.BudgetError, match=r"At 5 customers.* --min-count 10 would fit.* --max-items 2"
    ):
        mined(**wholesalers_and_shoppers(40), min_count=5)
    assert len(mined(**wholesalers_and_shoppers(40), min_count=10).table) >= 10
    with pytest.raises(seqmine.BudgetError, match=r"Raise the threshold, or .* --max-items 2"):
        mined(**wholesalers_and_shoppers(0))
    assert len(mined(**wholesalers_and_shoppers(0), max_items=2).table) >= 10


@pytest.mark.parametrize("compute", [{"threads": 1}, {"threads": 3, "shards": 4}])
def test_a_count_that_was_not_stated_rises_until_the_search_fits(compute):
    found = mined(**wholesalers_and_shoppers(40), **compute)
    assert (found.min_count, "--min-count was raised to 10" in found.notes[0]) == (10, True)
    assert found.table.equals(mined(**wholesalers_and_shoppers(40), min_count=10).table)


def test_the_work_for_the_top_k_depends_on_neither_threads_nor_the_order_of_customers(monkeypatch):
    run, works = ValueSearch.run, []
    monkeypatch.setattr(ValueSearch, "run", lambda *given: works.append(found := run(*given)) or found)
    monkeypatch.setattr(planning, "_TINY_WORK", 0)
    data = wholesalers_and_shoppers(40)
    mined(**data, min_count=15, threads=1)
    first, works[:] = [found.work for found in works], []
    mined(data["customers"][::-1], values=data["values"][::-1], top_value=10, min_count=15, threads=3)
    assert len(first) > 1
    assert [found.work for found in works] == first


def test_the_top_patterns_of_a_long_shared_path_are_nearly_the_whole_of_it():
    steps = [f"s{number:02}" for number in range(80)]
    customers = [[(time, {step}) for time, step in enumerate(steps)]] * 6
    found = mined(customers, values=[[{step: 1} for step in steps]] * 6, top_value=50)
    assert (found.min_count, found.table["length"].to_pylist()) == (5, [80] + [79] * 80)


def test_a_note_says_when_the_value_is_mostly_one_customers():
    [shared, own] = (
        seqmine.mine(SHOP, value="value", top_value=3, min_count=count).notes for count in (5, 1)
    )
    assert [any("one customer gives over half" in note for note in notes) for notes in (shared, own)] == [
        False,
        True,
    ]


def test_online_retail_has_a_top_1000_with_no_limit_on_length(public_data):
    found = seqmine.mine(public_data / "online_retail.parquet", price="UnitPrice", top_value=1000)
    assert (len(found), found.mined.table["pattern"][0].as_py()) == (1000, [["22423"], ["22423"]])
    assert 5 < found.min_count <= 100


def test_it_is_a_stage_of_the_flow(prefect_server, tmp_path):
    pq.write_table(SHOP, rows := tmp_path / "rows.parquet")
    published = seqmine.run(rows, workspace=tmp_path, value="value", min_value=750)
    assert "value" in [stage["name"] for stage in published.manifest["stages"]]
    assert published.patterns["utility"].to_pylist() == [766.5, 761, 755.5, 750]
