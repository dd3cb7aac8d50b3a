"""Backtests on public data and the generated shop, with the default threshold.

python -m benchmarks.prediction_quality [CASE...]
"""

import sys
import time

import numpy as np

import seqmine
from benchmarks.public import PUBLIC_DATA, complete_journey
from seqmine.generate import generate_table


def retail():
    return {
        "source": PUBLIC_DATA / "online_retail.parquet",
        "customer": "CustomerID",
        "time": "InvoiceDate",
        "item": "StockCode",
    }


def journey():
    path = complete_journey("transactions")
    return {"source": path, "customer": "household_id", "time": "transaction_timestamp", "item": "product_id"}


def helpdesk():
    return {
        "source": PUBLIC_DATA / "helpdesk.csv",
        "customer": "CaseID",
        "time": "CompleteTimestamp",
        "item": "ActivityID",
    }


def shop():
    return {"source": generate_table(customers=10_000)}


def quest():
    return {"source": generate_table(model="quest", customers=20_000)}


CASES = {
    "retail-30": (retail, {"cutoff": "30d"}),
    "retail-60": (retail, {"cutoff": "60d"}),
    "retail-last": (retail, {"holdout": "last-basket"}),
    "journey-30": (journey, {"cutoff": "30d"}),
    "journey-60": (journey, {"cutoff": "60d"}),
    "journey-last": (journey, {"holdout": "last-basket"}),
    "helpdesk": (helpdesk, {"holdout": "every-step", "top": 1}),
    "quest": (quest, {"holdout": "last-basket"}),
    "shop": (shop, {}),
    "shop-steps": (shop, {"holdout": "every-step"}),
}


def report(name):
    data, options = CASES[name]
    start = time.perf_counter()
    result = seqmine.backtest(**data(), **options)
    print(f"\n{name}, {time.perf_counter() - start:.0f} s. {result.description}")
    table = result.to_pandas().query("items != 'repeat'")
    print(
        table[["items", "method", "recall", "hit_rate", "lead_low", "lead_high"]]
        .round(4)
        .to_string(index=False)
    )
    for items, rival in (("all", "personal frequency"), ("new", "recent popularity")):
        ratio = result.score(items=items)["recall"] / result.score(rival, items)["recall"]
        print(f"Recall of {items} items: {ratio:.3f} times that of {rival}")
    bands = result.calibration.to_pandas()
    error = np.average(abs(bands["predicted"] - bands["observed"]), weights=bands["predictions"])
    print(f"Mean calibration error: {error:.3f}", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        report(case)
