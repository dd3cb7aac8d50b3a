"""`python -m benchmarks.offers [FIRST_SEED] [SHOPS]`: offer policies, judged in the generator and not in their fit."""

import cyclopts
import numpy as np

from seqmine import generate_table, learn, mine
from tests.learning.responding_shop import RespondingShop

CUSTOMERS, LIFT, COST, MARGIN = 20_000, 0.2, 0.2, 0.3
NO_GAIN_COST = 3.5
"""A little more than the best offer of all earns."""


def measure(first_seed: int = 100, shops: int = 20) -> None:
    truth, results, silent = RespondingShop(100_000, seed=99, repeats=30), [], 0
    for seed in range(first_seed, first_seed + shops):
        patterns = mine(generate_table(customers=CUSTOMERS, seed=seed), price="price", min_support="50%")
        stated = {"lift": LIFT, "margin": MARGIN, "period": "7d", "seeds": 1, "rollouts": 2}
        results.append(learn(patterns, offer_cost=COST, **stated))
        costly = learn(patterns, offer_cost=NO_GAIN_COST, steps=1, **stated)
        silent += not any(step["periods"] for step in costly.advice["steps"])
    reported, low, high = (
        np.array([each.advice[name] for each in results]) for name in ("gain", "low", "high")
    )
    for only_keen in (False, True):
        best = CUSTOMERS * truth.best_gain(LIFT, COST, MARGIN, only_keen)
        true = CUSTOMERS * np.array([truth.gain_of(each, LIFT, COST, MARGIN, only_keen) for each in results])
        print(
            f"{'Only the keen respond' if only_keen else 'As stated'}: the best plan found gains {best:,.0f}, and the "
            f"policies {true.min() / best:.1%} to {true.max() / best:.1%} of that. The interval held the true gain in "
            f"{((low <= true) & (true <= high)).sum()} of {shops}. Reported over true: {(reported / true).mean():.3f}."
        )
    print(
        f"At a cost of {NO_GAIN_COST} the best plan gains {truth.best_gain(LIFT, NO_GAIN_COST, MARGIN):g}, "
        f"and nothing was recommended in {silent} of {shops}."
    )


if __name__ == "__main__":
    cyclopts.run(measure)
