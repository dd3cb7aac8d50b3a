"""Small random cases, and the slow, plain answers to them."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.sequences.model import UNBOUNDED, Clock, GapTicks, Histories, Items, Ledger, Sequences, Shard
from seqmine.settings import Settings

ITEMS = "abcde"
RESOURCES = Resources(2, 2**40)
WORKERS = Workers(RESOURCES)


class Customer(NamedTuple):
    name: str
    baskets: list
    """Pairs of a time, and what was spent on each item code."""
    weight: int = 1
    segment: int = 0


def customer(name, text, **fields):
    """From text such as `a@0 bc@8`."""
    parts = [part.split("@") for part in text.split()]
    return Customer(
        name, [(int(time), {ITEMS.index(i): 1.0 for i in items}) for items, time in parts], **fields
    )


def random_customers(random, count, most_baskets=7):
    customers = []
    for number in range(count):
        times = sorted(random.sample(range(-5, 3 * most_baskets), random.randint(1, most_baskets)))
        baskets = [
            (
                time,
                {
                    item: random.randint(-50, 999) / 100
                    for item in random.sample(range(5), random.randint(1, 3))
                },
            )
            for time in times
        ]
        customers.append(Customer(f"c{number:04}", baskets, random.choice([1, 1, 2, 5]), random.randrange(3)))
    return customers


def random_patterns(random, count, longest=4):
    def basket():
        return sorted(
            random.sample([-1, *range(5)] if random.random() < 0.1 else range(5), random.choice([1, 1, 2]))
        )

    return [[basket() for _ in range(random.randint(1, longest))] for _ in range(count)]


def random_gaps(random):
    return GapTicks(
        random.choice([0, 0, 2, 4]),
        random.choice([UNBOUNDED, UNBOUNDED, 4, 7]),
        random.choice([UNBOUNDED, UNBOUNDED, 6, 11]),
    )


def sequences_of(customers, shards=1, segments=(), ids=ITEMS):
    def starts(groups):
        return np.cumsum([0, *map(len, groups)], dtype=np.int64)

    def shard(members):
        baskets = [basket for member in members for basket in member.baskets]
        entries = [entry for _, basket in baskets for entry in sorted(basket.items())]
        histories = Histories(
            starts(member.baskets for member in members),
            starts(basket for _, basket in baskets),
            np.array([item for item, _ in entries], np.int32),
            np.array([time for time, _ in baskets], np.int64),
            np.array([member.weight for member in members], np.int64),
        )
        return Shard(
            histories,
            pa.array([member.name for member in members], pa.string()),
            np.array([member.segment for member in members], np.int32) if segments else None,
            np.array([value for _, value in entries], np.float64),
        )

    times = [time for member in customers for time, _ in member.baskets]
    return Sequences(
        tuple(shard(customers[part::shards]) for part in range(shards)),
        Items(pa.array(list(ids))),
        Clock(),
        sum(member.weight for member in customers),
        len(times),
        (min(times), max(times)),
        Ledger(len(times), len(times)),
        tuple(segments),
    )


def settings_of(gaps, **options):
    return Settings.parse(
        {name: ticks for name, ticks in gaps._asdict().items() if ticks < UNBOUNDED} | options
    )


def occurrence(member, pattern, gaps):
    """Of all that fit, the positions of the first completed, with the earlier steps latest; or None."""
    fitting = []
    for positions in combinations(range(len(member.baskets)), len(pattern)):
        times = [member.baskets[position][0] for position in positions]
        if (
            all(
                set(step) <= member.baskets[at][1].keys() for step, at in zip(pattern, positions, strict=True)
            )
            and all(gaps.min_gap <= later - earlier <= gaps.max_gap for earlier, later in pairwise(times))
            and times[-1] - times[0] <= gaps.max_span
        ):
            fitting.append(positions)
    return max(fitting, key=lambda positions: (-positions[-1], positions[::-1]), default=None)


def funnel(customers, pattern, gaps):
    return [
        sum(member.weight for member in customers if occurrence(member, pattern[:length], gaps))
        for length in range(1, len(pattern) + 1)
    ]
