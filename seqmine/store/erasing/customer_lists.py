"""Erased customers in the lists that seqmine writes: predictions, scores and audiences."""

import csv
import glob
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.atomic_write import PARTIAL, replacing
from seqmine.export import write_table
from seqmine.kernels.arrays import to_texts
from seqmine.store.erasing.ids import Erased
from seqmine.store.files import FORMAT, read_versioned, write_whole
from seqmine.store.layout import Store


def register_list(store: Store, name: str) -> None:
    """Before scores or an audience are written outside the store, so that `erase` will know of the file."""
    with store.lock():
        files = sorted({*registered_lists(store), store.place_of(name)})
        write_whole(store.customer_lists, json.dumps({"format": FORMAT, "files": files}))


def take_out_of_lists(store: Store, erased: Erased) -> list[Path]:
    """Rewrite those in the workspace. Gives the others, and any that has been edited into something else."""
    registered = [store.workspace / name for name in registered_lists(store)]
    left = [path for path in registered if path.exists() and not path.is_relative_to(store.workspace)]
    for path in (*registered, *store.latest_predictions.glob("*.parquet")):
        if path.is_relative_to(store.workspace) and not _take_out(path, erased):
            left.append(path)
    return left


def registered_lists(store: Store) -> list[str]:
    """As `Store.place_of` writes them."""
    return list((read_versioned(store.customer_lists) or {"files": []})["files"])


def _take_out(path: Path, erased: Erased) -> bool:
    """Replace the file, or the link, by one with the others' rows. Gives False if it is no longer such a list."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*{PARTIAL}"):
        draft.unlink()
    try:
        if path.exists():
            (_rewrite_parquet if path.suffix.lower() == ".parquet" else _rewrite_text)(path, erased)
    except (ValueError, LookupError, TypeError, csv.Error):
        return False
    return True


def without_erased(rows: pa.Table | pa.RecordBatch, column: str, erased: Erased) -> pa.Table | pa.RecordBatch:
    customers = rows[column].cast(pa.string())
    theirs = [customer for customer in customers.unique().to_pylist() if customer and customer in erased]
    return rows.filter(pc.invert(pc.is_in(customers, to_texts(theirs))))


def _rewrite_parquet(path: Path, erased: Erased) -> None:
    with pq.ParquetFile(path) as file:
        batches = (without_erased(batch, "customer", erased) for batch in file.iter_batches())
        rows = pa.RecordBatchReader.from_batches(file.schema_arrow, batches)
        write_table(rows, path, private=True)


def _rewrite_text(path: Path, erased: Erased) -> None:
    with (
        replacing(path, private=True) as draft,
        path.open(encoding="utf-8", newline="") as old,
        draft.open("w", encoding="utf-8", newline="") as new,
    ):
        if path.suffix.lower() == ".csv":
            new.writelines(_others_in_csv(old, erased))
        else:
            new.writelines(line for line in old if str(json.loads(line)["customer"]) not in erased)


def _others_in_csv(lines: Iterable[str], erased: Erased) -> Iterator[str]:
    """The header and the others' rows, as they were written. A row may take several lines."""
    taken: list[str] = []

    def take(line: str) -> str:
        taken.append(line)
        return line

    column = None
    for cells in csv.reader(map(take, lines)):
        # An id that a spreadsheet would take for a formula was written after an apostrophe.
        if column is None or not any(
            each in erased for each in (cells[column], cells[column].removeprefix("'"))
        ):
            yield from taken
        column = cells.index("customer") if column is None else column
        taken.clear()
