"""Writing a table where the user asks, in the format that the name says."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.drafts import replacing
from seqmine.errors import InputError

Rows: TypeAlias = pa.Table | pa.RecordBatchReader

TABLE_FORMATS = (".parquet", ".csv", ".jsonl")
PATTERN_FORMATS = (*TABLE_FORMATS, ".spmf")
_BATCH_ROWS = 1 << 16


def check_output(path: str | Path, formats: tuple[str, ...], inputs: Iterable[str | None] = ()) -> Path:
    """Refuse before the work is done, and never write over an input."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in formats:
        raise InputError(f"Cannot tell the format of {path}: end its name with one of {', '.join(formats)}.")
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {problem}.")
    target = path.resolve()
    for source in (Path(name).expanduser().resolve() for name in inputs if name):
        if source == target or source in target.parents or target.match(str(source)):
            raise InputError(
                f"{path} is among the inputs, or would be next time. Write the output elsewhere."
            )
    return path


def write_table(
    rows: Rows, path: str | Path, formats: tuple[str, ...] = TABLE_FORMATS, *, private: bool = False
) -> None:
    """A reader is streamed. A `private` file, such as one that names customers, only its owner can read."""
    path = check_output(path, formats)
    with replacing(path, private=private) as draft:
        _WRITERS[path.suffix.lower()](rows, draft)


def _write_parquet(rows: Rows, path: Path) -> None:
    import pyarrow.parquet as pq

    with path.open("wb") as file, pq.ParquetWriter(file, rows.schema) as writer:
        for part in [rows] if isinstance(rows, pa.Table) else rows:
            writer.write(part)


def _write_csv(rows: Rows, path: Path) -> None:
    from seqmine.text.tables import write_csv

    write_csv(rows, path)


def _write_jsonl(rows: Rows, path: Path) -> None:
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false")  # It would be drawn on standard output.
        connection.register("result", rows)
        connection.execute(
            "COPY result TO ? (FORMAT json, COMPRESSION none, USE_TMP_FILE false)", [str(path.resolve())]
        )


def _write_spmf(table: pa.Table, path: Path) -> None:
    """As SPMF prints patterns. Ids that its format can't hold are numbered, and named in `@ITEM` lines."""
    ids = pc.unique(pc.list_flatten(pc.list_flatten(table["pattern"]))).sort()
    numbered = pc.any(pc.match_substring_regex(ids, r"^[-#%@<]|\s")).as_py()
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if numbered:
            file.write("@CONVERTED_FROM_TEXT\n")
            file.writelines(
                f"@ITEM={n}={' '.join(item.splitlines())}\n" for n, item in enumerate(ids.to_pylist(), 1)
            )
        for batch in table.to_batches(_BATCH_ROWS):
            baskets = pc.list_flatten(batch["pattern"])
            items = pc.list_flatten(baskets)
            if numbered:
                items = pc.add(pc.index_in(items, value_set=ids), 1).cast(pa.string())
            steps = pc.binary_join(_grouped_like(baskets, items), " ")
            patterns = pc.binary_join(_grouped_like(batch["pattern"], steps), " -1 ")
            lines = pc.binary_join_element_wise(patterns, batch["count"].cast(pa.string()), " -1 #SUP: ")
            file.write("\n".join([*lines.to_pylist(), ""]))


def _grouped_like(lists: pa.Array, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pc.subtract(lists.offsets, lists.offsets[0]), values)


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": _write_jsonl, ".spmf": _write_spmf}
