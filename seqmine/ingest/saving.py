"""Frames and pipes as private files, since a flow takes only the names of its inputs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from seqmine.errors import InputError
from seqmine.execution.scratch import Scratch
from seqmine.ingest.formats.table import about
from seqmine.ingest.load import are_paths, is_table, plain_source
from seqmine.settings import Settings


@contextmanager
def saved_inputs(source: object, settings: Settings) -> Iterator[Settings]:
    """The settings with `source` as their inputs, if there is one, and with files for any frame or pipes."""
    source = plain_source(settings.inputs if source is None else source, settings)
    with Scratch() as scratch:
        if isinstance(source, list | tuple) and are_paths(source):
            names = [os.fspath(name) for name in source]
            names = [_save_pipe(name, scratch.path) if _is_pipe(name) else name for name in names]
        elif is_table(source):
            names = [_save_frame(source, scratch.path)]
        else:
            raise InputError(
                "A run reads files and tables. Give a list of customers to seqmine.mine instead."
            )
        yield Settings.overlay({"inputs": names}, settings.given())


def _save_frame(source: object, folder: Path) -> str:
    """The path of a Parquet file with the same columns."""
    import pyarrow.parquet as pq

    from seqmine.ingest.joins.lookup import plain_batches
    from seqmine.ingest.reading import frame_table

    with about("The table"):
        batches = plain_batches(frame_table(source))
        if (first := next(batches, None)) is None:
            raise InputError("it has no rows.")
        with pq.ParquetWriter(path := folder / "table.parquet", first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch)
    return str(path)


def _is_pipe(name: str) -> bool:
    return name == "-" or (os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name))


def _save_pipe(name: str, folder: Path) -> str:
    source = Path("/dev/stdin" if name == "-" else name)
    with source.open("rb") as pipe, (folder / source.name).open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return str(folder / source.name)
