"""Scores beside BG/NBD and seq2pat's dichotomic pattern mining, and the time beside mining.

python -m benchmarks.drivers_peers [repeat] [sessions] [large]
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import seqmine
from benchmarks.public import PUBLIC_DATA, complete_journey


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return function(), time.process_time() - began


def shops() -> dict[str, tuple[pd.DataFrame, int]]:
    retail = pd.read_parquet(PUBLIC_DATA / "online_retail.parquet").dropna(subset="CustomerID")
    retail = retail.assign(
        value=retail["Quantity"] * retail["UnitPrice"], CustomerID=retail["CustomerID"].astype(int)
    )
    retail = retail[["CustomerID", "InvoiceDate", "StockCode", "Quantity", "value"]]
    journey = pd.read_parquet(complete_journey("transactions")).merge(
        pd.read_parquet(complete_journey("products"))
    )
    journey = journey[
        ["household_id", "transaction_timestamp", "product_type", "quantity", "sales_value"]
    ].dropna()
    names = ["customer", "time", "item", "quantity", "value"]
    return {
        "Online Retail": (retail.set_axis(names, axis=1), 90),
        "Complete Journey": (journey.set_axis(names, axis=1), 28),
    }


def bg_nbd(sales: pd.DataFrame, cutoff: pd.Timestamp, days: int) -> pd.Series:
    """Each customer's expected number of purchase days."""
    from lifetimes import BetaGeoFitter

    ages = (cutoff.normalize() - sales["time"].dt.normalize()).dt.days.groupby(sales["customer"])
    history = ages.nunique() - 1, ages.max() - ages.min(), ages.max()
    model = BetaGeoFitter(penalizer_coef=0.01).fit(*history, tol=1e-5)
    return model.conditional_expected_number_of_purchases_up_to_time(days, *history).fillna(0)


def repeat() -> None:
    """Who buys in the last horizon: by the command's own AUC, and by scores fitted without that horizon."""
    for name, (rows, days) in shops().items():
        sales = rows[rows["quantity"] >= 0]
        cutoff = sales["time"].max() - pd.Timedelta(days=days)
        drivers = partial(seqmine.drivers, outcome="repeat", within=f"{days}d", value="value", threads=1)
        print(f"{name}, {days} days: held-out customers {drivers(rows).auc:.3f}")
        before = sales[sales["time"] <= cutoff]
        scores = {
            "seqmine": drivers(rows[rows["time"] <= cutoff])
            .scores()
            .to_pandas()
            .set_index("customer")["score"],
            "BG/NBD": bg_nbd(before, cutoff, days),
            "recency": before.groupby(before["customer"])["time"].max().astype("int64"),
        }
        buyers = set(sales.loc[sales["time"] > cutoff, "customer"])
        for method, own in scores.items():
            print(f"  forecast by {method}: {roc_auc_score(own.index.isin(buyers), own):.3f}")


def dichotomic_patterns(sessions: list[list[int]], labels: np.ndarray, rows: np.ndarray) -> list[list[int]]:
    """Those that seq2pat finds in `rows`, with its default settings."""
    from sequential.dpm import DichotomicAggregation, dichotomic_pattern_mining
    from sequential.seq2pat import Seq2Pat

    miners = [Seq2Pat([sessions[row] for row in rows if labels[row] == label]) for label in (1, 0)]
    return dichotomic_pattern_mining(*miners)[DichotomicAggregation.union]


def dichotomic_features(sessions: list[list[int]], labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from sequential.pat2feat import Pat2Feat

    patterns = dichotomic_patterns(sessions, labels, rows)
    features = Pat2Feat().get_features(sessions, patterns, drop_pattern_frequency=False)
    return features.drop(columns="sequence").to_numpy(float)


def sessions() -> None:
    table = pd.read_csv(PUBLIC_DATA / "shopper_sessions.csv")
    events, labels = [*map(json.loads, table["event_sequence"])], table["label"].to_numpy()
    ours = partial(seqmine.drivers, PUBLIC_DATA / "shopper_sessions.csv", outcome="label=1", threads=1)
    ours()
    found, seconds = timed(ours)
    print(f"seqmine: AUC {found.auc:.3f}, {seconds:.2f} CPU s, with reading, the check and four folds")
    patterns, seconds = timed(partial(dichotomic_patterns, events, labels, np.arange(len(labels))))
    print(f"seq2pat: {len(patterns)} patterns in {seconds:.2f} CPU s, for mining alone")
    counts = np.log1p([np.bincount(own, minlength=8) for own in events])
    methods = {"counts of events": lambda _: counts, "seq2pat": partial(dichotomic_features, events, labels)}
    for name, features_from in methods.items():
        scores, times = np.zeros(len(labels)), []
        for train, test in KFold(4, shuffle=True, random_state=0).split(labels):
            features, seconds = timed(partial(features_from, train))
            model = LogisticRegressionCV(Cs=5, cv=3, scoring="roc_auc", max_iter=500).fit(
                features[train], labels[train]
            )
            scores[test] = model.decision_function(features[test])
            times.append(seconds)
        print(
            f"{name}: AUC {roc_auc_score(labels, scores):.3f}, {np.median(times):.2f} CPU s for one fold's features"
        )


def large() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "shop.parquet"
        seqmine.generate_file(path, customers=250_000, baskets=7, seed=1)
        print(f"{len(pd.read_parquet(path, columns=['date'])):,} rows")
        jobs = {
            "mine": lambda: seqmine.mine(path),
            "drivers --outcome repeat": lambda: seqmine.drivers(path, outcome="repeat"),
            "drivers --outcome ink, with scores": lambda: seqmine.drivers(path, outcome="ink").scores(),
        }
        seqmine.mine(path)
        for name, job in jobs.items():
            began, (_, seconds) = time.perf_counter(), timed(job)
            print(f"{name}: {time.perf_counter() - began:.1f} s, {seconds:.1f} CPU s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["repeat", "sessions", "large"]:
        {"repeat": repeat, "sessions": sessions, "large": large}[part]()
