"""How long findings take, from sequences in memory.

python -m benchmarks.findings_speed
"""

import time

from benchmarks.public import complete_journey
from seqmine.execution.workers import Workers
from seqmine.findings import find_all
from seqmine.generate import generate_table
from seqmine.ingest import load_sequences
from seqmine.settings import Settings
from seqmine.settings.findings import FindingSettings


def report(name: str, source: object, **options: str) -> None:
    settings = Settings.parse(options)
    sequences = load_sequences(source, settings)
    start = time.perf_counter()
    findings = find_all(sequences, FindingSettings.select(settings), Workers.on_threads(settings))
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.2f} s, {findings.tested:,} tests, {findings.proven} proven", flush=True)


def main() -> None:
    report("warm-up", generate_table())
    rows, products = complete_journey("transactions"), complete_journey("products")
    columns = {"customer": "household_id", "time": "transaction_timestamp", "item": "product_id"}
    report("Complete Journey by product", rows, **columns)
    for level in ("product_type", "product_category"):
        report(f"Complete Journey by {level}", rows, **columns, items=products, level=level)
    for customers in (20_000, 200_000):
        report(f"shop of {customers:,}", generate_table(customers=customers))


if __name__ == "__main__":
    main()
