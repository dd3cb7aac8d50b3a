"""Any source to `Sequences`, without a workspace."""

import os
from collections.abc import Iterator

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.formats.positional import Positional, as_they_are, check_options, sequences_of_lists
from seqmine.ingest.formats.table import about
from seqmine.ingest.sources.files import InputFile, find_inputs
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings


def load_sequences(source: object, settings: Settings) -> Sequences:
    """From paths, a DataFrame, an Arrow stream, or a list of customers, each a list of baskets."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    if (
        isinstance(source, Iterator)
        and not hasattr(source, "__arrow_c_stream__")
        and not hasattr(source, "read")
    ):
        source = list(source)
    if fields := getattr(getattr(source, "dtype", None), "names", None):
        source = {field: source[field] for field in fields}  # type: ignore[index]
    elif hasattr(source, "tolist"):
        source = source.tolist()
    if not isinstance(source, list | tuple) or (source and _is_record(source[0])):
        return _from_tables(source, settings)
    if not all(isinstance(name, str | os.PathLike) for name in source):
        check_options(settings, "a list of customers")
        with about("The list"):
            sequences = sequences_of_lists(source)
        return _from_positions({"the list": sequences}, settings)
    files, notes = find_inputs(source, settings.items)
    if are_spmf({file.name: file.is_spmf for file in files}):
        return _from_positions({file.name: spmf_sequences(file, settings) for file in files}, settings, notes)
    return _from_tables(files, settings, notes)


def _is_record(row: object) -> bool:
    """A dictionary or a named tuple, which is a row of a table and not a customer's baskets."""
    return isinstance(row, dict) or hasattr(row, "_fields")


def are_spmf(kinds: dict[str, bool]) -> bool:
    """`kinds` says of each file whether it is SPMF. They must agree."""
    names = {is_spmf: name for name, is_spmf in kinds.items()}
    if len(names) > 1:
        raise InputError(f"{names[True]} is an SPMF file and {names[False]} a table. Mine them apart.")
    return True in names


def spmf_sequences(file: InputFile, settings: Settings) -> Sequences:
    from seqmine.ingest.formats.spmf import read_spmf

    check_options(settings, "an SPMF file")
    with file.on_disk() as path:
        return read_spmf(path, Resources.of(settings))


def _from_positions(
    sources: dict[str, Sequences], settings: Settings, notes: tuple[str, ...] = ()
) -> Sequences:
    return as_they_are(sources, settings, notes) or _from_tables(Positional(sources), settings, notes)


def _from_tables(source: object, settings: Settings, notes: tuple[str, ...] = ()) -> Sequences:
    # DuckDB and the readers load only now, which spares SPMF files and lists the time.
    from seqmine.ingest.stages import sequences_at_once

    return sequences_at_once(source, settings, notes)[0]
