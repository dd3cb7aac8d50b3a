"""The steps from sequences to follow-ups: screen all pairs, test the best, shrink their ratios, and fold."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.findings.followups.first_purchases import ExposureRules, exposure_rules, first_times
from seqmine.findings.followups.screening import shortlist_followups
from seqmine.findings.followups.take_up_rates import (
    SlotTotals,
    TakeUps,
    expect_take_ups,
    fit_factors,
    total_by_slot,
)
from seqmine.findings.pairs.selection import (
    SHORTLIST,
    fold_pairs,
    pair_table,
    passing,
    sample_pairs,
)
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.significance import binomial_z, q_values_of
from seqmine.findings.windows import ANY, followup_window
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Array, Bools, Floats, Int64s
from seqmine.matching import count_patterns
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import patterns_of
from seqmine.text.words import plural

LEAST_RATIO = 1.5
_NULL_RATIO = 1.025
"""The test is against this ratio, not 1, which allows for the null model's own error."""
_TAIL_Z, _PRIOR_POWER, _PRIOR_TAIL = 4.5, 7, 30
"""The z-scores above the first show how much the highest owe to luck. Where they are few, the power that shops
tend to have counts as that many more."""
_ORDER_Z = 2
_NEAR_ALWAYS = 0.9


class _TestedPairs(NamedTuple):
    pairs: Int64s
    found: TakeUps
    reverse: TakeUps
    ratios: Floats
    q_values: Floats
    order: Array


def find_followups(scope: Scope) -> KindResult:
    rows = len(scope.frequent)
    window = followup_window(scope.sequences.clock, scope.settings, scope.profile, scope.windows[-1])
    floor = scope.settings.findings_floor or math.ceil(scope.floor / 2)
    rules = exposure_rules(scope, window.ticks)
    totals = total_by_slot(scope, rules)
    pairs, counted = shortlist_followups(scope, rules, totals, floor)
    tested = _test(scope, rules, totals, pairs, floor)
    table, hidden = _table(scope, rules, tested, window.name)
    within = "at any distance" if window.name == ANY else f"within {window.name}"
    notes = [f"Follow-ups need {plural(floor, 'customer')}, with the second item {within}."]
    if len(tested.pairs) >= SHORTLIST // 2:
        notes.append(
            f"Only the {SHORTLIST:,} most promising follow-ups are tested, so weaker ones may be missing."
        )
    return KindResult(table, rows * (rows - 1) if counted else 0, tuple(notes), hidden)


def _test(scope: Scope, rules: ExposureRules, totals: SlotTotals, pairs: Int64s, floor: int) -> _TestedPairs:
    """The proven pairs and the strongest candidates."""
    factors = fit_factors(scope, rules, totals) if len(pairs) else np.empty((0, 0))
    found, trials = expect_take_ups(scope, rules, factors, pairs), totals.take_ups.sum(1)
    ratios = _shrunken_ratios(found, trials[pairs[:, 1]])
    z_scores = binomial_z(found.observed, _NULL_RATIO * found.expected, trials[pairs[:, 1]])
    z_scores[(ratios < LEAST_RATIO) | _is_own_level(scope, pairs)] = 0
    # A pair that expects under a third of the floor can hardly reach it by chance, so it counts for less.
    weights, tests = _test_weights(totals.new_after.sum(1) * 3 / floor, trials / max(trials.sum(), 1), pairs)
    q_values = q_values_of(z_scores, tests, weights)
    chosen = scope.select(q_values, passing(scope, pairs))
    pairs, ratios, found = pairs[chosen], ratios[chosen], TakeUps(*(column[chosen] for column in found))
    reverse = expect_take_ups(scope, rules, factors, pairs[:, ::-1])
    order = _order(ratios * found.expected, found.expected, reverse, trials[pairs[:, 0]])
    return _TestedPairs(
        pairs=pairs, found=found, reverse=reverse, ratios=ratios, q_values=q_values[chosen], order=order
    )


