"""The pattern rule on a million customers and 100,000 patterns, against the same rule in plain Python.

python -m benchmarks.prediction_speed [--prefix-length N]
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import pyarrow.parquet as pq

from seqmine.execution.workers import Workers
from seqmine.generate import generate_file
from seqmine.ingest import load_sequences
from seqmine.mining import mine_sequences
from seqmine.prediction.predictions import Predictor
from seqmine.sequences.patterns import code_patterns
from seqmine.sequences.storage import open_sequences, save_sequences
from seqmine.settings import Settings
from seqmine.settings.mining import MiningSettings
from seqmine.settings.prediction import PredictSettings

WORK = Path(__file__).parent / "work" / "prediction"
CUSTOMERS, SHARDS, PATTERNS, SAMPLE = 1_000_000, 20, 100_000, 40


def first_shards(count):
    whole = open_sequences(WORK / "sequences")
    part = replace(whole, parts=whole.parts[:count])
    sizes = [(len(shard.customer_ids), len(shard.histories.times)) for shard in part.shards()]
    customers, baskets = map(sum, zip(*sizes, strict=True))
    return replace(part, customers=customers, baskets=baskets)


def prepare():
    (WORK / "sequences").mkdir(parents=True, exist_ok=True)
    generate_file(WORK / "rows.parquet", overwrite=True, model="quest", customers=CUSTOMERS)
    save_sequences(load_sequences(WORK / "rows.parquet", Settings(shards=SHARDS)), WORK / "sequences")
    (WORK / "rows.parquet").unlink()
    mined = mine_sequences(
        first_shards(1),
        MiningSettings(top_k=PATTERNS, min_length=2, patterns="all"),
        Workers.on_threads(Settings()),
    )
    pq.write_table(mined.table[:PATTERNS], WORK / "patterns.parquet")


def predictions_for(sequences, **options):
    patterns = code_patterns(pq.read_table(WORK / "patterns.parquet")["pattern"], sequences.items)
    return Predictor(sequences, patterns).predict(
        PredictSettings(method="patterns", **options), Workers.on_threads(Settings())
    )


def score(shards, prefix_length):
    """All of the work, from counting confidences to Arrow rows, in a process of its own."""
    sequences = first_shards(shards)
    start = time.perf_counter()
    rows = sum(map(len, predictions_for(sequences, prefix_length=prefix_length).batches()))
    seconds = time.perf_counter() - start
    return sequences.customers, rows, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def occurs(prefix, history):
    position = 0
    for step in prefix:
        while position < len(history) and not step <= history[position]:
            position += 1
        if position == len(history):
            return False
        position += 1
    return True


def time_plain_rule(prefix_length):
    """Seconds a customer, on a sample whose matches must be the same as seqmine's."""
    sequences = first_shards(1)
    shard, ids = next(sequences.shards()), sequences.items.ids.to_pylist()
    basket_starts, item_starts, items, *_ = shard.histories
    histories = {
        name: [{ids[item] for item in items[a:b]} for a, b in pairwise(item_starts[first : stop + 1])]
        for name, (first, stop) in zip(
            shard.customer_ids[:SAMPLE].to_pylist(), pairwise(basket_starts), strict=False
        )
    }
    patterns = pq.read_table(WORK / "patterns.parquet")["pattern"].to_pylist()
    rules = [(list(map(set, p[: prefix_length or -1])), p) for p in patterns if len(p) > (prefix_length or 1)]
    start = time.perf_counter()
    found = [
        (name, p) for name, history in histories.items() for prefix, p in rules if occurs(prefix, history)
    ]
    seconds = time.perf_counter() - start
    fast = predictions_for(sequences, prefix_length=prefix_length, for_customers=list(histories)).to_arrow()
    assert sorted(found) == sorted(
        zip(fast["customer"].to_pylist(), fast["pattern"].to_pylist(), strict=True)
    )
    return seconds / SAMPLE, len(patterns)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix-length", type=int)
    length = parser.parse_args().prefix_length
    if not (WORK / "patterns.parquet").exists():
        alone(prepare)
    plain, count = alone(time_plain_rule, length)
    print(f"Plain Python: {plain * 1000:.1f} ms a customer for {count:,} patterns")
    for shards in (SHARDS // 10, SHARDS):
        customers, rows, seconds, peak = alone(score, shards, length)
        speedup = plain * customers / seconds
        print(
            f"{customers:,} customers: {rows:,} rows in {seconds:.1f} s, {speedup:,.0f} times as fast, {peak:.0f} MiB"
        )
