"""The null model: how readily customers who lack an item take it up, whatever else they have had.

It is a Poisson regression for each item, fitted by iterative proportional fitting. A basket's expected take-ups
of an item are its exposure times the item's factor for each of the basket's covariates.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.findings.batches import CustomerBatch
from seqmine.findings.followups.first_purchases import (
    COVARIATES,
    DEPTH,
    DEPTH_LEVELS,
    SIZE,
    SIZE_LEVELS,
    SLOT,
    ExposureRules,
    FirstPurchases,
    first_purchases,
)
from seqmine.findings.pairs.order import PairIndex, index_pairs
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import Floats, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step

_SWEEPS = (DEPTH, SIZE, SLOT)
_PRIOR_TAKE_UPS = 3.0
"""Pulls the factors for depth and size towards 1, since a rare item has little to fit them on."""
_SCALE = 2.0**24
"""Expectations are added as whole multiples of its inverse, so that their order can't change the sum."""


class SlotTotals(NamedTuple):
    new_after: Floats
    """(rows, slots) The take-ups of any row in the windows after first purchases of this one."""
    take_ups: Floats
    """(rows, slots)"""
    exposures: Floats
    """(slots, depth levels, size levels)"""


class TakeUps(NamedTuple):
    """One entry for each pair."""

    customers: Floats
    """Those who had the first item, and not yet the second."""
    observed: Floats
    expected: Floats


def fit_factors(scope: Scope, rules: ExposureRules, by_slot: SlotTotals) -> Floats:
    """(rows, levels)"""
    slots, rows, cells = scope.slots.total, len(scope.frequent), by_slot.exposures
    bounds = np.cumsum([0, slots, DEPTH_LEVELS, SIZE_LEVELS])
    factors = np.ones((rows, bounds[-1]))
    parts = np.split(factors, bounds[1:-1], axis=1)
    parts[SLOT] *= by_slot.take_ups / np.maximum(cells.sum((1, 2)), 1)
    for covariate in _SWEEPS:
        totals = scope.batches.sum(partial(_add_margins, rules, factors, covariate), (2, *factors.shape))
        observed, after = totals[..., bounds[covariate] : bounds[covariate + 1]]
        # All baskets, less those after the item's take-up, leave those of the customers who lacked it.
        expected = np.maximum(_margin(cells, parts, covariate) - after / _SCALE, 0)
        prior = 0 if covariate == SLOT else _PRIOR_TAKE_UPS
        parts[covariate] *= (observed + prior) / (expected + prior + 1e-9)
    return factors


def _margin(cells: Floats, parts: list[Floats], covariate: int) -> Floats:
    """(rows, levels of the covariate) The take-ups that all the exposure in `cells` would give."""
    one, other = (each for each in COVARIATES if each != covariate)
    planes = enumerate(cells.transpose(other, one, covariate))
    return parts[covariate] * sum(
        parts[other][:, [level]] * np.einsum("ra,ab->rb", parts[one], plane) for level, plane in planes
    )


def expect_take_ups(scope: Scope, rules: ExposureRules, factors: Floats, pairs: Int64s) -> TakeUps:
    add = partial(_add_pairs, rules, factors, index_pairs(pairs, len(scope.frequent)))
    customers, observed, expected = (
        scope.batches.sum(add, (len(pairs), 3)) if len(pairs) else np.empty((0, 3))
    ).T
    return TakeUps(customers=customers, observed=observed, expected=expected / _SCALE)


def total_by_slot(scope: Scope, rules: ExposureRules) -> SlotTotals:
    rows, slots = len(scope.frequent), scope.slots.total
    totals = scope.batches.sum(partial(_add_windows, rules), (2 * rows + DEPTH_LEVELS * SIZE_LEVELS, slots))
    new_after, take_ups, exposures = np.split(totals, [rows, 2 * rows])
    return SlotTotals(
        new_after=new_after,
        take_ups=take_ups,
        exposures=exposures.T.reshape(-1, DEPTH_LEVELS, SIZE_LEVELS) / _SCALE,
    )


@lean_step
def _expected(firsts: FirstPurchases, step: Any, factors: Floats) -> Any:
    levels = firsts.levels[step]
    return firsts.exposures[step] * factors[levels[SLOT]] * factors[levels[DEPTH]] * factors[levels[SIZE]]


