"""`seqmine.diff`: the changes between two published runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqmine.analysis.changes.comparison import Changes, RunData, compare_runs
from seqmine.errors import InputError
from seqmine.execution.opening import open_workers
from seqmine.settings import Settings, load_settings
from seqmine.store.published import LATEST, PublishedRun, earlier_runs, open_run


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
    """Compare two runs, each an id or a folder. By default, the latest and the one before it."""
    return diff_runs(before, after, load_settings(options, config))


def diff_runs(before: str | Path | None, after: str | Path, settings: Settings) -> Diff:
    new = open_run(after, settings.workspace, settings.name)
    if before:
        old = open_run(before, settings.workspace, settings.name)
    elif earlier := earlier_runs(new.store, new.manifest["name"], new.started):
        old = earlier[0]
    else:
        raise InputError(f"There is no run before {new.run_id} to compare it with.")
    with open_workers(settings) as workers:
        return Diff(old, new, compare_runs(run_data(old), run_data(new), workers))


def run_data(run: PublishedRun) -> RunData:
    gaps = run.sequences.clock.gaps(run.settings)
    return RunData(run.sequences, run.patterns, run.manifest["min_count"], gaps)
