"""Direct steps, and the steps around an item, as tables. docs/paths.md describes the columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.quartiles import gap_columns
from seqmine.analysis.paths.counting import Origins, StepCounts, count_neighbours, neighbour_waits
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Bools, Int64s, to_arrow
from seqmine.sequences.model import Items, Sequences
from seqmine.sequences.patterns import CodedPatterns, pairs_of, pattern_column
from seqmine.text.tables import pattern_text


class StepTables(NamedTuple):
    steps: pa.Table
    items: pa.Table
    """The figures of the items that the steps are counted from."""


def direct_steps(
    sequences: Sequences,
    workers: Workers,
    *,
    min_count: int = 1,
    limit: int | None = None,
    kept: Bools | None = None,
) -> StepTables:
    """Each item, then each item of the very next basket: the `limit` commonest. Items not `kept` are passed over."""
    origins = _origins(sequences, [(item, 1) for item in range(len(sequences.items))], kept)
    counts = count_neighbours(sequences, origins, min_count, workers, limit)
    rows = np.lexsort((-counts.times, -counts.customers))[:limit]
    customers, times, starts, ends = counts.totals
    items = np.lexsort((-times, -customers))[: np.count_nonzero(customers >= min_count)]
    columns = {
        "count": customers,
        "times": times,
        "starts": starts,
        "ends": ends,
        "drop_off": ends / np.maximum(times, 1),
    }
    return StepTables(
        steps=pa.table(_step_columns(sequences, origins, counts, rows, workers)),
        items=pa.table(_item_columns(items, sequences.items) | _take(columns, items)),
    )


def steps_around(
    sequences: Sequences,
    anchors: Sequence[tuple[int, int]],
    workers: Workers,
    *,
    min_count: int = 1,
    limit: int | None = None,
    kept: Bools | None = None,
) -> StepTables:
    """For each item and offset, the `limit` commonest items that many baskets after it, or before if negative."""
    origins = _origins(sequences, anchors, kept)
    counts = count_neighbours(sequences, origins, min_count, workers)
    # Keys ascend by origin, and so do the rows.
    numbers, reached = np.divmod(counts.keys, len(sequences.items))
    rows = np.lexsort((-counts.times, -counts.customers, numbers))
    rows = rows[
        np.arange(len(rows)) - np.searchsorted(numbers, numbers) < (len(rows) if limit is None else limit)
    ]
    customers, times, _, ends = counts.totals
    columns = {
        "step": origins.offsets,
        "count": customers,
        "times": times,
        "ends": ends,
        "drop_off": ends / np.maximum(times, 1),
    }
    own = {
        "step": to_arrow(origins.offsets[numbers[rows]]),
        "item": sequences.items.ids.take(to_arrow(reached[rows])),
    }
    return StepTables(
        steps=pa.table(own | _step_columns(sequences, origins, counts, rows, workers)),
        items=pa.table(_item_columns(origins.items, sequences.items) | _take(columns, slice(None))),
    )


def pattern_columns(patterns: CodedPatterns, items: Items) -> dict[str, pa.Array]:
    """`pattern`, by ids, and `text`."""
    column = pattern_column(patterns, items)
    return {"pattern": column, "text": pattern_text(column, items)}


def _origins(sequences: Sequences, anchors: Sequence[tuple[int, int]], kept: Bools | None) -> Origins:
    items, offsets = np.array(anchors, np.int64).reshape(-1, 2).T.copy()
    return Origins(
        items=items, offsets=offsets, kept=np.ones(len(sequences.items), np.bool_) if kept is None else kept
    )


def _step_columns(
    sequences: Sequences, origins: Origins, counts: StepCounts, rows: Int64s, workers: Workers
) -> dict[str, pa.Array]:
    keys, times, occurrences = counts.keys[rows], counts.times[rows], counts.occurrences[rows]
    numbers, reached = np.divmod(keys, len(sequences.items))
    pairs = np.column_stack([origins.items[numbers], reached])
    pairs = np.where(origins.offsets[numbers, None] > 0, pairs, pairs[:, ::-1])
    waits = neighbour_waits(
        sequences, origins, keys, occurrences, bool((times != occurrences).any()), workers
    )
    return pattern_columns(pairs_of(pairs), sequences.items) | {
        "count": to_arrow(counts.customers[rows]),
        "times": to_arrow(times),
        "share": to_arrow(times / counts.totals[1, numbers]),
        **{name: to_arrow(column) for name, column in gap_columns(waits).items()},
    }


def _item_columns(codes: Int64s, items: Items) -> dict[str, pa.Array]:
    return {"item": items.ids.take(to_arrow(codes)), "text": items.names.take(to_arrow(codes))}


def _take(columns: dict[str, Array], rows: Int64s | slice) -> dict[str, pa.Array]:
    return {name: to_arrow(values[rows]) for name, values in columns.items()}
