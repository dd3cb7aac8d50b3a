"""How long each kind of finding takes, from sequences in memory: elapsed seconds, and those of CPU in all threads.

python -m benchmarks.findings_speed
"""

import time

from benchmarks.public import PUBLIC_DATA, complete_journey
from seqmine.findings.kinds import KINDS
from seqmine.generate import generate_table
from tests.findings.helpers import scope_of


def report(name: str, source: object, **options: object) -> None:
    scope = scope_of(source, **options)
    timings = []
    for kind, find in KINDS.items():
        start, cpu = time.perf_counter(), time.process_time()
        find(scope)
        timings.append(f"{kind} {time.perf_counter() - start:.2f} s ({time.process_time() - cpu:.2f} CPU)")
    print(f"{name}, {len(scope.frequent):,} items tested: {', '.join(timings)}", flush=True)


def main() -> None:
    report("warm-up", generate_table())
    report("Online Retail", PUBLIC_DATA / "online_retail.parquet", customer="CustomerID", item="StockCode")
    rows, products = complete_journey("transactions"), complete_journey("products")
    columns = {"customer": "household_id", "time": "transaction_timestamp", "item": "product_id"}
    report("Complete Journey by product type", rows, **columns, items=products, level="product_type")
    report("Complete Journey by product", rows, **columns)
    report("The same with a floor of 5", rows, **columns, findings_floor=5)
    report("A shop of 200,000", generate_table(customers=200_000))


if __name__ == "__main__":
    main()
