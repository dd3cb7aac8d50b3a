"""Who will buy what within a horizon, whether or not they come at all."""

import json
import random
import statistics
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.prediction.backtest.scores import Backtest

START, DAYS = pd.Timestamp("2025-01-01", tz="UTC"), 240
DAY = pd.Timedelta(days=1)
CHANCES = {"milk": 0.8, "tea": 0.3, "jam": 0.1}


def visits():
    """Weekly and monthly customers come on random days throughout. Those who leave come weekly until then."""
    draw, rows = random.Random(1), []
    for number in range(450):
        kind = ("weekly", "monthly", "left")[number % 3]
        last = draw.randint(30, DAYS - 90) if kind == "left" else DAYS
        for day in range(last):
            if draw.random() < (1 / 30 if kind == "monthly" else 1 / 7):
                items = [item for item, chance in CHANCES.items() if draw.random() < chance]
                rows += [(f"{kind}{number}", START + day * DAY, item) for item in items]
    return pd.DataFrame(rows, columns=["customer", "date", "item"])


ROWS = visits()


@pytest.fixture(scope="module")
def patterns():
    return seqmine.mine(ROWS, max_items=2)


@pytest.fixture(scope="module")
def listed(patterns):
    return patterns.predict(within="14d").to_pandas()


def test_chances_are_the_true_ones(listed):
    means = listed.groupby([listed["customer"].str.rstrip("0123456789"), "item"])["probability"].mean()
    for item, chance in CHANCES.items():
        assert means["weekly", item] == pytest.approx(1 - (1 - chance / 7) ** 14, abs=0.06)
        assert means["monthly", item] == pytest.approx(1 - (1 - chance / 30) ** 14, abs=0.07)
        assert means["left", item] < 0.06
    assert listed.nlargest(100, "probability")["customer"].str.startswith("weekly").mean() > 0.95


def test_last_purchases_and_due_dates_agree_with_plain_loops(listed):
    times = {pair: sorted(dates) for pair, dates in ROWS.groupby(["customer", "item"])["date"]}
    gaps = {pair: [later - earlier for earlier, later in pairwise(own)] for pair, own in times.items()}
    usual = {
        item: statistics.median_low(gap for pair, own in gaps.items() if pair[1] == item for gap in own)
        for item in CHANCES
    }
    kinds = set()
    for row in listed.itertuples():
        own = times.get((row.customer, row.item), [])
        kinds.add(min(len(own), 2))
        if own:
            assert row.last_purchase == own[-1]
            assert row.due == own[-1] + statistics.median_low(
                gaps[row.customer, row.item] or [usual[row.item]]
            )
        else:
            assert (row.new, row.last_purchase, row.due) == (True, pd.NaT, pd.NaT)
    assert kinds == {0, 1, 2}


def test_a_regular_purchase_is_likely_only_when_it_is_due():
    rows = [
        (customer, day, item)
        for customer in range(300)
        for item, cycle in (("paper", 7), ("pills", 30))
        for day in range(customer % cycle, 360, cycle)
    ]
    patterns = seqmine.mine(pd.DataFrame(rows, columns=["customer", "time", "item"]), max_items=2)
    found = patterns.predict(within=7, target="pills").to_pandas()
    chances = found.groupby(found["due"] <= 359 + 7)["probability"].mean()
    assert (chances[False] < 0.05, chances[True] > 0.9) == (True, True), chances


def test_each_horizon_has_its_own_model(patterns, listed):
    longer = patterns.predict(within="8w").to_pandas()
    assert longer["probability"].mean() > 1.5 * listed["probability"].mean()
    assert "due" not in patterns.predict().to_arrow().column_names


def test_threads_shards_and_row_order_change_nothing(listed):
    again = seqmine.mine(ROWS.sample(frac=1, random_state=0), max_items=2, shards=3)
    pd.testing.assert_frame_equal(
        again.predict(within="14d", threads=3).to_pandas(), listed, check_exact=True
    )


def test_a_target_ranks_the_customers_by_the_same_chances(patterns, listed):
    found = patterns.predict(within="14d", target="tea").to_pandas()
    assert found["probability"].is_monotonic_decreasing
    both = found.merge(listed, on=["customer", "item"])
    assert len(both) == ROWS["customer"].nunique()
    assert (both["probability_x"] == both["probability_y"]).all()


def test_an_older_files_customers_have_been_away_since(patterns, listed):
    found = patterns.predict(ROWS[ROWS["customer"].str.startswith("left")], within="14d").to_pandas()
    assert found.equals(listed[listed["customer"].str.startswith("left")].reset_index(drop=True))


def test_an_unknown_customer_gets_no_chance(patterns):
    assert len(patterns.predict(within="14d", for_customers="nobody").to_arrow()) == 0
    found = patterns.predict(within="14d", for_customers=["nobody", "weekly0"]).to_arrow()
    assert set(found["customer"].to_pylist()) == {"weekly0"}


