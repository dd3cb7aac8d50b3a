import json
from dataclasses import replace
from datetime import date, timedelta
from itertools import product
from random import Random

import numpy as np
import pyarrow as pa
import pytest

import seqmine
from seqmine.analysis.changes.alerts import data_alerts
from seqmine.analysis.changes.comparison import RunData, compare_runs
from seqmine.analysis.changes.shared_customers import Side, count_switchers, shared_customers
from seqmine.ingest import load_sequences
from seqmine.matching import count_patterns
from seqmine.sequences.model import GapTicks, Items, Ledger
from seqmine.sequences.patterns import patterns_of
from seqmine.settings import Settings
from tests.analysis import cases
from tests.conftest import ROOT


def run_of(customers, patterns, min_count, gaps=GapTicks(), **options):  # noqa: B008
    column = pa.array(
        [[list(step) for step in text.split(">")] for text in patterns], pa.list_(pa.list_(pa.string()))
    )
    return RunData(cases.sequences_of(customers, **options), pa.table({"pattern": column}), min_count, gaps)


def shop(prefix="c", **having):
    """A thousand customers, of whom the first so many buy each item after an `a`."""
    return [
        cases.customer(
            f"{prefix}{n}",
            " ".join(
                ["a@0", *(f"{item}@{t}" for t, (item, count) in enumerate(having.items(), 1) if n < count)]
            ),
        )
        for n in range(1000)
    ]


def changes_of(table):
    return {">".join(map("".join, row["pattern"])): row["change"] for row in table.to_pylist()}


def test_each_kind_of_change_is_found():
    before = run_of(shop(b=300, c=20, d=200, e=500), ["a>b", "a>d", "a>e"], 100)
    after = run_of(shop(b=10, c=200, d=300, e=300), ["a>c", "a>d", "a>e"], 100, shards=3)
    changes = compare_runs(before, after, cases.WORKERS)
    assert changes_of(changes.table) == {"a>b": "gone", "a>c": "new", "a>d": "rising", "a>e": "falling"}
    assert changes.headline == "4 patterns changed: 1 new, 1 gone, 1 rising, 1 falling."
    first = json.loads(json.dumps(changes.summary()))["changes"][0]
    assert (first["count_before"], first["count_after"], first["support_after"]) == (300, 10, 0.01)


def test_slipping_under_the_threshold_or_ceasing_to_be_maximal_is_not_gone():
    before = run_of(shop(b=101, c=200, d=99, e=300), ["a>b", "a>c", "a>e"], 100)
    after = run_of(shop(b=98, c=200, d=100, e=99), ["a>c>d"], 100)
    changes = compare_runs(before, after, cases.WORKERS)
    assert changes_of(changes.table) == {"a>e": "falling"}
    assert changes.headline == "1 pattern is falling."
    assert changes.notes == ("2 patterns crossed the threshold by no more than noise.",)


def test_a_change_among_the_same_customers_needs_less_evidence_than_among_others():
    before = run_of(shop(b=100), ["a>b"], 50)
    same, others = (run_of(shop(prefix, b=125), ["a>b"], 50) for prefix in "cx")
    assert changes_of(compare_runs(before, same, cases.WORKERS).table) == {"a>b": "rising"}
    assert compare_runs(before, others, cases.WORKERS).headline == "No pattern changed beyond noise."


def test_a_few_customers_with_an_unseen_item_are_listed_as_unproven():
    before = run_of([cases.customer(name, "a@0") for name in "xy"], ["a"], 2, ids="a")
    after = run_of([cases.customer(name, "a@0 b@1") for name in "xy"], ["a>b"], 2)
    changes = compare_runs(before, after, cases.WORKERS)
    assert (changes_of(changes.table), changes_of(changes.unproven)) == ({}, {"a>b": "new"})


def test_runs_without_patterns_compare_and_different_gaps_are_flagged():
    changes = compare_runs(run_of(shop(), [], 2), run_of(shop(), [], 2, GapTicks(max_gap=3)), cases.WORKERS)
    assert len(changes.table) == 0
    assert "different time constraints" in changes.alerts[0]


@pytest.mark.parametrize("seed", range(4))
def test_histories_that_only_grow_or_slide_make_no_headline(seed):
    customers = cases.random_customers(Random(seed), 1500, 9)
    customers = [member._replace(weight=1) for member in customers]
    patterns = [">".join(steps) for length in (2, 3) for steps in product(cases.ITEMS, repeat=length)]

    def night(start, stop):
        cut = [
            member._replace(baskets=[b for b in member.baskets if start <= b[0] < stop])
            for member in customers
        ]
        return run_of([member for member in cut if member.baskets], patterns, 10)

    for later in (night(-5, 16), night(-5, 27), night(-3, 17)):
        assert len(compare_runs(night(-5, 15), later, cases.WORKERS).table) == 0


@pytest.mark.parametrize("seed", range(6))
def test_switchers_equal_the_brute_force(seed):
    random = Random(seed)
    before, after = cases.random_customers(random, 30)[:22], cases.random_customers(random, 30)[9:]
    patterns, gaps = cases.random_patterns(random, 12, 3), cases.random_gaps(random)
    sides = [
        Side(cases.sequences_of(group, shards), patterns_of(patterns), gaps)
        for group, shards in ((before, 2), (after, 3))
    ]
    sizes = np.add(*(count_patterns(*side, cases.WORKERS) for side in sides))
    shared = shared_customers(sides[0].sequences, sides[1].sequences, cases.WORKERS)
    assert count_switchers(sides, shared, sizes, cases.WORKERS).tolist() == [
        sum(
            min(old.weight, new.weight)
            for old, new in product(before, after)
            if old.name == new.name
            and bool(cases.occurrence(old, pattern, gaps)) != bool(cases.occurrence(new, pattern, gaps))
        )
        for pattern in patterns
    ]