def _add_margins(
    rules: ExposureRules, factors: Floats, covariate: int, batch: CustomerBatch, totals: Floats
) -> None:
    _add_margin(first_purchases(rules, batch), batch.tested, factors, covariate, totals)


@lean_kernel
def _add_margin(
    firsts: FirstPurchases, weights: Int64s, factors: Floats, covariate: int, totals: Floats
) -> None:
    """By row and level: the take-ups, and those that would be expected in the steps after them."""
    for customer in range(len(weights)):
        weight, stop = weights[customer], np.uint64(firsts.step_starts[customer + 1])
        for entry in range(firsts.starts[customer], firsts.starts[customer + 1] if weight else 0):
            row, step = firsts.rows[entry], firsts.steps[entry]
            totals[0, row, firsts.levels[step, covariate]] += weight * (firsts.exposures[step] > 0)
            after, own = totals[1, row], factors[row]
            for later in range(np.uint64(step) + np.uint64(1), stop):
                after[firsts.levels[later, covariate]] += weight * np.rint(
                    _expected(firsts, later, own) * _SCALE
                )


def _add_pairs(
    rules: ExposureRules, factors: Floats, index: PairIndex, batch: CustomerBatch, totals: Floats
) -> None:
    # One basket is no evidence, but its customer did have the first item and not the second.
    weights = np.where(np.diff(batch.basket_starts) == 1, batch.weights, batch.tested)
    _add_take_ups(
        first_purchases(rules, batch), weights, factors, index, np.full(len(factors), 2**62), totals
    )


@lean_kernel
def _add_take_ups(
    firsts: FirstPurchases, weights: Int64s, factors: Floats, index: PairIndex, steps: Int64s, totals: Floats
) -> None:
    """`steps` has an entry for each row, beyond any step."""
    for customer in range(len(weights)):
        weight = weights[customer]
        entries = range(firsts.starts[customer], firsts.starts[customer + 1] if weight else 0)
        for entry in entries:
            steps[firsts.rows[entry]] = firsts.steps[entry]
        for entry in entries:
            row, (opens, closes) = firsts.rows[entry], firsts.windows[firsts.steps[entry]]
            for at in range(index.starts[row], index.starts[row + 1]):
                second = np.uint64(index.seconds[at])
                if steps[second] >= opens:
                    expected, own, sums = 0.0, factors[second], totals[np.uint64(index.by_first[at])]
                    for step in range(np.uint64(opens), np.uint64(min(closes, steps[second] + 1))):
                        expected += _expected(firsts, step, own)
                    sums[0] += weight
                    sums[1] += weight * (steps[second] < closes)
                    sums[2] += weight * np.rint(expected * _SCALE)
        for entry in entries:
            steps[firsts.rows[entry]] = 2**62


def _add_windows(rules: ExposureRules, batch: CustomerBatch, totals: Floats) -> None:
    firsts = first_purchases(rules, batch)
    sizes = np.bincount(firsts.steps[: firsts.starts[-1]], minlength=firsts.step_starts[-1])
    new_after, take_ups, exposures = np.split(totals, [rules.tested_rows, 2 * rules.tested_rows])
    own = SlotTotals(new_after=new_after, take_ups=take_ups, exposures=exposures)
    _add_new_items(firsts, batch.tested, sizes, own)


@lean_kernel
def _add_new_items(firsts: FirstPurchases, weights: Int64s, sizes: Int64s, totals: SlotTotals) -> None:
    """The `exposures` are by depth and size, and then by slot, here."""
    slots = totals.exposures.shape[1]
    for customer in range(len(weights)):
        for step in range(firsts.step_starts[customer], firsts.step_starts[customer + 1]):
            depth, size = firsts.levels[step, DEPTH] - slots, firsts.levels[step, SIZE] - slots - DEPTH_LEVELS
            exposure = weights[customer] * np.rint(firsts.exposures[step] * _SCALE)
            totals.exposures[depth * SIZE_LEVELS + size, firsts.levels[step, SLOT]] += exposure
        for entry in range(firsts.starts[customer], firsts.starts[customer + 1] if weights[customer] else 0):
            row, step = firsts.rows[entry], firsts.steps[entry]
            totals.take_ups[row, firsts.levels[step, SLOT]] += weights[customer] * (
                firsts.exposures[step] > 0
            )
            for later in range(firsts.windows[step, 0], firsts.windows[step, 1]):
                totals.new_after[row, firsts.levels[later, SLOT]] += weights[customer] * sizes[later]
