"""When offers pay, by backward induction over the states; and how sure that is, by resampling customers.

A plan is (steps, ages): whether to offer in each state. Every array may have a leading axis of resamples.
"""

from typing import NamedTuple, Self

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Floats
from seqmine.learning.retail.fit import AGES, GROUPS, MONEY, WaitCounts

_RESAMPLES = 1000
_SURE = 0.95
"""An offer holds if it gains on the customers left out of this share of the resamples."""


class Assumptions(NamedTuple):
    lift: float
    """An offer multiplies the chance of the step in that period by `1 + lift`, up to certainty."""
    offer_cost: float
    margin: float


class Rates(NamedTuple):
    """A fitted simulator."""

    hazards: Floats
    """(steps, ages) The chance that a waiting customer takes the step in that period, with no offer."""
    spends: Floats
    """(steps) On the step, when it is taken."""
    going_on: Floats
    """(steps) The chance that a taker then waits for the next step."""
    entrants: Floats
    """(steps) As in `WaitCounts`."""

    @classmethod
    def of(cls, counts: WaitCounts) -> Self:
        return cls(
            hazards=counts.takers / np.maximum(counts.at_risk, 1),
            spends=counts.spend / MONEY / np.maximum(counts.priced, 1),
            going_on=counts.went_on / np.maximum(counts.takers.sum(axis=-1), 1),
            entrants=counts.entrants * 1.0,
        )

    def won_over(self, lift: float) -> Floats:
        """(steps, ages) What an offer adds to the hazard."""
        return np.minimum(self.hazards * lift, 1 - self.hazards)


class Gains(NamedTuple):
    """Each is (steps + 1), with the total last."""

    estimate: Floats
    low: Floats
    high: Floats


def summed(counts: WaitCounts) -> WaitCounts:
    """Over the first axis."""
    return WaitCounts(*(part.sum(axis=0) for part in counts))


def best_plan(rates: Rates, assumed: Assumptions, allowed: Bools) -> tuple[Bools, Floats]:
    """The best plan that offers only where `allowed`, and what taking the step is worth in each state under it.

    That worth is the step's margin and all that follows, less what the customer would have brought by waiting on:
    a purchase that an offer merely brings forward gains nothing.
    """
    hazards, won_over = rates.hazards, rates.won_over(assumed.lift)
    plan, worth = np.zeros(hazards.shape, np.bool_), np.zeros(hazards.shape)
    value = np.zeros(hazards.shape[:-2])
    for step in reversed(range(hazards.shape[-2])):
        taking = assumed.margin * rates.spends[..., step] + rates.going_on[..., step] * value
        value = np.zeros_like(value)
        for age in reversed(range(AGES)):
            state = ..., step, age
            worth[state] = taking - value
            gain = won_over[state] * worth[state] - assumed.offer_cost
            plan[state] = allowed[state] & (gain > 0)
            value = value + hazards[state] * worth[state] + plan[state] * gain
    return plan, worth


def offers_made(rates: Rates, plan: Bools, lift: float) -> Floats:
    """(steps, ages) How many offers the plan makes to the entrants, until they have left their journeys."""
    hazards = rates.hazards + plan * rates.won_over(lift)
    reached, arriving = np.zeros(hazards.shape), np.zeros(hazards.shape[:-2])
    for step in range(hazards.shape[-2]):
        began = waiting = rates.entrants[..., step] + arriving
        for age in range(AGES):
            reached[..., step, age], waiting = waiting, waiting * (1 - hazards[..., step, age])
        arriving = (began - waiting) * rates.going_on[..., step]
    return reached * plan


def plan_gains(rates: Rates, plan: Bools, assumed: Assumptions) -> Floats:
    """(steps) What the plan's offers add to never offering. By the performance difference lemma, the parts add up."""
    worth = best_plan(rates, assumed, np.zeros_like(plan))[1]
    each = rates.won_over(assumed.lift) * worth - assumed.offer_cost
    return np.asarray((offers_made(rates, plan, assumed.lift) * each).sum(axis=-1))


class Bootstrap:
    """Refits on resamples of the groups of customers."""

    def __init__(self, by_group: WaitCounts, assumed: Assumptions) -> None:
        drawn = np.random.default_rng(0).multinomial(GROUPS, [1 / GROUPS] * GROUPS, _RESAMPLES)

        def refit(weights: Array) -> Rates:
            return Rates.of(WaitCounts(*(np.tensordot(weights, part, 1) for part in by_group)))

        self._assumed, self._rates = assumed, Rates.of(summed(by_group))
        self._resampled, self._left_out = refit(drawn), refit((drawn == 0).astype(np.int64))

    def holding(self, allowed: Bools) -> Bools:
        """(steps) Whether offers that were planned on some customers gain on the others."""
        plans = best_plan(self._resampled, self._assumed, allowed)[0]
        return np.asarray((plan_gains(self._left_out, plans, self._assumed) > 0).mean(axis=0) >= _SURE)

    def gains(self, allowed: Bools) -> Gains:
        """Of the best plan, with a 95% interval.

        A plan looks better on the customers that it was made for. Each resample's plan shows by how much, when it is
        judged again on all the customers, and that error is taken off.
        """

        def judged(rates: Rates, plan: Bools) -> Floats:
            gains = plan_gains(rates, plan, self._assumed)
            return np.concatenate([gains, gains.sum(axis=-1, keepdims=True)], axis=-1)

        plans = best_plan(self._resampled, self._assumed, allowed)[0]
        whole = Rates(*map(np.broadcast_to, self._rates, (part.shape for part in self._resampled)))
        errors = judged(self._resampled, plans) - judged(whole, plans)
        fitted = judged(self._rates, best_plan(self._rates, self._assumed, allowed)[0])
        low, high = fitted - np.quantile(errors, [0.975, 0.025], axis=0)
        return Gains(estimate=fitted - errors.mean(axis=0), low=low, high=high)
