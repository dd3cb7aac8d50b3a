"""Pattern tables as DataFrames."""

import gc

import pyarrow as pa
import pytest

from seqmine.dataframes import to_frame

ROWS = [
    {"pattern": [["a"], ["b", "c"]], "count": 3, "labels": [["A"], ["B", "C"]]},
    {"pattern": [["c"], ["a"]], "count": 2, "labels": [["C"], ["A"]]},
    {"pattern": [["d"]], "count": 1, "labels": [["D"]]},
]


@pytest.mark.parametrize("start", range(len(ROWS) * 2 + 1))
def test_a_slice_of_several_chunks_keeps_its_rows_and_columns(start):
    table = pa.concat_tables([pa.Table.from_pylist(ROWS)] * 2).slice(start)
    frame = to_frame(table)
    assert frame.to_dict("records") == table.to_pylist()
    assert list(frame.columns) == table.column_names
    assert gc.isenabled()
