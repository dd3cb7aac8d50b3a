"""Every matcher in the project means the same by an occurrence: each gets the same cases, against the brute force."""

from itertools import permutations
from random import Random

import numpy as np
import pytest

from seqmine.execution.workers import Workers
from seqmine.findings.journeys.pair_counts import count_by_window
from seqmine.learning.retail.waits import find_waits
from seqmine.matching import count_patterns
from seqmine.matching.latest_occurrences import NODE, walk_tree
from seqmine.matching.pattern_tree import grow_tree
from seqmine.matching.shuffled_histories import FORWARD
from seqmine.sequences.model import UNBOUNDED, GapTicks
from seqmine.sequences.patterns import patterns_of
from seqmine.settings import Settings
from tests import brute_force
from tests.findings.helpers import scope_of
from tests.findings.test_null_model import flat_calendar, sums_of
from tests.mining.helpers import counts_of, mined, random_customers, sequences_of

ITEMS = "abcde"
PAIRS = [((first,), (second,)) for first, second in permutations(ITEMS, 2)]
WORKERS = Workers.on_threads(Settings())


def coded(patterns):
    return patterns_of([[map(ITEMS.index, step) for step in pattern] for pattern in patterns])


def by_mining(customers, patterns, limits):
    found = counts_of(mined(customers, min_count=1, patterns="all", max_items=4, **limits).table)
    return {pattern: found.get(pattern, 0) for pattern in patterns}


def by_first_occurrences(customers, patterns, limits):
    counts = count_patterns(sequences_of(customers), coded(patterns), GapTicks(**limits), WORKERS)
    return dict(zip(patterns, counts, strict=True))


def by_latest_occurrences(customers, patterns, limits):
    (tree, nodes), [shard] = grow_tree(coded(patterns), len(ITEMS)), sequences_of(customers).parts
    found = np.concatenate(
        [block.rows[:, NODE] for block in walk_tree(tree, shard.histories, GapTicks(**limits))]
    )
    lasts = nodes[coded(patterns).basket_starts[1:] - 1]
    return {pattern: (found == node).sum() for pattern, node in zip(patterns, lasts, strict=True)}


def by_shuffled_histories(customers, patterns, limits):
    gaps = GapTicks(**limits)
    window = min(gaps.max_gap, gaps.max_span)
    sums = sums_of(sequences_of(customers), patterns, [window], gaps, flat_calendar(len(ITEMS)))
    return dict(zip(patterns, sums[FORWARD].positive, strict=True))


def by_pair_counts(customers, _, limits):
    scope, counts = scope_of(sequences_of(customers), findings_floor=2, **limits), dict.fromkeys(PAIRS, 0)
    scope.floor = 1  # The option cannot go so low.
    for blocks in count_by_window(scope):
        for block in blocks:
            for row, other, found in zip(block.rows, block.others, block.counts[1:], strict=True):
                pair = ((ITEMS[scope.frequent[row]],), (ITEMS[scope.frequent[other]],))
                counts[pair], counts[pair[::-1]] = found[:, :-1].sum(axis=1)
    return counts


def by_retail_waits(customers, patterns, limits):
    [shard], counts = sequences_of(customers).parts, {}
    for pattern in patterns:
        waits = find_waits(shard, [[*map(ITEMS.index, step)] for step in pattern], GapTicks(**limits))
        counts[pattern] = (waits[-1].took_after < UNBOUNDED).sum()
    return counts


def random_case(seed):
    random = Random(seed)
    customers = [*random_customers(random, customers=15, baskets=7, basket_size=2), *[[(0, set(ITEMS))]] * 2]
    limits = {"min_gap": (0, 3), "max_gap": (3, 6), "max_span": (4, 9), "max_skip": (0, 2)}
    longer = {
        tuple(tuple(sorted(random.sample(ITEMS, size))) for size in sizes)
        for sizes in [(1, 1, 1), (2, 1), (1, 2, 1), (1, 1, 1, 1)] * 6
    }
    chosen = {name: random.randint(*bounds) for name, bounds in limits.items() if random.random() < 0.5}
    return customers, PAIRS + sorted(longer), chosen


@pytest.mark.parametrize(
    "matcher",
    [
        by_mining,
        by_first_occurrences,
        by_latest_occurrences,
        by_shuffled_histories,
        by_pair_counts,
        by_retail_waits,
    ],
)
def test_a_matcher_counts_as_the_brute_force_does(matcher):
    for seed in range(60):
        customers, patterns, limits = random_case(seed)
        counts = matcher(customers, patterns, limits)
        assert counts.keys() >= set(PAIRS)
        assert counts == {pattern: brute_force.count(customers, pattern, **limits) for pattern in counts}, (
            seed
        )
