"""`python -m benchmarks.robustness [FIRST_SEED] [SEEDS]`: what dirt in a generated shop does to everyone else.

The dirt is a few stray dates, a crawler, a guest id and a cancelled giant order. Each shop is mined with and
without it, with default options.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import seqmine

_CRAWLER_EVENTS = 20_000
_TOP = 5


class Agreement(NamedTuple):
    same_windows: bool
    findings: float
    """Of those proven in either shop, the share proven in both."""
    predictions: float
    """Of the clean shop's predictions, the share that the dirty one makes too."""
    most_valuable: bool
    """Whether the same pattern has the highest value."""


def shops(seed: int, customers: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    random = np.random.default_rng(seed)
    clean = seqmine.generate_table(customers=customers, seed=seed).to_pandas()
    clean = clean.assign(customer_id=clean.customer_id.astype(str), date=pd.to_datetime(clean.date))

    def some(count: int) -> pd.DataFrame:
        return clean.sample(count, replace=True, random_state=random)

    strays = some(4)
    strays["date"] = [
        clean.date.max() + pd.DateOffset(years=1),
        strays.date.iloc[1] + pd.DateOffset(years=int(random.integers(2, 30))),
        strays.date.iloc[2] - pd.DateOffset(years=int(random.integers(2, 30))),
        pd.Timestamp(str(random.choice(["1900-01-01", "1970-01-01"]))),
    ]
    start = clean.date.min() + pd.Timedelta(days=int(random.integers(0, 350)))
    crawler = some(_CRAWLER_EVENTS).assign(
        customer_id="crawler", date=pd.date_range(start, periods=_CRAWLER_EVENTS, freq="min")
    )
    guests = some(len(clean) // 10).assign(customer_id=str(random.choice(["0", "-1", "guest", "(not set)"])))
    giant = some(1).assign(quantity=80_000)
    cancelled = giant.assign(quantity=-80_000, date=giant.date + pd.Timedelta(minutes=16))
    return clean, pd.concat([clean, strays, crawler, guests, giant, cancelled], ignore_index=True)


def agreement(seed: int, customers: int = 2000) -> Agreement:
    windows, proven, predicted, most_valuable = [], [], [], []
    for rows in shops(seed, customers):
        mined = seqmine.mine(rows, price="price", measures=True)
        found, patterns = mined.findings(), mined.to_pandas()
        windows.append(found.windows)
        proven.append(
            {
                (kind, str(row["pattern"]))
                for kind, table in vars(found).items()
                if "proven" in getattr(table, "column_names", ())
                for row in table.to_pylist()
                if row["proven"]
            }
        )
        lists = mined.predict(top=_TOP).to_pandas()
        predicted.append(set(zip(lists.customer, lists["item"], strict=True)))
        most_valuable.append(patterns.pattern[patterns.value.idxmax()])
    return Agreement(
        same_windows=windows[0] == windows[1],
        findings=len(proven[0] & proven[1]) / len(proven[0] | proven[1]),
        predictions=len(predicted[0] & predicted[1]) / len(predicted[0]),
        most_valuable=most_valuable[0] == most_valuable[1],
    )


def main() -> None:
    first, seeds = [*map(int, sys.argv[1:]), None, None][:2]
    for seed in range(first or 0, (first or 0) + (seeds or 10)):
        print(seed, agreement(seed), flush=True)


if __name__ == "__main__":
    main()
