"""Repeats: the items that customers have again, and how often."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures.quartiles import gap_columns, quartiles
from seqmine.findings.batches import CustomerBatch
from seqmine.findings.pairs.selection import passing
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.windows import returns_in_days
from seqmine.kernels.arrays import Floats, Int32s, Int64s, from_arrow, to_arrow
from seqmine.kernels.compiling import kernel
from seqmine.matching import count_steps
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import DAY_SECONDS, Clock, GapTicks
from seqmine.sequences.patterns import pairs_of, pattern_column, take_patterns

_DROPPED_BITS = 12
"""Of a gap as a float32, so that few distinct ones are kept. Whole numbers up to 4,096 stay exact."""


def find_repeats(scope: Scope) -> KindResult:
    sequences = scope.sequences
    items = scope.frequent[passing(scope, np.arange(len(scope.frequent)).repeat(2).reshape(-1, 2))]
    patterns = pairs_of(np.column_stack([items, items]))
    buyers, counts = count_steps(sequences, patterns, scope.gaps, scope.workers).reshape(-1, 2).T
    rows = np.lexsort((items, -counts))[: np.count_nonzero(counts >= scope.floor)]
    items, buyers, counts = items[rows], buyers[rows], counts[rows]
    figures = {
        "count": counts,
        "support": counts / sequences.customers,
        "buyers": buyers,
        "repeat_rate": counts / buyers,
        **gap_columns(_gap_quartiles(scope, items)),
    }
    columns = {name: to_arrow(column) for name, column in figures.items()}
    return KindResult(
        pa.table({"pattern": pattern_column(take_patterns(patterns, rows), sequences.items), **columns})
    )


def _gap_quartiles(scope: Scope, items: Int32s) -> Floats:
    """(3, items) Of all the gaps between a customer's consecutive purchases of each, in seconds or the data's unit.

    Where customers come back in days, the gaps are between the days of purchase.
    """
    clock, rows = scope.sequences.clock, np.full(len(scope.rows), -1, np.int32)
    rows[items] = np.arange(len(items))
    in_days = returns_in_days(clock, scope.profile)
    gaps = scope.gaps._replace(max_gap=scope.windows[-1].ticks)
    keys, weights = scope.batches.concatenate(partial(_count_gaps, rows, gaps, clock, in_days)).T
    keys, weights = _add_up(keys, weights).T
    values = (keys.astype(np.uint32) << _DROPPED_BITS).view(np.float32).astype(np.float64)
    starts = np.searchsorted(keys >> 32 - _DROPPED_BITS, np.arange(len(items) + 1))
    unit = DAY_SECONDS if in_days else 1 if clock.kind == "timestamp" else 1 / clock.ticks_per_unit
    return quartiles(values, starts, weights.copy()) * unit


def _count_gaps(rows: Int32s, gaps: GapTicks, clock: Clock, in_days: bool, batch: CustomerBatch) -> Int64s:
    """(distinct, 2) A key made of a row and a gap, and how often it occurs."""
    times = batch.times[batch.basket_starts[0] : batch.basket_starts[-1]]
    if in_days:
        local = pc.local_timestamp(clock.to_arrow(times)).cast(pa.date32())
        times = from_arrow(local.view(pa.int32()), np.int64)
    item_rows, lengths, weights = _list_gaps(rows, gaps, times, batch)
    lengths = lengths / (clock.ticks_per_unit if clock.kind == "timestamp" and not in_days else 1)
    rounded = lengths.astype(np.float32).view(np.uint32) + (1 << _DROPPED_BITS - 1) >> _DROPPED_BITS
    return _add_up(item_rows << 32 - _DROPPED_BITS | rounded, weights)


def _add_up(keys: Int64s, weights: Int64s) -> Int64s:
    distinct, numbers = np.unique(keys, return_inverse=True)
    return np.stack([distinct, np.bincount(numbers, weights).astype(np.int64)], 1)


@kernel
def _list_gaps(rows: Int32s, gaps: GapTicks, times: Int64s, batch: CustomerBatch) -> Int64s:
    """(3, gaps) Each one's row, its length by `times`, which are those of the batch's own baskets, and its weight."""
    first, stop = batch.basket_starts[0], batch.basket_starts[-1]
    found, size = np.empty((3, batch.item_starts[stop] - batch.item_starts[first]), np.int64), 0
    latest = np.full(len(rows), -1)
    for customer in range(len(batch.tested)):
        if not batch.tested[customer]:
            continue
        for basket in range(batch.basket_starts[customer], batch.basket_starts[customer + 1]):
            for item in batch.items[batch.item_starts[basket] : batch.item_starts[basket + 1]]:
                earlier = latest[item]
                if rows[item] >= 0 and earlier >= batch.basket_starts[customer]:
                    if is_too_soon(batch.times, earlier, basket, gaps):
                        continue
                    length = times[basket - first] - times[earlier - first]
                    found[0, size], found[1, size], found[2, size] = (
                        rows[item],
                        length,
                        batch.tested[customer],
                    )
                    size += length > 0 and not is_too_late(batch.times, earlier, basket, gaps)
                latest[item] = basket
    return found[:, :size]
