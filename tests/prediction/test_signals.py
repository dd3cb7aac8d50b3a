"""What the baselines and the model rank by, against plain loops."""

import math
import random
from collections import Counter, defaultdict
from itertools import dropwhile, pairwise

import lightgbm
import numpy as np
import pytest

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import groups_of
from seqmine.prediction.backtest.evaluation import baseline_context
from seqmine.prediction.features import signals
from seqmine.prediction.features.candidates import column_quota, find_candidates
from seqmine.prediction.features.item_statistics import count_item_statistics
from seqmine.prediction.model.forest import MOST_LEAVES, add_trees, forest_of
from seqmine.prediction.sampling import sample_customers
from seqmine.sequences.model import GapTicks
from tests import brute_force
from tests.mining.helpers import mined, random_customers, sequences_of


def describe(customers, weights, top, **mining):
    sequences, found = sequences_of(customers, weights), mined(customers, weights, **mining)
    histories, items, now = sequences.parts[0].histories, len(sequences.items), sequences.period[1]
    resources = Resources(2, 2**40)
    known = signals.FeatureContext(
        count_item_statistics(histories, items, now, 3, resources), None, None, GapTicks(), True, 0.0
    )
    described = find_candidates(
        histories,
        np.full(len(customers), now),
        baseline_context(known, histories, found.coded, resources),
        column_quota([signals.COUNT, signals.POPULARITY], top),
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
    rules = [
        p[first:stop] for p in patterns for stop in range(len(p)) if item in p[stop] for first in range(stop)
    ]
    return {
        signals.COUNT: sum(item in items for _, items in customer),
        signals.DECAYED: sum(0.9**back for back, (_, items) in enumerate(customer[::-1]) if item in items),
        signals.POPULARITY: share((items, weight) for other, weight in everyone for _, items in other),
        signals.RECENT_POPULARITY: share(
            (items, weight) for other, weight in everyone for time, items in other if now - time < 3
        ),
        signals.MARKOV: sum(
            share((after, weight) for before, after, weight in steps if last in before)
            for last in customer[-1][1]
        ),
        signals.CUSTOMER_COSINE: sum(
            buyers(own, item) / math.sqrt((buyers(own) + 5) * (buyers(item) + 5))
            for own in set().union(*(items for _, items in customer)) - {item}
        ),
        signals.CONFIDENCE: max(
            (
                brute_force.count(customers, [*rule, [item]], weights)
                / brute_force.count(customers, rule, weights)
                for rule in rules
                if brute_force.supports(customer, rule)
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
    for customer, item, row in zip(
        groups_of(described.starts), described.items, described.signals.T, strict=True
    ):
        expected = plain_signals(customers[customer], ids[item], customers, weights, patterns)
        assert {column: row[column] for column in expected} == pytest.approx(expected, rel=1e-5)


def test_candidates_hold_each_baselines_whole_list_in_a_large_catalogue():
    draw = random.Random(0)
    catalogue = [f"{number:03}" for number in range(600)]
    customers = [
        [(time, set(draw.choices(catalogue, k=30))) for time in range(draw.randint(1, 12))] for _ in range(30)
    ]
    described, ids, _ = describe(customers, None, 45, min_count=30)
    assert len(described.items) < len(customers) * len(ids) / 2
    popularity = Counter(item for customer in customers for _, items in customer for item in items)
    for allowed in (True, described.new):
        listed = defaultdict(list)
        for number, _, row in zip(
            *described.best(described.signals[signals.COUNT], 45, allowed), strict=True
        ):
            listed[number].append(ids[described.items[row]])
        for number, customer in enumerate(customers):
            own = Counter(item for _, items in customer for item in items)
            ranked = sorted(
                (-own[item], -popularity[item], item) for item in ids if allowed is True or not own[item]
            )
            assert listed[number] == [item for _, _, item in ranked[:45]]


def test_the_sample_does_not_depend_on_the_shards():
    draw = random.Random(0)
    customers = [customer for _ in range(60) for customer in random_customers(draw)]
    whole, split = (
        sample_customers(sequences_of(customers, shards=shards), Workers(Resources(2, 2**40)), 700).histories
        for shards in (1, 7)
    )
    assert 100 < len(whole.weights) < len(customers)
    assert [part.tolist() for part in whole] == [part.tolist() for part in split]


@pytest.mark.parametrize("seed", range(5))
def test_item_features_agree_with_plain_loops(seed):
    draw = random.Random(seed)
    customers = random_customers(draw)
    weights = [draw.randint(1, 3) for _ in customers]
    sequences = sequences_of(customers, weights)
    ids, now = sequences.items.ids.to_pylist(), sequences.period[1]
    statistics = count_item_statistics(sequences.parts[0].histories, len(ids), now, 3, Resources(2, 2**40))
    everyone = [customer for customer, weight in zip(customers, weights, strict=True) for _ in range(weight)]
    baskets = [((now - time) / 3, items) for customer in everyone for time, items in customer]

    def since_first(item):
        """Each buyer's baskets, from their first with the item."""
        return list(filter(None, (list(dropwhile(lambda b: item not in b[1], c)) for c in everyone)))

    def smoothed(item, prior_weight, hits, chances):
        def totals(item):
            agains = [[item in items for _, items in own[1:]] for own in since_first(item)]
            return sum(map(hits, agains)), sum(map(chances, agains))

        every_hit, every_chance = np.sum([totals(other) for other in ids], axis=0)
        return (totals(item)[0] + prior_weight * every_hit / (every_chance or 1)) / (
            totals(item)[1] + prior_weight
        )

    def decayed(ages, rate):
        return sum(math.exp(-rate * age) for age in ages) / sum(math.exp(-rate * age) for age, _ in baskets)

    def in_baskets(item):
        return sum(item in items for _, items in baskets)

    for code, item in enumerate(ids):
        ages = [age for age, items in baskets if item in items]
        expected = {
            "latest_popularity": decayed(ages, 4),
            "buyers": len(since_first(item)) / len(everyone),
            "recent_adoption": decayed([(now - own[0][0]) / 3 for own in since_first(item)], 2),
            "repeat_rate": smoothed(item, 50, sum, len),
            "repeaters": smoothed(item, 5, any, bool),
            "time_since_sold": min(ages),
        }
        found = {name: getattr(statistics.features, name)[code] for name in expected}
        assert found == pytest.approx(expected, rel=1e-5)
        cosines = {
            other: together / math.sqrt((in_baskets(item) + 5) * (in_baskets(other) + 5))
            for other in set(ids) - {item}
            if (together := sum({item, other} <= items for _, items in baskets))
        }
        found = zip(
            statistics.basket_cosines.items[code], statistics.basket_cosines.strengths[code], strict=True
        )
        assert {ids[other]: cosine for other, cosine in found if cosine} == pytest.approx(cosines, rel=1e-5)


def test_a_forest_adds_up_what_lightgbm_does():
    draw = np.random.default_rng(0)
    features = draw.normal(size=(4, 3000)).round(2).astype(np.float32)
    parameters = {"num_leaves": MOST_LEAVES, "use_missing": False, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(features.T, features.prod(axis=0)), 20)
    forest = forest_of(booster.dump_model())
    assert np.diff(forest.starts).max() == MOST_LEAVES - 1
    edges = np.append(forest.thresholds, np.nextafter(forest.thresholds, np.inf))
    for rows in (features, draw.choice(edges, (4, 1000))):
        assert add_trees(forest, rows, np.ones(rows.shape[1])) == pytest.approx(
            1 + booster.predict(rows.T, num_threads=1), abs=1e-5
        )
    missing, lowest = (
        add_trees(forest, np.full((4, 1), x, np.float32), np.zeros(1)) for x in (np.nan, -1e30)
    )
    assert missing == lowest
