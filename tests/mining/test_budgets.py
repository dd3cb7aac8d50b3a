"""Searches that explode stop with status 3, and empty results say why."""

import resource
import subprocess
import sys

import pytest

import seqmine
from seqmine import BudgetError
from tests.brute_force import parse_customers
from tests.mining.helpers import mined

ITEMS = [str(item) for item in range(1, 61)]
ONE_BASKET, MANY_BASKETS = ",".join(ITEMS), " ".join(ITEMS)


@pytest.mark.parametrize(("separator", "stage"), [(" ", "litemsets of 6 items"), (" -1 ", "level 6")])
def test_an_explosion_under_a_4_gib_cap_exits_with_status_3(tmp_path, separator, stage):
    path = tmp_path / "one.spmf"
    path.write_text(separator.join(ITEMS) + " -1 -2\n")
    done = subprocess.run(
        [sys.executable, "-m", "seqmine", "mine", path, "--min-count", "1", "--patterns", "all"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert stage in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("customer", "option"), [(ONE_BASKET, "max_items"), (MANY_BASKETS, "max_length")])
def test_the_option_that_the_refusal_names_fits(customer, option):
    customers = parse_customers(customer)
    with pytest.raises(
        BudgetError, match=f"--{option.replace('_', '-')} 2 would stop before it, at 1,830 patterns"
    ):
        mined(customers, min_count=1, max_patterns=2000, patterns="all")
    assert len(mined(customers, min_count=1, max_patterns=1830, patterns="all", **{option: 2}).table) == 1830


def test_the_memory_limit_stops_a_search():
    with pytest.raises(BudgetError, match=r"level \d needs .* memory limit of 1.0 MB"):
        mined(parse_customers(MANY_BASKETS), min_count=1, memory_limit="1MB", patterns="all")


def test_top_k_steps_around_a_threshold_that_would_explode():
    customers = parse_customers("|".join([ONE_BASKET] * 6 + ["x y"] * 8 + ["z"] * 9))
    result = mined(customers, top_k=4, max_patterns=1000, patterns="all")
    assert (result.min_count, result.table["pattern"].to_pylist()) == (
        8,
        [[["z"]], [["x"]], [["y"]], [["x"], ["y"]]],
    )


def test_the_automatic_threshold_counts_only_sequences():
    """Ten baskets in three customers give 1,013 sequences; eleven singles outrank them all."""
    customers = parse_customers(
        "|".join([" ".join(ITEMS[:10])] * 3 + [",".join(ITEMS[20:31])] * 5 + ["p q"] * 2)
    )
    result = mined(customers)
    assert result.min_count == 3
    assert "No threshold was given, so it is 3 of 10 customers" in result.notes[0]


def test_the_automatic_threshold_stays_above_an_explosion_of_litemsets():
    customers = parse_customers("|".join([ONE_BASKET] * 3 + ["x y"] * 9))
    result = mined(customers, max_patterns=5000)
    assert (result.min_count, result.table["pattern"].to_pylist()) == (4, [[["x"], ["y"]]])


@pytest.mark.parametrize(
    ("customers", "options", "reason"),
    [
        ("a b | a c | d", {"min_count": 3}, "the commonest item has 2"),
        ("a,b | a,b", {"min_count": 2, "min_length": 2}, "Every customer has one basket"),
        ("a b | a b", {"min_count": 2, "min_length": 3}, "the longest has 2"),
        ("tent b | tent b", {"min_count": 2, "contains": "tnet"}, "no item 'tnet'. Did you mean 'tent'?"),
        ("a b c", {}, "only one customer, so nothing can be shared"),
        ("a b | b a", {"min_count": 2, "min_length": 2}, "No sequence of two baskets"),
    ],
)
def test_an_empty_result_says_why(customers, options, reason):
    result = mined(parse_customers(customers), **options)
    assert len(result.table) == 0
    assert reason in " ".join(result.notes)


def test_one_customer_is_given_no_share():
    result = mined(parse_customers("a b c"))
    assert "%" not in " ".join(result.notes)
    assert result.headline("maximal", 1) == "No patterns, from 1 customer."


@pytest.mark.parametrize(("options", "min_count"), [({}, 5), ({"top_k": 50}, 5), ({"min_count": 2}, 2)])
def test_only_a_stated_threshold_publishes_what_two_customers_did(
    prefect_server, tmp_path, options, min_count
):
    visits = [(f"c{n}", step, page) for n in range(9) for step, page in enumerate(["home", "cart"])]
    visits += [(device, step, f"private-{step}") for device in ("phone", "laptop") for step in range(3)]
    (rows := tmp_path / "rows.csv").write_text(
        "customer,time,item\n" + "\n".join(",".join(map(str, row)) for row in visits)
    )
    published = seqmine.run(rows, workspace=tmp_path, **options)
    assert published.manifest["min_count"] == min_count
    assert ("private" in str(published.patterns["pattern"].to_pylist())) == (min_count == 2)
