"""Shards cut finer after the fact, one at a time, into files."""

from dataclasses import replace
from pathlib import Path

from seqmine.progress import activity, with_progress
from seqmine.sequences.model import Sequences
from seqmine.sequences.split import split_sequences
from seqmine.sequences.storage import StoredShard


def write_pieces(sequences: Sequences, pieces: int, folder: Path) -> Sequences:
    """The same customers, with each shard as this many under `folder`."""
    activity.debug("Writing shards")
    files: list[StoredShard] = []
    for part in with_progress(sequences.parts, len(sequences.parts)):
        for piece in split_sequences(replace(sequences, parts=(part,)), pieces).shards():
            files.append(StoredShard(folder, len(files)))
            files[-1].save(piece, sequences.clock)
    return replace(sequences, parts=tuple(files))
