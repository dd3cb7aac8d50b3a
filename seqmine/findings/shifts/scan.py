"""The scan test: the run of periods in which a rate differs most from the rest, and the chance of one like it.

The statistic is the binomial likelihood ratio, after the weekly or daily rhythm is allowed for, divided by any
excess of day-to-day variation over the binomial's. Its maximum over all runs has the tail that Siegmund gives for an
"epidemic" change (Boundary crossing probabilities and statistical applications, 1986).
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.kernels import elementary
from seqmine.kernels.arrays import Floats, Int64s
from seqmine.kernels.compiling import kernel, lean_step

_LEAST_STATISTIC = 12.0
"""Runs under this are never significant, so their logarithms are spared."""
_LEAST_TRIALS = 20
_LEAST_CYCLES = 3
_NEGLIGIBLE = 20.0
"""A run whose statistic is this far under the best has no say in the dates."""


class ScanResult(NamedTuple):
    statistic: float = 0.0
    """Chi-squared on one degree of freedom, were the run given beforehand."""
    start: int = 0
    stop: int = 0
    periods: int = 0
    """Those with any trial."""
    likelihood_ratio: float = 0.0
    """The statistic as it was before the allowances for drift and dispersion."""


def scan_series(trials: Int64s, hits: Int64s, cycle: int) -> ScanResult:
    """A run has at most half of the trials, since the rest are what is usual. A steady drift is not a shift."""
    used = np.flatnonzero(trials)
    if not 0 < hits.sum() < trials.sum() or len(used) < 4:
        return ScanResult()
    phases = used % cycle * (len(used) >= _LEAST_CYCLES * cycle)
    tried, taken = trials[used].astype(np.float64), hits[used].astype(np.float64)
    expected = tried * _rhythm(tried, taken, phases)
    statistic, start, stop = _best_run(tried, taken, expected, 0.0)
    trend = _trend_statistic(used, tried, taken, expected)
    if statistic <= trend:
        return ScanResult()
    # A run counts for less the nearer a steady drift comes to explaining as much.
    ratio, statistic = statistic, statistic - trend**2 / statistic
    dispersion, freedom = _dispersion(tried, taken, expected, start, stop)
    middle_start, middle_stop = _best_run(tried, taken, expected, dispersion)[1:]
    if middle_start < stop and start < middle_stop:
        start, stop = start and middle_start, stop if stop == len(used) else middle_stop
    # Where the dispersion is clearly over 1 it is an estimate, which makes this a t statistic.
    is_estimated, statistic = dispersion > 1 + math.sqrt(2 / freedom), statistic / dispersion
    statistic = freedom * math.log1p(statistic / freedom) if is_estimated else statistic
    return ScanResult(statistic, int(used[start]), int(used[stop - 1]) + 1, len(used), ratio)


def _rhythm(trials: Floats, hits: Floats, phases: Int64s) -> Floats:
    """The rate on each period's day of the week, kept off 0 and 1 by one trial at the overall rate."""
    rates: Floats = (np.bincount(phases, hits) + hits.sum() / trials.sum()) / (
        np.bincount(phases, trials) + 1
    )
    return rates[phases]


def _trend_statistic(places: Int64s, trials: Floats, hits: Floats, expected: Floats) -> float:
    """Cochran and Armitage's, for a rate that changes steadily."""
    variances = expected * (1 - expected / trials)
    centred = places - np.average(places, weights=variances)
    return float(((hits - expected) * centred).sum() ** 2 / (variances * centred**2).sum())


