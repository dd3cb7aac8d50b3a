"""Result tables as pandas DataFrames."""

import gc

import numpy as np
import pandas as pd
import pyarrow as pa

from seqmine.kernels.arrays import PATTERN


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Each pattern is a list of lists, where pandas would make it an array of arrays.

    >>> to_frame(pa.table({"pattern": [[["a"], ["b", "c"]]], "count": [2]})).to_dict("records")
    [{'pattern': [['a'], ['b', 'c']], 'count': 2}]
    """
    nested = [field.name for field in table.schema if field.type == PATTERN]
    frame: pd.DataFrame = table.drop_columns(nested).to_pandas()
    # The collector would visit the millions of new lists again and again, for most of the time taken.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for name in nested:
            frame[name] = np.fromiter(table[name].to_pylist(), object, len(table))
    finally:
        if collecting:
            gc.enable()
    return frame.reindex(columns=table.column_names)
