"""The generated shop, responding to offers in a known way. It shares no code with the fitted simulator.

An offer multiplies the chance of the step in the coming week by `1 + lift`. Whoever is won over buys it then and not
later in the wait, and goes on with the journey from that day. Everyday shopping starts and ends the waits that a plan
sees, as it would in a log. Every offer is paid for.

Every waiting customer is equally open to an offer, which is what `--lift` states. With `only_keen`, just those on a
planted journey are. They are likelier to have bought later anyway, which no log without offers can show.
"""

import numpy as np
from numba import njit

from seqmine import generate_table
from seqmine.generate.catalogue import CATEGORIES, JOURNEYS
from seqmine.generate.shop import _DAYS, _FOLLOW_THROUGH

PRICES = {name: price for category in CATEGORIES for name, price in category.prices.items()}
WEEK, WEEKS, NEVER = 7, 8, 10**6


class RespondingShop:
    def __init__(self, customers, seed, repeats):
        """Each customer's everyday shopping is used `repeats` times, with other planted journeys."""
        rows = generate_table(customers=customers, seed=seed, journeys=False).to_pandas()
        rows["day"] = (rows["date"].astype("datetime64[s]") - np.datetime64("2025-01-01")).dt.days
        self._size, self._journeys, self._results = customers * repeats, [], {}
        for journey in JOURNEYS:
            names = [name for step in journey.steps for name in step]
            own = rows[rows["product"].isin(names)]
            starts = np.searchsorted(own["customer_id"], np.arange(1, customers + 2))
            everyday = starts, own["day"].to_numpy(), 1 << own["product"].map(names.index).to_numpy(int)
            prices = np.array([PRICES[name] for name in names])
            planted = _masks(journey.steps, names), journey.share, *journey.days
            self._journeys.append((names, (*everyday, prices, *planted, repeats, seed)))

    def gain(self, steps, plan, lift, cost, margin, only_keen=False):
        """For each customer, over never offering. `plan` is (awaited steps, weeks) for the journey `steps`."""
        names, shop = next(each for each in self._journeys if steps[0][0] in each[0])
        masks = _masks(steps, names)

        def simulate(plan, hazards):
            key = str(steps), plan.tobytes(), *((lift, only_keen) if plan.any() else ())
            if key not in self._results:
                self._results[key] = _simulate(*shop, masks, plan, hazards, float(lift), only_keen)
            return self._results[key]

        usual_sales, _, hazards = simulate(plan & False, np.zeros(plan.shape))
        sales, offers, _ = simulate(plan, hazards)
        return (margin * (sales - usual_sales) - cost * offers) / self._size

    def best_gain(self, *assumed):
        """By changing one week of one planted journey's plan at a time, for as long as that helps."""
        total = 0.0
        for journey in JOURNEYS:
            plan, best, improved = np.zeros((len(journey.steps) - 1, WEEKS), bool), 0.0, True
            while improved:
                improved = False
                for state in np.ndindex(len(plan), (journey.days[1] - 1) // WEEK + 1):
                    plan[state] ^= True
                    if (gain := self.gain(journey.steps, plan, *assumed)) > best:
                        best, improved = gain, True
                    else:
                        plan[state] ^= True
            total += best
        return total

    def gain_of(self, learned, *assumed):
        """Of a learned policy's own actions."""
        plans, total = learned.policy.greedy_actions[:-1].reshape(-1, WEEKS) > 0, 0.0
        for journey in learned.environment.details["journeys"]:
            plan, plans = plans[: len(journey) - 1], plans[len(journey) - 1 :]
            total += self.gain(journey, plan, *assumed) if plan.any() else 0.0
        return total


def _masks(steps, names):
    return np.array([sum(1 << names.index(name) for name in step) for step in steps])


@njit
def _simulate(
    starts,
    days,
    bought,
    prices,
    planted,
    share,
    least,
    most,
    repeats,
    seed,
    steps,
    plan,
    hazards,
    lift,
    only_keen,
):
    """The sales on planted journeys, the offers made, and the chance of each step in each week of its wait."""
    np.random.seed(seed)
    sales, offers, at_risk, takers = 0.0, 0, np.zeros(plan.shape), np.zeros(plan.shape)
    a_day = _FOLLOW_THROUGH / (most - least + 1)
    for row in range((len(starts) - 1) * repeats):
        at, stop = starts[row // repeats], starts[row // repeats + 1]
        due = np.random.randint(_DAYS) if np.random.random() < share else NEVER
        if due == NEVER and at == stop:
            continue
        draws = np.random.random((len(planted) + 1, 2 + 2 * WEEKS))  # The same under every plan.
        taken = last = had = done = since = 0
        week, is_waiting = 0, False
        while True:
            offer_day = since + week * WEEK + 1 if is_waiting else NEVER
            day = min(due, days[at] if at < stop else NEVER, offer_day)
            if day == NEVER:
                break
            if day == offer_day and week == WEEKS:
                is_waiting = False
            elif day == offer_day:
                at_risk[done - 1, week] += 1
                offers += plan[done - 1, week]
                step, chance = np.argmax(planted & steps[done] > 0), hazards[done - 1, week]
                first, final = day, day + WEEK - 1
                if only_keen:
                    first, final = max(first, last + least), min(final, last + most)
                    is_open = taken == step and first <= final
                    chance = (
                        a_day * (final - first + 1) / (1 - a_day * (first - last - least)) if is_open else 0.0
                    )
                planned = due if taken == step else NEVER
                everyday = NEVER if only_keen else _first_day(days[at:stop], bought[at:stop], steps[done])
                takes_it_anyway = min(planned, everyday) < day + WEEK
                is_won = draws[done, 2 + 2 * week] * (1 - chance) < lift * chance
                if plan[done - 1, week] and is_won and not takes_it_anyway:
                    if everyday < planned and everyday <= since + WEEKS * WEEK:
                        is_waiting = False  # That purchase is only brought forward.
                    elif 0 < taken <= step or due == NEVER:
                        taken, due = step, first + int(draws[done, 3 + 2 * week] * (final - first + 1))
                    else:  # Their own journey is at another step, and goes on untouched.
                        sales, is_waiting = sales + _price(planted[step], prices), False
                week += 1
            basket = 0
            while at < stop and days[at] == day:
                basket, at = basket | bought[at], at + 1
            if due == day:
                basket, sales = basket | planted[taken], sales + _price(planted[taken], prices)
                taken, last = taken + 1, day
                goes_on = taken < len(planted) and draws[taken, 0] < _FOLLOW_THROUGH
                due = day + least + int(draws[taken, 1] * (most - least + 1)) if goes_on else NEVER
            had |= basket
            if done < len(steps) and basket & steps[done] == steps[done]:
                if is_waiting:
                    takers[done - 1, week - 1] += 1
                done, since, week = done + 1, day, 0
                is_waiting = done < len(steps) and day < _DAYS and not had & steps[done]
    return sales, offers, takers / np.maximum(at_risk, 1)


@njit
def _first_day(days, bought, step):
    """On which the everyday shopping has the whole step."""
    basket = 0
    for at in range(len(days)):
        basket = bought[at] | (basket if at and days[at] == days[at - 1] else 0)
        if basket & step == step:
            return days[at]
    return NEVER


@njit
def _price(mask, prices):
    return sum([price for bit, price in enumerate(prices) if mask >> bit & 1])
