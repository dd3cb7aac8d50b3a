"""Worked examples, and the answers that other miners publish."""

import csv
import json
import shlex

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import seqmine
from tests.brute_force import parse_customers, spell
from tests.mining.helpers import counts_of, mined

PAPER = "30 90 | 10,20 30 40,60,70 | 30,50,70 | 30 40,70 90 | 90"
LECTURE = "1 2,3 4 | 5 1 3 4 | 2 1 4 5 | 1,4 5 2 4 5 2 | 2 1 4 5 | 5 2 | 1 3 2 | 1"


def found(customers, **options):
    table = mined(parse_customers(customers), **options).table
    return {spell(pattern): count for pattern, count in counts_of(table).items()}


def test_the_example_of_agrawal_and_srikant():
    assert found(PAPER, min_support="25%") == {"30>90": 2, "30>40,70": 2}


def test_the_lecture_example():
    pairs = found(LECTURE, min_count=3, patterns="all", min_length=2, max_length=2)
    assert set(pairs) == {"1>2", "1>3", "1>4", "1>5", "2>4", "2>5", "4>5"}
    assert set(found(LECTURE, min_count=3)) == {"1>2", "1>3", "1>4>5", "2>4>5"}


@pytest.mark.parametrize(
    ("customer", "options", "present", "absent"),
    [
        ("a@0 a@8 b@9", {"max_gap": 2}, "a>b", "a>a"),
        ("a@0 b@1 b@5 c@9", {"max_gap": 5}, "a>b>c", "a>c"),
        ("a@0 b@4 c@8", {"max_gap": 5}, "a>b>c", "a>c"),
        ("a@0 b@4 c@8", {"max_gap": 5, "max_span": 7}, "b>c", "a>b>c"),
        ("a@0 b@1 c@2", {"min_gap": 2}, "a>c", "a>b"),
    ],
)
def test_any_occurrence_that_fits_counts(customer, options, present, absent):
    patterns = found(customer, min_count=1, patterns="all", **options)
    assert present in patterns
    assert absent not in patterns


def test_a_pattern_within_another_is_not_maximal_though_those_between_are_rare():
    customers = "a@0 b@4 c@8 d@12 | a@0 b@4 c@8 d@12 | a@0 d@1 | a@0 d@1"
    assert found(customers, min_count=2, max_gap=5) == {"a>b>c>d": 2}


def test_confidence_under_a_filter():
    (row,) = mined(parse_customers("a b | a b | a c | b"), min_count=2, ends_with="b").table.to_pylist()
    assert (row["pattern"], row["count"], row["support"]) == ([["a"], ["b"]], 2, 0.5)
    assert row["confidence"] == pytest.approx(2 / 3)


def test_maximal_means_among_the_patterns_that_pass():
    assert found("a b c | a b c", min_count=2, ends_with="b") == {"a>b": 2}


def test_the_threshold_is_exact():
    customers = parse_customers("|".join(["a"] * 7 + ["b"] * 18))
    result = mined(customers, min_support=0.28)
    assert (result.min_count, len(result.table)) == (7, 2)


def listed(rows):
    return {tuple(map(tuple, row["pattern"])): row["count"] for row in rows}


def test_published_cases(public_data):
    cases = json.loads((public_data / "cases.json").read_text())
    assert len(cases) == 8
    for case in cases:
        options = {"min_count": case["min_count"], "max_items": case.get("max_items")}
        kinds = {key: key.partition("_")[2] or "all" for key in case if "rules" not in key}
        for key, kind in kinds.items():
            if key.startswith(("expected", "derived")):
                table = seqmine.mine(case["sequences"], patterns=kind, **options).to_arrow()
                assert counts_of(table) == listed(case[key]), (case["name"], key)


def test_published_rules(public_data):
    case = json.loads((public_data / "cases.json").read_text())[-1]
    table = seqmine.mine(
        case["sequences"], min_count=2, patterns="all", min_length=2, max_length=2
    ).to_arrow()
    rules = {
        spell(row["pattern"]): (row["support"], row["confidence"])
        for row in table.to_pylist()
        if row["confidence"] >= 0.5
    }
    published = case["expected_rules_maxsize2_maxlen2_conf0.5"]
    assert rules == {f"{r['lhs']}>{r['rhs']}": (r["support"], r["confidence"]) for r in published}


PUBLIC_FILES = [
    *("cj-product", "cj-type", "cj-category", "online-retail", "bms1", "sign", "fifa"),
    *("kosarak70k", "leviathan", "groceries", "helpdesk", "diginetica", "shop"),
]


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_public_files(name, public_data, complete_journey, cli):
    with (public_data / "expected.tsv").open() as file:
        row = next(row for row in csv.DictReader(file, delimiter="\t") if row["name"] == name)
    folder = complete_journey if name.startswith("cj-") else public_data
    options = [folder / word if word.endswith(".parquet") else word for word in shlex.split(row["options"])]
    options += ["--basket", "none"] * (name == "online-retail")  # Its counts are for baskets of equal time.
    command = ["mine", folder / row["file"], *options, "--min-count", row["min_count"], "--json"]
    for kind in ("closed", "maximal", "all"):
        output = ["--output", "all.parquet"] if kind == "all" else []
        summary = json.loads(cli(*command, "--patterns", kind, *output).out)
        assert (summary["customers"], summary["patterns"]) == (int(row["customers"]), int(row[kind]))
    assert pc.sum(pq.read_table("all.parquet", columns=["count"])["count"]).as_py() == int(row["count_sum"])
