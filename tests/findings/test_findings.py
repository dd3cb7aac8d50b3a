from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqmine
from seqmine.execution.resources import Resources
from seqmine.findings import batches, load_findings, save_findings, time_slots
from seqmine.findings.journeys import search
from seqmine.generate import generate_table
from seqmine.ingest import load_sequences
from seqmine.sequences.sharding import split_sequences
from seqmine.settings import Settings
from tests import brute_force
from tests.findings.helpers import findings_of, scope_of
from tests.mining.helpers import sequences_of

DATA = Path(__file__).parents[2] / "data"
TENT, COFFEE, COT = "tent>fuel,stove", "espresso maker>grinder>descaler", "cot>nappies>baby food"
PRINTER, PAINT, SHOES = "printer>ink", "brushes,paint>picture frame", "running shoes>fitness watch"


def proven(findings):
    return {brute_force.spell(row["pattern"]): row for row in findings.journeys.to_pylist() if row["proven"]}


@pytest.fixture(scope="module")
def shop():
    return load_sequences(DATA / "synthetic_shop.csv", Settings())


@pytest.fixture(scope="module")
def shop_findings(shop):
    return findings_of(shop)


@pytest.fixture(scope="module")
def shop_days():
    """The sample in the brute force's form, with times in days."""
    rows = pd.read_csv(DATA / "synthetic_shop.csv", parse_dates=["date"])
    baskets = rows.groupby(["customer_id", rows.date.dt.day_of_year])["product"].agg(set)
    return [list(history.droplevel(0).items()) for _, history in baskets.groupby(level=0)]


def test_the_sample_has_just_its_planted_journeys(shop_findings):
    journeys = proven(shop_findings)
    assert set(journeys) == {TENT, COFFEE, COT, PRINTER, PAINT, SHOES}
    assert [journeys[name]["window"] for name in (PAINT, TENT, PRINTER)] == ["7d", "14d", "30d"]
    assert sorted(map(brute_force.spell, journeys[TENT]["similar"])) == ["tent>fuel", "tent>stove"]
    assert 2 <= journeys[TENT]["gap_q1"] / 86400 <= journeys[TENT]["gap_q3"] / 86400 <= 13
    assert shop_findings.journeys["proven"].to_pylist() == [True] * 6 + [False]
    assert shop_findings.journeys["text"][0].as_py() == "espresso maker > grinder > descaler"
    assert shop_findings.floor == 20
    assert "Journeys need 20 customers" in repr(shop_findings)


def test_counts_are_those_of_the_brute_force(shop_findings, shop_days):
    for row in shop_findings.journeys.to_pylist():
        most = 365 if row["window"] == "any" else int(row["window"][:-1])
        assert row["count"] == brute_force.count(shop_days, row["pattern"], max_gap=most) >= 20
        assert row["reverse_count"] == brute_force.count(shop_days, row["pattern"][::-1], max_gap=most)
        assert row["funnel"][0] == brute_force.count(shop_days, row["pattern"][:1])
        assert row["order_lift"] == row["count"] / row["expected"]
        assert row["support"] == row["count"] / len(shop_days)


def test_repeats_are_a_list_of_their_own(shop_findings, shop_days):
    items = {item for history in shop_days for _, basket in history for item in basket}
    again = {item: brute_force.count(shop_days, [[item], [item]]) for item in items}
    repeats = shop_findings.repeats.to_pylist()
    assert {row["pattern"][0][0]: row["count"] for row in repeats} == {
        i: n for i, n in again.items() if n >= 20
    }
    days = [[day for day, basket in history if "milk" in basket] for history in shop_days]
    assert repeats[0]["pattern"] == [["milk"], ["milk"]]
    assert repeats[0]["buyers"] == sum(map(bool, days))
    assert repeats[0]["gap_median"] / 86400 == np.median(np.concatenate(list(map(np.diff, days))))


