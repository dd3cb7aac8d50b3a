"""Shortlist the pairs with the most take-ups beyond a rough expectation, for activity and the calendar alone.

Whatever is left out still counts in the correction for many tests, so screening can't invent a follow-up.
"""

from functools import partial

import numpy as np

from seqmine.findings.followups.first_purchases import ExposureRules, first_times
from seqmine.findings.followups.take_up_rates import SlotTotals
from seqmine.findings.pairs.counting import PairCounts
from seqmine.findings.pairs.order import EARLIER, LATER, count_orders
from seqmine.findings.pairs.selection import shortlist
from seqmine.findings.scope import Scope
from seqmine.findings.significance import binomial_z
from seqmine.kernels.arrays import Floats, Int64s
from seqmine.kernels.compiling import kernel

_SCREEN_RATIO = 1.15
"""Low, since the screen expects too much where many have the second item before the first."""


def shortlist_followups(
    scope: Scope, rules: ExposureRules, totals: SlotTotals, floor: int
) -> tuple[Int64s, int]:
    """(pairs, 2) Rows; and how many ordered pairs the floor of customers bought."""
    shares, trials = totals.take_ups / np.maximum(totals.take_ups.sum(0), 1), totals.take_ups.sum(1)

    def screen(block: PairCounts) -> tuple[Int64s, Floats]:
        firsts, seconds = (
            np.concatenate([block.rows, block.others]),
            np.concatenate([block.others, block.rows]),
        )
        counts = np.concatenate([block.counts[1:, LATER], block.counts[1:, EARLIER]])
        enough = np.flatnonzero(counts >= floor)
        firsts, seconds, counts = firsts[enough], seconds[enough], counts[enough]
        expected = _row_products(totals.new_after, firsts, shares, seconds)
        ahead = np.flatnonzero(counts > _SCREEN_RATIO * expected)
        z_scores = binomial_z(counts[ahead], expected[ahead], trials[seconds[ahead]])
        return np.stack([firsts[ahead], seconds[ahead]], 1), z_scores

    first_purchases = partial(first_times, scope.rows, len(trials))
    return shortlist(scope, count_orders(scope, first_purchases, rules.gaps, floor), screen)


@kernel
def _row_products(left: Floats, left_rows: Int64s, right: Floats, right_rows: Int64s) -> Floats:
    products = np.zeros(len(left_rows))
    for pair in range(len(products)):
        one, other, product = left[left_rows[pair]], right[right_rows[pair]], 0.0
        for column in range(len(one)):
            product += one[column] * other[column]
        products[pair] = product
    return products
