"""How often findings report a journey in shops that have none.

python -m benchmarks.findings_calibration [--shops 100] [--first-seed 0] [KIND ...]
"""

from collections.abc import Callable

import cyclopts
import numpy as np
import pandas as pd

from seqmine.execution.workers import Workers
from seqmine.findings import find_all
from seqmine.generate import catalogue_table, generate_table
from seqmine.ingest import load_sequences
from seqmine.settings import Settings
from seqmine.settings.findings import FindingSettings


def shop(seed: int, customers: int, baskets: float, basket_size: float) -> pd.DataFrame:
    """Heavy shoppers, favourites, seasons and launches, and no dependence of one purchase on another."""
    rows = generate_table(
        journeys=False, seed=seed, customers=customers, baskets=baskets, basket_size=basket_size
    )
    return rows.select(["customer_id", "date", "product"]).to_pandas(date_as_object=False)


def with_phases(seed: int) -> pd.DataFrame:
    """A third of customers go through a phase in which they buy from one category, in no particular order."""
    rows, random = shop(seed, 2000, 25, 4), np.random.default_rng(seed)
    catalogue = catalogue_table().to_pandas()
    shelves = list(catalogue.groupby("category")["product"].agg(list))
    middle = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(365, size=2001), "D")
    customers = rows["customer_id"].to_numpy()
    in_phase = (customers % 3 == 0) & (abs(rows["date"] - middle[customers]).dt.days < 20)
    in_phase &= random.random(len(rows)) < 0.4
    rows.loc[in_phase, "product"] = [random.choice(shelves[c % len(shelves)]) for c in customers[in_phase]]
    return rows


KINDS: dict[str, Callable[[int], pd.DataFrame]] = {
    "default": lambda seed: shop(seed, 1000, 10, 2.5),
    "regulars": lambda seed: shop(seed, 2500, 40, 6),
    "single-items": lambda seed: shop(seed, 10_000, 4, 1),
    "phases": with_phases,
    "large": lambda seed: shop(seed, 100_000, 10, 2.5),
}


def calibrate(*kinds: str, shops: int = 100, first_seed: int = 0) -> None:
    """Count the shops with any proven journey. At a false discovery rate of 5%, about 5 in 100 may have one."""
    settings = Settings()
    for kind in kinds or KINDS:
        proven = [
            find_all(
                load_sequences(KINDS[kind](seed), settings),
                FindingSettings.select(settings),
                Workers.on_threads(settings),
            ).proven
            for seed in range(first_seed, first_seed + shops)
        ]
        print(
            f"{kind}: {np.count_nonzero(proven)} of {shops} shops report a journey; {sum(proven)} in all",
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(calibrate)
