"""`python -m benchmarks.by_value`: mining by value on public data, from the file to the table."""

import gzip
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cyclopts

import seqmine
from benchmarks.peers.miners import run_spmf
from benchmarks.public import PUBLIC_DATA, complete_journey

_SIGN, _SIGN_VALUE = PUBLIC_DATA / "sign_utility.spmf.gz", 12_686
_RETAIL = PUBLIC_DATA / "online_retail.parquet"
_JOURNEY = {"customer": "household_id", "time": "transaction_timestamp", "item": "product_id"}
JOBS: list[tuple[Path, dict[str, Any]]] = [
    (_SIGN, {"min_value": _SIGN_VALUE, "min_count": 1}),
    (PUBLIC_DATA / "kosarak10k_utility.spmf.gz", {"min_value": 24_016, "min_count": 1}),
    (_RETAIL, {"price": "UnitPrice", "top_value": 1000}),
    (_RETAIL, {"price": "UnitPrice", "top_value": 1000, "max_items": 2}),
    (_RETAIL, {"price": "UnitPrice", "top_value": 1000, "max_items": 3}),
    (complete_journey("transactions"), _JOURNEY | {"value": "sales_value", "top_value": 1000}),
]


def main(*, uspan: bool = False, repeats: int = 2) -> None:
    """Time mining by value.

    Parameters
    ----------
    uspan: Also run SPMF's USpan on sign_utility, which takes about 45 seconds.
    repeats: Take the best of this many runs of seqmine.
    """
    results = []
    for source, options in JOBS:
        seconds, patterns, min_count = min(_timed(source, options) for _ in range(repeats))
        print(
            f"{source.name} {options}: {patterns:,} at a count of {min_count} in {seconds:.2f} s", flush=True
        )
        results.append(seconds)
    if uspan:
        seconds, patterns = _uspan()
        print(
            f"USpan on {_SIGN.name}: {patterns:,} in {seconds:.1f} s, {seconds / results[0]:.0f} times as long"
        )


def _timed(source: Path, options: dict[str, Any]) -> tuple[float, int, int]:
    began = time.perf_counter()
    found = seqmine.mine(source, **options)
    return time.perf_counter() - began, len(found), found.min_count


def _uspan() -> tuple[float, int]:
    with TemporaryDirectory() as folder:
        source, output = Path(folder) / "sign.txt", Path(folder) / "patterns.txt"
        source.write_bytes(gzip.decompress(_SIGN.read_bytes()))
        # Its second option is the most items in a pattern.
        seconds, _, is_done = run_spmf("USpan", source, output, [str(_SIGN_VALUE), "1000"], 600)
        if not is_done:
            raise SystemExit("USpan failed, or passed 10 minutes.")
        return seconds, output.read_bytes().count(b"#UTIL")


if __name__ == "__main__":
    cyclopts.run(main)
