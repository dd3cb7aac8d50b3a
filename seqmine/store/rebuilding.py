"""An earlier run's sequences, made again from its stored rows once `erase` has removed them."""

from collections.abc import Mapping
from typing import Any

from seqmine.execution.workers import Workers
from seqmine.ingest.stages import IngestedFile, build_sequences, open_spmf, stage_summary
from seqmine.settings import Settings
from seqmine.settings.baskets import SequenceSettings
from seqmine.store.entries import commit_entry, read_entry
from seqmine.store.erasing.pipeline import using_rows
from seqmine.store.history import discard_scratch
from seqmine.store.layout import Store


def rebuild_sequences(store: Store, key: str, manifest: Mapping[str, Any], settings: Settings) -> None:
    """Store them under the key that they had, unless they are there or some of the rows are not."""
    folder, draft = store.stages / "sequences" / key, store.scratch / key
    with using_rows(store), store.lock(key):
        if read_entry(folder):
            return
        files = {file["name"]: store.stages / "ingest" / file["key"] for file in manifest["inputs"]}
        catalogue = (
            store.stages / "catalogue" / manifest["catalogue"]["key"] if manifest["catalogue"] else None
        )
        if not all(read_entry(each) for each in (*files.values(), catalogue) if each):
            return
        discard_scratch(store, key)
        draft.mkdir()
        sequences = build_sequences(
            {name: IngestedFile(rows, open_spmf(rows)) for name, rows in files.items()},
            catalogue,
            SequenceSettings.select(settings),
            Workers.on_threads(settings),
            draft,
            tuple(manifest["input_notes"]),
        )
        commit_entry(draft, folder, stage_summary(sequences))
