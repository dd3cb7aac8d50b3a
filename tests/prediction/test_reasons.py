"""The reasons given for predictions."""

import pandas as pd

import seqmine
from tests.conftest import ROOT


def test_reasons_use_the_logs_nouns_and_put_a_habit_before_a_pattern():
    log = pd.read_csv(ROOT / "data" / "synthetic_shop.csv", usecols=[0, 1, 2]).drop_duplicates()
    log.columns = ["case_id", "date", "activity"]
    rows = seqmine.mine(log, min_count=40).predict().to_pandas()
    assert not rows["reason"].str.contains("basket|customer").any()
    assert rows["reason"].str.contains(r"of their \d+ steps").any()
    by_pattern = rows[rows["reason"].str.contains("of such cases went on to")]
    had = log.value_counts(["case_id", "activity"])
    assert max(had.get(pair, 0) for pair in zip(by_pattern["customer"], by_pattern["item"], strict=True)) <= 2


def shop_with_rare_items():
    """Only ann has had "fee", each time after "rare". She and bob have had "scarce"."""
    shop = pd.read_csv(ROOT / "data" / "synthetic_shop.csv", usecols=[0, 1, 2], dtype=str)
    rows = [("ann", f"2025-12-{day}", "fee" if day % 2 else "rare") for day in range(10, 30)]
    rows += [("ann", "2025-12-29", "scarce"), ("bob", "2025-12-01", "scarce"), ("cy", "2025-12-30", "rare")]
    return pd.concat([shop, pd.DataFrame(rows, columns=shop.columns)])


def test_no_rate_is_given_for_what_follows_a_rare_item():
    rows = (
        seqmine.mine(shop_with_rare_items(), min_count=40).predict(top=100, for_customers=["cy"]).to_pandas()
    )
    assert rows.query("item == 'scarce'")["reason"].tolist() == [
        "their last basket had rare; this has come next before"
    ]
