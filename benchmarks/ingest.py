"""`python -m benchmarks.ingest [csv|parquet] [ROWS]`: the time and peak memory of rows to stored sequences.

`csv` sets seqmine, under a 2 GB limit, beside a bare DuckDB read, group and write that is given the types.
`parquet` runs seqmine alone, under 4 GB. The rows are in time order, as in an export, four to a basket.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb

_WORK = Path(__file__).parent / "work"
_DEFAULTS = {"csv": (20_000_000, "2GB"), "parquet": (250_000_000, "4GB")}


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute("SET enable_progress_bar = false")


def _write_rows(path: Path, rows: int) -> None:
    query = f"""
        SELECT 'C' || hash(range // 4) % {rows // 40} AS customer_id,
            TIMESTAMP '2024-01-01' + to_seconds(range // 4 * 4 * 31536000 // {rows}) AS order_time,
            'SKU' || floor(pow(20000, hash(range) % 1000000 / 1e6))::INTEGER AS sku,
            1 + hash(range, 1) % 3 AS quantity
        FROM range({rows})
    """
    table = _connect().sql(query)
    (table.write_csv if path.suffix == ".csv" else table.write_parquet)(str(path))


def _bare(path: Path, folder: Path, limit: str) -> None:
    types = {"customer_id": "VARCHAR", "order_time": "TIMESTAMP", "sku": "VARCHAR", "quantity": "INTEGER"}
    with _connect() as database:
        database.execute("SET preserve_insertion_order = false")
        rows = database.read_csv(str(path), header=True, auto_detect=False, columns=types)
        baskets = rows.aggregate("customer_id, order_time, list(sku)", "customer_id, order_time")
        baskets.write_parquet(str(folder / "baskets.parquet"))


def _at_once(path: Path, folder: Path, limit: str) -> None:
    from seqmine.ingest import load_sequences
    from seqmine.settings import Settings

    load_sequences(path, Settings(memory_limit=limit))


def _staged(path: Path, folder: Path, limit: str) -> None:
    from seqmine.ingest import build_sequences, find_file, ingest_file
    from seqmine.settings import Settings

    settings = Settings(memory_limit=limit)
    rows, sequences = folder / "rows", folder / "sequences"
    rows.mkdir()
    sequences.mkdir()
    ingest_file(find_file(path), settings, rows)
    build_sequences({path.name: rows}, None, settings, sequences)


def _timed(job: Callable[[Path, Path, str], None], path: Path, limit: str) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory(dir=_WORK) as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        job(path, Path(folder), limit)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        return time.perf_counter() - wall, time.process_time() - cpu, peak


def main() -> None:
    kind = sys.argv[1] if len(sys.argv) > 1 else "csv"
    rows, limit = _DEFAULTS[kind]
    rows = int(sys.argv[2]) if len(sys.argv) > 2 else rows
    path = _WORK / f"ingest-{rows}.{kind}"
    _WORK.mkdir(exist_ok=True)
    jobs = {"seqmine, as in run": _staged}
    if kind == "csv":
        jobs = {"bare DuckDB": _bare, "seqmine, as in mine": _at_once} | jobs
    # A process for each job, so that each peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        if not path.exists():
            pool.submit(_write_rows, draft := path.with_stem("ingest-draft"), rows).result()
            draft.rename(path)
        print(f"{rows:,} rows of {kind}\n{'':<22}{'seconds':>9}{'CPU':>8}{'peak GB':>9}{'ratio':>7}")
        first = 0.0
        for name, job in jobs.items():
            wall, cpu, peak = pool.submit(_timed, job, path, limit).result()
            first = first or wall
            print(f"{name:<22}{wall:>9.1f}{cpu:>8.1f}{peak:>9.2f}{wall / first:>7.2f}", flush=True)


if __name__ == "__main__":
    main()
