"""Inputs that are sequences already: SPMF files and lists of customers. None of this needs DuckDB."""

from collections.abc import Mapping
from dataclasses import replace

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.baskets.similar_items import lookalike_notes
from seqmine.ingest.sources.files import InputFile
from seqmine.sequences.model import Sequences
from seqmine.sequences.sharding import split_sequences
from seqmine.settings.base import flag
from seqmine.settings.baskets import SequenceSettings

_ROW_OPTIONS = ("level", "label", "since", "until", "session_gap", "where")
"""The options that apply. They need the sequences turned into rows."""


def are_spmf(kinds: dict[str, bool]) -> bool:
    """`kinds` says of each file whether it is SPMF. They must agree."""
    names = {is_spmf: name for name, is_spmf in kinds.items()}
    if len(names) > 1:
        raise InputError(f"{names[True]} is an SPMF file and {names[False]} a table. Mine them apart.")
    return True in names


def spmf_sequences(file: InputFile, resources: Resources) -> Sequences:
    from seqmine.ingest.formats.spmf import read_spmf

    with file.on_disk() as path:
        return read_spmf(path, resources)


def check_options(settings: SequenceSettings, has_catalogue: bool, kind: str) -> None:
    for name, field in SequenceSettings.model_fields.items():
        applies = name in (*_ROW_OPTIONS, "timezone") and (name != "label" or has_catalogue)
        if not applies and getattr(settings, name) != field.default:
            raise InputError(f"{flag(name)} does not apply to {kind}, which has no columns and no dates.")


def unchanged(
    sources: Mapping[str, Sequences], settings: SequenceSettings, resources: Resources, notes: tuple[str, ...]
) -> Sequences | None:
    """The one source, unless it has to be turned into rows."""
    if len(sources) > 1 or any(getattr(settings, name) for name in _ROW_OPTIONS):
        return None
    (sequences,) = sources.values()
    notes = (*sequences.ledger.notes, *notes, *lookalike_notes(sequences.items.ids))
    sequences = replace(sequences, ledger=replace(sequences.ledger, notes=notes))
    return split_sequences(sequences, resources.shards) if resources.shards else sequences
