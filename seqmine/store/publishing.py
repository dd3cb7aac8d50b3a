"""Publishing: a report appears whole or not at all, and `latest` always leads to a whole one."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.store.files import flush_to_disk, hash_folder, point_link, read_versioned
from seqmine.store.manifest import MANIFEST, describe_run
from seqmine.store.published import LATEST, PublishedRun
from seqmine.store.run import Run


def publish(
    run: Run[Any],
    facts: Mapping[str, Any],
    write: Callable[[Path, dict[str, Any]], object],
    predictions: Path | None = None,
    *,
    is_partial: bool = False,
) -> PublishedRun:
    """Have `write(folder, manifest)` fill the run's folder, then show it. `facts` go in the manifest.

    A rerun, or a run on partial data, doesn't become `latest`.
    """
    record = run.record
    partial = run.store.partial_report(record.name, record.run_id)
    partial.mkdir(parents=True, exist_ok=True)
    manifest = describe_run(run, facts) | {"partial": is_partial}
    write(partial, manifest)
    manifest["outputs"] = hash_folder(partial)
    text = json.dumps(manifest, indent=2)
    (partial / MANIFEST).write_text(text + "\n", encoding="utf-8")
    for path in (*partial.rglob("*"), partial):
        flush_to_disk(path)

    folder = partial.with_name(record.run_id)
    latest = folder.with_name(LATEST)
    record.summary = {name: value for name, value in facts.items() if isinstance(value, int | float | str)}
    record.alerts = list(facts.get("alerts", ()))
    with run.store.lock():
        record.save(run.store)
        if latest.exists() and not latest.is_symlink():
            raise InputError(f"{latest} should be a link to the newest run. Move it away, and run again.")
        partial.rename(folder)
        if not (record.rerun_of or is_partial or _is_overtaken(record.started, latest)):
            point_link(latest, folder)
            if predictions:
                run.store.latest_predictions.mkdir(exist_ok=True)
                point_link(run.store.predictions(record.name), predictions)
    flush_to_disk(folder.parent)
    return PublishedRun(folder, json.loads(text), run.store)


def _is_overtaken(started: datetime, latest: Path) -> bool:
    """Whether a run that began later, and so read newer data, has been published meanwhile."""
    manifest = read_versioned(latest / MANIFEST)
    return manifest is not None and started < datetime.fromisoformat(manifest["started"]) < datetime.now(UTC)
