"""How files are read, as options that can be written down."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.columns import NEEDED
from seqmine.ingest.inputs import gather_inputs
from seqmine.ingest.load import load_sequences
from seqmine.ingest.reconciling import all_have, label_advice, reconcile_times, unused_column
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
        if role in (*NEEDED, "quantity") and all_have(tables, name)
    }
    own = SequenceSettings.select(settings)
    if date_format := reconcile_times(tables, own).date_format:
        found["date_format"] = date_format
    offered = {role: name for role in ("label", "value", "price") if (name := unused_column(tables, role))}
    if advice := label_advice(tables, own):
        found["label"] = offered.pop("label")
        ledger = replace(
            sequences.ledger,
            columns={**sequences.ledger.columns, "label": found["label"]},
            notes=tuple(note for note in sequences.ledger.notes if note not in advice),
        )
        sequences = replace(sequences, ledger=ledger)
    return Preview(sequences, found, offered)


def history_lengths(shard: Shard, resources: Resources) -> tuple[Int64s, Int64s]:
    """Each customer's number of baskets, and their weight."""
    return np.diff(shard.histories.basket_starts), shard.histories.weights
