"""Pattern tables as text, for people and spreadsheets. All of it is vectorised, and none imports pandas."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.execution.resources import ONE_THREAD, Resources
from seqmine.kernels.arrays import from_arrow, letters_of, starts_of, to_arrow, to_lists, to_texts
from seqmine.sequences.model import Items

Column: TypeAlias = pa.Array | pa.ChunkedArray


def pattern_text(patterns: Column, items: Items | None = None) -> pa.Array:
    """Each pattern as `tent > fuel, stove`: by labels where `items` has them, and otherwise by ids.

    A name that holds a separator is put in double quotes, with its own quotes doubled.

    >>> pattern_text(pa.array([[["tent"], ["fuel", "pot, large"]]])).to_pylist()
    ['tent > fuel, "pot, large"']
    """
    baskets = pc.list_flatten(patterns)
    names = _whole(pc.list_flatten(baskets)).cast(pa.string())
    letters = letters_of(names).tobytes()
    if (items is not None and items.labels is not None) or any(sign in letters for sign in b'",>'):
        distinct = names.dictionary_encode()
        names = _quoted(_labels(distinct.dictionary, items)).take(distinct.indices)
    return joined(joined(names, baskets, ", "), patterns, " > ")


def with_text(table: pa.Table, items: Items, resources: Resources = ONE_THREAD) -> pa.Table:
    """A pattern table with a last column `text`, each pattern as a person writes it."""
    texts = resources.map(lambda chunk: pattern_text(chunk, items), table["pattern"].chunks)
    return table.append_column("text", pa.chunked_array(texts, pa.string()))


def relabel(patterns: Column, items: Items) -> pa.Array:
    """The patterns with labels for ids. An id that `items` doesn't know stays as it is."""
    baskets = pc.list_flatten(patterns)
    return _regroup(_regroup(_labels(_whole(pc.list_flatten(baskets)), items), baskets), patterns)


def joined(texts: pa.Array, like: Column, separator: str) -> pa.Array:
    """The texts, joined in groups as long as the lists of `like`."""
    return pc.binary_join(_regroup(texts, like), to_texts([separator])[0])


def _spreadsheet_safe(texts: Column) -> Column:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> _spreadsheet_safe(pa.array(["=1+1", "a=b"])).to_pylist()
    ["'=1+1", 'a=b']
    """
    first = pc.utf8_slice_codeunits(texts, 0, 1)
    risky = pc.is_in(first, value_set=to_texts("=+-@\t\r\n"))
    if not pc.any(risky).as_py():
        return texts
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def flat_table(table: pa.Table) -> pa.Table:
    """The table with its lists as text."""
    return pa.Table.from_arrays([_flat(column) for column in table], table.column_names)


def spreadsheet_cells(table: pa.Table) -> pa.Table:
    """The flat table, with no cell or heading that a spreadsheet would run."""
    columns = [_spreadsheet_safe(column) if _is_text(column.type) else column for column in flat_table(table)]
    return pa.Table.from_arrays(columns, _spreadsheet_safe(to_texts(table.column_names)).to_pylist())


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
    return joined(pc.coalesce(values, to_texts([""])[0]), column, "; ")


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
    return to_lists(starts_of(from_arrow(lengths, np.int64)), values)


def _whole(column: Column) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
