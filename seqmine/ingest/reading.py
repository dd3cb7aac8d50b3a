"""Any supported file or frame as a table, whatever its columns."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.formats.arrow import pandas_table, stream_table
from seqmine.ingest.formats.detection import read_tables, share_of_table
from seqmine.ingest.formats.table import (
    WHOLE,
    ReadLog,
    Request,
    Share,
    Table,
    about,
    unreadable_error,
)
from seqmine.ingest.layouts.partitions import with_partitions
from seqmine.ingest.sources.data_names import partitions_of
from seqmine.ingest.sources.files import InputFile, find_file
from seqmine.ingest.values.text import as_names, coded_text
from seqmine.kernels.arrays import to_texts
from seqmine.settings import Compute, Parsing


def frame_table(source: object) -> Table:
    """A DataFrame, a dictionary of columns, a list of records, or an Arrow stream."""
    if isinstance(source, dict | list | tuple):
        import pandas

        try:
            source = pandas.DataFrame(source, dtype=object)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"It is not a table: {error}.") from None
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return pandas_table(source)
    if hasattr(source, "__arrow_c_stream__"):
        return stream_table(source)
    raise InputError(
        f"its type is {type(source).__name__}. Give a path, a list of paths, a DataFrame, an Arrow stream, "
        "or a list of customers, each a list of baskets."
    )


def read_file(
    file: InputFile,
    settings: Parsing,
    use: Callable[[Table], None],
    work: Path | None = None,
    resources: Resources | None = None,
    share: Share = WHOLE,
) -> None:
    def use_whole(table: Table) -> None:
        use(with_partitions(table, partitions_of(file.location) | partitions_of(table.member)))

    with file.on_disk(work) as path, about(file.name):
        if share == WHOLE:
            read_tables(path, settings, use_whole, work, resources or Resources.of(Compute()))
        else:
            use_whole(share_of_table(path, settings, share))


def read_table(source: object, settings: Parsing | None = None) -> pa.Table:
    """Every column as text, cleaned as ids are. A blank is the empty text, and empty rows are left out."""
    tables: list[pa.Table] = []

    def use(table: Table) -> None:
        if tables:
            raise InputError("the archive holds several tables, and one is needed.")
        tables.append(_as_text(table))

    if isinstance(source, str | os.PathLike | InputFile):
        read_file(source if isinstance(source, InputFile) else find_file(source), settings or Parsing(), use)
    else:
        use(frame_table(source))
    return tables[0]


def _as_text(table: Table) -> pa.Table:
    log, blank = ReadLog(), to_texts([""])[0]
    schema = pa.schema([(name, pa.string()) for name in table.columns])
    batches = []
    for batch in table.read(Request(list(range(len(table.columns))), 1), log):
        columns = [_text_column(column) for column in batch.columns]
        rows = pa.record_batch([column.fill_null(blank) for column in columns], schema=schema)
        batches.append(rows.filter(pc.coalesce(*columns).is_valid()))
    if log.unreadable:
        raise unreadable_error("some rows are unreadable", table.place, log.unreadable)
    for note in log.notes:
        logging.getLogger("seqmine").info(note)
    return pa.Table.from_batches(batches, schema)


def _text_column(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type) or pa.types.is_floating(column.type):
        column = coded_text(column.to_pylist())
    return as_names(column).cast(pa.string())
