"""Finding the shifts of every common direct step, among everyone and within each large segment."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.measures.segments import POOLED, pool_segments
from seqmine.analysis.significance import q_values
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.shifts.counts import (
    ChosenSteps,
    StepRun,
    StepSeries,
    StepSurvey,
    count_customers,
    count_series,
    survey_steps,
)
from seqmine.findings.shifts.periods import Periods, choose_periods
from seqmine.findings.shifts.scan import ScanResult, scan_p_value, scan_series
from seqmine.findings.shifts.table import Shift, shift_table
from seqmine.kernels.arrays import Int64s
from seqmine.sequences.model import FEWEST_SHOWN

_MOST_ITEMS, _MOST_STEPS, _MOST_SEGMENTS, _MOST_RUNS = 500, 300, 12, 3
_ITEMS_PER_BASKET = 1.5
"""Above this the data is a shop's, where a step's rate only follows the season of its second item."""
_LEAST_RATIO, _LEAST_DIFFERENCE = 1.25, 0.01
_SEGMENT_MARGIN = 4.0
"""A segment is named if its own likelihood ratio passes everyone's by this much."""
_CANDIDATE_Q = 0.2


class _ScannedRun(NamedTuple):
    run: StepRun
    scan: ScanResult
    tests: int
    """What its p-value is multiplied by: everyone's series has half of a step's error rate, and segments the rest."""
    counts: Int64s
    """(2, 2) Trials and hits: in the run, and outside all of the step's runs."""
    ongoing: bool


def find_shifts(scope: Scope) -> KindResult:
    sequences = scope.sequences
    obstacle = "too few customers take the same direct step"
    if sequences.clock.kind != "timestamp":
        obstacle = "times are not dates"
    elif scope.profile.purchases > _ITEMS_PER_BASKET * scope.profile.baskets:
        obstacle = "shifts are sought in logs, and these baskets hold several items"
    elif len(scope.frequent):
        shifts, tested = _search(scope, periods := choose_periods(sequences))
        passes = [scope.filters.passes([[shift.first], [shift.second]]) for shift in shifts]
        shown = [shift for shift, passed in zip(shifts, passes, strict=True) if passed]
        hidden = sum(shift.proven for shift in shifts) - sum(shift.proven for shift in shown)
        return KindResult(
            shift_table(shown, periods.hours, sequences), tested, hidden=hidden, obstacle=obstacle
        )
    return KindResult(shift_table([], 24, sequences), obstacle=obstacle)


def _search(scope: Scope, periods: Periods) -> tuple[list[Shift], int]:
    """The surest first, and the number of series that were scanned."""
    sequences, workers = scope.sequences, scope.workers
    survey, chosen = _choose_steps(scope, periods)
    steps = np.argwhere(chosen.step_of >= 0).tolist()
    if not steps:
        return [], 0
    groups = pool_segments(sequences, workers, _MOST_SEGMENTS)
    segments = [-1, *(place for place, name in enumerate(groups.names) if name != POOLED)]
    scan = partial(
        _scan_step, count_series(sequences, chosen, groups, workers), chosen, segments, periods.cycle
    )

    def still_open(run: StepRun) -> float:
        end = min(periods.edges[run.stop], chosen.last_times[run.first])
        return survey.share_longer(run.first, sequences.period[1] - end)

    found = [each for step in steps for each in scan(step) if _is_large(each.counts, still_open(each.run))]
    if not found:
        return [], len(steps) * len(segments)
    sums = count_customers(sequences, chosen, groups, [each.run for each in found], workers)
    statistics = np.array(
        [each.scan.statistic / _design_effect(each, own) for each, own in zip(found, sums, strict=True)]
    )
    p_values = [
        each.tests * scan_p_value(own, each.scan.periods) for each, own in zip(found, statistics, strict=True)
    ]
    adjusted, shifts = q_values(np.array(p_values), len(steps)), []
    for row in np.lexsort((-statistics, np.array(p_values))).tolist():
        (run, _, _, counts, ongoing), (customers, takers) = found[row], sums[row, :2]
        rate, usual = counts[:, 1] / counts[:, 0]
        is_common = (takers if rate > usual else customers) >= FEWEST_SHOWN
        if is_common and adjusted[row] <= max(_CANDIDATE_Q, scope.false_discovery_rate):
            shifts.append(
                Shift(
                    first=int(scope.frequent[run.first]),
                    second=int(scope.frequent[run.second]),
                    since=int(periods.edges[run.start]),
                    until=int(periods.edges[run.stop] - 1),
                    counts=counts,
                    ongoing=ongoing,
                    segment=None if run.segment < 0 else groups.names[run.segment],
                    q_value=float(adjusted[row]),
                    proven=bool(adjusted[row] <= scope.false_discovery_rate),
                )
            )
    return shifts, len(steps) * len(segments)


