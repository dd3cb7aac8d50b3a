"""`seqmine.explain`."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqmine.analysis.explain import Explanation, explain_pattern
from seqmine.analysis.notation import Written, split_pattern
from seqmine.errors import InputError
from seqmine.settings import Compute, Gaps, Reading, Settings, load_settings
from seqmine.settings.base import flag
from seqmine.store.layout import Store
from seqmine.store.published import LATEST, open_run

log = logging.getLogger("seqmine")


def explain(
    pattern: Written,
    source: Any = None,
    *,
    run: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Explanation:
    """The customers, funnel, timing and value of any pattern, frequent or not.

    The data is `source`, as for `seqmine.mine`, or else a published `run`: by default the latest. A run's time
    constraints apply, except where `options` give others.

    >>> explain("tent > stove", [[["tent"], ["map"], ["stove"]], [["tent"]]]).confidence
    0.5
    """
    given = {name: value for name, value in options.items() if value is not None}
    return explain_from(pattern, source, run, load_settings(given, config), given)


def explain_from(
    pattern: Written, source: Any, run: str | Path | None, settings: Settings, given: Mapping[str, Any]
) -> Explanation:
    """`given` holds the options set for this call, as against those from the settings file."""
    if isinstance(pattern, str):
        split_pattern(pattern)  # A slip in it should not wait for the data to be read.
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
        return explain_pattern(sequences, pattern, settings)
    if reading:
        raise InputError(
            f"{reading[0]} says how to read input files, and a run's are already read. Give the files too."
        )
    opened = open_run(run or LATEST, settings.workspace, settings.name)
    log.info(f"Using the data of run {opened.run_id}.")
    gaps = {name: given.get(name, getattr(opened.settings, name)) for name in Gaps.model_fields}
    compute = {name: getattr(settings, name) for name in Compute.model_fields}
    return explain_pattern(opened.sequences, pattern, Settings.parse(gaps | compute))
