"""Fitting the seasonal weights under which shuffling leaves each item's sales by week as they were."""

from functools import partial

import numpy as np

from seqmine.findings.batches import CustomerBatch
from seqmine.findings.null_model.permutations import (
    SeasonalWeights,
    ShuffleBuffers,
    clear_rows,
    draw_permutation,
    load_history,
    shuffle_buffers,
    weight_index,
)
from seqmine.findings.scope import Scope
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Floats
from seqmine.kernels.compiling import lean_kernel

_ROUNDS = 3
_TREND_SLOTS = 2.5
"""The standard deviation of the smoothing."""


def fit_seasons(scope: Scope, draws: int) -> SeasonalWeights:
    """Start from each item's share of each slot, then correct by what shuffling does to the sales."""
    sales, (origin, width, slots) = scope.sales, scope.slots
    seasons = SeasonalWeights(
        origin=origin, width=width, rows=scope.rows, slots=slots, weights=np.ones(sales.size, np.float32)
    )
    if slots == 1:
        return seasons
    sold = sales > 0
    on_sale = np.maximum.accumulate(sold, 1) & np.maximum.accumulate(sold[:, ::-1], 1)[:, ::-1]
    traffic = on_sale * sales.sum(0)
    even = traffic * sales.sum(1, keepdims=True) / np.maximum(traffic.sum(1, keepdims=True), 1)
    weights = on_sale * _shrunken_ratio(sales, even)
    for seed in range(1, _ROUNDS + 1):
        add = partial(_add_sales, seasons._replace(weights=weights.astype(np.float32).ravel()), draws, seed)
        weights *= _shrunken_ratio(sales, scope.batches.sum(add, sales.shape) / draws)
    return seasons._replace(weights=weights.astype(np.float32).ravel())


def _shrunken_ratio(observed: Floats, expected: Floats) -> Floats:
    """`observed / expected` without its noise, which would pin a rare item to the weeks in which it sold.

    The smooth trend counts in full. A slot's departure from it counts as far as that item's departures exceed
    chance (a gamma prior, fitted by moments).
    """
    slots = np.arange(observed.shape[1])
    smoothing = elementary.exp(-0.5 * ((slots[:, None] - slots) / _TREND_SLOTS) ** 2)
    trend = (observed @ smoothing + 0.5) / (expected @ smoothing + 0.5)
    expected = expected * trend
    excess = ((observed - expected) ** 2 - observed).sum(1, keepdims=True)
    dispersion = np.maximum(excess, 0) / np.maximum((expected**2).sum(1, keepdims=True), 1)
    return np.asarray(trend * (1 + dispersion * observed) / (1 + dispersion * expected))


def _add_sales(seasons: SeasonalWeights, draws: int, seed: int, batch: CustomerBatch, sales: Floats) -> None:
    _add_shuffled_sales(seasons, draws, seed, batch, shuffle_buffers(batch, seasons), sales.ravel())


@lean_kernel
def _add_shuffled_sales(
    seasons: SeasonalWeights,
    draws: int,
    seed: int,
    batch: CustomerBatch,
    buffers: ShuffleBuffers,
    sales: Floats,
) -> None:
    for customer in range(len(batch.tested)):
        weight = batch.tested[customer]
        if weight:
            history = load_history(buffers, batch, customer, seasons, 0, seed)
            for permutation in range(1, draws + 1):
                draw_permutation(buffers, history, permutation, draws + 1, seasons)
                for purchase in range(history.purchases):
                    sales[weight_index(buffers.item_keys[purchase], buffers.basket_keys[purchase])] += weight
            clear_rows(buffers, history.rows)