@pytest.mark.parametrize(("shards", "threads"), [(1, 1), (3, 2), (7, 3)])
def test_neither_shards_nor_threads_change_anything(shop, shop_findings, shards, threads):
    assert findings_of(split_sequences(shop, shards), threads=threads) == shop_findings


def test_a_shard_cut_for_more_memory_gives_the_same_findings(monkeypatch):
    sequences = load_sequences(generate_table(customers=4000, baskets=20), Settings())
    ample = findings_of(sequences, threads=2)
    [shard] = sequences.shards()
    monkeypatch.setattr(Resources, "free_memory", lambda _: 4 * len(shard.histories.items))
    assert findings_of(sequences, threads=2) == ample
    assert ample.proven == 6


def test_findings_survive_the_disk(shop_findings, tmp_path):
    save_findings(shop_findings, tmp_path)
    assert load_findings(tmp_path) == shop_findings


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"contains": "tent"}, {TENT}),
        ({"starts_with": ["grinder", "printer"]}, {"grinder>descaler", PRINTER}),
        ({"ends_with": "grinder"}, {"espresso maker>grinder"}),
        ({"include": ["tent", "stove", "milk"]}, {"tent>stove"}),
        (
            {"exclude": ["fuel", "cot", "nappies", "ink", "paint", "brushes", "grinder", "descaler"]},
            {"tent>stove", SHOES},
        ),
        ({"min_length": 3}, {COFFEE, COT}),
        ({"contains": "tent", "max_items": 2}, {"tent>stove", "tent>fuel"}),
        ({"contains": "nappies", "max_length": 2}, {"cot>nappies", "nappies>baby food"}),
        ({"max_length": 1}, set()),
        ({"findings_floor": 70, "ends_with": ["ink", "fitness watch"]}, {PRINTER}),
    ],
)
def test_filters_and_limits_apply(shop, options, wanted):
    assert set(proven(findings_of(shop, **options))) == wanted


@pytest.mark.parametrize(
    ("options", "limits", "windows"),
    [
        ({"max_gap": "10d"}, {}, ("7d", "10d")),
        ({"min_gap": "8d"}, {"min_gap": 8}, ("14d", "30d", "any")),
        ({"max_span": "40d"}, {"max_span": 40}, ("7d", "14d", "30d", "40d")),
        ({"windows": "21d"}, {}, ("21d", "any")),
    ],
)
def test_gaps_bound_the_windows_and_the_counts(shop, shop_days, options, limits, windows):
    findings = findings_of(shop, **options)
    assert findings.windows == windows
    assert TENT in proven(findings)
    for row in proven(findings).values():
        most = 365 if row["window"] == "any" else int(row["window"][:-1])
        assert row["count"] == brute_force.count(shop_days, row["pattern"], max_gap=most, **limits)


def test_catalogue_levels_fold_into_one_journey():
    findings = findings_of(
        DATA / "synthetic_shop.csv", items=DATA / "synthetic_catalogue.csv", level=["product", "category"]
    )
    assert {name.replace("product=", "") for name in proven(findings)} == {
        TENT,
        COFFEE,
        COT,
        PRINTER,
        PAINT,
        SHOES,
    }


@pytest.mark.parametrize("seed", range(3))
def test_habits_seasons_and_launches_are_not_journeys(seed):
    findings = findings_of(generate_table(customers=3000, baskets=20, journeys=False, seed=seed))
    assert findings.proven == 0
    assert all(q_value < 1 for q_value in findings.journeys["q_value"].to_pylist())
    assert findings.why_none("journeys").startswith("No journey is proven")


def test_without_the_calendar_seasons_would_be_journeys(monkeypatch):
    monkeypatch.setattr(time_slots, "_FEWEST_WEEKS", 1000)
    monkeypatch.setattr(time_slots, "_SLOTS", 1)
    rows = generate_table(customers=3000, baskets=20, journeys=False)
    assert "seeds>strawberries" in proven(findings_of(rows, max_items=2))


