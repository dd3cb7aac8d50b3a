"""Generated customers as a table, or streamed to a file."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from seqmine.atomic_write import replacing
from seqmine.errors import InputError
from seqmine.export import check_output, spmf_header
from seqmine.generate.purchases import CustomerModel, Purchases, spmf_lines
from seqmine.generate.quest import Quest
from seqmine.generate.shop import Shop
from seqmine.settings.generating import Generating

_ROWS_PER_BLOCK = 500_000
_BLOCKS_AHEAD = 3
PLAIN_CSV = pyarrow.csv.WriteOptions(quoting_style="none", include_header=False)
"""No generated text needs quotes, and Arrow would quote the header."""


def generate_table(**options: Any) -> pa.Table:
    """Synthetic transactions in memory. The options are those of `seqmine generate`.

    >>> generate_table(model="quest", customers=3).column_names
    ['customer_id', 'time', 'item']
    """
    settings = Generating.parse(options)
    return pa.concat_tables(table for _, table in _blocks(_model(settings), settings))


def generate_file(output: str | Path, *, overwrite: bool = False, **options: Any) -> int:
    """Write synthetic transactions to a .parquet, .csv or .spmf file, and return the number of rows."""
    settings, path = Generating.parse(options), check_output(output, (".parquet", ".csv", ".spmf"))
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    model, suffix = _model(settings), path.suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".spmf":
            return _write_spmf(temporary, _blocks(model, settings), model.item_names)
        return _write_rows(temporary, _blocks(model, settings), suffix)


def _model(settings: Generating) -> CustomerModel:
    return (
        Shop(settings) if settings.model == "shop" else Quest(settings, np.random.default_rng(settings.seed))
    )


def _blocks(model: CustomerModel, settings: Generating) -> Iterator[tuple[Purchases, pa.Table]]:
    """Each block has a random stream of its own, so a few can be drawn while one is written."""
    size = max(1, int(_ROWS_PER_BLOCK / (settings.baskets * settings.basket_size)))
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        drawing = []
        for first in range(1, settings.customers + 1, size):
            random = np.random.default_rng([settings.seed, first])
            drawing.append(pool.submit(model.draw, first, min(size, settings.customers + 1 - first), random))
            if len(drawing) > _BLOCKS_AHEAD:
                yield drawing.pop(0).result()
        yield from (block.result() for block in drawing)


def _write_spmf(path: Path, blocks: Iterator[tuple[Purchases, pa.Table]], names: list[str]) -> int:
    rows = 0
    with path.open("wb") as file:
        if names:
            file.write(spmf_header(names))
        for purchases, table in blocks:
            file.write(spmf_lines(purchases))
            rows += len(table)
    return rows


def _write_rows(path: Path, blocks: Iterator[tuple[Purchases, pa.Table]], suffix: str) -> int:
    tables = (table for _, table in blocks)
    first, rows = next(tables), 0
    with (
        path.open("wb") as file,
        pyarrow.csv.CSVWriter(file, first.schema, write_options=PLAIN_CSV)
        if suffix == ".csv"
        else pq.ParquetWriter(file, first.schema) as writer,
    ):
        if suffix == ".csv":
            file.write(f"{','.join(first.column_names)}\n".encode())
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows
