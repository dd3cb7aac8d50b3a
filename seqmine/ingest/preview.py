"""How files are read, as options that can be written down."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.clean_rows import CleanTable
from seqmine.ingest.columns import NEEDED, likeliest, matching
from seqmine.ingest.inputs import gather_inputs
from seqmine.ingest.load import load_sequences
from seqmine.ingest.reconciling import reconcile_times
from seqmine.ingest.stages import sequences_at_once
from seqmine.kernels.arrays import Int64s
from seqmine.sequences.model import Sequences, Shard
from seqmine.settings import Settings
from seqmine.settings.baskets import SequenceSettings


class Preview(NamedTuple):
    sequences: Sequences
    found: dict[str, str]
    """What the data settled. Written down, these spare a later export from having to."""
    offered: dict[str, str]
    """Columns that look useful for options that weren't given."""


def preview(settings: Settings) -> Preview:
    with Scratch() as scratch:
        inputs = gather_inputs(settings.inputs, settings, scratch.path)
        if any(file.is_spmf for file in inputs.files):
            return Preview(load_sequences(settings.inputs, settings), {}, {})
        sequences, tables = sequences_at_once(inputs, settings, inputs.notes)
    found = {
        role: name
        for role, name in sequences.ledger.columns.items()
        if role in (*NEEDED, "quantity") and _all_have(tables, name)
    }
    if date_format := reconcile_times(tables, SequenceSettings.select(settings)).date_format:
        found["date_format"] = date_format
    header, offered = tables[0].facts.header, {}
    taken = [place for name in tables[0].facts.columns.values() for place in matching(header, name)]
    for role in ("label", "value", "price"):
        places = likeliest(header, role, taken)
        if len(places) == 1 and _all_have(tables, header[places[0]]):
            offered[role] = header[places[0]]
    return Preview(sequences, found, offered)


def history_lengths(shard: Shard, resources: Resources) -> tuple[Int64s, Int64s]:
    """Each customer's number of baskets, and their weight."""
    return np.diff(shard.histories.basket_starts), shard.histories.weights


def _all_have(tables: list[CleanTable], name: str) -> bool:
    """The name may be that of a date and a time of day, joined by a plus."""
    return all(
        matching(header, name) or all(matching(header, part) for part in name.split("+"))
        for header in (table.facts.header for table in tables)
    )
