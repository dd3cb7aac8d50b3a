"""The steps from sequences to follow-ups: screen all pairs, test the best, shrink their ratios, and fold."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from seqmine.findings.followups.first_purchases import ExposureRules, first_times
from seqmine.findings.followups.take_up_rates import TakeUps, expect_take_ups, fit_factors, window_exposures
from seqmine.findings.pairs.order import EARLIER, LATER, count_orders
from seqmine.findings.pairs.selection import (
    SHORTLIST,
    fold_pairs,
    pair_table,
    passing,
    sample_pairs,
    shortlist,
)
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.significance import binomial_z, q_values_of
from seqmine.findings.windows import followup_window
from seqmine.kernels.arrays import Array, Floats, Int64s
from seqmine.kernels.compiling import kernel
from seqmine.text.words import plural

LEAST_RATIO = 1.5
_NULL_RATIO = 1.05
"""The test is against this ratio, not 1, which allows for the null model's own error."""
_TAIL_Z, _PRIOR_POWER, _PRIOR_TAIL = 4.5, 7, 30
"""The z-scores above the first show how much the highest owe to luck. Where they are few, the power that shops
tend to have counts as that many more."""
_SCREEN_RATIO = 1.15
"""Low, since the screen expects too much where many have the second item before the first."""
_ORDER_Z = 2


def find_followups(scope: Scope) -> KindResult:
    sequences, rows = scope.sequences, len(scope.frequent)
    window = followup_window(sequences.clock, scope.settings, scope.profile, scope.windows[-1])
    floor = scope.settings.findings_floor or math.ceil(scope.floor / 2)
    rules = ExposureRules(
        rows=scope.rows,
        tested_rows=rows,
        shares=scope.profile.buyers / scope.profile.buyers.sum(),
        slots=scope.slots,
        gaps=scope.evidence_gaps._replace(max_gap=window.ticks),
    )
    new_after, take_ups = window_exposures(scope, rules)
    totals, reached = take_ups.sum(1), list[int]()
    pairs = shortlist(scope, _screen(scope, rules, new_after, take_ups, floor, reached))
    factors = fit_factors(scope, rules) if len(pairs) else np.empty((0, 0))
    found = expect_take_ups(scope, rules, factors, pairs)

    z_scores = binomial_z(found.observed, _NULL_RATIO * found.expected, totals[pairs[:, 1]])
    ratios = _shrunken_ratios(found, totals[pairs[:, 1]])
    z_scores[ratios < LEAST_RATIO] = 0
    # A pair that expects under a third of the floor can hardly reach it by chance, so it counts for less.
    weights, tests = _test_weights(new_after.sum(1) * 3 / floor, totals / max(totals.sum(), 1), pairs)
    q_values = q_values_of(z_scores, tests, weights)
    chosen = scope.select(q_values, passing(scope, pairs))
    pairs, q_values, ratios = pairs[chosen], q_values[chosen], ratios[chosen]
    found = TakeUps(*(column[chosen] for column in found))

    reverse = expect_take_ups(scope, rules, factors, pairs[:, ::-1])
    order = _order(ratios * found.expected, found.expected, reverse, totals[pairs[:, 0]])
    samples = sample_pairs(scope, partial(first_times, scope.rows, rows), rules.gaps, pairs, found.observed)
    extra, proven = (ratios - 1) * found.expected, q_values <= scope.false_discovery_rate
    money, passes = extra * samples.values, passing(scope, pairs)
    by_extra = np.lexsort((-extra, order != "matters", ~proven))
    folded = fold_pairs(scope, pairs, samples, by_extra[passes[by_extra]])
    hidden = fold_pairs(scope, pairs, samples, by_extra[~passes[by_extra]])
    ranked = np.lexsort((-extra, -np.nan_to_num(money), np.where(proven, 0, q_values)))
    figures = {
        "window": np.full(len(pairs), window.name),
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
    # What most customers do is the usual path, and no follow-up.
    ranked = ranked[2 * found.observed[ranked] <= sequences.customers]
    folded = {pair: folded[pair] for pair in ranked.tolist() if pair in folded}
    table = pair_table(scope, pairs, folded, figures, samples.waits)
    within = "at any distance" if window.name == "any" else f"within {window.name}"
    notes = [f"Follow-ups need {plural(floor, 'customer')}, with the second item {within}."]
    if proven.sum() >= SHORTLIST // 2:
        notes.append(
            f"Only the {SHORTLIST:,} most promising follow-ups are tested, so weaker ones may be missing."
        )
    return KindResult(table, rows * (rows - 1) if any(reached) else 0, tuple(notes), len(hidden))


def _screen(
    scope: Scope, rules: ExposureRules, new_after: Floats, take_ups: Floats, floor: int, reached: list[int]
) -> Iterator[tuple[Int64s, Floats]]:
    """The pairs that reach the floor, with a rough z-score that allows only for activity and the calendar.

    Appends to `reached` how many pairs the floor of customers bought.
    """
    shares, totals = take_ups / np.maximum(take_ups.sum(0), 1), take_ups.sum(1)
    for block in count_orders(scope, partial(first_times, scope.rows, len(totals)), rules.gaps, floor):
        pairs = (
            np.array([[block.rows, block.others], [block.others, block.rows]])
            .transpose(0, 2, 1)
            .reshape(-1, 2)
        )
        counts = block.counts[1:, [LATER, EARLIER]].T.ravel()
        reached.append(len(pairs))
        pairs, counts = pairs[counts >= floor], counts[counts >= floor]
        expected = _row_products(new_after, shares, pairs)
        ahead = np.flatnonzero(counts > _SCREEN_RATIO * expected)
        yield pairs[ahead], binomial_z(counts[ahead], expected[ahead], totals[pairs[ahead, 1]])


@kernel
def _row_products(left: Floats, right: Floats, pairs: Int64s) -> Floats:
    products = np.zeros(len(pairs))
    for pair in range(len(pairs)):
        one, other, product = left[pairs[pair, 0]], right[pairs[pair, 1]], 0.0
        for column in range(len(one)):
            product += one[column] * other[column]
        products[pair] = product
    return products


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
    tail = np.log(z_scores[z_scores > _TAIL_Z] / _TAIL_Z)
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
