import pandas as pd
import pytest

from benchmarks.null_shops import NullShop, null_shop, plant_progression
from seqmine.findings.progressions import find_progressions
from seqmine.ingest import load_sequences
from seqmine.sequences.sharding import split_sequences
from seqmine.settings import Settings
from tests.findings.helpers import findings_of, scope_of


def proven(source, **options):
    return [row for row in find_progressions(scope_of(source, **options)).table.to_pylist() if row["proven"]]


@pytest.fixture(scope="module")
def shop():
    return plant_progression(
        null_shop(NullShop(customers=1000, items=150, seasonal=0.1), 0), 140, 120, 400, 0
    )


@pytest.mark.parametrize(("options", "least"), [({}, 1e-9), ({"min_gap": "20d"}, 20)])
def test_a_planted_one_is_found_with_the_counts_of_plain_pandas(shop, options, least):
    [row] = proven(shop, **options)
    days = shop.drop_duplicates().assign(day=lambda rows: rows["date"].dt.day_of_year)
    means = days.groupby(["item", "customer"])["day"].mean()
    waits = (means[120] - means[140]).dropna().round(9)
    assert row["pattern"] == [["140"], ["120"]]
    assert (row["customers"], row["count"]) == (len(waits), (waits >= least).sum())
    assert row["reverse_count"] == (waits <= -least).sum()
    assert row["gap_median"] / 86400 == pytest.approx(waits[waits >= least].median())


def test_shards_threads_and_weights_change_nothing(shop):
    sequences = load_sequences(shop, Settings())
    assert proven(split_sequences(sequences, 5), threads=3) == proven(sequences, threads=1)
    twice = pd.concat([shop, shop.assign(customer=shop["customer"] + 10_000)])
    assert proven(shop.assign(weight=2), weight="weight") == proven(twice)


def test_what_filters_and_limits_rule_out_is_said(shop):
    assert "hide 1 proven progression." in findings_of(shop, starts_with="120").why_none("progressions")
    assert "rule out a slow move" in findings_of(shop, max_gap="14d").why_none("progressions")


@pytest.mark.parametrize(
    "kind",
    [NullShop(customers=1500, items=100, seasonal=0.5), NullShop(customers=6000, items=60, fading=True)],
    ids=["seasons and launches", "fading customers"],
)
def test_the_calendar_and_fading_activity_give_none(kind):
    assert not proven(null_shop(kind, 0))


def test_a_quick_step_is_no_progression(shop):
    visits = shop[["customer", "date"]].drop_duplicates().groupby("customer").sample(random_state=0)
    quick = [visits.assign(item=500), visits.assign(item=501, date=visits["date"] + pd.Timedelta("5D"))]
    assert [row["pattern"] for row in proven(pd.concat([shop, *quick]))] == [[["140"], ["120"]]]
