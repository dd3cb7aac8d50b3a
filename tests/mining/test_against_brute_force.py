from random import Random

import pytest

import seqmine
from seqmine.mining.counting import counter
from seqmine.mining.counting import support as counting
from tests import brute_force
from tests.mining.helpers import counts_of, mined, random_customers

_NEVER = 1e15


@pytest.fixture(params=["chosen", "scan", "lanes", "probe"])
def strategy(request, monkeypatch):
    """Forces one way of counting, by making the others look costly."""
    costs = counting.Costs()
    forced = {
        "chosen": costs,
        "scan": costs._replace(scan_entry=0.0, scan_single=0.0, build_basket=_NEVER),
        "lanes": costs._replace(scan_entry=_NEVER, build_basket=0.0, build_holder=0.0),
        "probe": costs._replace(scan_entry=_NEVER, build_basket=_NEVER**2),
    }
    monkeypatch.setattr(counter, "COSTS", forced[request.param])


def check(customers, weights=None, shards=1, **options):
    expected, min_count = brute_force.mine(customers, weights=weights, **options)
    found = mined(customers, weights, shards, **options)
    assert (counts_of(found.table), found.min_count) == (expected, min_count), (customers, weights, options)
    return found


def random_options(random):
    def some(most):
        return random.sample("abcde", random.randint(1, most))

    choices = {
        "min_gap": random.randint(0, 3),
        "max_gap": random.randint(3, 5),
        "max_span": random.randint(3, 8),
        "max_skip": random.randint(0, 2),
        "min_length": 2,
        "max_length": random.randint(2, 3),
        "max_items": random.randint(2, 4),
        "include": some(5),
        "exclude": some(1),
        "contains": some(2),
        "starts_with": some(2),
        "ends_with": some(2),
    }
    options = {
        name: value for name, value in choices.items() if random.random() < (0.4 if "gap" in name else 0.22)
    }
    threshold = (
        {"top_k": random.randint(1, 30)} if random.random() < 0.25 else {"min_count": random.randint(2, 3)}
    )
    return options | threshold | {"patterns": random.choice(["all", "closed", "maximal"])}


@pytest.mark.usefixtures("strategy")
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_plain_mining(kind):
    for seed in range(40):
        random = Random(seed)
        check(random_customers(random), min_count=random.randint(2, 3), patterns=kind)


@pytest.mark.usefixtures("strategy")
def test_every_constraint_filter_and_kind_together():
    for seed in range(400):
        random = Random(seed)
        customers = random_customers(random, baskets=6)
        weights = [random.randint(1, 2) for _ in customers] if seed % 5 == 0 else None
        check(customers, weights, **random_options(random))


def test_sets_of_items_are_found_among_many_skipped_baskets():
    customers = [[(1, {"a", "b"}), (2, {rare}), (3, {rarer})] for rare, rarer in ("wx", "yz")]
    assert counts_of(check(customers, min_count=2, max_skip=0).table) == {(("a", "b"),): 2}


def test_the_table_for_readers_has_the_closed_patterns_whichever_kind_is_kept():
    for seed in range(60):
        random = Random(seed)
        customers, options = random_customers(random), random_options(random)
        table = mined(customers, **options).closed
        closed, maximal = (
            brute_force.mine(customers, **options | {"patterns": kind})[0] for kind in ("closed", "maximal")
        )
        assert (counts_of(table), counts_of(table.filter(table["maximal"]))) == (closed, maximal)


def test_shards_add_up():
    for seed in range(40):
        random = Random(seed)
        customers, options = random_customers(random), random_options(random)
        assert check(customers, shards=3, **options).table.equals(mined(customers, **options).table)


