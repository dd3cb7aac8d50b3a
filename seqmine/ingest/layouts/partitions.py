"""Columns that are kept in folders' names, as in `order_date=2024-01-15/part-0.parquet`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from seqmine.ingest.added_columns import own_request, with_added
from seqmine.ingest.columns import matching
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table
from seqmine.kernels.arrays import to_arrow, to_texts


def with_partitions(table: Table, partitions: dict[str, str]) -> Table:
    """A column that the file has itself stays as it is."""
    added = {name: value for name, value in partitions.items() if not matching(table.columns, name)}
    if not added:
        return table
    width, values = len(table.columns), [*added.values()]

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        stand_in = next((column for column in request.columns if column < width), 0)
        for batch in table.read(own_request(request, width, stand_in), log):
            first = to_arrow(np.zeros(len(batch.lines), np.int32))
            columns = [
                cells
                if column < width
                else pa.DictionaryArray.from_arrays(first, to_texts([values[column - width]]))
                for column, cells in zip(request.columns, batch.columns, strict=True)
            ]
            yield batch._replace(columns=columns)

    return with_added(table, added, read)