def test_the_backtest_scores_what_predict_would_have_said():
    cutoff = START + 200 * DAY
    result = seqmine.backtest(ROWS, within="14d", cutoff=str(cutoff.date()), top=2, max_items=2)
    past, coming = ROWS[ROWS["date"] <= cutoff], ROWS[ROWS["date"].between(cutoff + DAY, cutoff + 14 * DAY)]
    first = past.groupby("customer")["date"].min()
    bought = {pair for pair in zip(coming["customer"], coming["item"], strict=True) if pair[0] in first}

    def average_precision(scores):
        by_score, hits, seen, total = defaultdict(list), 0, 0, 0
        for pair, score in scores.items():
            by_score[score].append(pair in bought)
        for _, outcomes in sorted(by_score.items(), reverse=True):
            hits, seen = hits + sum(outcomes), seen + len(outcomes)
            total += sum(outcomes) * hits / seen
        return total / len(bought)

    said = seqmine.mine(past, max_items=2).predict(within="14d", top=2).to_pandas()
    chances = said.set_index(["customer", "item"])["probability"].to_dict()
    counts, popularity = Counter(zip(past["customer"], past["item"], strict=True)), Counter(past["item"])
    rates = {
        (customer, item): counts[customer, item] / max((cutoff - since).days, 14)
        for customer, since in first.items()
        for item in sorted(CHANCES, key=lambda item: (-counts[customer, item], -popularity[item]))[:2]
    }
    assert result.score()["average_precision"] == pytest.approx(average_precision(chances))
    assert result.score("own purchase rate")["average_precision"] == pytest.approx(
        average_precision(rates), abs=0.001
    )
    assert result.score()["baskets"] == len({customer for customer, _ in bought})
    bands = result.calibration.to_pandas()
    assert np.average(bands["observed"], weights=bands["predictions"]) == pytest.approx(
        len(bought & chances.keys()) / len(chances)
    )
    assert Backtest.from_summary(json.loads(json.dumps(result.summary()))) == result


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "14"}, "--within 14 needs a unit"),
        ({"within": "0d"}, "--within: give more than no time"),
        ({"within": "200d"}, "twice that time to learn from, and there is 239 days"),
        ({"within": "2h"}, "no customer bought again within 2h"),
        ({"within": "14d", "method": "patterns"}, "--within applies to --method model"),
    ],
)
def test_a_horizon_that_cannot_be_predicted_is_refused(patterns, options, message):
    with pytest.raises(seqmine.InputError, match=message):
        patterns.predict(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "90d"}, "three times that much data"),
        ({"within": "14d", "cutoff": "7d"}, "leaves less than --within 14d to test"),
        ({"within": "14d", "holdout": "every-step"}, "does not apply to --holdout every-step"),
    ],
)
def test_a_horizon_that_cannot_be_tested_is_refused(options, message):
    with pytest.raises(seqmine.InputError, match=message):
        seqmine.backtest(ROWS, **options)


def test_histories_without_a_calendar_have_no_horizon():
    with pytest.raises(seqmine.InputError, match="times that all customers share"):
        seqmine.mine([[["a"], ["b"], ["a"], ["c"]]] * 9).predict(within=1)


@pytest.mark.usefixtures("prefect_server")
def test_the_flow_and_the_commands(cli, listed):
    ROWS.to_parquet("sales.parquet")
    done = cli("run", "sales.parquet", "--max-items", 2, "--predict", "--backtest", "--within", "14d")
    assert done.status == 0, done.err
    assert pq.read_table("data/store/predictions/patterns.parquet").to_pandas().equals(listed)

    page = Path("reports/patterns/latest/index.html").read_text()
    assert ("purchases within 14 days" in page, "next basket" in page.split('id="backtest"')[1][:3000]) == (
        True,
        False,
    )

    shown = cli("predict", "--within", "14d", "--target", "milk", "--top", 3)
    assert "within 14 days after 28 Aug 2025" in shown.err
    assert shown.out.split("\n")[0].split()[-4:] == ["last", "purchase", "due", "probability"]
    assert len(list(Path("data/store/stages/model").iterdir())) == 1
    printed = cli("predict", "--within", "14d", "--show", 5).out.splitlines()[1:]
    likeliest = listed.sort_values("probability", ascending=False, kind="stable")[:5]
    assert [line.split()[0] for line in printed] == [str(customer) for customer in likeliest["customer"]]
    first = json.loads(cli("predict", "--within", "14d", "--json").out)["predictions"][0]
    assert pd.Timestamp(first["due"]) == listed["due"][0]

    tested = cli("backtest", "--within", "14d")
    assert "the 14 days after 14 Aug 2025" in tested.err
    assert "average precision" in tested.out