def test_the_fitted_calendar_accounts_for_seasons_and_launches(monkeypatch):
    sequences = load_sequences(generate_table(customers=10_000, baskets=15, journeys=False), Settings())
    names = [
        ("strawberries", "mince pies"),
        ("seeds", "pumpkin"),
        ("milk", "kombucha"),
        ("sunscreen", "bread"),
    ]
    pairs = np.array(
        [[*sequences.items.find(first), *sequences.items.find(then), 3] for first, then in names]
    )
    monkeypatch.setattr(search, "shortlist_pairs", lambda *_: (pairs, len(pairs)))
    tested, _ = search._screen_and_test(scope_of(sequences))
    assert [journey.expected for journey in tested] == pytest.approx([j.observed for j in tested], rel=0.05)
    assert len(tested) == 4


def test_two_receipts_of_one_visit_are_not_a_journey():
    rows = generate_table(customers=1000, baskets=20, journeys=False).to_pandas(date_as_object=False)
    kiosk = rows[["customer_id", "date", "product"]].groupby("customer_id").sample(random_state=0).head(150)
    pump = kiosk.assign(date=kiosk.date + pd.Timedelta("3min"), product="petrol")
    rows = pd.concat([rows[kiosk.columns], kiosk.assign(product="car wash"), pump])
    assert not proven(findings_of(rows))
    assert "car wash>petrol" in proven(findings_of(rows, min_gap="0"))


def test_positions_are_not_taken_for_a_calendar():
    findings = findings_of([[["signup"], ["trial"], ["pay"]]] * 80 + [[["trial"], ["leave"]]] * 10)
    assert list(proven(findings)) == ["signup>trial>pay"]


def test_a_weight_stands_for_that_many_customers():
    variants = brute_force.parse_customers("a b x | x a b | a x b | b a x | c d | d c")
    findings = findings_of(sequences_of(variants, [300, 300, 300, 20, 5000, 4900]))
    assert findings.floor == 55
    assert "c>d" not in proven(findings)
    assert proven(findings)["a>b"]["count"] in (600, 900)


def test_a_history_too_long_to_shuffle_counts_but_is_no_evidence(monkeypatch):
    monkeypatch.setattr(batches, "MOST_CELLS", 10)
    findings = findings_of([[["a"], ["b"]]] * 60 + [[["a"], ["b"], ["c"], ["d"]]] * 40)
    [row] = findings.journeys.to_pylist()
    assert (row["pattern"], row["count"], row["expected"]) == ([["a"], ["b"]], 100, pytest.approx(70, abs=2))
    assert findings.notes[-1].startswith("40 histories are")


@pytest.mark.parametrize("customers", [[[["a", "b"]]] * 50, [[["a"], ["b"]]], [[["a"], ["a"]]] * 50])
def test_too_little_to_test_is_said(customers):
    findings = seqmine.mine(customers, min_count=1).findings()
    assert len(findings.journeys) == 0
    for kind, noun in (("journeys", "journey"), ("followups", "follow-up"), ("progressions", "progression")):
        assert findings.why_none(kind).startswith(f"No {noun} could be tested")
        assert findings.why_none(kind) in findings.notes


def test_what_a_filter_hides_is_said(shop):
    findings = findings_of(shop, contains="milk")
    assert (
        findings.why_none("journeys")
        == "No journey passes the pattern filters, which hide 6 proven journeys."
    )
    assert findings.searches["followups"].hidden == findings_of(shop).searches["followups"].proven > 0
    assert findings_of(shop, contains="tent").why_none("journeys") is None


def test_a_procedure_is_one_usual_path():
    main = [["register"], ["triage"], ["test"], ["treat"], ["release"]]
    variants = [
        main,
        [*main[:3], ["scan"], ["review"], *main[3:]],
        [["refer"], *main],
        [*main[:2], ["leave"]],
    ]
    cases = [case for case, count in zip(variants, (600, 150, 60, 80), strict=True) for _ in range(count)]
    findings = findings_of(cases + [[["call"], ["book"]]] * 70)
    rows = [(row["text"], row["usual"]) for row in findings.journeys.to_pylist()]
    assert rows == [("register > triage > test > treat > release", True), ("call > book", False)]
    assert all(count < 480 for count in findings.followups["count"].to_pylist())


