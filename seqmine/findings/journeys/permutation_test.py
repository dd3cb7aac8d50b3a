"""The permutation test: score each hypothesis in every customer's observed and shuffled histories, and add up."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.findings.batches import BatchedCustomers, CustomerBatch, customer_draw
from seqmine.findings.null_model.permutations import (
    SeasonalWeights,
    ShuffleBuffers,
    assign_row,
    cell_index,
    clear_rows,
    draw_permutation,
    load_history,
    shuffle_buffers,
)
from seqmine.kernels.arrays import Floats, Int32s, Int64s, starts_of
from seqmine.kernels.bits import NONE, bit, bit_count
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.shuffled_histories import (
    FIRST_FIXED,
    FORWARD,
    LAST_FIXED,
    REVERSED,
    STATISTICS,
    PermutationMasks,
    match_journey,
    match_pair,
    open_window,
    permutation_masks,
)
from seqmine.matching.window_unions import with_max_gap
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import CodedPatterns, Steps, patterns_of

_SEED = 0
"""The seasonal weights are fitted on other seeds."""


def items_of(steps: Steps) -> list[int]:
    return [item for step in steps for item in step]


class Hypothesis(NamedTuple):
    """That customers take these steps within this window more often than in shuffled histories."""

    steps: Steps
    window: int
    """An index into the windows."""


class ScoreSums(NamedTuple):
    """Each customer scores 1, -1 or 0 in each permutation. These are sums over customers, one for each hypothesis."""

    positive: Floats
    negative: Floats
    """Customers who score 1, and -1, in the observed history."""
    all_positive: Floats
    all_negative: Floats
    """The same, added over all permutations."""
    variance: Floats
    skew: Floats
    """The second and third central moments across the permutations, times their number squared and cubed."""


class PermutationTest(NamedTuple):
    """What all hypotheses have in common."""

    windows: Int64s
    """(windows) Ticks."""
    gaps: GapTicks
    seasons: SeasonalWeights
    permutations: int
    """The observed history is one of them."""


class _HypothesisIndex(NamedTuple):
    patterns: CodedPatterns
    numbers: Int32s
    """(item codes) The hypotheses' items are numbered from 0; the rest have -1."""
    starts: Int64s
    """(windows, numbers + 1)"""
    by_first: Int64s
    """Those in window w that begin with the item numbered n are `by_first[starts[w, n]:starts[w, n + 1]]`."""


class _TestBuffers(NamedTuple):
    """For one customer at a time."""

    shuffle: ShuffleBuffers
    masks: PermutationMasks
    possible: Int64s
    """(hypotheses + 1) Those of which the customer has every item, window by window."""
    possible_starts: Int64s
    """(windows + 1)"""


def sum_scores(
    batches: BatchedCustomers,
    hypotheses: Sequence[Hypothesis],
    test: PermutationTest,
    sample: tuple[float, float] = (0.0, 1.0),
) -> Floats:
    """(statistics, fields of a `ScoreSums`, hypotheses) Over the customers whose uniform draw is in `sample`.

    For each statistic, a match scores 1. But for `REVERSED`, the journey alone scores 1 and its reverse alone -1.
    """
    patterns = patterns_of([hypothesis.steps for hypothesis in hypotheses])
    items, windows = np.unique(patterns.items), len(test.windows)
    numbers = np.full(len(test.seasons.rows), -1, np.int32)
    numbers[items] = np.arange(len(items))
    keys = np.array([window * (len(items) + 1) + numbers[steps[0][0]] for steps, window in hypotheses])
    starts = starts_of(np.bincount(keys, minlength=windows * (len(items) + 1)))[:-1].reshape(windows, -1)
    index = _HypothesisIndex(patterns=patterns, numbers=numbers, starts=starts, by_first=np.argsort(keys))
    shape = len(hypotheses), len(STATISTICS), len(ScoreSums._fields)
    return batches.sum(partial(_add_batch, index, test, sample), shape).transpose(1, 2, 0)


def _add_batch(
    index: _HypothesisIndex,
    test: PermutationTest,
    sample: tuple[float, float],
    batch: CustomerBatch,
    totals: Floats,
) -> None:
    shuffle, largest, items = shuffle_buffers(batch, test.seasons), batch.largest, index.starts.shape[1] - 1
    buffers = _TestBuffers(
        shuffle=shuffle,
        masks=permutation_masks(
            shuffle.rows, items, largest.baskets, min(largest.cells, items * largest.baskets)
        ),
        possible=np.empty(len(index.by_first) + 1, np.int64),
        possible_starts=np.zeros(len(test.windows) + 1, np.int64),
    )
    _add_customers(index, test, batch, sample, buffers, totals)


