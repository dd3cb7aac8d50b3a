"""First completions, and the totals of extensions, against plain enumeration."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest

from seqmine.findings.drivers.occurrences import EARLIER_STEP, SAME_STEP, OccurrenceIndex
from seqmine.kernels.arrays import starts_of
from seqmine.sequences.model import GapTicks, Histories

ITEMS = 3
PATTERNS = [((0,),), ((0, 1),), ((1,), (0,)), ((2,), (2,)), ((0,), (1, 2)), ((2,), (0,), (1,))]


def random_customers(random):
    return [
        [
            (int(time), {int(item) for item in random.choice(ITEMS, random.integers(1, 3))})
            for time in np.cumsum(random.integers(1, 5, random.integers(1, 9)))
        ]
        for _ in range(25)
    ]


def histories_of(customers):
    baskets = [basket for customer in customers for basket in customer]
    return Histories(
        basket_starts=starts_of(np.array([len(customer) for customer in customers])),
        item_starts=starts_of(np.array([len(items) for _, items in baskets])),
        items=np.array([item for _, items in baskets for item in sorted(items)], np.int32),
        times=np.array([time for time, _ in baskets]),
        weights=np.ones(len(customers), np.int64),
    )


def first_completions(customers, steps, gaps):
    found, offset = [], 0
    for customer in customers:
        ends = [
            places[-1]
            for places in combinations(range(len(customer)), len(steps))
            if all(set(step) <= customer[place][1] for step, place in zip(steps, places, strict=True))
            and customer[places[-1]][0] - customer[places[0]][0] <= gaps.max_span
            and all(
                gaps.min_gap <= customer[later][0] - customer[earlier][0] <= gaps.max_gap
                and later - earlier - 1 <= gaps.max_skip
                for earlier, later in pairwise(places)
            )
        ]
        found += [offset + min(ends)] if ends else []
        offset += len(customer)
    return found


@pytest.mark.parametrize(
    "gaps",
    [
        GapTicks(),
        GapTicks(min_gap=3),
        GapTicks(max_gap=4),
        GapTicks(max_span=7),
        GapTicks(max_skip=0),
        GapTicks(min_gap=2, max_gap=6, max_span=10, max_skip=2),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_against_enumeration(seed, gaps):
    random = np.random.default_rng(seed)
    customers = random_customers(random)
    index = OccurrenceIndex(histories_of(customers), ITEMS, gaps)
    by_basket = random.integers(0, 1000, (len(index.owners), 4)).astype(float)
    by_basket[:, 0] = 1
    for steps in [(), *PATTERNS]:
        if steps:
            assert index.first_completions(steps).tolist() == first_completions(customers, steps, gaps)
        totals = np.zeros((2, ITEMS, 4))
        index.add_extensions(steps, by_basket, totals)
        for place, item in product([EARLIER_STEP, SAME_STEP] if steps else [EARLIER_STEP], range(ITEMS)):
            longer = ((item,), *steps) if place == EARLIER_STEP else ((item, *steps[0]), *steps[1:])
            expected = by_basket[first_completions(customers, longer, gaps)].sum(axis=0)
            assert totals[place, item].tolist() == expected.tolist(), longer
