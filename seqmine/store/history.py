"""The record of every run, failed ones too. It stays in the store, so it may name paths and bad values."""

import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, Self

from filelock import Timeout
from pydantic import BaseModel

from seqmine.store.erasing.ids import Erased
from seqmine.store.files import FORMAT, read_versioned, write_whole
from seqmine.store.layout import Store

RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_ID_TIME = "%Y%m%d-%H%M%S"


class RunRecord(BaseModel):
    format: int = FORMAT
    run_id: str
    name: str
    kind: str
    started: datetime
    status: Literal["running", "completed", "failed", "interrupted", "skipped"] = "running"
    seconds: float | None = None
    error: str | None = None
    rerun_of: str | None = None
    prefect_flow_run: str | None = None
    slots: list[datetime] = []
    """The scheduled times that it stands for: one for a run, and perhaps many for a skip."""
    summary: dict[str, Any] = {}
    sources: list[str] = []
    """The files, folders and globs that it was given, as `Store.place_of` writes them."""
    locations: dict[str, str] = {}
    """Where each input was, by its content hash."""
    private_settings: dict[str, Any] = {}
    """Those that the manifest leaves out."""
    alerts: list[str] = []
    entries: list[str] = []
    """`STAGE/KEY` of each output that the run made or reused. `clean` keeps them as long as the run."""

    @classmethod
    def begin(cls, name: str, kind: str, slots: Sequence[datetime] = (), flow_run: str | None = None) -> Self:
        started = datetime.now(UTC)
        run_id = f"{started:{_ID_TIME}}-{secrets.token_hex(3)}"
        return cls(
            run_id=run_id, name=name, kind=kind, started=started, slots=list(slots), prefect_flow_run=flow_run
        )

    @property
    def outcome(self) -> str:
        """What it found, or why it failed or was skipped."""
        return self.error or str(self.summary.get("result", ""))

    def without(self, erased: Erased) -> Self:
        """Only a failure's text and the private settings can name a customer."""
        error = erased.redact_error(self.error) if self.error and self.status == "failed" else self.error
        options = erased.redact_options(self.private_settings)
        return self.model_copy(update={"error": error, "private_settings": options})

    def save(self, store: Store) -> None:
        write_whole(store.runs / f"{self.run_id}.json", self.model_dump_json())


def record_skip(
    store: Store, name: str, reason: str, slots: Sequence[datetime], flow_run: str | None = None
) -> None:
    """For scheduled times at which no run was made."""
    record = RunRecord.begin(name, "mining", slots, flow_run)
    record.model_copy(update={"status": "skipped", "error": reason}).save(store)


def run_ids(store: Store) -> set[str]:
    return {path.stem for path in store.runs.glob("*.json") if RUN_ID.fullmatch(path.stem)}


def read_history(store: Store, since: datetime | None = None) -> list[RunRecord]:
    """Every run, or those begun in the second of `since` or later, oldest first."""
    first = f"{since.astimezone(UTC):{_ID_TIME}}" if since else ""
    records = (read_record(store, run_id) for run_id in run_ids(store) if run_id >= first)
    return sorted(filter(None, records), key=lambda record: record.started)


def read_record(store: Store, run_id: str) -> RunRecord | None:
    path = store.runs / f"{run_id}.json"
    content = read_versioned(path)
    if content and content["status"] == "running" and not _is_alive(store, run_id):
        # Read again, since it may have ended properly in between.
        content = read_versioned(path)
        if content and content["status"] == "running":
            is_published = (store.reports / content["name"] / run_id).exists()
            content["status"] = "completed" if is_published else "interrupted"
    return RunRecord.model_validate(content) if content else None


def discard_unfinished(store: Store, record: RunRecord) -> None:
    """Remove what a run was in the middle of writing."""
    shutil.rmtree(store.partial_report(record.name, record.run_id), ignore_errors=True)
    discard_scratch(store, record.run_id)


def discard_scratch(store: Store, name: str) -> None:
    """Each scratch folder has the name of the lock that its user holds."""
    shutil.rmtree(store.scratch / name, ignore_errors=True)


def discard_abandoned(store: Store) -> None:
    """Free the space that killed commands took."""
    for name in [folder.name for folder in store.scratch.iterdir()]:
        with suppress(Timeout), store.lock(name).acquire(blocking=False):
            if record := read_record(store, name):
                discard_unfinished(store, record)
            discard_scratch(store, name)


def _is_alive(store: Store, run_id: str) -> bool:
    try:
        with store.lock(run_id).acquire(blocking=False):
            return False
    except Timeout:
        return True
