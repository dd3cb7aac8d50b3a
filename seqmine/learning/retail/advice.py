"""What to offer in each state, and how small a lift would still pay."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from seqmine.kernels.arrays import Floats, Int32s
from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation.solver import Solver
from seqmine.learning.retail.fit import Fit
from seqmine.learning.retail.model import Assumptions, has_offer, idle_text, offer_table, step_counts

_SMALL_LIFT = 1e-4
_SIGNIFICANCE, _POWER = 0.05, 0.8


def advise(environment: Environment, discount: float, optimal: Int32s, learned: Int32s) -> dict[str, Any]:
    """Totals by state, as plain JSON values. Nothing here is about one customer."""
    details = environment.details
    fit, assumed = Fit.model_validate(details["fit"]), Assumptions(**details["assumptions"])
    model = _solver(fit, assumed, discount)
    gains = _gains_of_offering(model, optimal)
    free = _solver(fit, assumed._replace(lift=_SMALL_LIFT, offer_cost=0.0), discount)
    gains_a_lift = _gains_of_offering(free, np.zeros_like(optimal)) / _SMALL_LIFT
    rows = []
    for code, state in enumerate(fit.states):
        if has_offer(state):
            others, takers = step_counts(state)
            lift = assumed.offer_cost / gains_a_lift[code] if gains_a_lift[code] > 0 else math.inf
            can_pay, rate = lift <= others / takers, takers / (others + takers)
            rows.append(
                {
                    "state": environment.space.states[code],
                    "progress": state.progress,
                    "idle": idle_text(state.recency),
                    "step": state.step,
                    "customers": state.customers,
                    "step_rate": rate,
                    "step_spend": state.step_spend,
                    "offer": bool(optimal[code]),
                    "learned_offer": bool(learned[code]),
                    "gain": float(gains[code]),
                    "break_even_lift": float(lift) if can_pay else None,
                    "customers_a_group": group_size(rate, assumed.lift),
                }
            )
    return {
        "source": details["source"],
        "assumptions": {
            name: {"value": value, "stated": name in details["stated"]}
            for name, value in assumed._asdict().items()
        },
        **fit.model_dump(include={"journeys", "period", "periods", "checked_from", "checks"}),
        "break_even_lift": _break_even_of(optimal, fit, assumed, discount),
        "offers": rows,
    }


def group_size(rate: float, lift: float) -> int | None:
    """Customers in each of two groups, for a two-sided test at 5% to find this lift 80% of the time.

    >>> group_size(0.1, 0.2)
    3839
    """
    lifted = min(rate * (1 + lift), 1.0)
    if lifted == rate:
        return None
    spread = rate * (1 - rate) + lifted * (1 - lifted)
    return math.ceil(float(ndtri(1 - _SIGNIFICANCE / 2) + ndtri(_POWER)) ** 2 * spread / (lifted - rate) ** 2)


def _solver(fit: Fit, assumed: Assumptions, discount: float) -> Solver:
    return Solver(offer_table(fit, assumed)[1], discount)


def _gains_of_offering(solver: Solver, afterwards: Sequence[int] | Int32s) -> Floats:
    """(states) One offer's value over none, with that policy from then on. 0 where none is open."""
    values, starts = (
        solver.choice_values(solver.state_values(np.asarray(afterwards))),
        solver.dynamics.choice_starts,
    )
    return np.asarray(values[starts[1:] - 1] - values[starts[:-1]])


def _break_even_of(action_indexes: Int32s, fit: Fit, assumed: Assumptions, discount: float) -> float | None:
    """The true lift at which these offers, all together, would earn just what never offering does."""

    def gain(lift: float) -> float:
        solver = _solver(fit, assumed._replace(lift=lift), discount)
        return solver.start_value(action_indexes) - solver.start_value(np.zeros_like(action_indexes))

    if gain(assumed.lift) <= 0:
        return None
    return 0.0 if gain(0.0) >= 0 else float(brentq(gain, 0.0, assumed.lift, xtol=1e-9))
