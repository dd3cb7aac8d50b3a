"""Result tables as pandas DataFrames."""

import gc
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import from_arrow, starts_of

_PATTERN = pa.list_(pa.list_(pa.string()))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Each pattern is a list of lists.

    >>> to_frame(pa.table({"pattern": [[["a"], ["b", "c"]]], "count": [2]})).to_dict("records")
    [{'pattern': [['a'], ['b', 'c']], 'count': 2}]
    """
    nested = [field.name for field in table.schema if field.type == _PATTERN]
    frame: pd.DataFrame = table.drop_columns(nested).to_pandas()
    # The collector would visit the millions of new lists again and again, for most of the time taken.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for name in nested:
            frame[name] = np.fromiter(_lists(table[name]), object, len(table))
    finally:
        if collecting:
            gc.enable()
    return frame.reindex(columns=table.column_names)


def _lists(column: pa.ChunkedArray) -> list[Any]:
    """Like `to_pylist`, for lists without nulls. Equal texts share one object."""
    if not pa.types.is_list(column.type):
        distinct = pc.dictionary_encode(column).combine_chunks()
        texts = np.array(distinct.dictionary.to_pylist(), object)
        return list(texts[from_arrow(distinct.indices, np.int32)].tolist())
    values = _lists(pc.list_flatten(column))
    starts = starts_of(from_arrow(pc.list_value_length(column), np.int64)).tolist()
    return [values[start:stop] for start, stop in pairwise(starts)]
