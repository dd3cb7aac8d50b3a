"""Typed columns: Parquet and Arrow files, DataFrames, and anything that exports an Arrow stream."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.errors import InputError
from seqmine.ingest.formats.table import BATCH_ROWS, Batch, ReadLog, Request, Table
from seqmine.ingest.values.text import cell_text, coded_text, numbers_of, trimmed
from seqmine.kernels.arrays import to_arrow

_READ_BUFFER = 1 << 20


def parquet_table(path: Path) -> Table:
    with _refusing_damaged("Parquet"), pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        may_be_clock = [field.name for field in schema if _may_be_clock(field)]
        first = next(file.iter_batches(1, columns=may_be_clock), None) if may_be_clock else None
        cells = first.to_pylist()[0] if first else {}
        example = [*map(cells.get, schema.names)] if file.metadata.num_rows else []

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        names = [schema.names[column] for column in request.columns]
        with (
            _refusing_damaged("Parquet"),
            pq.ParquetFile(path, pre_buffer=False, buffer_size=_READ_BUFFER) as file,
        ):
            batches = file.iter_batches(BATCH_ROWS, columns=list(dict.fromkeys(names)))
            yield from _numbered(([batch[name] for name in names] for batch in batches), request, log)

    return Table([trimmed(name) for name in schema.names], example, read)


def arrow_file_table(path: Path) -> Table:
    with _refusing_damaged("Arrow"):
        file = pa.ipc.open_file(pa.memory_map(str(path)))
        batches = (file.get_batch(number) for number in range(file.num_record_batches))
        return stream_table(pa.RecordBatchReader.from_batches(file.schema, batches))


def stream_table(source: Any) -> Table:
    with _refusing_damaged("Arrow"):
        reader = pa.RecordBatchReader.from_stream(source)
        batches = (batch for batch in reader if len(batch))
        first = next(batches, None)

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        with _refusing_damaged("Arrow"):
            slices = (
                batch.slice(start, BATCH_ROWS).select(request.columns).columns
                for batch in chain([first] if first else [], batches)
                for start in range(0, len(batch), BATCH_ROWS)
            )
            yield from _numbered(slices, request, log)

    fields = enumerate(reader.schema if first else ())
    example = [first[place][0].as_py() if first and _may_be_clock(field) else None for place, field in fields]
    return Table([trimmed(name) for name in reader.schema.names], example, read)


def pandas_table(frame: Any) -> Table:
    """An index of dates, and any named level, count as columns. Only those that are used are converted."""
    if frame.index.names == [None] and frame.index.inferred_type in ("datetime64", "date", "period"):
        frame = frame.rename_axis("index date")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [frame.iloc[:, place] for place in range(frame.shape[1])]
    series += [frame.index.get_level_values(name).to_series() for name in levels]

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        columns = [
            _converted(series[column], request.writer(place)) for place, column in enumerate(request.columns)
        ]
        table = pa.table(columns, names=[str(place) for place in range(len(columns))])
        return _numbered((batch.columns for batch in table.to_batches(BATCH_ROWS)), request, log)

    example = [column.iloc[0] for column in series] if len(frame) else []
    return Table([trimmed(str(name)) for name in [*frame.columns, *levels]], example, read)


def _converted(series: Any, write: Callable[[object], str]) -> pa.Array | pa.ChunkedArray:
    """Python objects of mixed types become text: Arrow would bend them all to the type of the first."""
    from pandas.api.types import infer_dtype

    kind = infer_dtype(series)
    if kind == "period":
        series = series.dt.to_timestamp()
    elif kind == "categorical" and infer_dtype(series.cat.categories).startswith("mixed"):
        return _converted(series.astype(object), write)
    present = series.dropna() if kind == "mixed" else ()
    if len(present) and all(
        isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in present
    ):
        cells = zip(series, series.isna(), strict=True)
        return pa.array([[] if missing else [*map(cell_text, cell)] for cell, missing in cells])
    if series.dtype != object or kind in ("string", "bytes", "date"):
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(series, from_pandas=True)
    return coded_text(series.astype(object).where(series.notna(), None).tolist(), write)


def _numbered(batches: Iterable[list[pa.Array]], request: Request, log: ReadLog) -> Iterator[Batch]:
    """Number the rows. A list of items becomes a row for each."""
    start = 1
    for batch in batches:
        columns = [*map(_without_views, batch)]
        lines = np.arange(start, start + len(columns[0]))
        start += len(lines)
        if request.item is not None and hasattr(items := columns[request.item], "value_lengths"):
            lengths = numbers_of(items.value_lengths(), np.int64)
            log.set_aside["no item"] += int(np.count_nonzero(lengths == 0))
            rows = np.repeat(np.arange(len(items)), lengths)
            columns = [
                _without_views(items.flatten()) if each is items else each.take(to_arrow(rows))
                for each in columns
            ]
            lines = lines[rows]
        yield Batch(columns, lines)


def _without_views(column: pa.Array) -> pa.Array:
    """Polars exports text as views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(column.type) and column.dictionary.type == pa.string_view():
        return pa.DictionaryArray.from_arrays(column.indices, _without_views(column.dictionary))
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _may_be_clock(field: pa.Field) -> bool:
    """A timestamp is none, and showing one would import pandas."""
    named = "time" in field.name.lower() and not pa.types.is_temporal(field.type)
    return bool(pa.types.is_time(field.type) or (named and not pa.types.is_nested(field.type)))


@contextmanager
def _refusing_damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(f"it cannot be read as {kind}, and may be damaged or cut short: {error}") from None
