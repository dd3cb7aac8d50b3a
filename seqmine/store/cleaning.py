"""Removing old runs, and the stored outputs that only they needed.

Only files that a manifest or an entry lists are removed, so whatever else lies among them stays.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from seqmine.store.entries import CONTENTS, describe_entry, remove_listed
from seqmine.store.history import RunRecord, discard_abandoned, read_history
from seqmine.store.layout import Store
from seqmine.store.manifest import MANIFEST
from seqmine.store.prefect_records import prune_history
from seqmine.store.published import LATEST, PublishedRun, published_runs

_KEY = re.compile("[0-9a-f]{32}")


@dataclass
class Cleaned:
    runs: list[str] = field(default_factory=list)
    outputs: int = 0
    """Stored outputs of stages."""
    size: int = 0
    """Bytes."""
    left: list[Path] = field(default_factory=list)
    """Files in those folders that seqmine didn't write, or that were edited since."""


def clean_store(
    store: Store,
    *,
    keep: int | None = None,
    older_than: timedelta | None = None,
    name: str | None = None,
    dry_run: bool = False,
) -> Cleaned:
    """Remove the runs that are both before each report's last `keep` published ones and `older_than`.

    With neither limit no run goes. `latest` and runs in progress always stay.
    """
    cleaned = Cleaned()

    def remove(folder: Path, names: list[str]) -> None:
        removed = remove_listed(folder, names, dry_run=dry_run)
        cleaned.size += removed.size
        cleaned.left += removed.left

    # Runs claim outputs and publish under this lock, so what is needed cannot change meanwhile.
    with store.lock():
        records, published = read_history(store), published_runs(store)
        old = _old_runs(store, records, published, keep, older_than, name)
        needed = _needed(
            store,
            [record for record in records if record.run_id not in old],
            [run for run in published if run.run_id not in old],
        )
        needed.update(_with_linked_predictions(store))
        cleaned.runs = sorted(old)
        for run in published:
            if run.run_id in old:
                intact = filter(run.is_intact, run.manifest["outputs"])
                remove(run.folder, [*intact, MANIFEST])
        for folder in sorted(store.stages.glob("*/*")):
            if f"{folder.parent.name}/{folder.name}" not in needed and (entry := describe_entry(folder)):
                cleaned.outputs += 1
                remove(folder, [*entry.files, CONTENTS])
        if dry_run:
            return cleaned
        discard_abandoned(store)
        for run_id in old:
            (store.runs / f"{run_id}.json").unlink(missing_ok=True)
        _remove_locks(store, old, {entry.rpartition("/")[2] for entry in needed})
    prune_history(store, [record for record in records if record.run_id not in old])
    return cleaned


def _remove_locks(store: Store, runs: set[str], needed_keys: set[str]) -> None:
    for lock in store.locks.iterdir():
        if lock.name in runs or (_KEY.fullmatch(lock.name) and lock.name not in needed_keys):
            lock.unlink()


def _old_runs(
    store: Store,
    records: list[RunRecord],
    published: list[PublishedRun],
    keep: int | None,
    older_than: timedelta | None,
    name: str | None,
) -> set[str]:
    if keep is None and older_than is None:
        return set()
    runs = {record.run_id: (record.name, record.started) for record in records}
    runs |= {run.run_id: (run.manifest["name"], run.started) for run in published}
    now = datetime.now(UTC)
    old = set()
    for report in {report for report, _ in runs.values() if name in (None, report)}:
        starts = [run.started for run in published if run.manifest["name"] == report]
        starts = starts or sorted((start for of, start in runs.values() if of == report), reverse=True)
        first_kept = starts[:keep][-1] if keep else now
        old |= {
            run_id
            for run_id, (of, start) in runs.items()
            if of == report and start < first_kept and (older_than is None or now - start > older_than)
        } - {(store.reports / report / LATEST).resolve().name}
    return old - {record.run_id for record in records if record.status == "running"}


def _needed(store: Store, records: list[RunRecord], published: list[PublishedRun]) -> set[str]:
    """A manifest is asked too, in case its run's record is damaged."""
    needed = {entry for run in published for entry in _named_in(run)}
    for record in records:
        needed.update(record.entries)
        with suppress(FileNotFoundError):
            needed.update(store.claims(record.run_id).read_text().split())
    return needed


def _with_linked_predictions(store: Store) -> Iterator[str]:
    """A link may lead to the predictions of a run before the last."""
    for link in store.latest_predictions.glob("*.parquet"):
        yield "/".join(link.resolve().parts[-3:-1])


def _named_in(run: PublishedRun) -> Iterator[str]:
    yield from (f"{stage['name']}/{stage['key']}" for stage in run.manifest["stages"])
    yield from (f"ingest/{file['key']}" for file in run.manifest.get("inputs", ()))
    if catalogue := run.manifest.get("catalogue"):
        yield f"catalogue/{catalogue['key']}"
