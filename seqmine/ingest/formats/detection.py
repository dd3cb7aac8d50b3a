"""A file's tables. The format is told by the first bytes, whatever the name says."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import pyarrow as pa

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.formats.arrow import arrow_file_table, arrow_stream_table, parquet_table
from seqmine.ingest.formats.database_files import database_kind
from seqmine.ingest.formats.decoding import TextFile, text_file
from seqmine.ingest.formats.delimited import delimited_table
from seqmine.ingest.formats.json_records import json_table
from seqmine.ingest.formats.spmf_text import SPMF_START, is_spmf_text
from seqmine.ingest.formats.table import CannotShareError, Share, Table, about
from seqmine.ingest.formats.xes import xes_table
from seqmine.ingest.limits import check_unpacked
from seqmine.ingest.sources.data_names import is_data_name
from seqmine.settings import Parsing

_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_JSON_START = re.compile(r'(\s*(//|#|```).*\n)*[\s\x1e]*(\[\s*)?\{\s*["}]')
_XES_ROOT = re.compile(r"<(\w+:)?log[\s>]")
_COPY_BYTES = 1 << 22
_DEEPEST = 3
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


def read_tables(
    path: Path,
    settings: Parsing,
    use: Callable[[Table], None],
    work: Path | None,
    resources: Resources,
    depth: int = 0,
) -> None:
    """Call `use` with each table while it is open. Archives are unpacked under `work`."""
    with path.open("rb") as file:
        start = file.read(512)
    opener = next((opener for mark, opener in _DECOMPRESSORS.items() if re.match(mark, start)), None)
    members = _zip_members(path) if start.startswith(b"PK\x03\x04") else None
    if not opener and members is None:
        with _open_tables(path, start, settings, work, resources) as tables:
            for table in tables:
                use(table)
        return None
    if depth == _DEEPEST:
        raise InputError(f"it has archives within archives over {_DEEPEST} deep. Unpack it first.")
    with Scratch(work) as scratch:
        plain, packed = scratch.path / "unpacked", path.stat().st_size
        if opener:
            _unpack(partial(opener, path), plain, packed)
            return read_tables(plain, settings, use, work, resources, depth + 1)
        with zipfile.ZipFile(path) as archive:
            for member in members or ():
                with about(member):
                    _unpack(partial(archive.open, member), plain, packed)
                    read_tables(
                        plain, settings, partial(_use_member, use, member), work, resources, depth + 1
                    )


def share_of_table(path: Path, settings: Parsing, share: Share) -> Table:
    """Only Parquet and plain delimited text can be read in shares."""
    with path.open("rb") as file:
        start = file.read(512)
    refuse_query(settings)
    if start.startswith(b"PAR1"):
        return parquet_table(path, share)
    if not _is_binary(start) and _text_format(file_text := text_file(path, settings.encoding)) == "delimited":
        table = delimited_table(file_text, settings, share)
        if table.is_share:
            return table
    raise CannotShareError


def _is_binary(start: bytes) -> bool:
    """Databases, workbooks, archives and Arrow all have a zero byte early on, but for some compressed files."""
    return b"\0" in start or any(re.match(mark, start) for mark in _DECOMPRESSORS)


def refuse_query(settings: Parsing) -> None:
    """Passing over a query would mine the very rows that it leaves out."""
    if settings.query:
        raise InputError("--query applies only to a DuckDB or SQLite file.")


def _use_member(use: Callable[[Table], None], member: str, table: Table) -> None:
    use(replace(table, member=f"{member}/{table.member}".rstrip("/")))


@contextmanager
def _open_tables(
    path: Path, start: bytes, settings: Parsing, work: Path | None, resources: Resources
) -> Iterator[list[Table]]:
    if kind := database_kind(start):
        from seqmine.ingest.formats.databases import duckdb_table, sqlite_table

        with (
            sqlite_table(path, settings)
            if kind == "sqlite"
            else duckdb_table(path, settings, resources, work) as table
        ):
            yield [table]
        return
    refuse_query(settings)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from seqmine.ingest.formats.workbook import workbook_tables

        yield workbook_tables(path, settings, resources)
    elif start.startswith(b"PAR1"):
        yield [parquet_table(path)]
    elif start.startswith(b"ARROW1"):
        yield [arrow_file_table(path)]
    elif start.startswith(b"\xff\xff\xff\xff"):
        yield [arrow_stream_table(path)]
    elif start[257:262] == b"ustar":
        raise InputError("it is a tar archive. Unpack it, and give the folder.")
    else:
        yield [_text_table(path, settings, work, resources)]


def _text_table(path: Path, settings: Parsing, work: Path | None, resources: Resources) -> Table:
    file = text_file(path, settings.encoding)
    match _text_format(file):
        case "json":
            return json_table(file)
        case "xes":
            return xes_table(path)
        case "spmf":
            return _spmf_table(file, work, resources)
    return delimited_table(file, settings)


def _text_format(file: TextFile) -> Literal["json", "xes", "spmf", "delimited"]:
    with file.open() as stream:
        start = stream.read(SPMF_START)
    if _JSON_START.match(start[:2000]):
        return "json"
    if start.lstrip().startswith("<") and _XES_ROOT.search(start):
        return "xes"
    return "spmf" if is_spmf_text(start) else "delimited"


def _spmf_table(file: TextFile, work: Path | None, resources: Resources) -> Table:
    """For SPMF text that was not told before it was opened, as in an archive or a pipe."""
    from seqmine.ingest.formats.positional import rows_of
    from seqmine.ingest.formats.spmf import read_spmf

    with Scratch(work) as scratch, file.open() as stream:
        with (copy := scratch.path / "the text").open("w", encoding="utf-8") as target:
            shutil.copyfileobj(stream, target)
        return replace(rows_of(read_spmf(copy, resources), ""), numbered_by="customer")


def _zip_members(path: Path) -> list[str] | None:
    """The data files in an archive, or None if it is a workbook."""
    with _unpacking(), zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.file_size]
    check_unpacked(sum(entry.file_size for entry in entries), path.stat().st_size)
    names = sorted(entry.filename for entry in entries)
    if _WORKBOOK_PARTS.intersection(names):
        return None
    members = [name for name in names if is_data_name(PurePosixPath(name))] if len(names) > 1 else names
    if not members:
        raise InputError("the archive holds no data files.")
    return members


def _unpack(opener: Callable[[], Any], target: Path, packed: int) -> None:
    with target.open("wb") as plain, _unpacking(), opener() as source:
        while block := source.read(_COPY_BYTES):
            plain.write(block)
            check_unpacked(plain.tell(), packed)


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"it cannot be unpacked, and may be damaged or cut short: {error}.") from None
