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


def journey_types():
    return journey() | {"items": complete_journey("products"), "level": "product_type"}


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
    "retail-within": (retail, {"within": "14d"}),
    "journey-within": (journey, {"within": "14d"}),
    "journey-types-within": (journey_types, {"within": "14d"}),
    "shop-within": (shop, {"within": "14d"}),
}
BASELINES = [
    ("all", "personal frequency"),
    ("all", "decayed personal frequency"),
    ("new", "recent popularity"),
]
WITHIN_BASELINES = [("all", "own purchase rate"), ("all", "time-decayed personal frequency"), *BASELINES[:2]]


def report(name):
    data, options = CASES[name]
    start = time.perf_counter()
    result = seqmine.backtest(**data(), **options)
    print(f"\n{name}, {time.perf_counter() - start:.0f} s. {result.description}")
    table = result.to_pandas().query("items != 'repeat'")
    measures = ["average_precision"] if result.within else ["hit_rate", "lead_low", "lead_high"]
    print(table[["items", "method", "recall", *measures]].round(4).to_string(index=False))
    measure = "average_precision" if result.within else "recall"
    for items, baseline in WITHIN_BASELINES if result.within else BASELINES:
        if theirs := result.score(baseline, items)[measure]:
            print(
                f"{measure} of {items} items: {result.score(items=items)[measure] / theirs:.3f} times {baseline}"
            )
    bands = result.calibration.to_pandas()
    print(bands.round(3).to_string(index=False))
    error = np.average(abs(bands["predicted"] - bands["observed"]), weights=bands["predictions"])
    print(f"Mean calibration error: {error:.3f}", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        report(case)
