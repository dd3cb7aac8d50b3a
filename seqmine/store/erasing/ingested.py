"""Erased customers in a file's stored rows: the folder that `ingest/clean_rows.py` describes."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.atomic_write import replacing
from seqmine.ingest.clean_rows import DESCRIPTION, UNREADABLE
from seqmine.ingest.formats.table import LONGEST_QUOTE
from seqmine.kernels.arrays import to_texts
from seqmine.store.erasing.ids import ERASED, Erased

REASON = "erased"
"""Under which the ledger sets their rows aside."""


def rows_by_customer(folder: Path) -> Counter[str]:
    rows = Counter[str]()
    for table in _with_ids(_describe(folder)):
        rows.update(_count(folder, table))
    return rows


def holds_any(folder: Path, erased: Erased) -> bool:
    return any(customer in erased for customer in rows_by_customer(folder)) or any(
        _is_theirs(line, erased) for line in _unreadable(folder).to_pylist()
    )


def take_out(folder: Path, erased: Erased) -> None:
    """Rewrite the folder's files without them. Nobody else may be reading it."""
    description = _describe(folder)
    for table in _with_ids(description):
        if customers := [customer for customer in _count(folder, table) if customer in erased]:
            _take_out_of_table(folder, table, to_texts(customers))
            (folder / DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")
    unreadable = _unreadable(folder)
    lines = unreadable.to_pylist()
    # A line that only seems theirs loses its text and nothing more: it is counted as before.
    if theirs := [line for line in lines if _is_theirs(line, erased)]:
        for line in theirs:
            line.update(reason="unreadable", text=ERASED)
        pq.write_table(pa.Table.from_pylist(lines, unreadable.schema), folder / UNREADABLE)


def _describe(folder: Path) -> dict[str, Any]:
    """An SPMF file has no tables."""
    path = folder / DESCRIPTION
    return dict(json.loads(path.read_bytes())) if path.exists() else {"tables": []}


def _with_ids(description: dict[str, Any]) -> list[dict[str, Any]]:
    """Where customers are only counted from 1, a number is nobody's id."""
    return [table for table in description["tables"] if not table.get("numbered_customers")]


def _batches(folder: Path, table: dict[str, Any], columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Of the table's rows that have these columns, as text."""
    schema = pa.schema([(name, pa.string()) for name in columns])
    for name, own in table["pieces"].items():
        if set(columns) <= set(own):
            with pq.ParquetFile(folder / name) as file:
                yield from (
                    batch.select(columns).cast(schema) for batch in file.iter_batches(columns=columns)
                )


def _count(folder: Path, table: dict[str, Any]) -> Counter[str]:
    rows = Counter[str]()
    for batch in _batches(folder, table, ["customer"]):
        customers, counts = batch["customer"].drop_null().value_counts().flatten()
        rows.update(dict(zip(customers.to_pylist(), counts.to_pylist(), strict=True)))
    return rows


def _own_orders(folder: Path, table: dict[str, Any], customers: pa.Array) -> pa.Array:
    """The order numbers that are these customers' alone."""
    orders: set[str] = set()
    for batch in _batches(folder, table, ["customer", "basket"]):
        orders.update(batch["basket"].filter(pc.is_in(batch["customer"], customers)).drop_null().to_pylist())
    numbers = to_texts(sorted(orders))
    for batch in _batches(folder, table, ["customer", "basket"]):
        shared = batch.filter(pc.is_in(batch["basket"], numbers)).drop_null()
        others = pc.invert(pc.is_in(shared["customer"], customers))
        orders.difference_update(shared["basket"].filter(others).to_pylist())
    return to_texts(sorted(orders))


def _take_out_of_table(folder: Path, table: dict[str, Any], customers: pa.Array) -> None:
    """An export may name the customer only on an order's first line, so the order's other lines go too."""
    orders, lines = _own_orders(folder, table, customers), list[int]()
    for name in table["pieces"]:
        with (
            replacing(folder / name) as draft,
            pq.ParquetFile(folder / name) as file,
            pq.ParquetWriter(draft, file.schema_arrow, write_statistics=False) as writer,
        ):
            for batch in file.iter_batches():
                theirs = pc.is_in(batch["customer"].cast(pa.string()), customers)
                if "basket" in batch.schema.names:
                    theirs = pc.or_(theirs, pc.is_in(batch["basket"].cast(pa.string()), orders))
                lines += batch["line"].filter(theirs).to_pylist()
                writer.write_batch(batch.filter(pc.invert(theirs)))
    table["rows"] -= len(lines)
    table["set_aside"][REASON] = table["set_aside"].get(REASON, 0) + len(lines)
    # The first release's note on an encoding quoted a cell.
    table["notes"] = [re.sub(r", which gives .*(?=\. If)", "", note) for note in table["notes"]]
    # Cells that are kept to show how times and amounts are written do so without their digits too.
    for example in table["times"]["examples"].values():
        example[1] = re.sub(r"\d", "0", example[1]) if example[0] in lines else example[1]
    for marks in ("marks_shown", "marks_assumed"):
        table[marks] = {mark: re.sub(r"\d", "0", text) for mark, text in table[marks].items()}


def _unreadable(folder: Path) -> pa.Table:
    if not (folder / UNREADABLE).exists():
        return pa.table({})
    with pq.ParquetFile(folder / UNREADABLE) as file:
        return file.read()


def _is_theirs(line: dict[str, Any], erased: Erased) -> bool:
    """A line that was cut short may have had the id in the part that is lost."""
    text = line["text"]
    return text != ERASED and (len(text) >= LONGEST_QUOTE or erased.are_named_in(text))
