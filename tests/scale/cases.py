"""Data that is awkward to split."""

from random import Random

import pyarrow as pa

CONSTRAINTS = [{}, {"min_gap": 2, "max_gap": 6}, {"max_span": 9}]


def unequal_customers(seed=0):
    """Three customers have half of the rows, and the later customers buy things that the earlier never do."""
    random, rows = Random(seed), []
    for customer in range(400):
        items = "abcdefgh" if customer < 300 else "efghwxyz"
        for time in random.sample(range(900), 700) if customer % 150 == 7 else range(random.randint(1, 9)):
            rows += [(f"{customer:03}", time, item) for item in random.choices(items, k=random.randint(1, 3))]
    return pa.table(dict(zip(("customer", "time", "item"), zip(*rows, strict=True), strict=True)))
