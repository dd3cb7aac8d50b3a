"""Which offers to recommend, what they would gain, and whether the shop could measure that. No customer is named."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from seqmine.kernels.arrays import Bools
from seqmine.learning.retail.fit import AGES, Fit
from seqmine.learning.retail.planning import (
    Assumptions,
    Bootstrap,
    Rates,
    best_plan,
    offers_made,
    plan_gains,
    summed,
)
from seqmine.learning.retail.sources import RetailData
from seqmine.settings.learning import Retail
from seqmine.settings.values import parse_share
from seqmine.text.words import duration_in_words, time_in_words

_PLACEHOLDER_LIFT, _PLACEHOLDER_MARGIN, _PLACEHOLDER_COST_SHARE = 0.2, "30%", 0.01
_FEWEST_TAKERS = 5
_SIGNIFICANCE, _POWER = 0.05, 0.8
_POOR_FIT, _DEVIATIONS = 0.25, 3


class Advice(NamedTuple):
    assumed: Assumptions
    is_open: Bools
    """(steps, ages) Where there are enough takers to judge by, for the steps whose gain holds."""
    plan: Bools
    summary: dict[str, Any]
    """As plain JSON values."""
    notes: tuple[str, ...]


def advise(data: RetailData, fit: Fit, settings: Retail) -> Advice:
    assumed, by_group = _assumptions(fit, settings), summed(fit.counts)
    counts, bootstrap = summed(by_group), Bootstrap(by_group, assumed)
    rates, is_known = Rates.of(counts), counts.takers >= _FEWEST_TAKERS
    holds = bootstrap.holding(is_known) & (bootstrap.gains(is_known).low[:-1] > 0)
    is_open = is_known & holds[:, None]
    plan, worth = best_plan(rates, assumed, is_open)
    may_pay = np.asarray(best_plan(rates, assumed, is_known)[0].any(axis=1) | ~is_known.any(axis=1))
    gains = [
        dict(zip(("gain", "low", "high"), row, strict=True))
        for row in np.transpose(bootstrap.gains(is_open)).tolist()
    ]
    made, earned = offers_made(rates, plan, assumed.lift), rates.won_over(assumed.lift) * worth
    clock, (first, last) = data.sequences.clock, data.sequences.period

    def in_words(ticks: float) -> str:
        return duration_in_words(ticks / clock.ticks_per_unit, clock)

    def describe_step(step: int) -> dict[str, Any]:
        verdict = "recommended" if plan[step].any() else "too thin" if may_pay[step] else "doesn't pay"
        return {
            "progress": fit.steps[step][0],
            "step": fit.steps[step][1],
            "verdict": verdict,
            "periods": (np.flatnonzero(plan[step]) + 1).tolist(),
            "step_spend": float(rates.spends[step]),
            "offers": float(made[step].sum()),
            "customers": int(counts.waiting_now[step, plan[step]].sum()),
            "break_even_cost": float(earned[step, is_known[step]].max()) if is_known[step].any() else None,
        } | gains[step]

    def describe_state(step: int, age: int) -> dict[str, Any]:
        rate = float(rates.hazards[step, age])
        lift = assumed.offer_cost / (rate * worth[step, age]) if worth[step, age] > 0 else math.inf
        return {
            "state": step * AGES + age,
            "progress": fit.steps[step][0],
            "step": fit.steps[step][1],
            "waited": age,
            "customers": int(counts.waiting_now[step, age]),
            "step_rate": rate,
            "offer": bool(plan[step, age]),
            "gain": float(earned[step, age] - assumed.offer_cost),
            "break_even_lift": float(lift) if rate * (1 + lift) <= 1 else None,
        }

    checks = _checks(fit)
    summary = {
        "source": data.source,
        "assumptions": {
            name: {"value": value, "stated": getattr(settings, name) is not None}
            for name, value in assumed._asdict().items()
        },
        "journeys": fit.journey_names,
        "period": in_words(fit.period),
        "gain_period": in_words(last - first),
        **gains[-1],
        "break_even_lift": _break_even_lift(rates, plan, assumed),
        "steps": [describe_step(step) for step in range(len(fit.steps))],
        "offers": [describe_state(step, age) for step, age in np.argwhere(is_known).tolist()],
        "experiment": None,
        "checked_from": time_in_words(fit.late_from, clock),
        "checks": checks,
    }
    rate = float((made * rates.hazards).sum() / made.sum()) if plan.any() else 0.0
    if needed := experiment_size(rate, assumed.lift, float(parse_share(settings.control))):
        spans = needed / float(made.sum())
        summary["experiment"] = {
            "offers": needed,
            "takes": in_words(spans * (last - first)),
            "is_feasible": spans <= 1,
        }
    return Advice(assumed, is_open, plan, summary, tuple(_notes(data, fit, checks)))


def experiment_size(rate: float, lift: float, control: float = 0.5) -> int | None:
    """Offers, the `control` share of them withheld, for a two-sided test at 5% to find the lift 80% of the time.

    >>> experiment_size(0.1, 0.2)
    7677
    """
    lifted = min(rate * (1 + lift), 1.0)
    if lifted == rate or control == 1:
        return None
    variance = rate * (1 - rate) / control + lifted * (1 - lifted) / (1 - control)
    return math.ceil(
        float(ndtri(1 - _SIGNIFICANCE / 2) + ndtri(_POWER)) ** 2 * variance / (lifted - rate) ** 2
    )


def _assumptions(fit: Fit, settings: Retail) -> Assumptions:
    cost = float(f"{abs(fit.basket_spend) * _PLACEHOLDER_COST_SHARE:.1g}")
    return Assumptions(
        lift=_PLACEHOLDER_LIFT if settings.lift is None else settings.lift,
        offer_cost=cost if settings.offer_cost is None else settings.offer_cost,
        margin=float(parse_share(settings.margin or _PLACEHOLDER_MARGIN)),
    )


def _break_even_lift(rates: Rates, plan: Bools, assumed: Assumptions) -> float | None:
    """The true lift at which these offers, all together, would earn just what never offering does."""

    def gain(lift: float) -> float:
        return float(plan_gains(rates, plan, assumed._replace(lift=lift)).sum())

    if gain(assumed.lift) <= 0:
        return None
    return 0.0 if gain(0.0) >= 0 else float(brentq(gain, 0.0, assumed.lift, xtol=1e-9))


def _checks(fit: Fit) -> list[dict[str, Any]]:
    """For each step, the takers among the later waits, beside those that the earlier waits' rates predict."""
    at_risk, takers = fit.counts.at_risk.sum(axis=1), fit.counts.takers.sum(axis=1)
    predicted = (at_risk[1] * takers[0] / np.maximum(at_risk[0], 1)).sum(axis=1).tolist()
    return [
        {"progress": before, "step": step, "predicted": expected, "actual": actual}
        for (before, step), expected, actual in zip(
            fit.steps, predicted, takers[1].sum(axis=1).tolist(), strict=True
        )
        if max(expected, actual) >= _FEWEST_TAKERS
    ]


def _notes(data: RetailData, fit: Fit, checks: list[dict[str, Any]]) -> list[str]:
    notes = [
        f"The earlier data predicts the later poorly for {check['step']}: {check['predicted']:,.0f} takers predicted, "
        f"{check['actual']:,} actual. Take its gain as rough."
        for check in checks
        if abs(check["predicted"] - check["actual"])
        > max(_POOR_FIT * check["actual"], _DEVIATIONS * math.sqrt(max(check["predicted"], check["actual"])))
    ]
    if data.sequences.clock.kind != "timestamp":
        notes.append(
            "Times are plain numbers, and are taken as one calendar for all customers. "
            "If they are only positions in each history, the periods and gains mean little."
        )
    if not fit.has_values:
        notes.append(
            "The data was mined without --value or --price, so each item bought counts as a spend of 1."
        )
    return notes
