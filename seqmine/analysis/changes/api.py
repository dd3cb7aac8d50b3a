"""`seqmine.diff`: the changes between two published runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from seqmine.analysis.changes.comparison import Changes, RunData, compare_runs
from seqmine.errors import InputError
from seqmine.execution.opening import open_workers
from seqmine.kernels.arrays import PATTERN, to_column
from seqmine.settings import Reading, Settings, load_settings
from seqmine.store.published import LATEST, PublishedRun, earlier_runs, open_run

_MOST_BROKEN_RUNS = 7
_FINDINGS = ("findings", "followups", "progressions")


@dataclass(frozen=True)
class Diff:
    before: PublishedRun
    after: PublishedRun
    changes: Changes


def diff(
    before: str | Path | None = None,
    after: str | Path = LATEST,
    *,
    config: str | Path | None = None,
    **options: Any,
) -> Diff:
    """Compare two runs, each an id or a folder. By default, the latest and the last sound one before it."""
    return diff_runs(before, after, load_settings(options, config))


def diff_runs(before: str | Path | None, after: str | Path, settings: Settings) -> Diff:
    new = open_run(after, settings.workspace, settings.name)
    if before:
        old = open_run(before, settings.workspace, settings.name)
    elif earlier := earlier_runs(new.store, new.manifest["name"], new.started):
        old = last_sound_run(earlier)
    else:
        raise InputError(
            f"There is no run before {new.run_id} to compare it with. To compare two periods of one file, "
            "run the earlier with --until, and then the later with --since."
        )
    with open_workers(settings) as workers:
        return Diff(old, new, compare_runs(run_data(old), run_data(new), workers))


def last_sound_run(earlier: list[PublishedRun]) -> PublishedRun:
    """Of runs given newest first, the latest whose export didn't look broken. After 7 that did, that is the norm."""
    recent = earlier[:_MOST_BROKEN_RUNS]
    return next((run for run in recent if (run.manifest.get("changes") or {}).get("sound", True)), earlier[0])


def run_data(run: PublishedRun) -> RunData:
    tables = [run.table(name) for name in _FINDINGS if run.is_intact(f"{name}.parquet")]
    proven = [pattern for table in tables for pattern in table.filter(table["proven"])["pattern"].to_pylist()]
    return RunData(
        sequences=run.sequences,
        patterns=run.patterns,
        min_count=run.manifest["min_count"],
        gaps=run.sequences.clock.gaps(run.settings),
        name=f"run {run.run_id}",
        findings=pa.chunked_array([to_column(list({str(each): each for each in proven}.values()), PATTERN)]),
        reading=reading_options(run.manifest["settings"]),
    )


def reading_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Of the settings as a manifest has them, those that say which rows count."""
    return {name: value for name, value in settings.items() if name in Reading.model_fields}
