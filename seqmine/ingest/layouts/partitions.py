"""Columns that are kept in folders' names, as in `order_date=2024-01-15/part-0.parquet`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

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
        # Another column stands in for each added one, so that the request's places hold.
        stand_in = next((column for column in request.columns if column < width), 0)
        inner = [column if column < width else stand_in for column in request.columns]
        is_own = {place for place, column in enumerate(request.columns) if column < width}
        narrowed = request._replace(
            columns=inner,
            least_fields=min(request.least_fields, width),
            item=request.item if request.item in is_own else None,
            ids=tuple(place for place in request.ids if place in is_own),
        )
        for batch in table.read(narrowed, log):
            first = to_arrow(np.zeros(len(batch.lines), np.int32))
            columns = [
                cells
                if column < width
                else pa.DictionaryArray.from_arrays(first, to_texts([values[column - width]]))
                for column, cells in zip(request.columns, batch.columns, strict=True)
            ]
            yield batch._replace(columns=columns)

    example = [*table.example, *[None] * width][:width] + values if table.example else ()
    return replace(
        table, columns=[*table.columns, *added], example=example, read=read, minor=table.minor.union(added)
    )
