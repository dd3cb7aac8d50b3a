"""From tested pairs to the rows of a table: filter them, fold near-duplicates, and measure the waits."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.quartiles import gap_columns, quartiles
from seqmine.findings.batches import CustomerBatch
from seqmine.findings.pairs.counting import PairCounts
from seqmine.findings.pairs.order import ItemTimes, list_occurrences
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import (
    Array,
    Bools,
    Floats,
    Int64s,
    starts_of,
    to_arrow,
    to_column,
    to_texts,
    with_nulls,
)
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import pairs_of, pattern_column

SHORTLIST = 10_000
_SAMPLE, _ALL_SAMPLES = 2000, 2_000_000
"""About the most customers on whom one pair, and all together, are measured and compared."""
_SAME_CUSTOMERS = 0.5
_COMPARABLE_SIZE = 0.2
"""A pair is a near-duplicate of a better one that has the first share of its customers, if it has the second share
of that one's number. A far larger pair would cover it by chance."""


class PairSamples(NamedTuple):
    """Customers who have each of some pairs: all of them, or else those whose draw is under the pair's rate."""

    counts: Array
    """(pairs) Before sampling."""
    rates: Floats
    starts: Int64s
    """(pairs + 1)"""
    customers: Floats
    """(occurrences, 2) Their draw, by which they are known in every pair, and their weight."""
    waits: Floats
    """(3, pairs) Quartiles, in seconds or the data's own unit."""
    values: Floats
    """(pairs) The median that was spent on the second item; NaN if unknown."""


def passing(scope: Scope, pairs: Int64s) -> Bools:
    """Which pairs of rows the pattern filters keep."""
    filters = scope.filters
    return filters.passing(scope.frequent[pairs], lambda mask: mask) & filters.is_within_limits([[0], [1]])


def shortlist(
    scope: Scope,
    counted: Iterable[list[PairCounts]],
    screen: Callable[[PairCounts], tuple[Int64s, Floats]],
    columns: int = 2,
) -> tuple[Int64s, int]:
    """The rows that `screen` scores highest, and how many ordered pairs were counted. A row begins with its pair.

    The pairs that the filters keep have a list of their own. An item isn't paired with its own catalogue levels.
    """
    rows, scores, total = np.empty((0, columns), np.int64), np.empty(0), 0

    def best() -> Int64s:
        ranked = np.lexsort((rows[:, 0] << 32 | rows[:, 1], -scores))
        ranked = ranked[~scope.sequences.items.are_related(*scope.frequent[rows[ranked, :2].T])]
        passes = passing(scope, rows[ranked, :2])
        return np.concatenate([ranked[passes][:SHORTLIST], ranked[~passes][:SHORTLIST]])

    for blocks in counted:
        total += sum(2 * len(block.rows) for block in blocks)
        screened = scope.workers.resources.map(screen, blocks)
        rows, scores = map(np.concatenate, zip((rows, scores), *screened, strict=True))
        kept = best()
        rows, scores = rows[kept], scores[kept]
    return rows, total


def sample_pairs(
    scope: Scope,
    item_times: Callable[[CustomerBatch], ItemTimes],
    gaps: GapTicks,
    pairs: Int64s,
    counts: Array,
) -> PairSamples:
    size = min(_SAMPLE, _ALL_SAMPLES / max(len(pairs), 1))
    # With weights, the counts don't say how many histories there are to draw from.
    rates = np.ones(len(pairs)) if scope.profile.weighted else np.minimum(1, size / counts)
    found = list_occurrences(scope, item_times, gaps, pairs, rates) if len(pairs) else np.empty((0, 5))
    numbers, _, weights, waits, values = found.T

    def quartiles_of(column: Floats) -> Floats:
        known = ~np.isnan(column)
        starts = starts_of(np.bincount(numbers[known].astype(np.int64), minlength=len(pairs)))
        return quartiles(column[known], starts, weights[known].astype(np.int64))

    return PairSamples(
        counts=counts,
        rates=rates,
        starts=np.searchsorted(numbers, np.arange(len(pairs) + 1)),
        customers=found[:, 1:3],
        waits=quartiles_of(waits) / scope.sequences.clock.ticks_per_unit,
        values=quartiles_of(values)[1],
    )


def fold_pairs(scope: Scope, pairs: Int64s, samples: PairSamples, best_first: Int64s) -> dict[int, list[int]]:
    """Of the pairs numbered in `best_first`, each that is kept, with its near-duplicates.

    Those are its reverse, and the pairs of mostly the same customers that share a first or second item with it or
    with another of them. An item stands for its catalogue levels too.
    """
    codes, folded = scope.frequent[pairs].tolist(), dict[int, list[int]]()
    kept_with: dict[tuple[int, int], list[int]] = defaultdict(list)
    kept_as: dict[tuple[int, int], int] = {}
    sorted_draws: dict[int, Floats] = {}

    def is_covered(own: Floats, kept: int) -> bool:
        (draws, weights), theirs = own.T, sorted_draws[kept]
        shared = weights[theirs[np.searchsorted(theirs, draws)] == draws].sum()
        return bool(shared > 0 and shared >= _SAME_CUSTOMERS * weights[draws < samples.rates[kept]].sum())

    for pair in best_first.tolist():
        (first, second), own = codes[pair], samples.customers[slice(*samples.starts[pair : pair + 2])]
        most = samples.counts[pair] / _COMPARABLE_SIZE
        sharing = dict.fromkeys(
            kept for kept in kept_with[0, first] + kept_with[1, second] if samples.counts[kept] <= most
        )
        kept = next((kept for kept in sharing if is_covered(own, kept)), kept_as.get((second, first), pair))
        if kept == pair:
            folded[pair], kept_as[first, second] = [], pair
            sorted_draws[pair] = np.append(np.sort(own[:, 0]), np.inf)
        else:
            folded[kept].append(pair)
        for step, item in enumerate((first, second) if kept != kept_as.get((second, first)) else ()):
            for relative in scope.relatives.of([item]):
                kept_with[step, relative].append(kept)
    return folded


def pair_table(
    scope: Scope, pairs: Int64s, folded: dict[int, list[int]], figures: dict[str, Array], waits: Floats
) -> pa.Table:
    """A row for each key of `folded`. `figures` and `waits` are for all the pairs. NaN becomes null."""
    rows = np.array(list(folded), np.int64)
    patterns = pattern_column(pairs_of(scope.frequent[pairs]), scope.sequences.items)
    similar = to_column(list(folded.values()), pa.list_(pa.int64()))
    return pa.table(
        {
            "pattern": patterns.take(to_arrow(rows)),
            **{name: _column(values[rows]) for name, values in (figures | gap_columns(waits)).items()},
            "similar": pa.ListArray.from_arrays(similar.offsets, patterns.take(similar.values)),
        }
    )


def _column(values: Array) -> pa.Array:
    if values.dtype.kind == "U":
        return to_texts(values.tolist())
    return with_nulls(to_arrow(values), np.isnan(values))
