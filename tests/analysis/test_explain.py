import csv
import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmine.analysis.explain.api import explain
from seqmine.analysis.explain.explanation import explain_pattern
from seqmine.errors import InputError
from seqmine.sequences.model import Items
from seqmine.sequences.notation import parse_pattern
from seqmine.text.tables import pattern_text
from tests.analysis import cases

SHOP = """customer,date,item,price
ann,2024-01-01,tent,100
ann,2024-01-03,map,5
ann,2024-01-11,stove,30
ann,2024-01-11,"pot, large",10
=bob,2024-02-01,tent,90
=bob,2024-02-05,stove,20
cy,2024-03-01,tent,80
di,2024-03-02,stove,25
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.csv").write_text(SHOP)
    return tmp_path / "shop.csv"


@pytest.mark.parametrize("seed", range(5))
def test_what_is_printed_reads_back(seed):
    random = Random(seed)
    names = sorted(
        {"".join(random.choices('ab ,>"\n=é', k=random.randint(1, 5))).strip() for _ in range(40)} - {""}
    )
    by_ids = Items(pa.array(names))
    by_labels = Items(pa.array([f"{code:03}" for code in range(len(names))]), pa.array(names))
    for _ in range(30):
        codes = [
            sorted(random.sample(range(len(names)), random.randint(1, 3)))
            for _ in range(random.randint(1, 3))
        ]
        for items in (by_ids, by_labels):
            column = pa.array([[items.ids.take(step).to_pylist() for step in codes]])
            assert parse_pattern(pattern_text(column, items)[0].as_py(), items) == codes


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "a name is missing"),
        ("Tent >", "character 7, a name is missing"),
        ("Tent >> 2", "a name is missing"),
        ('"Tent > 2', "quote is not closed"),
        ("tent", "Did you mean 'Tent'"),
        ("Tnet", "Did you mean 'Tent'"),
        ("Pot, large", "'Pot, large'.*double quotes"),
        ("Mug", "2 items are labelled 'Mug'.*'3', '4'"),
        ([], "at least one step"),
        ([["Tent"], []], "at least one item"),
    ],
)
def test_a_slip_in_a_pattern_is_named(pattern, message):
    with pytest.raises(InputError, match=message):
        parse_pattern(pattern, Items(pa.array(list("1234")), pa.array(["Tent", "Pot, large", "Mug", "Mug"])))


def test_a_pattern_may_be_a_list_of_names_or_of_baskets():
    items = Items(pa.array(["1", "2", "tent"]))
    assert parse_pattern(["tent", (2, 1, 2), 1], items) == [[2], [0, 1], [0]]


@pytest.mark.parametrize("seed", range(15))
def test_customers_equal_the_brute_force(seed):
    random = Random(seed)
    customers, gaps = cases.random_customers(random, 40), cases.random_gaps(random)
    codes = [[random.randrange(5)] for _ in range(1 + seed % 4)]
    text = " > ".join(cases.ITEMS[item] for (item,) in codes)
    expected = {}
    for member in customers:
        for length in range(1, len(codes) + 1):
            if positions := cases.occurrence(member, codes[:length], gaps):
                baskets = [member.baskets[position] for position in positions]
                value = sum(spent[item] for (_, spent), (item,) in zip(baskets, codes, strict=False))
                status = "completed" if length == len(codes) else "partway"
                expected[member.name] = (status, length, baskets[0][0], baskets[-1][0], pytest.approx(value))

    whole, split = (
        explain_pattern(
            cases.sequences_of(customers, shards, "xyz"), text, cases.settings_of(gaps), cases.WORKERS
        )
        for shards in (1, 3)
    )
    assert whole.summary() == split.summary()
    columns = ("status", "steps_done", "first_step_at", "last_step_at", "value")
    assert {
        row["customer"]: tuple(map(row.get, columns)) for row in split.customers().to_pylist()
    } == expected
    assert [step.customers for step in whole.steps] == cases.funnel(customers, codes, gaps)


def test_confidence_and_lift():
    found = explain("a > b", [[["a"], ["b"]], [["a"], ["b"]], [["a"], ["c"]], [["b"]]])
    assert (found.count, found.support, found.confidence, found.lift) == (2, 1 / 2, 2 / 3, 8 / 9)


def test_the_command_tells_the_whole_story(cli, shop):
    outcome = cli("explain", "tent > stove", shop, "--price", "price")
    assert outcome.status == 0
    for line in (
        "2 of 4 customers (50%) completed it.",
        "From first step to last: median 7 days",
        "240.00, or 120.00 a customer",
        "Example: customer ann\n  2024-01-01  tent\n    (1 other basket)\n  2024-01-11  stove  (with pot, large)",
    ):
        assert line in outcome.out


def test_a_pattern_that_nobody_has_is_explained_too(cli, shop):
    summary = json.loads(cli("explain", 'tent > "pot, large" > map', shop, "--max-gap", "5d", "--json").out)
    assert [step["customers"] for step in summary["steps"]] == [3, 0, 0]
    assert (summary["count"], summary["span"], summary["confidence"], summary["examples"]) == (
        0,
        None,
        None,
        [],
    )
    assert "0 of 4 customers" in cli("explain", "map > tent", shop).out


def test_customers_are_written_by_status(cli, shop, tmp_path):
    assert cli("explain", "tent > stove", shop, "--output", "all.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["customer"], row["status"]) for row in rows] == [
        ("'=bob", "completed"),
        ("ann", "completed"),
        ("cy", "partway"),
    ]
    assert (tmp_path / "all.csv").stat().st_mode & 0o077 == 0
    nobody = cli("explain", "map > tent", shop, "--output", "none.csv", "--status", "completed")
    assert "Wrote 0 customers" in nobody.err
    assert "steps_done" in (tmp_path / "none.csv").read_text()
    assert (
        "Wrote 3 customers"
        in cli("explain", "tent > stove", shop, "--output", "all.jsonl", "--shards", 2).err
    )
    cli("explain", "tent > stove", shop, "--output", "some.parquet", "--status", "partway")
    assert pq.read_table(tmp_path / "some.parquet", columns=["customer", "next_step"]).to_pylist() == [
        {"customer": "cy", "next_step": "stove"}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tent > stov", "shop.csv"], "Did you mean 'stove'"),
        (["tent", "shop.csv", "--output", "shop.csv"], "among the inputs"),
        (["tent", "shop.csv", "--status", "partway"], "--output"),
        (["tent", "shop.csv", "--run", "latest"], "not both"),
        (["tent", "--bucket", "week"], "Give the files too"),
        (["tent"], "no published run"),
    ],
)
def test_bad_requests_exit_with_a_message(cli, shop, arguments, message):
    outcome = cli("explain", *arguments)
    assert (outcome.status, shop.read_text()) == (2, SHOP)
    assert message in outcome.err


def test_without_a_run_the_settings_file_names_the_input(cli, shop, tmp_path):
    (tmp_path / "seqmine.toml").write_text('inputs = ["shop.csv"]\nmax_gap = "5d"\n')
    assert json.loads(cli("explain", "tent > stove", "--json").out)["count"] == 1


def test_without_input_the_latest_run_gives_the_data_and_the_gaps(cli, shop, prefect_server):
    assert cli("run", shop, "--max-gap", "5d", "--min-count", 2).status == 0
    shop.unlink()
    assert json.loads(cli("explain", "tent > stove", "--json").out)["count"] == 1
    assert explain("tent > stove", run="latest", max_gap="10d").count == 2
