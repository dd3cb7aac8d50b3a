"""For each direct step and each day, how many customers were at its first item, and how many of them took it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.segments import Groups
from seqmine.analysis.paths.counting import keep_items
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Int32s, Int64s, groups_of, take_groups
from seqmine.kernels.compiling import kernel, lean_kernel
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import sum_shards

_WAIT_LIMITS = 2 ** (np.arange(1, 257) / 4)
"""Waits are counted in bins, four for each doubling. These are their upper limits, in ticks."""
_USUAL_WAITS = 0.95


class StepSurvey(NamedTuple):
    """Items are numbered by their row among those tested."""

    customers: Int64s
    """(rows, rows) Those who took each direct step."""
    waits: Int64s
    """(rows, bins) The waits from the item to the next basket."""

    def longest_usual_waits(self) -> Int64s:
        """(rows) Ticks within which nearly every next basket comes, if one does."""
        reached = self.waits.cumsum(axis=1)
        bins: Int64s = (reached < _USUAL_WAITS * reached[:, -1:]).sum(axis=1)
        return _WAIT_LIMITS[bins].astype(np.int64)

    def share_longer(self, row: int, ticks: int) -> float:
        """Of the waits after an item."""
        return float(self.waits[row, ticks < _WAIT_LIMITS].sum() / max(self.waits[row].sum(), 1))


class ChosenSteps(NamedTuple):
    row_of: Int32s
    """(item codes) -1 for an item that is not tested."""
    kept: Bools
    """(item codes) The others are passed over, as in `seqmine paths`."""
    step_of: Int32s
    """(rows, rows) -1 for a step that is not tested."""
    last_times: Int64s
    """(rows) After this, the data ends too soon to tell what came next."""
    edges: Int64s
    """(periods + 1) Ticks."""


class StepSeries(NamedTuple):
    """A trial is a customer's first time at an item in a period, and a hit is one that a step followed."""

    trials: Int64s
    """(segments, rows, periods) The customers at each item."""
    hits: Int64s
    """(segments, steps, periods) Those of them who took each step."""


class StepRun(NamedTuple):
    """A step, by the rows of its items, in a run of periods."""

    first: int
    second: int
    start: int
    stop: int
    segment: int
    """-1 for everyone."""


def survey_steps(sequences: Sequences, row_of: Int32s, kept: Bools, workers: Workers) -> StepSurvey:
    return sum_shards(partial(_survey_shard, row_of, kept), sequences, workers)


def count_series(sequences: Sequences, chosen: ChosenSteps, groups: Groups, workers: Workers) -> StepSeries:
    return sum_shards(partial(_count_shard, chosen, groups), sequences, workers)


def _survey_shard(row_of: Int32s, kept: Bools, shard: Shard, resources: Resources) -> StepSurvey:
    rows = row_of.max() + 1
    survey = StepSurvey(
        customers=np.zeros((rows, rows), np.int64), waits=np.zeros((rows, len(_WAIT_LIMITS)), np.int64)
    )
    _survey(keep_items(shard.histories, kept), row_of, survey)
    return survey


def count_customers(
    sequences: Sequences, chosen: ChosenSteps, groups: Groups, runs: list[StepRun], workers: Workers
) -> Int64s:
    """(runs, 5) Sums over customers, who each have n trials and h hits in the run: of n > 0, h > 0, nn, nh and hh."""
    return sum_shards(partial(_count_customers_of_shard, chosen, groups, runs), sequences, workers)


def _trials_of(chosen: ChosenSteps, groups: Groups, shard: Shard) -> tuple[Histories, Int32s, Int32s]:
    """With each customer's segment, and `_list_trials`."""
    histories = keep_items(shard.histories, chosen.kept)
    members = (
        groups.of_segment[shard.segments] if groups.names else np.zeros(len(histories.weights), np.int32)
    )
    return histories, members, _list_trials(histories, chosen)


def _count_shard(chosen: ChosenSteps, groups: Groups, shard: Shard, resources: Resources) -> StepSeries:
    segments, periods = len(groups.names) or 1, len(chosen.edges) - 1
    series = StepSeries(
        trials=np.zeros((segments, len(chosen.step_of), periods), np.int64),
        hits=np.zeros((segments, chosen.step_of.max() + 1, periods), np.int64),
    )
    _count(*_trials_of(chosen, groups, shard), chosen, series)
    return series


