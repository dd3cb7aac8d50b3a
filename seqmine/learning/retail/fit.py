"""What the transactions say, before any assumption: how soon waiting customers take each step, and what they spend.

A state is a step that is awaited and an age: the whole periods since the step before.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import PATTERN, Array, Int64s, to_column
from seqmine.learning.retail.sources import RetailData
from seqmine.learning.retail.waits import CodedJourney, Waits, code_journey, find_waits, lasting_hashes
from seqmine.sequences.model import DAY_SECONDS, UNBOUNDED, GapTicks, Sequences, Shard
from seqmine.sequences.sharding import sum_shards
from seqmine.settings.learning import Retail
from seqmine.text.tables import pattern_text

AGES = 8
"""A customer who has waited this many periods has left the journey."""
GROUPS = 256
"""Customers are resampled in this many random groups, so that the counts don't grow with the data."""
MONEY = 10_000
"""Spend is summed in whole parts of a unit, so that the order of the sums doesn't matter."""
_LONGEST_JOURNEY = 5
_USUAL_PERIODS = (28 * DAY_SECONDS, 7 * DAY_SECONDS, DAY_SECONDS, 3600, 60)
_FEWEST_PERIODS, _ENOUGH_PERIODS = 4, 24
_LATE_SHARE = 0.25


class WaitCounts(NamedTuple):
    """Of customers. Any leading axes come before those given here."""

    at_risk: Array
    """(steps, ages) Those who began the period waiting. It counts only if the data covers all of it."""
    takers: Array
    """(steps, ages) Those of them who took the step in it."""
    waiting_now: Array
    """(steps, ages) At the end of the data."""
    entrants: Array
    """(steps) Those who began to wait, other than by taking a step that they had waited for."""
    went_on: Array
    """(steps) The takers who then waited for the journey's next step."""
    priced: Array
    """(steps) The takers whose spend is known."""
    spend: Array
    """(steps) What those spent on the step, in parts of `MONEY`."""


class Fit(NamedTuple):
    journeys: list[list[list[str]]]
    journey_names: list[str]
    steps: list[tuple[str, str]]
    """What comes before each awaited step, and the step, in words. A journey's are consecutive."""
    period: int
    late_from: int
    """Both in ticks. Waits that began from then on check the fit of the earlier ones."""
    counts: WaitCounts
    """With the leading axes (early and late, `GROUPS`)."""
    basket_spend: float
    has_values: bool


