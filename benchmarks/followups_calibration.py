"""How often follow-ups and progressions are proven in shops that have none, and a planted progression is found.

python -m benchmarks.followups_calibration [--shops 100] [--first-seed 0] [KIND ...]
"""

import cyclopts
import numpy as np
import pandas as pd

from benchmarks.null_shops import SHOPS, null_shop, plant_progression
from seqmine.findings.kinds import KINDS
from tests.findings.helpers import scope_of

PLANTED_CUSTOMERS = 200


def proven(rows: pd.DataFrame, *kinds: str) -> list[list[list[list[str]]]]:
    scope = scope_of(rows, threads=1)
    return [
        [row["pattern"] for row in KINDS[kind](scope).table.to_pylist() if row["proven"]] for kind in kinds
    ]


def calibrate(*kinds: str, shops: int = 100, first_seed: int = 0) -> None:
    """The progression is planted between two items of the rarer half, which others buy too."""
    for kind in kinds or SHOPS:
        shop, false, found = SHOPS[kind], np.zeros(2, int), 0
        can_plant = shop.baskets >= 10 and not shop.fading and shop.items >= 100
        for seed in range(first_seed, first_seed + shops):
            rows = null_shop(shop, seed)
            false += [bool(patterns) for patterns in proven(rows, "followups", "progressions")]
            if can_plant:
                pair = np.random.default_rng(seed).choice(
                    range(shop.items // 2, shop.items), 2, replace=False
                )
                [patterns] = proven(plant_progression(rows, *pair, PLANTED_CUSTOMERS, seed), "progressions")
                found += [[str(item)] for item in pair] in patterns
        planted = f"; the planted progression is found in {found}" if can_plant else ""
        print(
            f"{kind}: of {shops} shops, {false[0]} report a follow-up, {false[1]} a progression{planted}",
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(calibrate)
