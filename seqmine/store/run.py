"""A run in progress: its claim on the store, and the stages that it has been through."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.settings import Compute, Workspace
from seqmine.store.entries import Entry, commit_entry, read_entry
from seqmine.store.files import read_versioned
from seqmine.store.history import RunRecord, discard_abandoned, discard_unfinished
from seqmine.store.layout import Store

RunSettings = TypeVar("RunSettings", bound=Workspace)


def private_options(settings: Workspace) -> set[str]:
    """They may name customers, so the run's record has them and its manifest doesn't."""
    private = {"scores", "for_customers"}
    if where := getattr(settings, "where", None):
        from seqmine.ingest.usual_names import likelihood
        from seqmine.ingest.values.text import plain_name

        customer = plain_name(getattr(settings, "customer", None) or "")
        words = [*re.findall(r"\w+", where), *re.findall(r'"([^"]+)"', where)]
        if any(likelihood(word, "customer") or plain_name(word) == customer for word in words):
            private.add("where")
    return private


class Run(Generic[RunSettings]):
    def __init__(self, store: Store, record: RunRecord, settings: RunSettings) -> None:
        self.store = store
        self.record = record
        self.settings = settings
        self.workers = Workers.on_threads(Compute.select(settings))
        self.stages: list[dict[str, Any]] = []
        """As the manifest lists them."""
        self.repeat_from: str | None = None
        """In a rerun, the first stage to compute afresh."""
        self.is_repeating = False
        self._began = time.perf_counter()

    @property
    def scratch(self) -> Path:
        """A private folder that is removed when the run ends."""
        return self.store.scratch / self.record.run_id

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self._began, 3)

    def fetch(self, stage: str, key: str, write: Callable[[Path], dict[str, Any]]) -> tuple[Entry, bool]:
        """The stored output, and whether it was there already. If not, `write` fills a folder and sums it up.

        Of two runs that want one output, the second waits and reuses it.
        """
        self.record.entries.append(self._claim(stage, key))
        folder = self.store.stages / stage / key
        with self.store.lock(key):
            if entry := read_entry(folder):
                return entry, True
            written = Path(tempfile.mkdtemp(prefix=stage, dir=self.scratch))
            return commit_entry(written, folder, write(written)), False

    def adopt(self, stage: str, key: str) -> Entry | None:
        """Take an earlier run's output as this run's own, if it is still whole."""
        self.record.entries.append(self._claim(stage, key))
        return read_entry(self.store.stages / stage / key)

    def borrow(self, stage: str, key: str) -> None:
        """Keep another run's output from being cleaned away until this run ends."""
        self._claim(stage, key)

    def _claim(self, stage: str, key: str) -> str:
        """In a file that only grows: saving the record each time would take the square of the inputs' number."""
        claim = f"{stage}/{key}"
        with self.store.lock(), self.store.claims(self.record.run_id).open("a") as file:
            print(claim, file=file)
        return claim


@contextmanager
def start_run(settings: RunSettings, kind: str) -> Iterator[Run[RunSettings]]:
    """Enter a run in the workspace's history, and record how it ends."""
    store = Store.create(settings.workspace)
    latest = read_versioned(store.reports / settings.name / "latest" / "manifest.json")
    if latest and latest["kind"] != kind:
        raise InputError(
            f"The report {settings.name!r} holds {latest['kind']} runs. Give this one another --name."
        )
    discard_abandoned(store)
    record = RunRecord.begin(settings.name, kind)
    record.private_settings = settings.model_dump(mode="json", include=private_options(settings))
    run = Run(store, record, settings)
    with store.lock(record.run_id):
        record.save(store)
        try:
            run.scratch.mkdir()
            yield run
            record.status = "completed"
        except BaseException as error:
            record.status = "failed" if isinstance(error, Exception) else "interrupted"
            record.error = str(error) or None
            vars(error)["run_id"] = record.run_id
            raise
        finally:
            record.seconds = run.seconds
            with store.lock():
                discard_unfinished(store, record)
                # A full disk must not hide the error that ended the run.
                with suppress(OSError):
                    record.save(store)
