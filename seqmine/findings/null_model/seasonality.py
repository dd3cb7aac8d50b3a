"""Fitting the seasonal weights under which shuffling leaves each item's sales by week as they were."""

from functools import partial

import numpy as np

from seqmine.findings.batches import BatchedCustomers, CustomerBatch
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
from seqmine.findings.windows import DAY
from seqmine.kernels.arrays import Floats
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.first_occurrences import ZERO
from seqmine.sequences.model import UNBOUNDED

_SLOTS = 52
_FEWEST_WEEKS, _MOST_WEEKS = 13, 260
_FIRST_MONDAY = 4 * DAY
_ROUNDS = 3
_TABLES_IN_FITTING = 10
_TREND_SLOTS = 2.5
"""The standard deviation of the smoothing."""


def flat_seasons(scope: Scope) -> SeasonalWeights:
    """Weeks where the period has a fair number of them, and otherwise 52 equal slots."""
    sequences, frequent = scope.sequences, scope.frequent
    (first, last), clock = sequences.period, sequences.clock
    week = 7 * DAY * clock.ticks_per_unit
    if clock.kind == "number" and scope.profile.start_together:
        # Time counts from each customer's own start. To fit it would explain every journey away.
        origin, width = first, UNBOUNDED
    elif clock.kind == "timestamp" and last - first >= _FEWEST_WEEKS * week:
        origin = first - (first - _FIRST_MONDAY * clock.ticks_per_unit) % week
        width = week * ((last - first) // (week * _MOST_WEEKS) + 1)
    else:
        origin, width = first, (last - first) // _SLOTS + 1
    rows = np.full(len(sequences.items), len(frequent), np.int32)
    rows[frequent] = np.arange(len(frequent))
    slots = (last - origin) // width + 1
    weights = np.ones((len(frequent) + 1) * slots, np.float32)
    return SeasonalWeights(origin=origin, width=width, rows=rows, slots=slots, weights=weights)


def count_sales(batches: BatchedCustomers, seasons: SeasonalWeights) -> Floats:
    """(rows, slots) The purchases of the tested customers."""
    resources = batches.workers.resources
    size = len(seasons.weights) * 8 * (_TABLES_IN_FITTING + resources.threads)
    resources.require(size, "The calendar of sales", "Raise --findings-floor or --memory-limit.")
    return batches.sum(
        partial(_add_real_sales, seasons), (len(seasons.weights) // seasons.slots, seasons.slots)
    )


def fit_seasons(
    batches: BatchedCustomers, seasons: SeasonalWeights, sales: Floats, draws: int
) -> SeasonalWeights:
    """Start from each item's share of each slot, then correct by what shuffling does to the sales."""
    if seasons.slots == 1:
        return seasons
    sold = sales > 0
    on_sale = np.maximum.accumulate(sold, 1) & np.maximum.accumulate(sold[:, ::-1], 1)[:, ::-1]
    traffic = on_sale * sales.sum(0)
    even = traffic * sales.sum(1, keepdims=True) / np.maximum(traffic.sum(1, keepdims=True), 1)
    weights = on_sale * _shrunken_ratio(sales, even)
    for seed in range(1, _ROUNDS + 1):
        add = partial(_add_sales, seasons._replace(weights=weights.astype(np.float32).ravel()), draws, seed)
        weights *= _shrunken_ratio(sales, batches.sum(add, sales.shape) / draws)
    return seasons._replace(weights=weights.astype(np.float32).ravel())


def _shrunken_ratio(observed: Floats, expected: Floats) -> Floats:
    """`observed / expected` without its noise, which would pin a rare item to the weeks in which it sold.

    The smooth trend counts in full. A slot's departure from it counts as far as that item's departures exceed
    chance (a gamma prior, fitted by moments).
    """
    slots = np.arange(observed.shape[1])
    smoothing = np.exp(-0.5 * ((slots[:, None] - slots) / _TREND_SLOTS) ** 2)
    trend = (observed @ smoothing + 0.5) / (expected @ smoothing + 0.5)
    expected = expected * trend
    excess = ((observed - expected) ** 2 - observed).sum(1, keepdims=True)
    dispersion = np.maximum(excess, 0) / np.maximum((expected**2).sum(1, keepdims=True), 1)
    return np.asarray(trend * (1 + dispersion * observed) / (1 + dispersion * expected))


@lean_kernel
def _add_real_sales(seasons: SeasonalWeights, batch: CustomerBatch, sales: Floats) -> None:
    for customer in range(len(batch.tested)):
        for basket in range(batch.basket_starts[customer], batch.basket_starts[customer + 1]):
            slot = np.uint64((batch.times[basket] - seasons.origin) // seasons.width)
            for entry in range(batch.item_starts[basket], batch.item_starts[basket + 1]):
                row = seasons.rows[np.uint32(batch.items[np.uint64(entry)])]
                sales[np.uint32(row), slot] += batch.tested[customer]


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
            history = load_history(buffers, batch, customer, seasons, ZERO, seed)
            for permutation in range(1, draws + 1):
                draw_permutation(buffers, history, permutation, draws + 1, seasons)
                for purchase in range(history.purchases):
                    sales[weight_index(buffers.item_keys[purchase], buffers.basket_keys[purchase])] += weight
            clear_rows(buffers, history.rows)
