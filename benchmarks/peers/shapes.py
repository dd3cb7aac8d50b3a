"""Seeded sequences with the skew and correlation of real data, in shapes that are hard for a miner."""

import numpy as np

from seqmine.generate import generate_table
from seqmine.generate.purchases import Purchases, ordered_purchases
from seqmine.kernels.arrays import Int64s, groups_of, starts_of

_NEIGHBOURS = 8


def quest(seed: int, **options: float) -> Purchases:
    table = generate_table(model="quest", seed=seed, **options)
    return Purchases(*(column.to_numpy() for column in table.columns))


def few_items(seed: int) -> Purchases:
    """Visits to the 17 sections of a news site, where people linger."""
    random = np.random.default_rng(seed)
    return _walks(_lengths(30_000, 11, 0.6, random), 17, skew=0.8, stay=0.4, follow=0.25, random=random)


def low_count(seed: int) -> Purchases:
    """Trips among 70 stations, mostly to one nearby."""
    random = np.random.default_rng(seed)
    return _walks(_lengths(20_000, 9, 0.55, random), 70, skew=0.6, stay=0.1, follow=0.55, random=random)


def text(seed: int) -> Purchases:
    """Sentences of words that follow Zipf's law and form phrases."""
    random = np.random.default_rng(seed)
    return _walks(_lengths(35_000, 19, 0.45, random), 14_000, skew=1.05, stay=0, follow=0.4, random=random)


def long_histories(seed: int) -> Purchases:
    """Short visits to a site, and five crawlers."""
    random = np.random.default_rng(seed)
    lengths = _lengths(30_000, 6, 0.7, random)
    lengths[random.choice(len(lengths), 5, replace=False)] = [1_000, 2_000, 5_000, 20_000, 70_000]
    return _walks(lengths, 3_000, skew=0.9, stay=0.05, follow=0.5, random=random)


def many_visitors(seed: int) -> Purchases:
    """A million short visits to a site of 40,000 pages."""
    random = np.random.default_rng(seed)
    return _walks(_lengths(1_000_000, 3, 0.9, random), 40_000, skew=1, stay=0.05, follow=0.4, random=random)


def few_patterns(seed: int) -> Purchases:
    """Many customers at a high threshold, where reading the file is much of the job."""
    random = np.random.default_rng(seed)
    return _walks(_lengths(300_000, 10, 0.6, random), 500, skew=0.9, stay=0.1, follow=0.3, random=random)


def many_litemsets(seed: int) -> Purchases:
    """Shoppers over 12,000 products: baskets of things that go together, and of favourites."""
    random = np.random.default_rng(seed)
    shoppers, products = 14_000, 12_000
    basket_starts = starts_of(_lengths(shoppers, 3.5, 0.8, random))
    lines = _walks(_lengths(basket_starts[-1], 4.5, 0.7, random), products, 0.7, 0, 0.35, random)
    owners = groups_of(basket_starts)[lines.customers]
    favourites = _zipf(products, 0.7, shoppers * _NEIGHBOURS, random).reshape(shoppers, -1) + 1
    habits = favourites[owners, _zipf(_NEIGHBOURS, 1, len(owners), random)]
    items = np.where(random.random(len(owners)) < 0.15, habits, lines.items)
    return ordered_purchases(owners, lines.customers - basket_starts[owners], items)


def huge_ids(seed: int) -> Purchases:
    """Quest's customers, with item ids up to 2^40."""
    purchases = quest(seed, customers=60_000, baskets=10, basket_size=4, products=5_000)
    ids = np.sort(np.random.default_rng(seed).choice(2**40, 5_000, replace=False)) + 1
    ids[-1] = 2**40
    return purchases._replace(items=ids[purchases.items - 1])


def with_monitor(purchases: Purchases, sessions: int = 100, pages: int = 30) -> Purchases:
    """With the identical sessions that an uptime monitor makes, on pages of its own."""
    times = np.tile(np.arange(pages), sessions)
    customers = np.repeat(np.arange(sessions), pages) + purchases.customers.max() + 1
    added = customers, times, times + purchases.items.max() + 1
    return ordered_purchases(*map(np.concatenate, zip(purchases[:3], added, strict=True)))


def process(
    seed: int, cases: int, steps: int, optional: int = 0, noise: int = 0, width: int = 1
) -> Purchases:
    """Cases on one path, with `width` items a step. Some drop out, skip `optional` steps or have `noise` events."""
    random = np.random.default_rng(seed)
    taken = (
        np.arange(steps)
        < np.where(random.random(cases) < 0.3, random.integers(1, steps, cases), steps)[:, None]
    )
    taken[:, random.choice(np.arange(1, steps), optional, replace=False)] &= (
        random.random((cases, optional)) < 0.8
    )
    customers, places = (np.repeat(each, width) for each in np.nonzero(taken))
    items = places * width + np.arange(len(places)) % width
    stray = cases * noise
    return ordered_purchases(
        np.append(customers, random.integers(0, cases, stray)),
        np.append(2 * places, 2 * random.integers(0, steps, stray) + 1),
        np.append(items, steps * width + _zipf(300, 0.5, stray, random)) + 1,
    )


def _lengths(count: int, median: float, spread: float, random: np.random.Generator) -> Int64s:
    return np.ceil(random.lognormal(np.log(median), spread, count)).astype(np.int64)


def _zipf(choices: int, skew: float, count: int, random: np.random.Generator) -> Int64s:
    weights = np.arange(1, choices + 1, dtype=float) ** -skew
    return random.choice(choices, count, p=weights / weights.sum())


def _walks(
    lengths: Int64s, items: int, skew: float, stay: float, follow: float, random: np.random.Generator
) -> Purchases:
    """One item at a time: the same again, one of its neighbours, or any by popularity."""
    starts = starts_of(lengths)
    customers = groups_of(starts)
    times = np.arange(starts[-1]) - starts[customers]
    neighbours = _zipf(items, skew, items * _NEIGHBOURS, random).reshape(items, -1).tolist()
    walk = _zipf(items, skew, len(times), random).tolist()
    turns = _zipf(_NEIGHBOURS, 1, len(times), random).tolist()
    chances = random.random(len(times))
    for at in np.flatnonzero((chances < stay + follow) & (times > 0)).tolist():
        walk[at] = walk[at - 1] if chances[at] < stay else neighbours[walk[at - 1]][turns[at]]
    return ordered_purchases(customers, times, random.permutation(items)[walk] + 1)
