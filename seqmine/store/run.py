"""A run in progress: its claim on the store, and the stages that it has been through."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.settings import Compute, Workspace
from seqmine.store.entries import Entry, commit_entry, read_entry
from seqmine.store.erasing.ids import Erased
from seqmine.store.erasing.pipeline import take_out_of_output, using_rows
from seqmine.store.files import read_versioned
from seqmine.store.history import RunRecord, discard_abandoned, discard_unfinished
from seqmine.store.layout import Store
from seqmine.store.private_options import unpublished_options

RunSettings = TypeVar("RunSettings", bound=Workspace)


class Run(Generic[RunSettings]):
    def __init__(self, store: Store, record: RunRecord, settings: RunSettings) -> None:
        self.store = store
        self.record = record
        self.settings = settings
        self.erased = Erased()
        self.workers = Workers.on_threads(Compute.select(settings))
        self.stages: list[dict[str, Any]] = []
        """As the manifest lists them."""
        self.repeat_from: str | None = None
        """In a rerun, the first stage to compute afresh."""
        self.is_repeating = False
        self._owned: set[str] = set()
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
        self._own(stage, [key])
        folder = self.store.stages / stage / key
        with self.store.lock(key):
            if entry := read_entry(folder):
                return entry, True
            written = Path(tempfile.mkdtemp(prefix=stage, dir=self.scratch))
            summary = write(written)
            take_out_of_output(self.store, stage, written, self.erased)
            return commit_entry(written, folder, summary), False

    def adopt(self, stage: str, keys: Sequence[str]) -> list[Entry | None]:
        """Take earlier runs' outputs as this run's own, where they are still whole."""
        self._own(stage, keys)
        return self.workers.resources.map(read_entry, [self.store.stages / stage / key for key in keys])

    def borrow(self, stage: str, key: str) -> None:
        """Keep another run's output from being cleaned away until this run ends."""
        self._claim([f"{stage}/{key}"])

    def _own(self, stage: str, keys: Sequence[str]) -> None:
        if new := [name for key in dict.fromkeys(keys) if (name := f"{stage}/{key}") not in self._owned]:
            self._claim(new)
            self._owned.update(new)
            self.record.entries += new

    def _claim(self, entries: list[str]) -> None:
        """In a file that only grows: saving the record each time would take the square of the inputs' number."""
        with self.store.lock(), self.store.claims(self.record.run_id).open("a") as file:
            print(*entries, sep="\n", file=file)


@contextmanager
def start_run(
    settings: RunSettings, kind: str, slots: Sequence[datetime] = (), flow_run: str | None = None
) -> Iterator[Run[RunSettings]]:
    """Enter a run in the workspace's history, and record how it ends."""
    store = Store.create(settings.workspace)
    latest = read_versioned(store.reports / settings.name / "latest" / "manifest.json")
    if latest and latest["kind"] != kind:
        raise InputError(
            f"The report {settings.name!r} holds {latest['kind']} runs. Give this one another --name."
        )
    discard_abandoned(store)
    record = RunRecord.begin(settings.name, kind, slots, flow_run)
    run = Run(store, record, settings)
    with store.lock(record.run_id), ExitStack() as held:
        record.save(store)
        try:
            run.erased = held.enter_context(using_rows(store))
            private = settings.model_dump(mode="json", include=unpublished_options(settings))
            record.private_settings = run.erased.redact_options(private)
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
                    record.without(run.erased).save(store)
