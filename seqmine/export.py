"""Writing a table where the user asks, in the format that the name says."""

from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.atomic_write import replacing
from seqmine.errors import InputError
from seqmine.execution.prefetch import write_behind
from seqmine.execution.resources import ONE_THREAD, Resources
from seqmine.kernels.arrays import letters_of, to_column, to_texts
from seqmine.text.tables import joined, spreadsheet_cells

Rows: TypeAlias = pa.Table | pa.RecordBatchReader

TABLE_FORMATS = (".parquet", ".csv", ".jsonl")
PATTERN_FORMATS = (*TABLE_FORMATS, ".spmf")
_BATCH_ROWS = 1 << 13
_BATCHES_A_THREAD = 2


def check_output(path: str | Path, formats: tuple[str, ...], inputs: Iterable[str | None] = ()) -> Path:
    """Refuse before the work is done, and never write over an input."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in formats:
        raise InputError(f"Cannot tell the format of {path}: end its name with one of {', '.join(formats)}.")
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {problem}.")
    if is_among(path, filter(None, inputs)):
        raise InputError(f"{path} is among the inputs, or would be next time. Write the output elsewhere.")
    return path


def is_among(path: Path, inputs: Iterable[str | Path]) -> bool:
    """Whether one of these files, folders or globs takes in the path, whether it exists or not.

    >>> [is_among(Path("in/2026/05/a.csv"), [name]) for name in ("in", "in/20*", "in/**/*.csv", "in/*.csv")]
    [True, True, True, False]
    """
    # A link in an input folder is read as an input, wherever it leads.
    targets = {path.resolve(), path.parent.resolve() / path.name}
    return any(
        target.is_relative_to(source) or _begins_with(target.parts, source.parts)
        for source in (Path(name).expanduser().resolve() for name in inputs)
        for target in targets
    )


def _begins_with(parts: tuple[str, ...], glob: tuple[str, ...]) -> bool:
    """A glob that matches a folder takes in all below it."""
    if not glob or not parts:
        return not glob
    if glob[0] == "**":
        return _begins_with(parts, glob[1:]) or _begins_with(parts[1:], glob)
    return fnmatchcase(parts[0], glob[0]) and _begins_with(parts[1:], glob[1:])


def write_table(
    rows: Rows,
    path: str | Path,
    formats: tuple[str, ...] = TABLE_FORMATS,
    *,
    private: bool = False,
    resources: Resources = ONE_THREAD,
) -> int:
    """Stream the rows, and give their number. Only its owner can read a `private` file."""
    path, sizes = check_output(path, formats), [len(rows)] if isinstance(rows, pa.Table) else []

    def counted(batch: pa.RecordBatch) -> pa.RecordBatch:
        sizes.append(len(batch))
        return batch

    if not isinstance(rows, pa.Table):
        rows = pa.RecordBatchReader.from_batches(rows.schema, map(counted, rows))
    with replacing(path, private=private) as draft:
        _WRITERS[path.suffix.lower()](rows, draft, resources)
    return sum(sizes)


def _write_parquet(rows: Rows, path: Path, _: Resources) -> None:
    import pyarrow.parquet as pq

    with path.open("wb") as file, pq.ParquetWriter(file, rows.schema) as writer, write_behind() as start:
        for part in [rows] if isinstance(rows, pa.Table) else rows:
            start(partial(writer.write, part))


def _write_csv(rows: Rows, path: Path, resources: Resources) -> None:
    from pyarrow import csv

    def lines(part: pa.Table, *, header: bool = False) -> pa.Buffer:
        text = pa.BufferOutputStream()
        csv.write_csv(spreadsheet_cells(part), text, csv.WriteOptions(include_header=header))
        return text.getvalue()

    with path.open("wb") as file:
        file.write(lines(pa.Table.from_batches([], rows.schema), header=True))
        _write_lines(rows, lines, file, resources)


def _write_jsonl(rows: Rows, path: Path, _: Resources) -> None:
    import duckdb

    # To keep the rows in order, more threads would hold all that they had made in memory.
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.execute("SET enable_progress_bar = false")  # It would be drawn on standard output.
        connection.register("result", rows)
        connection.execute(
            "COPY result TO ? (FORMAT json, COMPRESSION none, USE_TMP_FILE false)", [str(path.resolve())]
        )


def _write_spmf(table: pa.Table, path: Path, resources: Resources) -> None:
    """As SPMF prints patterns. Ids that its format can't hold are numbered, and named in `@ITEM` lines."""
    distinct = resources.map(lambda part: _items(part).unique(), _parts(table))
    ids = pa.chunked_array(distinct, pa.string()).unique().sort()
    numbered = pc.any(pc.match_substring_regex(ids, r"^[-#%@<]|\s")).as_py()
    numbers = to_column(range(1, len(ids) + 1), pa.int64()).cast(pa.string())
    support, line_end, nothing = to_texts([" -1 #SUP: ", "\n", ""])

    def lines(part: pa.Table) -> pa.Buffer:
        items = numbers.take(pc.index_in(_items(part), value_set=ids)) if numbered else _items(part)
        patterns = joined(joined(items, pc.list_flatten(part["pattern"]), " "), part["pattern"], " -1 ")
        counts = part["count"].chunk(0).cast(pa.string())
        text = pc.binary_join_element_wise(patterns, support, counts, line_end, nothing)
        return pa.py_buffer(letters_of(text))

    with path.open("wb") as file:
        if numbered:
            file.write(spmf_header(ids.to_pylist()))
        _write_lines(table, lines, file, resources)


def spmf_header(names: Iterable[str]) -> bytes:
    """The lines that name items 1, 2, ... in an SPMF file."""
    lines = (f"@ITEM={number}={' '.join(name.splitlines())}\n" for number, name in enumerate(names, 1))
    return "".join(["@CONVERTED_FROM_TEXT\n", *lines]).encode()


def _items(part: pa.Table) -> pa.Array:
    return part["pattern"].chunk(0).flatten().flatten()


def _write_lines(
    rows: Rows, lines: Callable[[pa.Table], pa.Buffer], file: BinaryIO, resources: Resources
) -> None:
    parts = _parts(rows)
    while some := list(islice(parts, _BATCHES_A_THREAD * resources.threads)):
        file.writelines(resources.map(lines, some))


def _parts(rows: Rows) -> Iterator[pa.Table]:
    """Each has one chunk, and at least one row."""
    for batch in rows.to_batches() if isinstance(rows, pa.Table) else rows:
        for start in range(0, len(batch), _BATCH_ROWS):
            yield pa.Table.from_batches([batch.slice(start, _BATCH_ROWS)])


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": _write_jsonl, ".spmf": _write_spmf}
