"""Whether a run's input has all that the latest run's had, and anything new."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from seqmine.store.files import read_versioned
from seqmine.store.layout import Store
from seqmine.store.manifest import MANIFEST
from seqmine.store.published import LATEST


class Arrivals(NamedTuple):
    alerts: list[str]
    is_partial: bool
    """A file that the latest run read is there, but had to be left out. One that was removed is no longer wanted."""


def check_arrivals(
    store: Store,
    name: str,
    files: Sequence[Mapping[str, Any]],
    left_out: Collection[str],
    *,
    is_scheduled: bool,
) -> Arrivals:
    """`files` are those read, as a manifest lists them. `left_out` has the others' names, without folders."""
    latest = read_versioned(store.reports / name / LATEST / MANIFEST)
    if latest is None:
        return Arrivals([], is_partial=False)
    names, contents = {file["name"] for file in files}, {file["sha256"] for file in files}
    # Folders of partitions repeat one name, so a file that is left out may be new although its name is not.
    lacking = (
        file["name"]
        for file in latest["inputs"]
        if file["name"] not in names and file["sha256"] not in contents
    )
    if lost := [file for file in lacking if PurePath(file).name in left_out]:
        more = f" and {len(lost) - 1:,} more are" if lost[1:] else " is"
        alert = (
            f"{lost[0]}{more} empty or still being written. "
            f"So this run lacks data that run {latest['run_id']} had, which stays the latest."
        )
        return Arrivals([alert], is_partial=True)
    if is_scheduled and contents <= {file["sha256"] for file in latest["inputs"]}:
        return Arrivals(["No new data has arrived since the last run. Check the export."], is_partial=False)
    return Arrivals([], is_partial=False)
