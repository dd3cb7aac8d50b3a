"""What is proven where the truth is known, and what is never evidence."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import seqmine
from tests.findings.drivers.logs import CAUSE, Log

STRONG = Log(customers=6000, share=0.1, factor=3)
START = date(2024, 1, 1)


def drivers_of(log, seed=0, **options):
    return seqmine.drivers(log.table(seed), **log.options | options)


def proven(found, kind="pattern", column="pattern"):
    return [row[column] for row in found.table.to_pylist() if row["proven"] and row["kind"] == kind]


def row_about(found, words):
    (row,) = [row for row in found.table.to_pylist() if words in row["condition"]]
    return row


@pytest.fixture(scope="module")
def shop():
    """Customers come at their own rates until they leave. Members stay longer, and the first ones predate the data."""
    random, rows = np.random.default_rng(1), []
    for customer in range(1500):
        is_member, day = customer % 3 == 0, int(random.integers(-40, 360))
        pause, leaving = random.gamma(3, 8), day + random.exponential(500 if is_member else 80)
        while day < min(leaving, 365):
            price = float(random.integers(5, 50))
            rows.append(
                (customer, day, f"item {random.integers(20)}", price, "member" if is_member else "guest")
            )
            day += 1 + int(random.exponential(pause))
    frame = pd.DataFrame(rows, columns=["customer", "day", "item", "value", "plan"]).query("day >= 0")
    return frame.assign(date=[START + timedelta(day) for day in frame["day"]])


def on_shop(shop, **options):
    return seqmine.drivers(shop.drop(columns="day"), value="value", **options)


@pytest.mark.parametrize("outcome", ["goal", "hazard", "label"])
def test_a_planted_cause_is_found_without_its_parts(outcome):
    assert proven(drivers_of(STRONG._replace(outcome=outcome))) == [CAUSE]


def test_a_cause_whose_items_are_otherwise_unknown_is_given_whole():
    cause = [["a"], ["b"], ["c"]]
    assert proven(drivers_of(STRONG._replace(causes=(cause,)))) == [cause]


def test_a_pattern_that_restates_its_last_step_is_not_listed():
    assert proven(drivers_of(STRONG._replace(causes=([["i30"]],), factor=4))) == [[["i30"]]]


def test_two_causes_are_not_taken_for_a_pattern():
    log = STRONG._replace(causes=([["i30"]], [["i40"]]), share=0.3, rate=0.05, outcome="label")
    assert sorted(proven(drivers_of(log))) == [[["i30"]], [["i40"]]]


@pytest.mark.parametrize("outcome", ["goal", "hazard"])
def test_neither_activity_nor_a_marker_after_the_outcome_proves_a_pattern(outcome):
    assert proven(drivers_of(Log(customers=6000, outcome=outcome, causes=(), marker=True))) == []


def test_nothing_at_or_after_the_outcome_changes_a_result():
    plain, marked = (drivers_of(STRONG._replace(marker=marker), within="60d") for marker in (False, True))
    assert marked.summary() == plain.summary()


def test_first_keeps_what_follows_a_label_out_of_the_evidence():
    log = Log(customers=3000, outcome="label", causes=(), marker=True)
    assert proven(drivers_of(log))[0] == [["marker"]]
    assert proven(drivers_of(log, first="2d")) == []


def test_filters_and_gaps_apply():
    visits = [[["cart"], ["news"], ["help"], ["pay"]], [["news"], ["help"], ["cart"], ["home"]]] * 100
    visits += [[[item], [item], [item], ["home"]] for item in ("cart", "news", "help")] * 100

    def patterns(**options):
        return proven(seqmine.drivers(visits, outcome="pay", first=3, **options))

    assert patterns(exclude="news") == [[["cart"], ["help"]]]
    assert patterns(exclude="help") == [[["cart"], ["news"]]]
    assert [["cart"], ["help"]] not in patterns(exclude="news", max_gap=1)
    assert all(len(pattern) == 1 for pattern in patterns(max_length=1))


@pytest.mark.parametrize("outcome", ["repeat", "lapse", "spend"])
def test_facts_have_the_figures_of_a_plain_calculation(shop, outcome):
    found = on_shop(shop, outcome=outcome, within="60d", first="30d")
    since = shop["day"] - shop.groupby("customer")["day"].transform("min")
    starts = shop.groupby("customer")["day"].min()
    early = shop[since.between(1, 30)].groupby("customer").size().reindex(starts.index).notna()
    spent = shop[since.between(31, 90)].groupby("customer")["value"].sum().reindex(starts.index, fill_value=0)
    outcomes = {"repeat": spent > 0, "lapse": spent == 0, "spend": spent}[outcome]
    followed = starts + 90 <= shop["day"].max()
    assert (found.customers, found.observed) == (followed.sum(), outcomes[followed].sum())

    row, new = row_about(found, "a second order within 30 days"), followed & (starts > 7)
    assert "New customers are those first seen after 8 Jan 2024." in found.notes
    assert (row["customers"], row["observed"]) == ((new & early).sum(), outcomes[new & early].sum())
    assert row["ratio"] == pytest.approx(outcomes[new & early].mean() / outcomes[new & ~early].mean())
    assert row["proven"]
    assert row["ratio_low"] < row["ratio"] < row["ratio_high"]
    assert f"{row['customers']} new customers who had a second order" in row["text"]


def test_an_outcome_near_the_end_does_not_count_either(shop):
    found = on_shop(shop, outcome="item 1 | item 2", within="100d")
    starts = shop.groupby("customer")["day"].min()
    waits = (
        shop[shop["item"].isin(["item 1", "item 2"])].groupby("customer")["day"].min().reindex(starts.index)
        - starts
    )
    counted = waits[(starts + 100 <= shop["day"].max()) & (waits != 0)]
    assert (found.customers, found.observed) == (len(counted), (counted <= 100).sum())
    assert found.title == "What comes before item 1 or item 2 within 100 days"
    assert set(found.scores()["customer"].to_pylist()) == set(waits.index[waits.isna()])


def test_a_second_receipt_of_one_visit_is_not_coming_back(shop):
    timed = shop.assign(date=pd.to_datetime(shop["date"]))
    twice = pd.concat([timed, timed.assign(date=timed["date"] + pd.Timedelta(minutes=5))])
    assert on_shop(twice, within="60d").observed == on_shop(shop, within="60d").observed


def test_an_attribute_is_set_against_the_others(shop):
    found = on_shop(shop, segment="plan")
    assert (found.outcome, proven(found)) == ("repeat", [])
    assert proven(found, "attribute", "condition") == ["plan is member"]
    assert row_about(found, "plan is member")["ratio_low"] > 1


def test_a_return_leaves_no_trace_in_what_came_before(shop):
    random = np.random.default_rng(0)
    sales = shop.assign(quantity=1)
    is_returned = random.random(len(sales)) < np.where(sales["item"] == "item 7", 0.6, 0.02)
    returns = sales[is_returned & (sales["day"] < 360)]
    returns = returns.assign(quantity=-1, value=-returns["value"], date=returns["date"] + timedelta(3))
    found = on_shop(pd.concat([sales, returns]), outcome="return", within="7d")
    assert proven(found) == [[["item 7"]]]
    assert found.auc_without_patterns < 0.9
    assert not row_about(found, "a first basket worth")["proven"]


def test_scores_foretell_the_next_period(shop):
    found = on_shop(shop[shop["day"] <= 300], outcome="lapse", within="60d", segment="plan")
    scores = found.scores().to_pandas()
    lapsed = ~scores["customer"].isin(shop.loc[shop["day"].between(301, 360), "customer"])
    assert len(scores) == shop.loc[shop["day"] <= 300, "customer"].nunique()
    assert scores["score"].is_monotonic_decreasing
    assert roc_auc_score(lapsed, scores["score"]) == pytest.approx(found.auc, abs=0.04)
    assert found.auc > 0.85
    assert scores["score"].mean() == pytest.approx(lapsed.mean(), abs=0.03)


def test_the_auc_is_of_customers_that_the_fit_never_saw():
    random = np.random.default_rng(0)
    customers = np.repeat(np.arange(600), 12)
    rows = {"customer": customers, "time": np.tile(np.arange(12), 600), "item": random.integers(0, 30, 7200)}
    noise = pd.DataFrame(rows | {"bought": random.integers(0, 2, 600)[customers]})
    assert seqmine.drivers(noise, outcome="bought=1").auc == pytest.approx(0.5, abs=0.06)


def test_sessions_without_a_clock_are_followed_to_their_end():
    visits = [
        [["home"], ["cart"], ["news"], ["pay"]],
        [["home"], ["help"]],
        [["home"], ["news"], ["help"]],
    ] * 100
    found = seqmine.drivers(visits, outcome="pay")
    assert (found.within, found.customers, found.observed) == (None, 300, 100)
    assert proven(found)[0] == [["cart"]]
    assert found.auc > found.auc_without_patterns


def test_numbered_periods_are_a_calendar_and_not_positions():
    months = [(customer, month, "paid") for customer in range(240) for month in range(customer % 24, 24)]
    panel = pd.DataFrame(months, columns=["customer", "time", "item"])
    assert seqmine.drivers(panel, outcome="lapse").observed == 0


def test_a_blank_label_is_unknown_unless_it_is_the_only_other_value():
    def counts(values):
        frame = pd.DataFrame({"customer": range(30), "time": 1, "item": "tea", "left": values * 10})
        found = seqmine.drivers(frame, outcome="left=YES")
        return found.customers, found.observed, len(found.scores())

    assert counts(["yes", "no", None]) == (20, 10, 30)
    assert counts(["yes", None, None]) == (30, 10, 30)


def test_a_numeric_attribute_is_cut_into_quarters():
    ages = np.arange(400) % 40 + 20
    frame = pd.DataFrame(
        {"customer": range(400), "time": 1, "item": "tea", "age": ages, "left": (ages > 45) | (ages % 5 == 0)}
    )
    found = seqmine.drivers(frame, outcome="left=1", attributes="age")
    assert proven(found, "attribute", "condition") == ["age is 50 or more", "age is 30 or less"]
    assert proven(found, "attribute", "customers") == [100, 110]


def test_a_weight_counts_as_that_many_customers():
    paths = {"a": ["home", "cart", "pay"], "b": ["home", "cart", "help"], "c": ["home", "news", "help"]}
    rows = [(name, time, item, 500) for name, path in paths.items() for time, item in enumerate(path)]
    found = seqmine.drivers(
        pd.DataFrame(rows, columns=["customer", "time", "item", "n"]), weight="n", outcome="pay"
    )
    assert (found.customers, found.observed) == (1500, 500)
    assert row_about(found, "cart")["ratio"] == pytest.approx(1.5, abs=0.15)


def test_large_data_is_sampled_alike_however_it_is_split(shop, monkeypatch):
    monkeypatch.setattr("seqmine.findings.drivers.customers.MOST_BASKETS", len(shop) // 2)
    whole, split = (
        on_shop(shop, segment="plan", **more) for more in ({"threads": 1}, {"shards": 7, "threads": 2})
    )
    assert split.summary() == whole.summary()
    assert split.scores().equals(whole.scores())
    assert len(whole.scores()) == shop["customer"].nunique()
    assert any(note.startswith("All figures are from a random 7") for note in whole.notes)


def test_public_data(public_data):
    retail = seqmine.drivers(public_data / "online_retail.parquet", price="UnitPrice", outcome="spend")
    assert proven(retail, "activity", "condition")[0] == "a second order within 30 days of the first"
    sessions = seqmine.drivers(public_data / "shopper_sessions.csv", outcome="label=1")
    assert proven(sessions)[0] == [["3"]]
    assert sessions.auc > 0.93
    assert seqmine.drivers(public_data / "helpdesk.csv", outcome="9").within == "30d"
