"""A few odd rows or customers leave everyone else's predictions essentially as they were."""

import numpy as np
import pandas as pd
import pytest

import seqmine
from seqmine.generate import generate_table

SHOP = generate_table(customers=600, seed=3).to_pandas()[["customer_id", "date", "product", "quantity"]]
SHOP = SHOP.astype({"customer_id": str, "date": "datetime64[s]"})
END, ITEMS = SHOP["date"].max(), SHOP["product"].unique()


def rows(dates, products, quantity=1):
    return pd.DataFrame({"customer_id": "odd", "date": dates, "product": products, "quantity": quantity})


def crawler():
    """It goes on for 9 days after everyone else."""
    minutes = pd.to_timedelta(np.arange(20_000), "min")
    return rows(
        END - pd.Timedelta(days=5) + minutes, np.random.default_rng(0).choice(ITEMS[:8], len(minutes))
    )


def cancelled_giant_order():
    return pd.concat([rows(END - pd.Timedelta(days=20), ITEMS, quantity) for quantity in (5000, -5000)])


def stray_dates():
    return rows(pd.to_datetime(["1970-01-01", END + pd.Timedelta(days=365)]), ITEMS[-1])


def predictions(*odd):
    patterns = seqmine.mine(pd.concat([SHOP, *odd]), max_items=3)
    return [
        patterns.predict(within=within).to_pandas().query("customer != 'odd'") for within in (None, "14d")
    ]


@pytest.fixture(scope="module")
def clean():
    return predictions()


@pytest.mark.parametrize("odd", [[crawler, stray_dates], [cancelled_giant_order]])
def test_everyone_elses_predictions_stay(clean, odd):
    for before, after in zip(clean, predictions(*(make() for make in odd)), strict=True):
        both = before.merge(after, on=["customer", "item"])
        assert both["probability_x"].sum() > 0.9 * before["probability"].sum()
        assert (both["probability_x"] - both["probability_y"]).abs().mean() < 0.015
        assert (both.query("rank_x == 1")["rank_y"] <= 3).sum() > 0.95 * before["customer"].nunique()


def test_a_crawler_is_not_scored_and_moves_no_cutoff():
    before, after = (
        seqmine.backtest(data, holdout="every-step", max_items=3)
        for data in (SHOP, pd.concat([SHOP, crawler()]))
    )
    assert after.score("personal frequency")["recall"] == before.score("personal frequency")["recall"]
    assert after.score()["recall"] == pytest.approx(before.score()["recall"], abs=0.01)