def _dispersion(trials: Floats, hits: Floats, expected: Floats, start: int, stop: int) -> tuple[float, float]:
    """The variance outside the run over the binomial's, at least 1, and its degrees of freedom.

    It is taken from differences between neighbours, which another shift hardly moves.
    """
    busier = (trials[start:stop] ** 2).sum() / trials[start:stop].sum()
    trials, hits, expected = (np.delete(each, slice(start, stop)) for each in (trials, hits, expected))
    shares = expected / trials
    rates = np.clip(
        shares + (hits.sum() - expected.sum()) / trials.sum(),
        np.minimum(shares, 1e-3),
        np.maximum(shares, 0.999),
    )
    variances = rates * (1 - rates) / trials
    squares = np.diff(hits / trials - rates) ** 2 / (variances[1:] + variances[:-1])
    # The two edges of another shift are left out.
    squares = np.sort(squares)[: -2 if len(squares) >= 20 and squares.max() > 15 * squares.mean() else None]
    # A day's own variation counts for more among more trials.
    excess = max(0.0, squares.sum() / max(len(squares), 1) - 1) * max(1.0, busier / trials.mean())
    return float(1 + excess), max(1.0, 2 * len(squares) / 3)


def scan_p_value(statistic: float, periods: int) -> float:
    """Two-sided, over all runs."""
    if statistic < _LEAST_STATISTIC / 2:
        return 1.0
    level, lengths = math.sqrt(statistic), np.arange(1, periods)
    spreads = lengths * (1 - lengths / periods)
    # The correction for a maximum over whole periods: close to exp(-0.583 x) for small x, and 2 / x^2 for large.
    halves = level / np.sqrt(spreads) / 2
    normal = 0.5 + 0.5 * np.array([math.erf(half / math.sqrt(2)) for half in halves])
    overshoot = (
        (normal - 0.5)
        / halves
        / (halves * normal + elementary.exp(-(halves**2) / 2) / math.sqrt(2 * math.pi))
    )
    runs = ((periods - lengths) * (overshoot / spreads) ** 2).sum() * level**3 / (2 * math.sqrt(2 * math.pi))
    return min(1.0, float(runs) * math.exp(-statistic / 2))


@kernel
def _best_run(trials: Floats, hits: Floats, expected: Floats, dispersion: float) -> tuple[float, int, int]:
    """The largest statistic, with its run. Given a dispersion, the run's ends are their posterior medians instead."""
    periods = len(trials)
    sums = np.zeros((3, periods + 1))
    sums[0, 1:], sums[1, 1:], sums[2, 1:] = np.cumsum(trials), np.cumsum(hits), np.cumsum(expected)
    best, best_start, best_stop, masses = 0.0, 0, 0, np.zeros((2, periods + 1))
    all_trials, all_hits, all_expected = sums[0, -1], sums[1, -1], sums[2, -1]
    for turn in range(2 if dispersion else 1):
        least = best - _NEGLIGIBLE * dispersion if turn else _LEAST_STATISTIC
        for start in range(periods):
            for stop in range(start + 1, periods + 1):
                tried = sums[0, stop] - sums[0, start]
                if 2 * tried > all_trials:
                    break
                taken, usual = sums[1, stop] - sums[1, start], sums[2, stop] - sums[2, start]
                # The likelihood ratio is at most twice Pearson's statistic, which needs no logarithm.
                bound = 2 * (taken - usual) ** 2 * tried * all_trials
                if tried < _LEAST_TRIALS or bound < least * usual * (tried - usual) * (all_trials - tried):
                    continue
                statistic = _deviance(tried, taken, usual) + _deviance(
                    all_trials - tried, all_hits - taken, all_expected - usual
                )
                if turn:
                    mass = math.exp((statistic - best) / (2 * dispersion))
                    masses[0, start] += mass
                    masses[1, stop] += mass
                elif statistic > least:
                    best = least = statistic
                    best_start, best_stop = start, stop
    if dispersion and _median(masses[0]) < _median(masses[1]):
        return best, _median(masses[0]), _median(masses[1])
    return best, best_start, best_stop


@kernel
def _median(masses: Floats) -> int:
    return int(np.searchsorted(np.cumsum(masses), masses.sum() / 2))


@lean_step
def _deviance(trials: float, hits: float, expected: float) -> float:
    misses = trials - hits
    of_hits = hits * math.log(hits / expected) if hits > 0 else 0.0
    return 2 * (of_hits + (misses * math.log(misses / (trials - expected)) if misses > 0 else 0.0))