def _table(scope: Scope, rules: ExposureRules, tested: _TestedPairs, window: str) -> tuple[pa.Table, int]:
    """And how many proven rows the filters hide."""
    pairs, found, reverse, ratios, q_values, order = tested
    first_purchases = partial(first_times, scope.rows, rules.tested_rows)
    samples = sample_pairs(scope, first_purchases, rules.gaps, pairs, found.observed)
    extra, proven = (ratios - 1) * found.expected, q_values <= scope.false_discovery_rate
    money, passes = extra * samples.values, passing(scope, pairs)
    by_extra = np.lexsort((-extra, order != "matters", ~proven))
    ranked = np.lexsort((-extra, -np.nan_to_num(money), np.where(proven, 0, q_values)))
    # What most customers do is the usual path, and no follow-up.
    ranked = ranked[2 * found.observed[ranked] <= scope.sequences.customers]

    def fold(side: Bools) -> dict[int, list[int]]:
        folded = fold_pairs(scope, pairs, samples, by_extra[side[by_extra]])
        return {pair: folded[pair] for pair in ranked.tolist() if pair in folded}

    figures = {
        "window": np.full(len(pairs), window),
        "customers": found.customers.astype(np.int64),
        "count": found.observed.astype(np.int64),
        "expected": found.expected,
        "ratio": ratios,
        "extra_customers": extra,
        "extra_value": money,
        "q_value": q_values,
        "proven": proven,
        "order": order,
        "reverse_count": reverse.observed.astype(np.int64),
        "reverse_ratio": reverse.observed / np.where(reverse.expected > 0, reverse.expected, np.nan),
    }
    return pair_table(scope, pairs, fold(passes), figures, samples.waits), len(fold(~passes))


def _is_own_level(scope: Scope, pairs: Int64s) -> Bools:
    """Where the first is a catalogue value that nearly always comes with the second, as stone fruit does with plums.

    One stray product keeps it from being the second's ancestor.
    """
    codes, own = scope.frequent[pairs], np.zeros(len(pairs), np.bool_)
    above = np.flatnonzero(np.isin(codes[:, 0], scope.sequences.items.ancestors[:, 1]))
    if len(above):
        baskets = patterns_of([[pair] for pair in codes[above].tolist()])
        together = count_patterns(scope.sequences, baskets, GapTicks(), scope.workers)
        own[above] = together >= _NEAR_ALWAYS * scope.profile.buyers[codes[above, 1]]
    return own


def _test_weights(firsts: Floats, seconds: Floats, pairs: Int64s) -> tuple[Floats, float]:
    """A pair weighs the product of its rows' entries, up to 1. These pairs' weights, and the sum over all pairs."""
    ascending = np.sort(seconds)
    light = np.searchsorted(ascending, 1 / np.maximum(firsts, 1e-300))
    total = firsts @ np.append(0, ascending.cumsum())[light] + (len(seconds) - light).sum()
    return np.minimum(1, firsts[pairs[:, 0]] * seconds[pairs[:, 1]]), float(total)


def _shrunken_ratios(found: TakeUps, trials: Floats) -> Floats:
    """The ratios that fresh customers would show: the best of many pairs were partly lucky.

    Tweedie's formula takes from each z-score the rate at which z-scores thin out there. Their tail is fitted as a
    power law, by Hill's estimator. A z-score is about proportional to the excess of the count's square root.
    """
    z_scores = binomial_z(found.observed, found.expected, trials)
    tail = elementary.log(z_scores[z_scores > _TAIL_Z] / _TAIL_Z)
    power = 1 + (len(tail) + _PRIOR_TAIL) / (tail.sum() + _PRIOR_TAIL / (_PRIOR_POWER - 1))
    kept = 1 - power / np.maximum(z_scores**2, power)
    return np.asarray((1 + kept * (np.sqrt(found.observed / np.maximum(found.expected, 1e-9)) - 1)) ** 2)


def _order(counts: Floats, expected: Floats, reverse: TakeUps, reverse_trials: Floats) -> Array:
    """Whether each pair is clearly stronger than its reverse; or else, whether the reverse stands out too."""
    both = counts + reverse.observed
    lead = binomial_z(counts, both * expected / (expected + reverse.expected), both)
    is_larger = counts * reverse.expected >= LEAST_RATIO * reverse.observed * expected
    mutual = binomial_z(reverse.observed, reverse.expected, reverse_trials)
    return np.select([(lead >= _ORDER_Z) & is_larger, mutual >= _ORDER_Z], ["matters", "either"], "unclear")
