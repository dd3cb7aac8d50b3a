"""How many journeys planted in Complete Journey the findings recover, beside ranking by support.

python -m benchmarks.findings_power [--seeds 3] [--first-seed 0] [--grid] [--new-visits]
"""

from itertools import product
from statistics import median
from typing import NamedTuple

import cyclopts
import numpy as np
import pandas as pd

import seqmine
from benchmarks.public import complete_journey

JOURNEYS, SHARE, TOP = 10, 0.03, 20
POPULARITIES = ((0.02, 0.05), (0.05, 0.15), (0.15, 0.30), (0.30, 0.60))
GAPS = (7, 30, 90)
_DAY = np.timedelta64(1, "D")


class Planting(NamedTuple):
    popularity: tuple[float, float]
    """The least and most share of households that buy a journey's items anyway."""
    days: int
    """The most between its two steps."""
    new_visits: bool
    """Whether the second step is a visit of its own, or joins one that happened."""


def by_product_type() -> pd.DataFrame:
    rows, products = (pd.read_parquet(complete_journey(name)) for name in ("transactions", "products"))
    rows = rows.merge(products, on="product_id")[["household_id", "transaction_timestamp", "product_type"]]
    return rows.dropna().set_axis(["customer", "time", "item"], axis=1)


def plant(rows: pd.DataFrame, planting: Planting, seed: int) -> tuple[pd.DataFrame, list[list[list[str]]]]:
    random = np.random.default_rng(seed)
    visits = [(customer, np.unique(times)) for customer, times in rows.groupby("customer")["time"]]
    shares = rows.groupby("item")["customer"].nunique() / len(visits)
    pairs = random.choice(shares.index[shares.between(*planting.popularity)], (JOURNEYS, 2), replace=False)
    added, end = [], rows["time"].max().to_datetime64()
    for first, second in pairs:
        wanted = len(added) + 2 * round(SHARE * len(visits))
        for customer, times in (visits[at] for at in random.permutation(len(visits))):
            start = random.choice(times)
            later = start + np.arange(1, planting.days + 1) * _DAY if planting.new_visits else times
            later = later[(later > start) & (later <= min(end, start + planting.days * _DAY))]
            if len(later):
                added += [(customer, start, first), (customer, random.choice(later), second)]
            if len(added) == wanted:
                break
    planted = pd.concat([rows, pd.DataFrame(added, columns=rows.columns)], ignore_index=True)
    return planted, [[[first.strip()], [second.strip()]] for first, second in pairs]


def recover(rows: pd.DataFrame, planting: Planting, seed: int) -> tuple[int, int, list[int]]:
    """The planted journeys proven in the top 20, the other proven ones, and each one's rank by support."""
    planted, journeys = plant(rows, planting, seed)
    pairs = seqmine.mine(planted, min_count=70, patterns="all", min_length=2, max_items=2)
    proven = [row["pattern"] for row in pairs.findings().journeys.to_pylist() if row["proven"]]
    by_support = pairs.to_arrow()["pattern"].to_pylist()
    ranks = [by_support.index(journey) + 1 for journey in journeys]
    return sum(journey in proven[:TOP] for journey in journeys), sum(p not in journeys for p in proven), ranks


def power(seeds: int = 3, first_seed: int = 0, grid: bool = False, new_visits: bool = False) -> None:
    """Plant ten journeys, each in 3% of households. --grid varies the items' popularity and the gap."""
    rows = by_product_type()
    print("bought by   gap   found of 10, by seed   others proven   by support: in top 20, best rank, median")
    for popularity, days in product(POPULARITIES, GAPS) if grid else [((0.15, 0.30), 30)]:
        found, others, ranks = zip(
            *(
                recover(rows, Planting(popularity, days, new_visits), seed)
                for seed in range(first_seed, first_seed + seeds)
            ),
            strict=True,
        )
        every = [rank for seed in ranks for rank in seed]
        print(
            f"{popularity[0]:4.0%}-{popularity[1]:<4.0%} {days:4}d   {' '.join(map(str, found)):<22} "
            f"{sum(others):<16}{sum(rank <= TOP for rank in every)}, {min(every):,}, {median(every):,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(power)
