"""Pattern tables as text, for people and spreadsheets. All of it is vectorised, and none imports pandas."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from seqmine.arrays import from_arrow, starts_of, to_arrow, to_texts
from seqmine.sequences.model import Items

Column: TypeAlias = pa.Array | pa.ChunkedArray

_BATCH_ROWS = 1 << 16


def pattern_text(patterns: Column, items: Items | None = None) -> pa.Array:
    """Each pattern as `tent > fuel, stove`: by labels where `items` has them, and otherwise by ids.

    A name that holds a separator is put in double quotes, with its own quotes doubled.

    >>> pattern_text(pa.array([[["tent"], ["fuel", "pot, large"]]])).to_pylist()
    ['tent > fuel, "pot, large"']
    """
    baskets = pc.list_flatten(patterns)
    distinct = pc.dictionary_encode(_whole(pc.list_flatten(baskets)))
    names = _quoted(_labels(distinct.dictionary, items)).take(distinct.indices)
    return _join(_regroup(_join(_regroup(names, baskets), ", "), patterns), " > ")


def relabel(patterns: Column, items: Items) -> pa.Array:
    """The patterns with labels for ids. An id that `items` doesn't know stays as it is."""
    baskets = pc.list_flatten(patterns)
    return _regroup(_regroup(_labels(_whole(pc.list_flatten(baskets)), items), baskets), patterns)


def spreadsheet_safe(texts: Column) -> Column:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> spreadsheet_safe(pa.array(["=1+1", "a=b"])).to_pylist()
    ["'=1+1", 'a=b']
    """
    first = pc.utf8_slice_codeunits(texts, 0, 1)
    risky = pc.is_in(first, value_set=to_texts("=+-@\t\r\n"))
    if not pc.any(risky).as_py():
        return texts
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def flat_table(table: pa.Table, items: Items | None = None) -> pa.Table:
    """The table with its lists as text. It gains `labels` where it lacks them and `items` has them."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        columns[name] = _flat(column)
        unlabelled = name == "pattern" and "labels" not in table.column_names
        if unlabelled and items is not None and items.labels is not None:
            columns["labels"] = pattern_text(column, items)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def write_csv(rows: pa.Table | pa.RecordBatchReader, path: str | Path, items: Items | None = None) -> None:
    """Write the flat table in UTF-8, a batch at a time, with no cell that a spreadsheet would run."""
    batches = rows.to_batches(_BATCH_ROWS) if isinstance(rows, pa.Table) else rows
    schema = _cells(pa.Table.from_batches([], rows.schema), items).schema
    with open(path, "wb") as file, csv.CSVWriter(file, schema) as writer:
        for batch in batches:
            writer.write(_cells(pa.Table.from_batches([batch]), items))


def _cells(table: pa.Table, items: Items | None) -> pa.Table:
    flat = flat_table(table, items)
    columns = [spreadsheet_safe(column) if _is_text(column.type) else column for column in flat]
    return pa.Table.from_arrays(columns, spreadsheet_safe(to_texts(flat.column_names)).to_pylist())


def _flat(column: Column) -> Column:
    """Lists of lists of text are patterns. The values of any other list are joined by semicolons."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if not _is_list(column.type):
        return column
    inner = column.type.value_type
    if _is_list(inner) and _is_text(inner.value_type):
        return pattern_text(column)
    values = _flat(_whole(pc.list_flatten(column))).cast(pa.string())
    return _join(_regroup(pc.coalesce(values, to_texts([""])[0]), column), "; ")


def _labels(ids: pa.Array, items: Items | None) -> pa.Array:
    ids = ids.cast(pa.string())
    if items is None or items.labels is None:
        return ids
    return pc.coalesce(items.labels.take(pc.index_in(ids, value_set=items.ids)).cast(pa.string()), ids)


def _quoted(names: pa.Array) -> pa.Array:
    quote, nothing = to_texts(['"', ""])
    wrapped = pc.binary_join_element_wise(quote, pc.replace_substring(names, '"', '""'), quote, nothing)
    return pc.if_else(pc.match_substring_regex(names, '^"|[,>]'), wrapped, names)


def _regroup(values: pa.Array, like: Column) -> pa.Array:
    """The values in lists as long as those of `like`. A null list becomes an empty one."""
    lengths = pc.coalesce(pc.list_value_length(like), to_arrow(np.zeros(1, np.int32))[0])
    starts = starts_of(from_arrow(lengths, np.int64)).astype(np.int32)
    return pa.ListArray.from_arrays(to_arrow(starts), values)


def _join(lists: pa.Array, separator: str) -> pa.Array:
    return pc.binary_join(lists, to_texts([separator])[0])


def _whole(column: Column) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
