"""`python -m benchmarks.ingest [ROWS]`: the time and peak memory of CSV rows to sequences under a 2 GB limit.

The yardstick is a bare DuckDB read, group and write that is given the types and no limit. The rows are in time
order, as in an export, four to a basket and forty to a customer.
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
_ROWS = 20_000_000
_LIMIT = "2GB"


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
    _connect().sql(query).write_csv(str(path))


def _bare(path: Path, folder: Path) -> None:
    types = {"customer_id": "VARCHAR", "order_time": "TIMESTAMP", "sku": "VARCHAR", "quantity": "INTEGER"}
    with _connect() as database:
        database.execute("SET preserve_insertion_order = false")
        rows = database.read_csv(str(path), header=True, auto_detect=False, columns=types)
        baskets = rows.aggregate("customer_id, order_time, list(sku)", "customer_id, order_time")
        baskets.write_parquet(str(folder / "baskets.parquet"))


def _at_once(path: Path, folder: Path) -> None:
    from seqmine.ingest import load_sequences
    from seqmine.settings import Settings

    load_sequences(path, Settings(memory_limit=_LIMIT))


def _staged(path: Path, folder: Path) -> None:
    from seqmine.execution.resources import Resources
    from seqmine.execution.workers import Workers
    from seqmine.ingest.sources.files import find_file
    from seqmine.ingest.stages import IngestedFile, build_sequences, ingest_file
    from seqmine.settings import Compute
    from seqmine.settings.baskets import SequenceSettings

    settings, resources = SequenceSettings(), Resources.of(Compute(memory_limit=_LIMIT))
    rows, sequences = folder / "rows", folder / "sequences"
    rows.mkdir()
    sequences.mkdir()
    ingest_file(find_file(path), settings, resources, rows)
    build_sequences({path.name: IngestedFile(rows)}, None, settings, Workers(resources), sequences)


def _timed(job: Callable[[Path, Path], None], path: Path) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory(dir=_WORK) as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        job(path, Path(folder))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        return time.perf_counter() - wall, time.process_time() - cpu, peak


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else _ROWS
    path = _WORK / f"ingest-{rows}.csv"
    _WORK.mkdir(exist_ok=True)
    jobs = {"bare DuckDB": _bare, "seqmine, as in mine": _at_once, "seqmine, as in run": _staged}
    # A process for each job, so that each peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        if not path.exists():
            pool.submit(_write_rows, draft := path.with_stem("ingest-draft"), rows).result()
            draft.rename(path)
        print(f"{rows:,} rows\n{'':<22}{'seconds':>9}{'CPU':>8}{'peak GB':>9}{'ratio':>7}")
        first = 0.0
        for name, job in jobs.items():
            wall, cpu, peak = pool.submit(_timed, job, path).result()
            first = first or wall
            print(f"{name:<22}{wall:>9.1f}{cpu:>8.1f}{peak:>9.2f}{wall / first:>7.2f}", flush=True)


if __name__ == "__main__":
    main()