def _choose_steps(scope: Scope, periods: Periods) -> tuple[StepSurvey, ChosenSteps]:
    items, kept = scope.frequent[:_MOST_ITEMS], scope.filters.mined
    row_of = np.full(len(kept), -1, np.int32)
    row_of[items] = np.arange(len(items))
    survey = survey_steps(scope.sequences, row_of, kept, scope.workers)
    customers = survey.customers.ravel()
    steps = np.argsort(-customers, kind="stable")[
        : min(_MOST_STEPS, np.count_nonzero(customers >= scope.floor))
    ]
    step_of = np.full(survey.customers.shape, -1, np.int32)
    step_of.ravel()[steps] = np.arange(len(steps))
    last_times = scope.sequences.period[1] - survey.longest_usual_waits()
    return survey, ChosenSteps(
        row_of=row_of, kept=kept, step_of=step_of, last_times=last_times, edges=periods.edges
    )


def _scan_step(
    series: StepSeries, chosen: ChosenSteps, segments: list[int], cycle: int, step: list[int]
) -> list[_ScannedRun]:
    """The step's strongest run, then the strongest of the periods that are left, and so on."""
    first, second = step
    by_segment = np.stack([series.trials[:, first], series.hits[:, chosen.step_of[first, second]]], axis=1)
    whole = np.concatenate([by_segment.sum(axis=0, keepdims=True), by_segment[segments[1:]]])
    tests = [min(len(segments), 2), *[2 * (len(segments) - 1)] * (len(segments) - 1)]
    left, found = whole.copy(), list[_ScannedRun]()
    while len(found) < _MOST_RUNS:
        scans = [scan_series(trials, hits, cycle) for trials, hits in left]
        surest = max(range(len(scans)), key=lambda place: scans[place].statistic - 2 * np.log(tests[place]))
        if scan_p_value(scans[surest].statistic, scans[surest].periods) > _CANDIDATE_Q:
            break
        # The shift is told of the series that it explains best.
        told = max(
            (place for place, scan in enumerate(scans) if scan.statistic and _touch(scan, scans[surest])),
            key=lambda place: scans[place].likelihood_ratio - _SEGMENT_MARGIN * (place > 0),
        )
        run = StepRun(first, second, scans[told].start, scans[told].stop, segments[told])
        if any(_touch(run, other.run) for other in found):
            break
        counts = np.tile(left[told, :, run.start : run.stop].sum(axis=1), (2, 1))
        found.append(
            _ScannedRun(run, scans[surest], tests[surest], counts, not whole[told, 0, run.stop :].any())
        )
        left[:, :, run.start : run.stop] = 0
    for each in found:
        each.counts[1] = left[segments.index(each.run.segment)].sum(axis=1)
    return found


def _touch(one: ScanResult | StepRun, other: ScanResult | StepRun) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _is_large(counts: Int64s, still_open: float) -> bool:
    """Whether the rate, or the rate of not taking the step, moved enough to matter.

    `still_open` is the share of next baskets that may be yet to come, of which a fall must be well clear.
    """
    if not counts[1, 0]:
        return False
    rate, usual = counts[:, 1] / counts[:, 0]
    low, high = sorted((rate, usual))
    least = _LEAST_DIFFERENCE + 2 * still_open * usual * (rate < usual)
    return bool(high - low >= least and (high >= _LEAST_RATIO * low or 1 - low >= _LEAST_RATIO * (1 - high)))


def _design_effect(found: _ScannedRun, sums: Int64s) -> float:
    """How much the variance of the run's rate grows because customers come back, each with habits of their own."""
    trials, hits = found.counts[0]
    rate, (trial_squares, products, hit_squares) = hits / trials, sums[2:]
    if not 0 < hits < trials:
        return float(trial_squares / trials)
    return max(
        1.0,
        float((hit_squares - 2 * rate * products + rate**2 * trial_squares) / (trials * rate * (1 - rate))),
    )