@pytest.mark.parametrize("bots", [1, 30])
def test_crawlers_leave_the_windows_alone(shop_findings, bots):
    rows = pd.read_csv(DATA / "synthetic_shop.csv", parse_dates=["date"], usecols=range(3))
    events = np.arange(20_000)
    crawl = {
        "customer_id": 99_900 + events % bots,
        "date": pd.Timestamp("2025-03-01") + pd.to_timedelta(events, "min"),
        "product": np.random.default_rng(0).choice(rows["product"].unique(), len(events)),
    }
    findings = findings_of(pd.concat([rows, pd.DataFrame(crawl)]))
    assert findings.windows == shop_findings.windows
    assert set(findings.followups["window"].to_pylist()) == {"60d"}
    if bots == 1:
        assert findings.notes[-1].startswith("1 history is far longer")
        assert proven(findings).keys() == proven(shop_findings).keys()
        for kind, columns in (("followups", ["pattern", "count"]), ("progressions", ["pattern", "count"])):
            assert getattr(findings, kind).select(columns) == getattr(shop_findings, kind).select(columns)
        cycles = [
            dict(found.repeats.to_pandas()[["text", "gap_median"]].values)
            for found in (findings, shop_findings)
        ]
        assert cycles[0].items() >= cycles[1].items()


def test_a_repeat_is_timed_between_local_days_of_purchase():
    times = [
        "2025-01-01 09:00",
        "2025-01-01 23:00",
        "2025-01-08 08:00",
        "2025-01-11 08:00",
        "2025-01-18 23:30",
    ]
    rows = pd.DataFrame([(customer, time, "milk") for customer in range(20) for time in times])
    [row] = findings_of(
        rows.set_axis(["customer", "time", "item"], axis=1), timezone="America/Chicago"
    ).repeats.to_pylist()
    assert [row[name] / 86400 for name in ("gap_q1", "gap_median", "gap_q3")] == [3, 7, 7]


def test_a_window_needs_the_unit_of_the_data(shop):
    with pytest.raises(seqmine.InputError, match="--windows 7 needs a unit"):
        findings_of(shop, windows=[7])


def test_helpdesk_follows_its_process(public_data):
    findings = findings_of(
        public_data / "helpdesk.csv", customer="CaseID", time="CompleteTimestamp", item="ActivityID"
    )
    [(path, row)] = proven(findings).items()
    assert (path, row["count"], row["usual"]) == ("1>8>6", 3519, True)
    assert "1>8>9>6" in map(brute_force.spell, row["similar"])


@pytest.mark.parametrize("level", ["product_type", "product_category"])
def test_complete_journey_has_no_journey_of_seasons_but_other_findings(complete_journey, level):
    findings = findings_of(
        complete_journey / "transactions.parquet",
        customer="household_id",
        time="transaction_timestamp",
        item="product_id",
        items=complete_journey / "products.parquet",
        level=level,
    )
    assert findings.proven == 0
    assert "STUFFING" not in str(findings.journeys["pattern"].to_pylist())
    assert len(findings.repeats) > 200
    if level == "product_category":
        cycles = {row["pattern"][0][0]: row["gap_median"] / 86400 for row in findings.repeats.to_pylist()}
        assert [cycles[name] for name in ("FLUID MILK PRODUCTS", "CAT FOOD", "COFFEE")] == [9, 14, 21]
    else:
        assert findings.searches["followups"].proven >= 100
        assert findings.followups["text"][0].as_py() == "BABY DIAPERS > BABY WIPES"
        [row] = findings.progressions.filter(findings.progressions["proven"]).to_pylist()
        assert (row["text"], row["count"]) == ("BABY FOOD - BEGINNER > BABY FOOD JUNIOR ALL BRANDS", 111)
