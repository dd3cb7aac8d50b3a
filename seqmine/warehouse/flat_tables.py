"""A run's tables as a BI tool wants them: no lists, patterns as text, a row for each step, and waits in days."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import PATTERN, Int64s, from_arrow, groups_of, starts_of, to_arrow, to_texts
from seqmine.sequences.model import DAY_SECONDS, Clock, Items
from seqmine.text.tables import flat_table, pattern_text

_PER_STEP = ("funnel",)
_PER_SEGMENT = "segment_counts"


def flat_tables(tables: Mapping[str, pa.Table], items: Items, clock: Clock) -> dict[str, pa.Table]:
    """Each table, and for one of patterns also NAME_steps and NAME_segments, which join it on `number`."""
    flat = {}
    for name, table in tables.items():
        columns = {column: table[column].combine_chunks() for column in table.column_names}
        columns = dict(_in_days(column, values, clock) for column, values in columns.items())
        if "pattern" in columns and _is_pattern(columns["pattern"]):
            patterns = columns.pop("pattern")
            columns = {"text": pattern_text(patterns, items)} | columns
            of_steps = [each for each, values in columns.items() if _is_list(values) and _is_of_steps(each)]
            flat[f"{name}_steps"] = _steps(patterns, {each: columns.pop(each) for each in of_steps}, items)
        if _PER_SEGMENT in columns and "segments" in tables:
            flat[f"{name}_segments"] = _segments(columns.pop(_PER_SEGMENT), tables["segments"]["segment"])
        # Lists of other patterns, which have rows of their own.
        columns = {
            each: values
            for each, values in columns.items()
            if not _is_list(values) or not _is_list(values.flatten())
        }
        flat[name] = flat_table(pa.table({"number": to_arrow(np.arange(1, len(table) + 1))} | columns))
    return flat


def _in_days(name: str, values: pa.Array, clock: Clock) -> tuple[str, pa.Array]:
    """Waits are published in seconds. Those between plain numbers stay as they are."""
    if not name.startswith("gap_") or clock.kind != "timestamp":
        return name, values
    day = to_arrow(np.array([DAY_SECONDS], np.float64))[0]
    if _is_list(values):
        days = pa.ListArray.from_arrays(values.offsets, pc.divide(values.values, day), mask=values.is_null())
        return f"{name}_days", days
    return f"{name}_days", pc.divide(values, day)


def _steps(patterns: pa.Array, lists: dict[str, pa.Array], items: Items) -> pa.Table:
    """A wait belongs to the step that ends it. `item` is the id, where the step has only one."""
    rows, places = _elements(patterns)
    baskets = patterns.flatten()
    alone = pa.ListArray.from_arrays(to_arrow(np.arange(len(baskets) + 1, dtype=np.int32)), baskets)
    is_single = from_arrow(pc.list_value_length(baskets), np.int32) == 1
    columns = {
        "number": to_arrow(rows + 1),
        "step": to_arrow(places + 1),
        "text": pattern_text(alone, items),
        "item": pc.if_else(to_arrow(is_single), pc.binary_join(baskets, to_texts([""])[0]), None),
    }
    for name, values in lists.items():
        lengths, wanted = _lengths(values), places - (name not in _PER_STEP)
        is_absent = (wanted < 0) | (wanted >= lengths[rows])
        columns[name] = values.flatten().take(pa.array(starts_of(lengths)[rows] + wanted, mask=is_absent))
    return pa.table(columns)


def _segments(counts: pa.Array, names: pa.ChunkedArray) -> pa.Table:
    rows, places = _elements(counts)
    return pa.table(
        {"number": to_arrow(rows + 1), "segment": names.take(to_arrow(places)), "count": counts.flatten()}
    )


def _elements(lists: pa.Array) -> tuple[Int64s, Int64s]:
    """The row of each element, and its place in that row's list."""
    starts = starts_of(_lengths(lists))
    rows = groups_of(starts).astype(np.int64)
    return rows, np.arange(len(rows)) - starts[rows]


def _lengths(lists: pa.Array) -> Int64s:
    return from_arrow(pc.list_value_length(lists).fill_null(0), np.int64)


def _is_of_steps(name: str) -> bool:
    return name in _PER_STEP or name.startswith("gap_")


def _is_pattern(values: pa.Array) -> bool:
    return bool(values.type == PATTERN)


def _is_list(values: pa.Array) -> bool:
    return bool(pa.types.is_list(values.type))
