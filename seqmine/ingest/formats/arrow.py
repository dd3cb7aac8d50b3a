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
from seqmine.ingest.formats.table import (
    BATCH_ROWS,
    SAMPLED_ROWS,
    WHOLE,
    Batch,
    ReadLog,
    Request,
    Share,
    Table,
    is_list,
)
from seqmine.ingest.values.text import COLLECTIONS, cell_text, coded_text, trimmed

_READ_BUFFER = 1 << 20


def parquet_table(path: Path, share: Share = WHOLE) -> Table:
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
            for before, groups in _runs_of_row_groups(file.metadata):
                if request.is_sample or share.holds(before / max(file.metadata.num_rows, 1)):
                    batches = file.iter_batches(request.batch_rows, groups, list(dict.fromkeys(names)))
                    yield from _numbered(
                        ([batch[name] for name in names] for batch in batches), request, before
                    )

    return Table([trimmed(name) for name in schema.names], example, read, is_share=share != WHOLE)


def _runs_of_row_groups(metadata: pq.FileMetaData) -> Iterator[tuple[int, list[int]]]:
    """Runs of at least a batch, each after the number of rows before it."""
    before, rows, groups = 0, 0, []
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= BATCH_ROWS or group == metadata.num_row_groups - 1:
            yield before, groups
            before, rows, groups = before + rows, 0, []


def arrow_file_table(path: Path) -> Table:
    with _refusing_damaged("Arrow"):
        file = pa.ipc.open_file(pa.memory_map(str(path)))
        batches = (file.get_batch(number) for number in range(file.num_record_batches))
        return stream_table(pa.RecordBatchReader.from_batches(file.schema, batches))


def arrow_stream_table(path: Path) -> Table:
    with _refusing_damaged("Arrow"):
        return stream_table(pa.ipc.open_stream(pa.memory_map(str(path))))


def stream_table(source: Any) -> Table:
    with _refusing_damaged("Arrow"):
        reader = pa.RecordBatchReader.from_stream(source)
        batches = (batch for batch in reader if len(batch))
        kept, rows = [], 0
        while rows < SAMPLED_ROWS and (batch := next(batches, None)):
            kept.append(batch)
            rows += len(batch)
        first = pa.Table.from_batches(kept).combine_chunks().to_batches()[0] if kept else None

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        with _refusing_damaged("Arrow"):
            slices = (
                batch.slice(start, BATCH_ROWS).select(request.columns).columns
                for batch in chain([first] if first else [], batches)
                for start in range(0, len(batch), BATCH_ROWS)
            )
            yield from _numbered(slices, request)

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
        rows = slice(SAMPLED_ROWS if request.is_sample else None)
        columns = [
            _converted(series[column].iloc[rows], request.writer(place))
            for place, column in enumerate(request.columns)
        ]
        table = pa.table(columns, names=[str(place) for place in range(len(columns))])
        return _numbered((batch.columns for batch in table.to_batches(BATCH_ROWS)), request)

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
    if len(present) and all(isinstance(cell, COLLECTIONS) for cell in present):
        cells = zip(series, series.isna(), strict=True)
        lists: list[Any] = [[] if missing else _as_texts(cell) for cell, missing in cells]
        if any(isinstance(element, list) for cell in lists for element in cell):
            lists = [[each if isinstance(each, list) else [each] for each in cell] for cell in lists]
        with _refusing_damaged("lists"):
            return pa.array(lists)
    if series.dtype != object or kind in ("string", "bytes", "date"):
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(series, from_pandas=True)
    return coded_text(series.astype(object).where(series.notna(), None).tolist(), write)


def _as_texts(cell: Any) -> Any:
    return [*map(_as_texts, cell)] if isinstance(cell, COLLECTIONS) else cell_text(cell)


def _numbered(batches: Iterable[list[pa.Array]], request: Request, before: int = 0) -> Iterator[Batch]:
    """Number the rows. A list of items becomes a row for each."""
    start = before + 1
    for columns in batches:
        batch = Batch([*map(_without_views, columns)], np.arange(start, start + len(columns[0])))
        start += len(batch.lines)
        if request.item is not None and is_list(items := batch.columns[request.item]):
            batch = batch.explode({request.item: items})
        yield batch


def _without_views(column: pa.Array) -> pa.Array:
    """Polars exports text as views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(column.type) and column.dictionary.type == pa.string_view():
        return pa.DictionaryArray.from_arrays(column.indices, _without_views(column.dictionary))
    if is_list(column) and column.type.value_type == pa.string_view():
        return column.cast(pa.large_list(pa.large_string()))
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
