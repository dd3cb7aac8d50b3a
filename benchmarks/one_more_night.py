"""`python -m benchmarks.one_more_night [FILES ROWS] [--plain]`: `ingest` and `sequences` for one more daily file.

The default is 1,100 files of CSV and 10 million rows, under a limit of 256 open files. Orders have four rows, and
customers ten orders. Unless `--plain`, amounts are read, 2% of the orders come up to three nights late, 2% are sent
again, and 1% of the rows are returns. The night's stored sequences must have the bytes of those from nothing.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.csv

from seqmine.flows.session import prefect_session
from seqmine.settings import Settings
from seqmine.store.run import start_run

_WORK = Path(__file__).parent / "work"


def _write_files(folder: Path, files: int, rows: int, is_plain: bool) -> None:
    daily, odd = rows // files // 4 * 4, "false" if is_plain else "true"
    query = f"""
        WITH sales AS (
            SELECT 'C' || hash(sale) % {rows // 40} AS customer_id,
                (DATE '2022-01-01' + to_days(day) + to_seconds(range % {daily} // 4 * 240000 // {daily}))::TIMESTAMP_S
                    AS order_time,
                sale AS order_id,
                'SKU' || floor(pow(20000, hash(range) % 1000000 / 1e6))::INTEGER AS sku,
                CASE WHEN {odd} AND hash(range, 1) % 100 = 0 THEN -1 ELSE 1 END AS quantity,
                hash(range, 2) % 5000 / 100 AS amount,
                day + CASE WHEN {odd} AND hash(sale, 3) % 50 = 0 THEN 1 + sale % 3 ELSE 0 END AS night
            FROM (SELECT range, range // 4 AS sale, (range // {daily})::INTEGER AS day FROM range({daily * files}))
        )
        FROM sales UNION ALL
        SELECT * REPLACE (night + 1 AS night) FROM sales WHERE {odd} AND hash(order_id, 4) % 50 = 0
        ORDER BY night, order_id
    """
    table = duckdb.connect().execute("SET enable_progress_bar = false").sql(query).to_arrow_table()
    starts = np.searchsorted(table["night"].to_numpy(), np.arange(files + 1))
    for night in range(files):
        path = folder / f"sales-{night:04}.csv"
        own = table.drop_columns("night")[starts[night] : starts[night + 1]]
        pyarrow.csv.write_csv(own, path, pyarrow.csv.WriteOptions(quoting_style="none"))
        # As if written a while ago: a run waits half a second on a fresh file, to see that it is whole.
        os.utime(path, (time.time() - 60,) * 2)


def _timed(name: str, files: list[Path], workspace: Path, is_plain: bool) -> tuple[float, dict[str, str]]:
    """The two stages' seconds, and the hashes of the stored sequences."""
    from seqmine.tasks.ingest import group_sequences, ingest

    settings = Settings.parse(
        {"inputs": files, "workspace": workspace, "value": None if is_plain else "amount"}
    )
    with start_run(settings, "mining") as run:
        cpu = time.process_time()
        stored = group_sequences(run, ingest(run))
        cpu = time.process_time() - cpu
    reading, grouping = (stage["seconds"] for stage in run.stages)
    rows = f"{len(files):,} files, {stored.summary['rows']:,} rows"
    print(
        f"{name:<18}{rows}: ingest {reading:.2f} s, sequences {grouping:.2f} s, CPU {cpu:.1f} s", flush=True
    )
    return reading + grouping, {name: digest for name, digest in stored.files.items() if "totals" not in name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="*", type=int, default=[1100, 10_000_000])
    parser.add_argument("--plain", action="store_true")
    arguments = parser.parse_args()
    (files, rows), is_plain = arguments.size, arguments.plain
    exports = _WORK / f"nights-{files}-{rows}{'-plain' * is_plain}"
    if len(list(exports.glob("*"))) <= files:
        exports.mkdir(parents=True, exist_ok=True)
        _write_files(exports, files + 1, rows, is_plain)
    paths = sorted(exports.iterdir())
    os.environ["PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW"] = "ignore"
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    with tempfile.TemporaryDirectory(dir=_WORK) as folder, prefect_session(folder):
        _timed("The night before", paths[:-1], Path(folder, "nightly"), is_plain)
        nightly, kept = _timed("One more night", paths, Path(folder, "nightly"), is_plain)
        afresh, right = _timed("From nothing", paths, Path(folder, "empty"), is_plain)
    assert kept == right, "The night's sequences differ from those made from nothing."
    print(f"The night took {nightly / afresh:.3f} of the time from nothing, for the same bytes.")


if __name__ == "__main__":
    main()
