"""Any source to `Sequences`, without a workspace."""

import os
from collections.abc import Iterator

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.formats.positional import Positional, sequences_of_lists
from seqmine.ingest.formats.python_rows import as_columns
from seqmine.ingest.formats.table import about
from seqmine.ingest.inputs import gather_inputs
from seqmine.ingest.sequence_inputs import are_spmf, check_options, spmf_sequences, unchanged
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.baskets import SequenceSettings


def load_sequences(source: object, settings: Settings) -> Sequences:
    """From paths, a DataFrame, an Arrow stream, or a list of customers, each a list of baskets."""
    source = plain_source(source, settings)
    if not isinstance(source, list | tuple) or is_table(source):
        return _from_tables(source, settings)
    if not are_paths(source):
        _check_options(settings, "a list of customers")
        with about("The list"):
            sequences = sequences_of_lists(source)
        return _from_positions({"the list": sequences}, settings)
    with Scratch() as scratch:
        inputs = gather_inputs(source, settings, scratch.path)
        if not are_spmf({file.name: file.is_spmf for file in inputs.files}):
            return _from_tables(inputs, settings, inputs.notes)
    _check_options(settings, "an SPMF file")
    sources = {file.name: spmf_sequences(file, Resources.of(settings)) for file in inputs.files}
    return _from_positions(sources, settings, inputs.notes)


def plain_source(source: object, settings: Settings) -> object:
    """A path, an iterator or an array as a list, and rows without names as columns."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if (
        isinstance(source, Iterator)
        and not hasattr(source, "__arrow_c_stream__")
        and not hasattr(source, "read")
    ):
        source = list(source)
    if fields := getattr(getattr(source, "dtype", None), "names", None):
        return {field: source[field] for field in fields}  # type: ignore[index]
    if hasattr(source, "tolist"):
        source = source.tolist()
    return (
        isinstance(source, list | tuple) and not is_table(source) and as_columns(source, settings)
    ) or source


def are_paths(source: object) -> bool:
    return isinstance(source, list | tuple) and all(isinstance(name, str | os.PathLike) for name in source)


def is_table(source: object) -> bool:
    """Dictionaries and named tuples are rows, and not customers' baskets."""
    if not isinstance(source, list | tuple):
        return True
    return bool(source) and (isinstance(source[0], dict) or hasattr(source[0], "_fields"))


def _check_options(settings: Settings, kind: str) -> None:
    check_options(SequenceSettings.select(settings), bool(settings.items), kind)
    if settings.join:
        raise InputError(f"--join does not apply to {kind}, which has no columns.")


def _from_positions(
    sources: dict[str, Sequences], settings: Settings, notes: tuple[str, ...] = ()
) -> Sequences:
    whole = unchanged(sources, SequenceSettings.select(settings), Resources.of(settings), notes)
    return (None if settings.items else whole) or _from_tables(Positional(sources), settings, notes)


def _from_tables(source: object, settings: Settings, notes: tuple[str, ...] = ()) -> Sequences:
    # DuckDB and the readers load only now, which spares SPMF files and lists the time.
    from seqmine.ingest.stages import sequences_at_once

    return sequences_at_once(source, settings, notes)[0]