def fit_customers(data: RetailData, settings: Retail, workers: Workers) -> Fit:
    sequences, chosen = data.sequences, _choose_journeys(data.proven, settings.journeys)
    (first, last), items = sequences.period, sequences.items
    waited, gaps, spend, baskets, priced_shards = sum_shards(_add_up_baskets, sequences, workers)
    period = _period(sequences, settings.period, waited // max(gaps, 1))
    late_from = last - int(_LATE_SHARE * (last - first))
    journeys = [code_journey(journey, items) for journey in chosen]

    def in_words(pattern: list[list[str]]) -> str:
        return str(pattern_text(to_column([pattern], PATTERN), items)[0].as_py())

    return Fit(
        journeys=chosen,
        journey_names=list(map(in_words, chosen)),
        steps=[(in_words(each[:n]), in_words([each[n]])) for each in chosen for n in range(1, len(each))],
        period=period,
        late_from=late_from,
        counts=sum_shards(
            partial(_count_shard, journeys, data.gaps, period, late_from, last), sequences, workers
        ),
        basket_spend=spend / MONEY / baskets,
        has_values=priced_shards > 0,
    )


def current_ages(waits: Waits, period: int, now: int) -> Int64s:
    """(customers) `AGES` or more for those who aren't waiting now."""
    is_waiting = waits.waited & (waits.took_after == UNBOUNDED)
    return np.where(is_waiting, (now - waits.since) // period, AGES)


def _choose_journeys(proven: list[list[list[str]]], most: int) -> list[list[list[str]]]:
    """No two await the same item, or one purchase would be credited to two offers."""
    chosen: list[list[list[str]]] = []
    awaited: set[str] = set()
    for pattern in proven:
        later = {item for step in pattern[1:] for item in step}
        if len(chosen) < most and len(pattern) <= _LONGEST_JOURNEY and not later & awaited:
            chosen.append(pattern)
            awaited |= later
    return chosen


def _add_up_baskets(shard: Shard, resources: Resources) -> tuple[int, int, int, int, int]:
    """The time between consecutive baskets and the number of such gaps; the spend and the baskets; 1 with values."""
    histories = shard.histories
    starts, weights = histories.basket_starts, histories.weights.astype(object)
    values = np.ones(len(histories.items)) if shard.values is None else np.nan_to_num(shard.values)
    spends = np.add.reduceat(np.rint(values * MONEY).astype(np.int64), histories.item_starts[starts[:-1]])
    spans, sizes = histories.times[starts[1:] - 1] - histories.times[starts[:-1]], np.diff(starts)
    return (
        spans @ weights,
        (sizes - 1) @ weights,
        spends @ weights,
        sizes @ weights,
        int(shard.values is not None),
    )


def _period(sequences: Sequences, stated: str | None, mean_gap: int) -> int:
    """Unless stated, the longest round period that is within the mean gap between baskets and leaves enough periods."""
    clock, span = sequences.clock, sequences.period[1] - sequences.period[0] + 1
    longest, unit = min(mean_gap, span // _ENOUGH_PERIODS), clock.ticks_per_unit
    if stated:
        length = clock.ticks(stated, "--period")
    elif clock.kind == "number":
        length = max(longest, 1)
    else:
        length = unit * next((seconds for seconds in _USUAL_PERIODS if seconds * unit <= longest), 1)
    if length < 1 or span // length < _FEWEST_PERIODS:
        raise InputError(
            f"The data must span at least {_FEWEST_PERIODS} periods, to fit on some and check on the rest. "
            "Give a shorter --period, above 0."
        )
    return length


def _count_shard(
    journeys: list[CodedJourney],
    gaps: GapTicks,
    period: int,
    late_from: int,
    now: int,
    shard: Shard,
    _: Resources,
) -> WaitCounts:
    shape = (2, GROUPS, sum(len(journey) - 1 for journey in journeys))
    by_age, by_step = np.zeros((3, *shape, AGES), np.int64), np.zeros((4, *shape), np.int64)
    counts, step, ages = WaitCounts(*by_age, *by_step), 0, np.arange(AGES)
    for journey in journeys:
        all_waits = find_waits(shard, journey, gaps)
        came_from_before = nobody = np.zeros(len(shard.customer_ids), np.bool_)
        for waits, next_waited in zip(
            all_waits, [*(later.waited for later in all_waits[1:]), nobody], strict=True
        ):
            who = np.flatnonzero(waits.waited)
            since, spend = waits.since[who], waits.spend[who]
            age_taken = ((waits.took_after[who] - 1) // period)[:, None]
            is_covered = ages < ((now - since) // period)[:, None]
            takers = is_covered & (ages == age_taken)
            took = takers.any(axis=1)
            priced = took & ~np.isnan(spend)
            own = WaitCounts(
                at_risk=is_covered & (ages <= age_taken),
                takers=takers,
                waiting_now=ages == current_ages(waits, period, now)[who, None],
                entrants=~came_from_before[who],
                went_on=took & next_waited[who],
                priced=priced,
                spend=np.rint(np.where(priced, spend, 0) * MONEY).astype(np.int64),
            )
            cells: Any = (since >= late_from).astype(np.int64), lasting_hashes(shard, who) % GROUPS, step
            for total, part in zip(counts, own, strict=True):
                np.add.at(total, cells, (part.T * shard.histories.weights[who]).T)
            came_from_before, step = waits.waited & (waits.took_after <= AGES * period), step + 1
    return counts
