"""Shops in which no item has anything to do with any other, and progressions planted in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

DAYS = 365


class NullShop(NamedTuple):
    customers: int = 2000
    items: int = 300
    baskets: float = 15
    basket_size: float = 5
    size_spread: float = 0.6
    """Of the logarithm of basket sizes, both between customers and within one."""
    taste_spread: float = 1.0
    """Of the logarithm of a customer's taste for an item. Tastes for different items are independent."""
    seasonal: float = 0.0
    """The share of the items that have a season; as many are launched late, and half as many withdrawn."""
    fading: bool = False
    """Whether customers join at any time, shop hard at first, and then less and less."""


SHOPS = {
    "plain": NullShop(),
    "seasons": NullShop(seasonal=0.3),
    "fading": NullShop(customers=6000, baskets=8, seasonal=0.2, fading=True),
    "small-range": NullShop(
        customers=10_000, items=40, baskets=20, basket_size=3, taste_spread=1.5, seasonal=0.2
    ),
    "mixed-baskets": NullShop(customers=3000, items=800, baskets=6, basket_size=12, size_spread=1.5),
    "huge-baskets": NullShop(
        customers=800, items=1500, baskets=5, basket_size=100, size_spread=1, seasonal=0.1
    ),
}


def null_shop(shop: NullShop, seed: int) -> pd.DataFrame:
    """Each basket is drawn without replacement, by popularity, the customer's taste and the day."""
    random, days = np.random.default_rng(seed), np.arange(DAYS)[:, None]

    def spread(deviation: float, *shape: int) -> np.ndarray:
        return random.lognormal(-(deviation**2) / 2, deviation, shape)

    def some(share: float) -> np.ndarray:
        return random.random(shop.items) < share

    peaks, widths = random.uniform(0, DAYS, shop.items), random.uniform(8, 50, shop.items)
    appeal = np.where(some(shop.seasonal), 0.02 + 4 * np.exp(-0.5 * ((days - peaks) / widths) ** 2), 1)
    appeal *= days >= some(shop.seasonal) * random.integers(30, 300, shop.items)
    appeal *= days < DAYS - some(shop.seasonal / 2) * random.integers(10, 60, shop.items)
    appeal /= np.arange(3, shop.items + 3) ** 0.9
    visits = 1 + random.poisson((shop.baskets - 1) * spread(0.8, shop.customers))
    sizes, rows = shop.basket_size * spread(shop.size_spread, shop.customers), []
    for customer, count in enumerate(visits):
        when = random.integers(0, DAYS, count)
        if shop.fading:
            when = when[0] + np.append(0, 200 * random.random(count - 1) ** 3).astype(int)
        when = np.unique(when[when < DAYS])
        weights = appeal[when] * spread(shop.taste_spread, shop.items)
        keys = weights / random.exponential(size=weights.shape)
        size = np.minimum(
            1 + random.poisson(sizes[customer] * spread(shop.size_spread, len(when))), shop.items // 2
        )
        basket, item = np.nonzero(keys > np.sort(keys)[np.arange(len(when)), -size - 1][:, None])
        rows.append([np.full(len(item), customer), when[basket], item])
    customers, when, items = np.hstack(rows)
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(when, "D")
    return pd.DataFrame({"customer": customers, "date": dates, "item": items})


def plant_progression(rows: pd.DataFrame, first: int, second: int, customers: int, seed: int) -> pd.DataFrame:
    """Some regulars go through two stages of 90 days, each from a day of their own, which may be before the data.

    On half of their visits they add the stage's item, or one time in ten the other stage's.
    """
    random, visits = np.random.default_rng(seed), rows[["customer", "date"]].drop_duplicates()
    counts = visits["customer"].value_counts().sort_index()
    chosen = random.choice(counts.index[counts >= 10], customers, replace=False)
    starts = visits["customer"].map(pd.Series(random.uniform(-120, DAYS - 60, customers), chosen))
    stages = (visits["date"].dt.day_of_year - starts) // 90
    items = np.where((stages == 1) ^ (random.random(len(visits)) < 0.1), second, first)
    return pd.concat(
        [rows, visits.assign(item=items)[stages.between(0, 1) & (random.random(len(visits)) < 0.5)]]
    )
