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
