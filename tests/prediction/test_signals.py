"""What the rivals and the model rank by, against plain loops."""

import math
import random
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

from seqmine.prediction import moments, signals
from seqmine.prediction.evidence import gather_clues, tally_clues, weigh_clues
from seqmine.prediction.features import Describer
from seqmine.prediction.knowledge import study
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks
from tests import brute_force
from tests.mining.helpers import mined, random_customers, sequences_of


def describe(customers, weights, top, **mining):
    sequences, found = sequences_of(customers, weights), mined(customers, weights, **mining)
    histories, items, now = sequences.parts[0].histories, len(sequences.items), sequences.period[1]
    knowledge, clues = study(histories, items, now, 3, Resources(2, 2**40)), gather_clues(found.coded, items)
    evidence = weigh_clues(
        clues, tally_clues(clues, histories, GapTicks(), Resources(2, 2**40)), knowledge.facts, 1
    )
    described = Describer(knowledge, clues, evidence, GapTicks(), True).describe(
        histories, np.full(len(customers), now), top
    )
    return described, sequences.items.ids.to_pylist(), found.table["pattern"].to_pylist()


def plain_signals(customer, item, customers, weights, patterns):
    everyone = list(zip(customers, weights, strict=True))
    now = max(time for other in customers for time, _ in other)

    def share(pairs):
        pairs = list(pairs)
        return sum(weight for items, weight in pairs if item in items) / (
            sum(weight for _, weight in pairs) or 1
        )

    def buyers(*wanted):
        return sum(
            weight for other, weight in everyone if set(wanted) <= set().union(*(items for _, items in other))
        )

    steps = [
        (before, after, weight) for other, weight in everyone for (_, before), (_, after) in pairwise(other)
    ]
    clues = [
        p[first:stop] for p in patterns for stop in range(len(p)) if item in p[stop] for first in range(stop)
    ]
    return {
        signals.COUNT: sum(item in items for _, items in customer),
        signals.DECAYED: sum(0.9**back for back, (_, items) in enumerate(customer[::-1]) if item in items),
        signals.POPULARITY: share((items, weight) for other, weight in everyone for _, items in other),
        signals.RECENT_POPULARITY: share(
            (items, weight) for other, weight in everyone for time, items in other if now - time < 3
        ),
        signals.FOLLOWS: sum(
            share((after, weight) for before, after, weight in steps if last in before)
            for last in customer[-1][1]
        ),
        signals.COMPANY: sum(
            buyers(own, item) / math.sqrt((buyers(own) + 5) * (buyers(item) + 5))
            for own in set().union(*(items for _, items in customer)) - {item}
        ),
        signals.CONFIDENCE: max(
            (
                brute_force.count(customers, [*clue, [item]], weights)
                / brute_force.count(customers, clue, weights)
                for clue in clues
                if brute_force.supports(customer, clue)
            ),
            default=0,
        ),
    }


@pytest.mark.parametrize("seed", range(12))
def test_signals_agree_with_plain_loops(seed):
    draw = random.Random(seed)
    customers = random_customers(draw)
    weights = [draw.randint(1, 2) for _ in customers]
    described, ids, patterns = describe(customers, weights, 10, min_count=3, max_items=4)
    assert len(described.items) == len(customers) * len(ids)
    for customer, item, row in zip(described.customers, described.items, described.signals, strict=True):
        expected = plain_signals(customers[customer], ids[item], customers, weights, patterns)
        assert {column: row[column] for column in expected} == pytest.approx(expected, rel=1e-5)


def test_candidates_hold_each_rivals_whole_list_in_a_large_catalogue():
    draw = random.Random(0)
    catalogue = [f"{number:03}" for number in range(600)]
    customers = [
        [(time, set(draw.choices(catalogue, k=30))) for time in range(draw.randint(1, 12))] for _ in range(30)
    ]
    described, ids, _ = describe(customers, None, 45, min_count=30)
    assert len(described.items) < len(customers) * len(ids) / 2
    popularity = Counter(item for customer in customers for _, items in customer for item in items)
    for allowed in (None, described.new):
        listed = defaultdict(list)
        for row in described.best(described.signals[:, signals.COUNT], 45, allowed)[0]:
            listed[described.customers[row]].append(ids[described.items[row]])
        for number, customer in enumerate(customers):
            own = Counter(item for _, items in customer for item in items)
            ranked = sorted(
                (-own[item], -popularity[item], item) for item in ids if allowed is None or not own[item]
            )
            assert listed[number] == [item for _, _, item in ranked[:45]]


def test_the_sample_does_not_depend_on_the_shards(monkeypatch):
    draw = random.Random(0)
    customers = [customer for _ in range(60) for customer in random_customers(draw)]
    monkeypatch.setattr(moments, "_SAMPLE_ENTRIES", 700)
    whole, split = (moments.sample_customers(sequences_of(customers, shards=shards)) for shards in (1, 7))
    assert 100 < len(whole.weights) < len(customers)
    assert [part.tolist() for part in whole] == [part.tolist() for part in split]
