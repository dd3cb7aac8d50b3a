"""Nights of Complete Journey in a growing folder, with late and repeated rows.

    python -m benchmarks.nights [--nights 30] [--folder DIR]

Every night's tables must equal those of a run from nothing on the same files, and its patterns those of
the true rows so far, mined from memory. Only the night's own file may be parsed.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import seqmine
from benchmarks.public import complete_journey
from seqmine.flows.session import prefect_session

_LATE_SHARE, _REPEATED_SHARE = 0.05, 0.1


def exports(rows: pd.DataFrame, days: np.ndarray, nights: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each night's export, and the rows that have truly arrived by then. `days` counts from night 0."""
    random = np.random.default_rng(6)
    # Identical rows travel together: split between files, they would rightly be taken for a repeat.
    twins = rows.groupby(list(rows.columns), sort=False).ngroup().to_numpy()
    late, again = (random.random(len(rows))[twins] < share for share in (_LATE_SHARE, _REPEATED_SHARE))
    arrival = np.maximum(days + late * random.integers(1, 4, len(rows))[twins], 0)
    for night in range(nights):
        yield rows[(arrival == night) | again & (arrival == night - 1)], rows[arrival <= night]


def check_nights(
    rows: pd.DataFrame, days: np.ndarray, nights: int, folder: Path, **options
) -> Iterator[tuple]:
    """Gives each night's manifest, and that of the run from nothing."""
    inbox = folder / "exports"
    inbox.mkdir(parents=True, exist_ok=True)
    for night, (export, arrived) in enumerate(exports(rows, days, nights)):
        path = inbox / f"night-{night:02}.csv"
        if path.exists():
            continue
        export.to_csv(path, index=False)
        # As if written a while ago: a run waits half a second on a fresh file, to see that it is whole.
        os.utime(path, (time.time() - 60,) * 2)
        nightly = seqmine.run(inbox, workspace=folder / "nightly", **options)
        assert nightly.manifest["stages"][0]["parsed"] == 1
        assert len(nightly.manifest["inputs"]) == night + 1
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            afresh = seqmine.run(inbox, workspace=empty, **options)
        assert nightly.manifest["results"] == afresh.manifest["results"]
        truth = seqmine.mine(arrived, measures=True, **options).to_arrow()
        assert len(truth)
        assert nightly.patterns.select(["pattern", "count"]).equals(truth.select(["pattern", "count"]))
        assert np.allclose(nightly.patterns["value"], truth["value"])
        yield nightly.manifest, afresh.manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--folder", type=Path, help="Keep the files here, and go on from its last night.")
    arguments = parser.parse_args()
    columns = {"customer": "household_id", "time": "transaction_timestamp", "item": "product_id"}
    columns["value"] = "sales_value"
    rows = pd.read_parquet(complete_journey("transactions"), columns=list(columns.values()))
    times = rows[columns["time"]]
    # The first export holds four weeks, and each later one a day.
    days = (times - times.min().normalize()).dt.days.to_numpy() - 27
    ratios = []
    with tempfile.TemporaryDirectory() as temporary, prefect_session(temporary):
        folder = arguments.folder or Path(temporary)
        for nightly, afresh in check_nights(
            rows, days, arguments.nights, folder, min_support="1%", **columns
        ):
            night = len(nightly["inputs"])
            ratios.append(afresh["stages"][0]["seconds"] / nightly["stages"][0]["seconds"])
            ledger, changes = nightly["ledger"], nightly["changes"] or {"headline": ""}
            print(
                f"night {night:2}: {ledger['read']:,} rows, {ledger['accepted']:,} accepted, "
                f"{nightly['patterns']:,} patterns, equal. {changes['headline']}",
                flush=True,
            )
    print(f"Ingest from nothing took {median(ratios):.1f} times as long as the nightly one (median).")


if __name__ == "__main__":
    main()
