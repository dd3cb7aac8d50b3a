"""`seqmine.diff`: two mining runs by their patterns, or two learning runs by their policies."""

from pathlib import Path
from typing import Any

from seqmine.analysis.changes.api import Diff, diff_runs
from seqmine.errors import InputError
from seqmine.learning.changes import PolicyDiff, compare_policies
from seqmine.settings import Settings, load_settings
from seqmine.store.published import LATEST, earlier_runs, open_run


def diff(
    before: str | Path | None = None,
    after: str | Path = LATEST,
    *,
    config: str | Path | None = None,
    **options: Any,
) -> Diff | PolicyDiff:
    """Compare two runs, each an id or a folder. By default, the latest and the one before it."""
    return diff_any(before, after, load_settings(options, config))


def diff_any(before: str | Path | None, after: str | Path, settings: Settings) -> Diff | PolicyDiff:
    new = open_run(after, settings.workspace, settings.name)
    if new.manifest["kind"] == "mining":
        return diff_runs(before, after, settings)
    earlier = earlier_runs(new.store, new.manifest["name"], new.started, "learning")
    old = open_run(before, settings.workspace, settings.name) if before else next(iter(earlier), None)
    if old is None or old.manifest["kind"] != "learning":
        raise InputError(
            f"Run {new.run_id} is a learning run. Give an earlier learning run to compare it with."
        )
    return PolicyDiff(old, new, compare_policies(old, new))