@pytest.mark.usefixtures("strategy")
@pytest.mark.parametrize("gaps", [{}, {"max_gap": 4}, {"max_skip": 1}, {"min_gap": 2, "max_span": 6}])
def test_more_litemsets_than_a_word_and_more_customers_than_a_lane(gaps):
    random = Random(1)
    items = [f"rare{n}" for n in range(70)] + ["a", "b"] * 60
    customers = [random_customers(random, items, 2, 4, 2)[0] for _ in range(600)]
    expected = _wide_answer(customers, gaps)
    assert max(expected.values()) > 255
    assert sum(len(pattern) == 1 for pattern in expected) > 64
    assert counts_of(mined(customers, min_count=6, patterns="all", max_items=3, **gaps).table) == expected


def _wide_answer(customers, gaps, known={}):  # noqa: B006 - the same for each strategy
    """Each customer's own patterns, added up: far quicker than trying all pairs on everyone."""
    if str(gaps) not in known:
        totals = {}
        for customer in customers:
            for pattern in brute_force.frequent([customer], 1, max_items=3, **gaps):
                totals[pattern] = totals.get(pattern, 0) + 1
        known[str(gaps)] = {pattern: total for pattern, total in totals.items() if total >= 6}
    return known[str(gaps)]


@pytest.mark.usefixtures("strategy")
@pytest.mark.parametrize("length", [300, 66_000])
@pytest.mark.parametrize("gaps", [{}, {"max_gap": 280}])
def test_long_histories(length, gaps):
    """The fillers are frequent, so they aren't dropped, and rare items lie on both sides of 255 and 65,535."""
    random = Random(length)
    customers = []
    for _ in range(3):
        history = [(time, {"filler"}) for time in range(length)]
        for time in (0, 70, 254, 257, length - 290, length - 2, length - 1):
            history[time][1].update(random.sample("abc", 2))
        customers.append(history)
    found = counts_of(mined(customers, min_count=2, patterns="all", max_length=3, **gaps).table)
    without_fillers = {pattern: total for pattern, total in found.items() if "filler" not in sum(pattern, ())}
    sparse = [
        [(time, items - {"filler"}) for time, items in history if len(items) > 1] for history in customers
    ]
    assert without_fillers == brute_force.frequent(sparse, 2, max_length=3, **gaps)


def test_more_frequent_items_than_16_bits_can_number():
    pairs = [(f"a{n}", f"b{n}") for n in range(33_000)]
    customers = [[[first], [second]] for first, second in pairs] * 2
    found = seqmine.mine(customers, min_count=2, patterns="all", min_length=2).to_arrow()
    assert counts_of(found) == {((first,), (second,)): 2 for first, second in pairs}


def test_a_projection_that_was_not_saved_is_worked_out_again(monkeypatch):
    for seed in range(60):
        monkeypatch.setattr(counter, "_MOST_SAVED", 30 + seed)
        random = Random(seed)
        gaps = random.choice([{}, {"min_gap": 2}, {"max_gap": 4}])
        check(random_customers(random, baskets=6), min_count=2, patterns="all", **gaps)


def test_threads_change_no_count():
    """Enough baskets that each stage is shared out, with rare items at the ends of the shares."""
    random = Random(0)
    items = [f"rare{n}" for n in range(2_000)] + list("abcdef") * 500
    customers = [
        [[random.choice(items) for _ in range(random.randint(1, 2))] for _ in range(10)]
        for _ in range(21_000)
    ]
    for gaps in ({}, {"max_skip": 1}):
        one, three = (
            seqmine.mine(customers, min_count=400, patterns="all", threads=n, **gaps).to_arrow()
            for n in (1, 3)
        )
        assert one["lift"].null_count < len(one)
        assert one.equals(three)


def test_confidence_uses_all_customers_whatever_the_filters():
    for seed in range(120):
        random = Random(seed)
        customers, options = random_customers(random), random_options(random)
        gaps = {
            name: options[name] for name in ("min_gap", "max_gap", "max_span", "max_skip") if name in options
        }
        for row in mined(customers, **options).table.to_pylist():
            pattern = row["pattern"]
            assert row["support"] == row["count"] / len(customers)
            if len(pattern) == 1:
                assert row["confidence"] is None
                continue
            confidence = row["count"] / brute_force.count(customers, pattern[:-1], **gaps)
            assert row["confidence"] == pytest.approx(confidence)