def _count_customers_of_shard(
    chosen: ChosenSteps, groups: Groups, runs: list[StepRun], shard: Shard, resources: Resources
) -> Int64s:
    histories, members, trials = _trials_of(chosen, groups, shard)
    by_row = {row: trials[trials[:, 1] == row] for row in {run.first for run in runs}}
    sums = np.zeros((len(runs), 5), np.int64)
    for place, run in enumerate(runs):
        customers, _, periods, nexts = by_row[run.first].T
        inside = (
            (run.start <= periods)
            & (periods < run.stop)
            & ((members[customers] == run.segment) | (run.segment < 0))
        )
        customers, nexts = customers[inside], nexts[inside]
        starts, entries = take_groups(histories.item_starts, nexts[nexts >= 0])
        takers = customers[nexts >= 0][
            groups_of(starts)[chosen.row_of[histories.items[entries]] == run.second]
        ]
        tried, taken = (np.bincount(each, minlength=len(members)) for each in (customers, takers))
        sums[place] = [
            each @ histories.weights for each in (tried > 0, taken > 0, tried**2, tried * taken, taken**2)
        ]
    return sums


@kernel
def _survey(histories: Histories, row_of: Int32s, survey: StepSurvey) -> None:
    starts, items, last_customers = (
        histories.item_starts,
        histories.items,
        np.full(survey.customers.shape, -1, np.int32),
    )
    for customer in range(len(histories.weights)):
        weight = histories.weights[customer]
        for basket in range(histories.basket_starts[customer], histories.basket_starts[customer + 1] - 1):
            wait = int(4 * np.log2(np.float32(histories.times[basket + 1] - histories.times[basket])))
            for entry in range(starts[basket], starts[basket + 1]):
                first = row_of[items[entry]]
                if first < 0:
                    continue
                survey.waits[first, wait] += weight
                for later in range(starts[basket + 1], starts[basket + 2]):
                    second = row_of[items[later]]
                    if second >= 0:
                        survey.customers[first, second] += weight * (
                            last_customers[first, second] != customer
                        )
                        last_customers[first, second] = customer


@kernel
def _list_trials(histories: Histories, chosen: ChosenSteps) -> Int32s:
    """(trials, 4) The customer, the item's row, the period, and the next basket or -1."""
    trials, size, periods = np.empty((len(histories.items), 4), np.int32), 0, len(chosen.edges) - 1
    last_seen, period = np.full(len(chosen.step_of), -1), 0
    for customer in range(len(histories.weights)):
        stop = histories.basket_starts[customer + 1]
        for basket in range(histories.basket_starts[customer], stop):
            time = histories.times[basket]
            if not chosen.edges[period] <= time < chosen.edges[period + 1]:
                period = int(np.searchsorted(chosen.edges, time, "right")) - 1
            for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
                row = chosen.row_of[histories.items[entry]]
                if (
                    row >= 0
                    and time <= chosen.last_times[row]
                    and last_seen[row] != customer * periods + period
                ):
                    last_seen[row] = customer * periods + period
                    trials[size, 0], trials[size, 1], trials[size, 2] = customer, row, period
                    trials[size, 3], size = basket + 1 if basket + 1 < stop else -1, size + 1
    return trials[:size]


@lean_kernel
def _count(
    histories: Histories, members: Int32s, trials: Int32s, chosen: ChosenSteps, series: StepSeries
) -> None:
    for trial in range(len(trials)):
        customer, first, period, basket = (
            trials[trial, 0],
            trials[trial, 1],
            trials[trial, 2],
            trials[trial, 3],
        )
        weight, segment = histories.weights[customer], members[customer]
        series.trials[segment, first, period] += weight
        for entry in range(
            histories.item_starts[basket], histories.item_starts[basket + 1] if basket >= 0 else 0
        ):
            second = chosen.row_of[histories.items[entry]]
            if second >= 0 and chosen.step_of[first, second] >= 0:
                series.hits[segment, chosen.step_of[first, second], period] += weight
