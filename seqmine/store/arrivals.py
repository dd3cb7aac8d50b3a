"""Whether a run's input has all that the latest run's had, and anything new."""

from collections.abc import Mapping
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


def check_arrivals(store: Store, name: str, read: Mapping[str, Any], *, is_scheduled: bool) -> Arrivals:
    """`read` has `inputs` and `input_notes`, as a manifest does."""
    latest = read_versioned(store.reports / name / LATEST / MANIFEST)
    if latest is None:
        return Arrivals([], is_partial=False)
    earlier = [f"{PurePath(file['name']).name} " for file in latest["inputs"]]
    if lost := [
        note for note in read["input_notes"] if note.endswith("left out.") and note.startswith(tuple(earlier))
    ]:
        return Arrivals(
            [*lost, f"This run lacks data that run {latest['run_id']} had, which stays the latest."], True
        )
    is_new = {file["sha256"] for file in read["inputs"]} - {file["sha256"] for file in latest["inputs"]}
    alerts = (
        []
        if is_new or not is_scheduled
        else ["No new data has arrived since the last run. Check the export."]
    )
    return Arrivals(alerts, is_partial=False)