@lean_kernel
def _add_customers(
    index: _HypothesisIndex,
    test: PermutationTest,
    batch: CustomerBatch,
    sample: tuple[float, float],
    buffers: _TestBuffers,
    totals: Floats,
) -> None:
    shuffle, present = buffers.shuffle, buffers.masks.present
    for customer in range(len(batch.tested)):
        weight, draw = batch.tested[customer], customer_draw(batch, customer)
        if not weight or not sample[0] <= draw < sample[1]:
            continue
        first, stop = batch.basket_starts[customer], batch.basket_starts[customer + 1]
        rows = 0
        for item in batch.items[batch.item_starts[first] : batch.item_starts[stop]]:
            rows = assign_row(shuffle, item, rows, index.numbers[np.uint32(item)] >= 0)
        if _list_possible(index, rows, buffers):
            cells = np.uint32(rows * (stop - first))
            present[:cells] = 0
            history = load_history(shuffle, batch, customer, test.seasons, rows, _SEED)
            for permutation in range(test.permutations):
                if permutation:
                    draw_permutation(shuffle, history, permutation, test.permutations, test.seasons)
                for purchase in range(history.purchases):
                    # The items of no hypothesis have the later rows, and all fall into one spare cell.
                    cell = cell_index(shuffle.item_keys[purchase], shuffle.basket_keys[purchase])
                    present[min(cell, cells)] |= bit(permutation)
            _add_hypotheses(index.patterns, test, batch.times[first:stop], (rows, weight), buffers, totals)
            rows = history.rows
        clear_rows(shuffle, rows)


@lean_step
def _list_possible(index: _HypothesisIndex, rows: int, buffers: _TestBuffers) -> int:
    patterns, shuffle, count = index.patterns, buffers.shuffle, 0
    for window in range(len(index.starts)):
        starts = index.starts[window]
        for item in shuffle.items[:rows]:
            number = np.uint32(index.numbers[np.uint32(item)])
            for at in range(np.uint64(starts[number]), np.uint64(starts[number + np.uint32(1)])):
                hypothesis, missing = np.uint64(index.by_first[at]), 0
                start = patterns.item_starts[np.uint64(patterns.basket_starts[hypothesis])]
                stop = patterns.item_starts[np.uint64(patterns.basket_starts[hypothesis + np.uint64(1)])]
                while start + 1 < stop:
                    start += 1
                    missing |= shuffle.rows[np.uint32(patterns.items[np.uint64(start)])]
                buffers.possible[np.uint64(count)] = hypothesis
                count += missing >= 0
        buffers.possible_starts[window + 1] = count
    return count


@lean_step
def _add_hypotheses(
    patterns: CodedPatterns,
    test: PermutationTest,
    times: Int64s,
    customer: tuple[int, int],
    buffers: _TestBuffers,
    totals: Floats,
) -> None:
    (rows, weight), (basket_starts, item_starts, items) = customer, patterns
    # The customers that one stands for share its permutations, and so the error in their mean.
    weights = float(weight), float(weight + weight * (weight - 1) // test.permutations)
    for window in range(len(test.windows)):
        possible = buffers.possible[buffers.possible_starts[window] : buffers.possible_starts[window + 1]]
        if not len(possible):
            continue
        gaps = with_max_gap(test.gaps, test.windows[window])
        open_window(buffers.masks, rows, times, gaps)
        for hypothesis in possible:
            starts = item_starts[basket_starts[hypothesis] : basket_starts[hypothesis + 1] + 1]
            if starts[-1] - starts[0] == 2:
                matched = match_pair(buffers.masks, items[starts[0]], items[starts[1]], len(times))
            else:
                matched = match_journey(buffers.masks, (starts, items), times, gaps, test.permutations)
            forward, reverse, first_fixed, last_fixed = matched
            sums = totals[np.uint64(hypothesis)]
            _add_scores(sums[FORWARD], forward, NONE, test.permutations, weights)
            _add_scores(sums[REVERSED], forward & ~reverse, reverse & ~forward, test.permutations, weights)
            _add_scores(sums[FIRST_FIXED], first_fixed, NONE, test.permutations, weights)
            _add_scores(sums[LAST_FIXED], last_fixed, NONE, test.permutations, weights)


@lean_step
def _add_scores(
    totals: Floats, positive: Any, negative: Any, permutations: int, weights: tuple[float, float]
) -> None:
    """Add to the fields of a `ScoreSums`. The second weight is for the variance."""
    positives, negatives, weight = bit_count(positive), bit_count(negative), weights[0]
    mean, square = positives - negatives, positives + negatives
    totals[0] += weight * np.int64(positive & bit(0))
    totals[1] += weight * np.int64(negative & bit(0))
    totals[2] += weight * positives
    totals[3] += weight * negatives
    totals[4] += weights[1] * (square * permutations - mean * mean)
    totals[5] += weight * mean * (permutations * permutations - 3 * square * permutations + 2 * mean * mean)
