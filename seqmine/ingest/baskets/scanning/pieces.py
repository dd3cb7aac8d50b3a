"""The clean rows of any number of files as one view."""

import glob
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.ingest.sql import Database, literal
from seqmine.kernels.arrays import to_arrow


class Piece(NamedTuple):
    """Some of one file's rows."""

    file: int
    rows: pa.Table | str
    """In memory, or the path of a Parquet file."""
    kind: int
    """The same for pieces with one schema, if both or neither are in memory."""
    columns: str
    """The SQL that turns its columns into those that all pieces share."""


def show_pieces(database: Database, pieces: Sequence[Piece], shown: Collection[int] | None = None) -> str:
    """Make the view `stored`, of all the pieces or those at the places `shown`. Gives the SQL that did.

    Ids that are numbers in one piece and text in another become text, whichever are shown.
    """
    selects = []
    for kind, example in {piece.kind: piece for piece in pieces}.items():
        own = [
            piece
            for place, piece in enumerate(pieces)
            if piece.kind == kind and (shown is None or place in shown)
        ]
        source = _source(database, own or [example], f"rows_{kind}")
        selects.append(f"SELECT {example.columns} FROM {source} {'' if own else 'WHERE false'}")
    database.execute(statement := f"CREATE OR REPLACE VIEW stored AS {' UNION ALL '.join(selects)}")
    return statement


def parquet(paths: Iterable[Path | str]) -> str:
    """The SQL that reads these files, whatever their names."""
    return f"read_parquet([{', '.join(literal(glob.escape(str(path))) for path in paths)}], hive_partitioning = false)"


def _source(database: Database, pieces: list[Piece], name: str) -> str:
    """Pieces of one schema, with their file's number."""
    files, held = [piece.file for piece in pieces], [p.rows for p in pieces if not isinstance(p.rows, str)]
    if not held:
        source, place = parquet(piece.rows for piece in pieces), "file_index::INTEGER"
    else:
        source, place = name, "place"
        if len(held) > 1:
            places = (to_arrow(np.full(len(rows), place, np.int32)) for place, rows in enumerate(held))
            held = [rows.append_column("place", own) for rows, own in zip(held, places, strict=True)]
        database.register(source, pa.concat_tables(held))
    file = f"{files}[{place} + 1]" if len(set(files)) > 1 else files[0]
    return f"(SELECT *, {file} AS file FROM {source})"
