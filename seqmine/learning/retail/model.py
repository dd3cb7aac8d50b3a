"""The fit and the user's assumptions about offers, as an environment."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from seqmine.learning.environments.environment import (
    ActionSpace,
    Dynamics,
    Environment,
    tabulate,
    transitions_of,
)
from seqmine.learning.retail.fit import Fit, State
from seqmine.learning.retail.transitions import RECENCIES
from seqmine.settings.learning import Retail
from seqmine.settings.values import parse_share

NO_OFFER = "no offer"
_PLACEHOLDER_LIFT, _PLACEHOLDER_MARGIN, _PLACEHOLDER_COST_SHARE = 0.2, "30%", 0.01
_FEWEST_FOR_AN_OFFER = 5
_POOR_FIT = 0.25
_DEFAULTS = {"random_starts": True, "steps": 40_000_000}


class Assumptions(NamedTuple):
    lift: float
    """An offer multiplies the chance of the step in that period by `1 + lift`, up to certainty."""
    offer_cost: float
    margin: float


def retail(fit: Fit, settings: Retail, source: str) -> Environment:
    """A step is a period of one customer, and its reward the margin on their spend less any offer's cost."""
    cost = float(f"{abs(fit.basket_spend) * _PLACEHOLDER_COST_SHARE:.1g}")
    assumed = Assumptions(
        _PLACEHOLDER_LIFT if settings.lift is None else settings.lift,
        cost if settings.offer_cost is None else settings.offer_cost,
        float(parse_share(settings.margin or _PLACEHOLDER_MARGIN)),
    )
    stated = [name for name in Assumptions._fields if getattr(settings, name) is not None]
    space, dynamics = offer_table(fit, assumed)
    may_offer = np.diff(space.starts) - 1
    details = {"source": source, "fit": fit.model_dump(), "assumptions": assumed._asdict(), "stated": stated}
    return Environment(
        "retail",
        space,
        dynamics,
        defaults=_DEFAULTS,
        baselines={"never offer": [0] * len(may_offer), "always offer": may_offer.tolist()},
        details=details,
        notes=tuple(_notes(fit, bool(may_offer.any()))),
    )


def offer_table(fit: Fit, assumed: Assumptions) -> tuple[ActionSpace, Dynamics]:
    """A customer whom an offer wins over adds only the step to their spend, and moves on as takers do."""
    offers = {f"offer {state.step}": None for state in fit.states if has_offer(state)}
    actions, rows = [NO_OFFER, *offers], []
    for code, state in enumerate(fit.states):
        rows += [(code, 0, to, assumed.margin * spend, float(count)) for to, _, count, spend in state.moves]
        if not has_offer(state):
            continue
        action, (others, takers) = actions.index(f"offer {state.step}"), step_counts(state)
        won_over = min(takers * assumed.lift, others)
        usual_spend = sum(count * spend for _, took, count, spend in state.moves if not took) / others
        for to, took, count, spend in state.moves:
            unmoved = count if took else count * (1 - won_over / others)
            rows.append((code, action, to, assumed.margin * spend - assumed.offer_cost, unmoved))
            if took:
                reward = assumed.margin * (usual_spend + state.step_spend) - assumed.offer_cost
                rows.append((code, action, to, reward, count * won_over / takers))
    start = np.array([state.customers for state in fit.states])
    return tabulate(transitions_of(rows), start, _distinct(list(map(state_name, fit.states))), actions)


def step_counts(state: State) -> tuple[int, int]:
    """The periods in which the step was not taken, and those in which it was."""
    takers = sum(count for _, took, count, _ in state.moves if took)
    return sum(count for _, _, count, _ in state.moves) - takers, takers


def has_offer(state: State) -> bool:
    return min(step_counts(state)) >= _FEWEST_FOR_AN_OFFER


def state_name(state: State) -> str:
    return f"{f'after {state.progress}' if state.progress else 'no journey'}; idle {idle_text(state.recency)}"


def idle_text(recency: int) -> str:
    """
    >>> [idle_text(recency) for recency in range(5)]
    ['0', '1', '2-3', '4-7', '8+']
    """
    if recency == len(RECENCIES) - 1:
        return f"{RECENCIES[-1]}+"
    least, most = RECENCIES[recency], RECENCIES[recency + 1] - 1
    return str(least) if least == most else f"{least}-{most}"


def _distinct(names: list[str]) -> list[str]:
    """Two items may share a label."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _notes(fit: Fit, has_offers: bool) -> list[str]:
    notes = []
    if misses := [
        check for check in fit.checks if abs(check.predicted - check.actual) > _POOR_FIT * abs(check.actual)
    ]:
        rates = "; ".join(
            f"{miss.measure}: {miss.predicted:.3g} predicted, {miss.actual:.3g} actual" for miss in misses
        )
        notes.append(
            "The earlier periods predict the later ones poorly, so take the values as rough. "
            f"For each customer and period, {rates}."
        )
    if not fit.has_dates:
        notes.append(
            "Times are plain numbers, and are taken as one calendar for all customers. "
            "If they are only positions in each history, recency and the values mean little."
        )
    if not fit.has_values:
        notes.append(
            "The data was mined without --value or --price, so each item bought counts as a spend of 1."
        )
    if not has_offers:
        notes.append(
            f"No step was both taken and left {_FEWEST_FOR_AN_OFFER} times in a state, so no offer is open."
        )
    return notes
