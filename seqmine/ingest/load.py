"""Any source to `Sequences`, without a workspace."""

import os
from collections.abc import Iterator

from seqmine.execution.resources import Resources
from seqmine.ingest.formats.positional import Positional, sequences_of_lists
from seqmine.ingest.formats.python_rows import as_columns
from seqmine.ingest.formats.table import about
from seqmine.ingest.sequence_inputs import are_spmf, check_options, spmf_sequences, unchanged
from seqmine.ingest.sources.files import find_inputs
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.baskets import SequenceSettings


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
    if columns := as_columns(source, settings):
        return _from_tables(columns, settings)
    if not all(isinstance(name, str | os.PathLike) for name in source):
        check_options(SequenceSettings.select(settings), bool(settings.items), "a list of customers")
        with about("The list"):
            sequences = sequences_of_lists(source)
        return _from_positions({"the list": sequences}, settings)
    files, notes = find_inputs(source, settings.items)
    if are_spmf({file.name: file.is_spmf for file in files}):
        check_options(SequenceSettings.select(settings), bool(settings.items), "an SPMF file")
        sources = {file.name: spmf_sequences(file, Resources.of(settings)) for file in files}
        return _from_positions(sources, settings, notes)
    return _from_tables(files, settings, notes)


def _is_record(row: object) -> bool:
    """A dictionary or a named tuple, which is a row of a table and not a customer's baskets."""
    return isinstance(row, dict) or hasattr(row, "_fields")


def _from_positions(
    sources: dict[str, Sequences], settings: Settings, notes: tuple[str, ...] = ()
) -> Sequences:
    whole = unchanged(sources, SequenceSettings.select(settings), Resources.of(settings), notes)
    return (None if settings.items else whole) or _from_tables(Positional(sources), settings, notes)


def _from_tables(source: object, settings: Settings, notes: tuple[str, ...] = ()) -> Sequences:
    # DuckDB and the readers load only now, which spares SPMF files and lists the time.
    from seqmine.ingest.stages import sequences_at_once

    return sequences_at_once(source, settings, notes)[0]
