"""Between the brute force's plain data and seqmine's."""

import numpy as np
import pyarrow as pa

from seqmine.execution.opening import open_workers
from seqmine.mining import mine_sequences
from seqmine.sequences.model import Clock, Histories, Items, Ledger, Sequences, Shard
from seqmine.settings import Settings


def sequences_of(customers, weights=None, shards=1, values=None):
    weights = weights or [1] * len(customers)
    ids = sorted({item for customer in customers for _, items in customer for item in items})

    def shard(chosen):
        baskets = [basket for index in chosen for basket in customers[index]]
        histories = Histories(
            np.cumsum([0, *(len(customers[index]) for index in chosen)]),
            np.cumsum([0, *(len(items) for _, items in baskets)]),
            np.array([ids.index(item) for _, items in baskets for item in sorted(items)], np.int32),
            np.array([time for time, _ in baskets], np.int64),
            np.array([weights[index] for index in chosen], np.int64),
        )
        spent = values and np.array(
            [basket[item] for index in chosen for basket in values[index] for item in sorted(basket)], float
        )
        return Shard(histories, pa.array([str(index) for index in chosen]), values=spent)

    parts = np.array_split(np.arange(len(customers)), min(shards, len(customers)))
    times = [time for customer in customers for time, _ in customer]
    return Sequences(
        tuple(map(shard, parts)),
        Items(pa.array(ids, pa.string())),
        Clock(),
        sum(weights),
        len(times),
        (min(times), max(times)),
        Ledger(len(times), len(times)),
    )


def mined(customers, weights=None, shards=1, values=None, **options):
    settings = Settings.parse(options)
    with open_workers(settings) as workers:
        return mine_sequences(sequences_of(customers, weights, shards, values), settings, workers)


def counts_of(table):
    patterns = [tuple(map(tuple, pattern)) for pattern in table["pattern"].to_pylist()]
    assert len(set(patterns)) == len(patterns)
    return dict(zip(patterns, table["count"].to_pylist(), strict=True))


def random_customers(random, items="abcde", customers=8, baskets=5, basket_size=3):
    def history():
        times = sorted(random.sample(range(-3, 2 * baskets + 2), random.randint(1, baskets)))
        return [(time, set(random.choices(items, k=random.randint(1, basket_size)))) for time in times]

    return [history() for _ in range(random.randint(2, customers))]
