"""`python -m benchmarks.postgres [ROWS]`: mining a PostgreSQL table, against `\\copy` to CSV and mining that file.

It starts a server of its own. Each way runs in new processes under `--memory-limit 1GB`.
"""

import os
import subprocess
import sys
import tempfile
import time

from tests.postgres_server import PASSWORD, postgres_server, programs

_ROWS = 5_000_000
_TABLE = """
    CREATE TABLE sales AS
    SELECT 'C' || abs(hashint8(n / 4)) % ({rows} / 40) AS customer_id,
        TIMESTAMP '2024-01-01' + n / 4 * 4 * 31536000 / {rows} * INTERVAL '1 second' AS order_time,
        'SKU' || floor(20000 ^ (abs(hashint8(n)) % 1000000 / 1e6)::float8) AS sku,
        (1 + n % 3)::int AS quantity, (n % 5000 / 100.0)::numeric(10, 2) AS price
    FROM generate_series(1::bigint, {rows}) AS n
"""


def _timed(*command: object) -> tuple[float, float]:
    """Seconds, and peak GB."""
    began = time.perf_counter()
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else _ROWS
    os.environ["PGPASSWORD"] = PASSWORD
    mine = (sys.executable, "-m", "seqmine", "mine", "--min-support", "20%", "--memory-limit", "1GB")
    with postgres_server() as url, tempfile.TemporaryDirectory() as folder:
        psql = (programs() / "psql", url, "-c")
        _timed(*psql, _TABLE.format(rows=rows))
        _timed(*psql, "VACUUM sales")
        for _ in range(2):
            copying, _ = _timed(*psql, f"\\copy sales TO '{folder}/sales.csv' CSV HEADER")
            (mining, file_peak), (direct, peak) = _timed(*mine, f"{folder}/sales.csv"), _timed(*mine, url)
            print(
                f"{rows:,} rows. Copy {copying:.1f} s, then mine {mining:.1f} s in {file_peak:.2f} GB. "
                f"Direct {direct:.1f} s in {peak:.2f} GB: {direct / (copying + mining):.2f} times as long.",
                flush=True,
            )


if __name__ == "__main__":
    main()
