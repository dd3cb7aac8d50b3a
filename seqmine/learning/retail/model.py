"""The fit and the user's assumptions about offers, as an environment.

An episode is one customer's way through one journey, a step is a period, and the reward is the margin on the awaited
step less any offer's cost. The customer's other shopping is the same under every policy, and is left out.
"""

from collections import Counter
from itertools import product

import numpy as np

from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools
from seqmine.learning.environments.environment import (
    END,
    ActionSpace,
    Dynamics,
    Environment,
    tabulate,
    transitions_of,
)
from seqmine.learning.retail.advice import advise
from seqmine.learning.retail.fit import AGES, fit_customers
from seqmine.learning.retail.planning import Assumptions, Rates, summed
from seqmine.learning.retail.sources import RetailData
from seqmine.settings.learning import Retail

NO_OFFER = "no offer"
_DEFAULTS = {"random_starts": True, "discount": 1.0, "time_limit": 1000, "horizon": 4}


def retail(data: RetailData, settings: Retail, workers: Workers) -> Environment:
    """An offer is open only for the steps whose gain holds on customers left out of the fit."""
    fit = fit_customers(data, settings, workers)
    advice = advise(data, fit, settings)
    rates = Rates.of(summed(summed(fit.counts)))
    space, dynamics = offer_table(fit.steps, rates, advice.assumed, advice.is_open)
    may_offer = np.diff(space.starts) - 1
    return Environment(
        "retail",
        space,
        dynamics,
        defaults=_DEFAULTS,
        baselines={"never offer": [0] * len(may_offer), "always offer": may_offer.tolist()},
        details={
            "advice": advice.summary,
            "plan": advice.plan.tolist(),
            "journeys": fit.journeys,
            "period": fit.period,
        },
        notes=advice.notes,
    )


def offer_table(
    steps: list[tuple[str, str]], rates: Rates, assumed: Assumptions, is_open: Bools
) -> tuple[ActionSpace, Dynamics]:
    """State `step * AGES + age`, and last the customer who is on no journey."""
    actions = [NO_OFFER, *_distinct([f"offer {step}" for _, step in steps])]
    rows, won_over = [(len(steps) * AGES, 0, END, 0.0, 1.0)], rates.won_over(assumed.lift)
    for step, age in product(range(len(steps)), range(AGES)):
        hazard = rates.hazards[step, age]
        state, margin, going_on = step * AGES + age, assumed.margin * rates.spends[step], rates.going_on[step]
        choices = [(0, hazard, 0.0), (step + 1, hazard + won_over[step, age], assumed.offer_cost)]
        for action, chance, cost in choices[: 1 + is_open[step, age]]:
            rows += [
                (state, action, (step + 1) * AGES, margin - cost, chance * going_on),
                (state, action, END, margin - cost, chance * (1 - going_on)),
                (state, action, state + 1 if age + 1 < AGES else END, 0.0 - cost, 1 - chance),
            ]
    start = np.zeros(len(steps) * AGES + 1)
    start[:-1:AGES], start[-1] = rates.entrants, not rates.entrants.any()
    names = [f"after {before}, for {step}; waited {age}" for before, step in steps for age in range(AGES)]
    return tabulate(transitions_of(rows), start, _distinct([*names, "no journey"]), actions)


def _distinct(names: list[str]) -> list[str]:
    """Two items may share a label."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
