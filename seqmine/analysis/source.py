"""The data for a question about it: input files, or the stored histories of a published run."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.sequences.model import Sequences
from seqmine.settings import Gaps, Reading, Settings, inherit_settings
from seqmine.settings.base import flag
from seqmine.store.layout import Store
from seqmine.store.published import LATEST, open_run

log = logging.getLogger("seqmine")


def open_data(
    source: Any,
    run: str | Path | None,
    settings: Settings,
    given: Mapping[str, Any],
    inherited: Collection[str] = Gaps.model_fields,
) -> tuple[Sequences, Settings]:
    """The sequences, and the settings to use on them: a run's `inherited` options apply unless others are `given`.

    `given` holds the options set for this call, as against those from the settings file. With neither `source` nor
    `run`, the data is the latest run's. If there is none, or a reading option is given, it is the settings' inputs.
    """
    if source is not None and run is not None:
        raise InputError("Give either input files or --run, not both.")
    reading = [flag(name) for name in given if name in Reading.model_fields]
    if source is None and run is None and settings.inputs:
        published = (Store.open(settings.workspace).reports / settings.name / LATEST).exists()
        source = settings.inputs if reading or not published else None
    if source is not None:
        from seqmine.ingest import describe_ledger, load_sequences

        sequences = load_sequences(source, settings)
        for line in describe_ledger(sequences.ledger):
            log.info(line)
        return sequences, settings
    if reading:
        raise InputError(
            f"{reading[0]} says how to read input files, and a run's are already read. Give the files too."
        )
    opened = open_run(run or LATEST, settings.workspace, settings.name)
    log.info(f"Using the data of run {opened.run_id}.")
    return opened.sequences, inherit_settings(opened.settings, inherited, settings, given)
