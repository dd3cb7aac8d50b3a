"""`python -m benchmarks.changes`: how many patterns a comparison of two runs reports on Complete Journey.

Only the last pair has a change that was planted. The others show how much noise gets through.
"""

import time

import numpy as np
import pandas as pd

import seqmine
from benchmarks.public import complete_journey
from seqmine.analysis.changes.comparison import RunData, compare_runs
from seqmine.execution.workers import Workers
from seqmine.sequences.model import GapTicks
from seqmine.settings import Compute

_PLANTED_SHARE = 0.03
_ROW = "{:<25}{:>10}{:>17}{:>10}{:>8}{:>9}"


def _run(rows: pd.DataFrame) -> RunData:
    found = seqmine.mine(rows, customer="customer", time="time", item="item", min_support=0.08, max_items=3)
    return RunData(found.sequences, found.to_arrow(), found.min_count, GapTicks())


def _plant(
    rows: pd.DataFrame, run: RunData, random: np.random.Generator
) -> tuple[pd.DataFrame, list[list[str]]]:
    """Some more households complete the rarest published pair of products on the last day."""
    pair = next(
        p
        for p in reversed(run.patterns["pattern"].to_pylist())
        if list(map(len, p)) == [1, 1] and p[0] != p[1]
    )
    households = rows.customer.unique()
    chosen = random.choice(households, int(len(households) * _PLANTED_SHARE), replace=False)
    added = [
        pd.DataFrame({"customer": chosen, "time": rows.time.max() + pd.Timedelta(minutes=step), "item": item})
        for step, (item,) in enumerate(pair)
    ]
    return pd.concat([rows, *added]), pair


def main() -> None:
    columns = {"household_id": "customer", "transaction_timestamp": "time", "product_id": "item"}
    path = complete_journey("transactions")
    rows = pd.read_parquet(path, columns=list(columns)).rename(columns=columns).astype({"item": str})
    day, random = (rows.time - rows.time.min()).dt.days, np.random.default_rng(0)
    half = rows.customer.isin(random.permutation(rows.customer.unique())[: rows.customer.nunique() // 2])
    base = _run(rows[day < 240])
    planted, pair = _plant(rows[day < 241], base, random)
    pairs = {
        "one more night": (base, _run(rows[day < 241])),
        "one more week": (base, _run(rows[day < 247])),
        "one more month": (base, _run(rows[day < 270])),
        "window moved a night": (base, _run(rows[day.between(1, 240)])),
        "random halves": (_run(rows[half]), _run(rows[~half])),
        "one more night, planted": (base, _run(planted)),
    }
    print(_ROW.format("", "published", "in one run only", "reported", "alerts", "seconds"))
    for name, (before, after) in pairs.items():
        start = time.perf_counter()
        changes = compare_runs(before, after, Workers.on_threads(Compute()))
        seconds = time.perf_counter() - start
        old, new = (set(map(str, run.patterns["pattern"].to_pylist())) for run in (before, after))
        figures = len(new), len(old ^ new), len(changes.table), len(changes.alerts), f"{seconds:.2f}"
        print(_ROW.format(name, *figures))
    reported = changes.table["pattern"].to_pylist()
    print(
        f"The planted pattern is {f'number {reported.index(pair) + 1}' if pair in reported else 'not reported'}."
    )


if __name__ == "__main__":
    main()
