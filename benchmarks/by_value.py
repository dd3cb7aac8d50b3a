"""`python -m benchmarks.by_value`: mining by value on public data, from the file to the table."""

import time
from typing import Any

import seqmine
from benchmarks.public import PUBLIC_DATA

JOBS: list[tuple[str, dict[str, Any]]] = [
    ("sign_utility.spmf.gz", {"min_value": 12_686, "min_count": 1}),
    ("kosarak10k_utility.spmf.gz", {"min_value": 24_016, "min_count": 1}),
    ("online_retail.parquet", {"price": "UnitPrice", "top_value": 1000, "max_items": 2}),
    ("online_retail.parquet", {"price": "UnitPrice", "top_value": 1000, "max_items": 3}),
]


def timed(name: str, options: dict[str, Any]) -> tuple[float, int]:
    began = time.perf_counter()
    patterns = len(seqmine.mine(PUBLIC_DATA / name, **options))
    return time.perf_counter() - began, patterns


if __name__ == "__main__":
    for name, options in JOBS:
        seconds, patterns = min(timed(name, options) for _ in range(2))
        print(f"{name} {options}: {patterns:,} patterns in {seconds:.2f} s", flush=True)