@pytest.mark.parametrize(
    ("read", "no_customer", "customers", "days", "alert"),
    [
        (100_270, 1003, 1002, 366, None),
        (100_000, 1000, 1000, 365, None),
        (60_000, 600, 1000, 365, "Since then, rows read fell by 40%"),
        (100_000, 1000, 2000, 365, "customers rose by 100%"),
        (200_000, 2000, 1000, 365, "may hold rows twice"),
        (100_000, 8000, 1000, 365, "from 1% to 8%"),
        (100_000, 900, 1000, 365, None),
        (100_270, 1200, 1000, 366, "74% of the 270 added rows were set aside (no customer)"),
        (100_009, 1000, 1000, 366, "brought 9 rows, where about 271 is usual"),
    ],
)
def test_sharp_changes_in_the_data_are_flagged(read, no_customer, customers, days, alert):
    def data(read, no_customer, customers, days):
        ledger = Ledger(read, read - no_customer, {"no customer": no_customer})
        return replace(
            cases.sequences_of([cases.customer("x", f"a@0 a@{days}")]), ledger=ledger, customers=customers
        )

    alerts = data_alerts(
        data(100_000, 1000, 1000, 365), data(read, no_customer, customers, days), "then", cases.WORKERS
    )
    assert [alert in text for text in alerts] == ([True] if alert else [])


def test_a_moving_window_and_overlapping_exports_are_routine(tmp_path):
    def export(name, days, year=2024):
        rows = (f"c{n},{date(year, 1, 1) + timedelta(day)},tea" for day in days for n in range(40))
        (tmp_path / name).write_text("\n".join(["customer,date,item", *rows]))
        return tmp_path / name

    def data(*files):
        return load_sequences(list(files), Settings(since="30d"))

    old = export("old.csv", range(60))
    after = data(old, export("new.csv", range(59, 61)))
    assert len(after.ledger.set_aside) == 2
    assert data_alerts(data(old), after, "then", cases.WORKERS) == []
    assert data_alerts(data(old), data(old, export("slip.csv", [60], 2042)), "then", cases.WORKERS) != []


def test_growth_and_a_repaired_export_raise_no_alert():
    customers = cases.random_customers(Random(0), 600)
    half = [member._replace(baskets=member.baskets[::2]) for member in customers]
    for before in (customers[:300], half):
        changes = compare_runs(run_of(before, ["a>b"], 10), run_of(customers, ["a>b"], 10), cases.WORKERS)
        assert (changes.alerts, changes.is_sound) == ((), True)
        assert changes.notes[0].startswith("The data grew by")


def test_a_fall_that_another_option_explains_is_a_note():
    before, after = (
        run_of(shop(b=500)[:size], ["a>b"], 10)._replace(reading={"until": size}) for size in (1000, 600)
    )
    changes = compare_runs(before, after, cases.WORKERS)
    assert (changes.alerts, changes.is_sound) == ((), True)
    assert "different --until" in changes.notes[0]


def test_an_item_that_left_has_its_name_and_one_row():
    patterns = ["a>b", "a>b>c", "b>c", "a>c"]
    before = run_of(shop(b=60, c=300), patterns, 50, ids="abc")
    labelled = replace(
        before.sequences, items=Items(pa.array(list("abc")), pa.array(["Tent", "Stove", "Fuel"]))
    )
    after = run_of(shop(b=300), ["a>c"], 50, ids="ac")
    changes = compare_runs(before._replace(sequences=labelled), after, cases.WORKERS)
    assert changes.table.select(["text", "change", "count_before", "count_after", "folded"]).to_pylist() == [
        {"text": "Stove", "change": "gone", "count_before": 60, "count_after": 0, "folded": 3}
    ]
    reverse = compare_runs(after, before._replace(sequences=labelled), cases.WORKERS)
    assert changes_of(reverse.table) == {"b": "new", "a>b": "new"}


def test_a_collapse_is_told_against_the_last_sound_run_until_it_is_repaired(cli, tmp_path, prefect_server):
    header, *rows = (ROOT / "data" / "synthetic_shop.csv").read_text().splitlines()
    half = Random(0).sample(rows, len(rows) // 2)

    def night(rows):
        (tmp_path / "shop.csv").write_text("\n".join([header, *rows]))
        return seqmine.run("shop.csv", min_count=100).manifest

    sound, broken, still_broken, repaired = map(night, (rows, half, half, rows))
    for manifest in (broken, still_broken):
        changes = manifest["changes"]
        assert (changes["since"], changes["sound"]) == (sound["run_id"], False)
        assert changes["alerts"][0].startswith(f"Since run {sound['run_id']}, rows read fell by 50%")
        assert changes["alerts"][-1].startswith("The largest falls")
        assert changes["falling"] + changes["gone"] > 0
    assert (repaired["changes"]["since"], repaired["changes"]["alerts"]) == (sound["run_id"], [])
    assert seqmine.diff().before.run_id == sound["run_id"]
