"""Plain facts about activity and attributes: the customers of whom one holds, against the others.

The list of facts is fixed, and its thresholds are quartiles. No outcome picks them, so all customers can test them.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from seqmine.findings.drivers.activity import CustomerActivity
from seqmine.findings.drivers.attributes import AttributeGroup
from seqmine.findings.drivers.evidence import z_score
from seqmine.findings.drivers.moments import (
    CustomerMoments,
    after_baskets,
    after_start,
    at_times,
    evidence_moments,
    follow,
)
from seqmine.findings.drivers.rows import DriverRow, ratio_interval
from seqmine.findings.drivers.study_design import round_durations
from seqmine.findings.drivers.wording import Wording
from seqmine.findings.significance import upper_tail
from seqmine.kernels.arrays import Array, Bools, Floats
from seqmine.text.words import number, time_in_words

_MOST_OF_A_COLUMN = 3


class Fact(NamedTuple):
    condition: str
    who: str
    holds: Bools
    """(moments)"""


def activity_rows(activity: CustomerActivity, wording: Wording, floor: int) -> list[DriverRow]:
    """Those about the start of a history come first, since they can be acted on soonest."""
    records, design = activity.records, activity.design
    start = first_moments(activity)
    if design.first is not None:
        landmarks = [(start, f"those {wording.first}", facts) for facts in (_early_facts, _total_facts)]
        landmarks.append((start, wording.start, _first_basket_facts))
    elif design.has_one_moment:
        landmarks = [(start, "", facts) for facts in (_first_basket_facts, _total_facts)]
    elif design.customers_come_back:
        early, latest = after_start(records, design.early), at_times(records, design.last_time)
        landmarks = [
            (early, f"those {design.in_words(design.early)}", _early_facts),
            (start, "", _first_basket_facts),
            (latest, "that", _lull_facts),
            (latest, "that", _total_facts),
        ]
    else:
        seconds = records.first_baskets[records.first_baskets < records.last_baskets] + 1
        landmarks = [(start, "", _first_basket_facts), (after_baskets(records, seconds), "", _pace_facts)]
    is_new = records.histories.times[records.first_baskets] > design.new_after
    rows = []
    for candidates, after, facts in landmarks:
        is_of_new = not is_new.all() and (
            design.first is not None or facts in (_early_facts, _first_basket_facts)
        )
        moments, outcomes = follow(
            records, candidates.take(is_new[candidates.customers] | (not is_of_new)), design
        )
        for fact in facts(activity, moments, wording) if len(outcomes) >= 2 * floor else ():
            compared = _compare(
                "activity",
                fact,
                after,
                outcomes,
                design.outcome.is_amount,
                max(floor, len(outcomes) // 20),
            )
            rows += [row._replace(is_of_new=is_of_new) for row in compared]
    return rows


def attribute_rows(
    activity: CustomerActivity, groups: list[AttributeGroup], wording: Wording, floor: int
) -> list[DriverRow]:
    """Each column's strongest groups against the others whose attribute is known, from each one's first moment."""
    records, design = activity.records, activity.design
    moments, outcomes = follow(records, first_moments(activity), design)
    by_column: dict[str, list[DriverRow]] = {}
    for group in groups:
        value = {"is": group.value, "at least": f"{group.value} or more", "at most": f"{group.value} or less"}
        said = f"{group.column} is {value[group.relation]}"
        known = group.is_known(records.attributes)[moments.customers]
        fact = Fact(said, f"whose {said}", group.members(records.attributes)[moments.customers][known])
        rows = _compare("attribute", fact, wording.start, outcomes[known], design.outcome.is_amount, floor)
        by_column.setdefault(group.column, []).extend(rows)
    strongest = (sorted(rows, key=lambda row: row.p_value)[:_MOST_OF_A_COLUMN] for rows in by_column.values())
    return [row for rows in strongest for row in rows]


def first_moments(activity: CustomerActivity) -> CustomerMoments:
    records, design = activity.records, activity.design
    if design.has_one_moment:
        return evidence_moments(records, design)
    return after_baskets(records, records.first_baskets)


def _first_basket_facts(
    activity: CustomerActivity, moments: CustomerMoments, wording: Wording
) -> Iterator[Fact]:
    first, basket = activity.records.first_baskets[moments.customers], wording.basket.one
    least, holds = _top_quarter(activity.records.paid[first])
    worth = f"worth {number(least)} or more"
    yield Fact(f"a first {basket} {worth}", f"whose first {basket} was {worth}", holds)
    least, holds = _top_quarter(activity.sizes[first])
    size = f"{number(least)} or more different {wording.nouns.item.many}"
    yield Fact(f"a first {basket} of {size}", f"whose first {basket} had {size}", holds)


def _early_facts(activity: CustomerActivity, moments: CustomerMoments, wording: Wording) -> Iterator[Fact]:
    said = (
        f"a second {wording.visit.one} within {activity.design.in_words(activity.design.early)} of the first"
    )
    yield Fact(said, f"{wording.nouns.who} had {said}", activity.totals.visits[moments.baskets] > 1)


def _total_facts(activity: CustomerActivity, moments: CustomerMoments, wording: Wording) -> Iterator[Fact]:
    design = activity.design
    when = wording.early if design.has_one_moment else f" by {time_in_words(design.last_time, design.clock)}"
    visits = activity.totals.visits[moments.baskets]
    least, holds = _top_quarter(visits)
    if design.first is None or least > 2:
        said = f"{number(least)} or more {wording.visit.many}{when}"
        yield Fact(said, f"{wording.nouns.who} had {said}", holds)
    if design.first is None and least > 2:
        said = f"only one {wording.visit.one}{when}"
        yield Fact(said, f"{wording.nouns.who} had {said}", visits == 1)
    least, holds = _top_quarter(activity.totals.spend[moments.baskets])
    said = f"spent {number(least)} or more{when}"
    yield Fact(said, f"{wording.nouns.who} {said}", holds)


def _lull_facts(activity: CustomerActivity, moments: CustomerMoments, wording: Wording) -> Iterator[Fact]:
    design = activity.design
    duration, holds = _longest_quarter(activity.time_since_basket(moments), activity)
    said = f"no {wording.visit.one} in the {duration} to {time_in_words(design.last_time, design.clock)}"
    yield Fact(said, f"{wording.nouns.who} had {said}", holds)


def _pace_facts(activity: CustomerActivity, moments: CustomerMoments, wording: Wording) -> Iterator[Fact]:
    duration, holds = _longest_quarter(activity.totals.pauses[moments.baskets], activity)
    basket, late = wording.basket.one, f"{duration} or more after the first"
    yield Fact(f"a second {basket} {late}", f"whose second {basket} came {late}", holds)


def _top_quarter(values: Array) -> tuple[float, Bools]:
    """A threshold of two digits, and who reaches it. It is above the lowest value, unless all are equal."""
    above = values[values > values.min()]
    least = max(np.sort(values)[len(values) * 3 // 4], above.min() if len(above) else -np.inf)
    least = float(f"{least:.2g}")
    return least, values >= least


def _longest_quarter(ticks: Array, activity: CustomerActivity) -> tuple[str, Bools]:
    durations = list(round_durations(activity.design.clock))
    least = durations[max(np.searchsorted(durations, np.quantile(ticks, 0.75), "right") - 1, 0)]
    return activity.design.in_words(least), ticks >= least


def _compare(
    kind: Literal["activity", "attribute"],
    fact: Fact,
    after: str,
    outcomes: Floats,
    is_amount: bool,
    floor: int,
) -> list[DriverRow]:
    """No row if either group is under the floor, or if there is no ratio to give."""
    own, others = outcomes[fact.holds], outcomes[~fact.holds]
    if min(len(own), len(others)) < floor or not others.any():
        return []
    mean, pairing = outcomes.mean(), len(own) * len(others) / len(outcomes)
    variance = max(pairing * outcomes.var(), pairing**2 * (own.var() / len(own) + others.var() / len(others)))
    slope = pairing * (mean if is_amount else mean * (1 - mean))
    jump = outcomes.std() if is_amount else 1
    z = float(z_score(pairing * (own.mean() - others.mean()), variance, slope, jump))
    low, high = ratio_interval(own, others, is_amount)
    row = DriverRow(
        kind=kind,
        condition=fact.condition,
        who=fact.who,
        after=after,
        customers=len(own),
        observed=float(own.sum()),
        expected=float(len(own) * others.mean()),
        ratio_low=low,
        ratio_high=high,
        p_value=2 * upper_tail(abs(z)),
    )
    return [row]
