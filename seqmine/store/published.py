"""A published run, opened without Prefect."""

import glob
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqmine.errors import InputError, did_you_mean
from seqmine.settings import Settings
from seqmine.store.entries import Entry, read_entry
from seqmine.store.files import hash_file, read_versioned
from seqmine.store.history import RUN_ID, read_history
from seqmine.store.layout import Store
from seqmine.store.manifest import MANIFEST

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.sequences.model import Sequences

LATEST = "latest"
_BEFORE_THEY_WERE_OPTIONS = {"overlap": "add", "leading_zeros": "keep"}
"""What a run did whose manifest lacks these."""


@dataclass(frozen=True)
class PublishedRun:
    folder: Path
    """`reports/NAME/RUN_ID`."""
    manifest: dict[str, Any] = field(repr=False)
    store: Store = field(repr=False)

    @property
    def run_id(self) -> str:
        return str(self.manifest["run_id"])

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.manifest["started"])

    @cached_property
    def settings(self) -> Settings:
        """Those of a mining run. Its `inputs` and `items` are names to show, and may not be paths to open."""
        self._require_mining()
        origin = f"{self.folder / MANIFEST}: "
        options = _BEFORE_THEY_WERE_OPTIONS | self.manifest["settings"] | {"workspace": self.store.workspace}
        return Settings.parse(options, origin)

    @cached_property
    def patterns(self) -> "pa.Table":
        self._require_mining()
        return self.table("patterns")

    @cached_property
    def sequences(self) -> "Sequences":
        """The customers' histories, from the store. Those who were erased since the run are not among them."""
        from seqmine.sequences.storage import open_sequences

        self._require_mining()
        if self.store.erased.exists():
            from seqmine.store.rebuilding import rebuild_sequences

            rebuild_sequences(self.store, str(self.key_of("sequences")), self.manifest, self.settings)
        return open_sequences(self.stage("sequences").folder)

    def table(self, name: str) -> "pa.Table":
        """The report's NAME.parquet, as it was published."""
        import pyarrow.parquet as pq

        path = self.folder / f"{name}.parquet"
        if not self.is_intact(path.name):
            raise InputError(
                f"{path} is missing, or is not as it was published. "
                f"`seqmine rerun {self.run_id}` makes the run's tables again."
            )
        return pq.ParquetFile(path).read()

    def write_to(self, url: str) -> bool:
        """Add the run's tables, flat, to a PostgreSQL database. Gives False if it has them already."""
        import pyarrow as pa

        from seqmine.warehouse.flat_tables import flat_tables
        from seqmine.warehouse.writing import write_run

        names = [
            name.removesuffix(".parquet") for name in self.manifest["outputs"] if name.endswith(".parquet")
        ]
        tables = flat_tables(
            {name: self.table(name) for name in names}, self.sequences.items, self.sequences.clock
        )
        facts = {
            name: self.manifest[name]
            for name in ("name", "customers", "baskets", "items", "min_count", "patterns")
        }
        return write_run(
            url, self.run_id, {"runs": pa.Table.from_pylist([{"started": self.started} | facts])} | tables
        )

    def is_intact(self, name: str) -> bool:
        """Whether the report's file of this name is as it was published."""
        path = self.folder / name
        return path.is_file() and hash_file(path) == self.manifest["outputs"].get(name)

    def key_of(self, stage: str) -> str | None:
        return next((str(done["key"]) for done in self.manifest["stages"] if done["name"] == stage), None)

    def stage(self, name: str) -> Entry:
        """A stage's stored output, checked against its hashes."""
        key = self.key_of(name)
        entry = read_entry(self.store.stages / name / key) if key else None
        if entry is None:
            raise InputError(
                f"The {name} stage of run {self.run_id} is not in {self.store.root}, or is damaged. "
                "Give the --workspace in which it ran, or mine the input again with `seqmine run`."
            )
        return entry

    def _require_mining(self) -> None:
        if self.manifest["kind"] != "mining":
            raise InputError(f"Run {self.run_id} is a {self.manifest['kind']} run, and has no patterns.")


def open_run(run: str | Path = LATEST, workspace: str | Path = ".", name: str = "patterns") -> PublishedRun:
    """A run by its id or the start of it, by the path of its folder, or the `latest` of the report `name`."""
    store = Store.open(workspace)
    path = Path(run).expanduser()
    if str(run) == LATEST:
        folder = store.reports / name / LATEST
    elif path.name in (MANIFEST, "index.html") and path.is_file():
        folder = path.parent
    elif (path / MANIFEST).is_file():
        folder = path
    elif (store.reports / path / LATEST).exists():
        folder = store.reports / path / LATEST
    else:
        folder = _find_by_id(store, str(run))
    folder = folder.resolve()
    manifest = read_versioned(folder / MANIFEST)
    if manifest is None or "run_id" not in manifest:
        raise InputError(
            f"There is no published run at {folder}. Make one with `seqmine run`, "
            "or give the --workspace and --name of an earlier one."
        )
    if not store.root.exists() and folder.parent.parent.name == store.reports.name:
        store = Store.open(folder.parents[2])
    return PublishedRun(folder, manifest, store)


def published_runs(store: Store) -> list[PublishedRun]:
    """All in the workspace, newest first. A copy under another name is the user's own, and is left out."""
    runs = []
    for path in store.reports.glob(f"*/*/{MANIFEST}"):
        if RUN_ID.fullmatch(path.parent.name) and not path.parent.is_symlink():
            manifest = read_versioned(path)
            if manifest and [manifest.get("name"), manifest.get("run_id")] == list(path.parts[-3:-1]):
                runs.append(PublishedRun(path.parent, manifest, store))
    return sorted(runs, key=lambda run: run.started, reverse=True)


def earlier_runs(store: Store, name: str, before: datetime, kind: str = "mining") -> list[PublishedRun]:
    """The runs of one report, newest first. Reruns and runs on partial data are left out."""
    return [
        run
        for run in published_runs(store)
        if (run.manifest["name"], run.manifest["kind"], run.manifest["rerun_of"]) == (name, kind, None)
        and run.started < before
        and not run.manifest.get("partial")
    ]


def _find_by_id(store: Store, start: str) -> Path:
    folders = [] if "/" in start else sorted(store.reports.glob(f"*/{glob.escape(start)}*/{MANIFEST}"))
    folders = [path for path in folders if RUN_ID.fullmatch(path.parent.name)]
    if len(folders) == 1:
        return folders[0].parent
    if folders:
        raise InputError(f"{len(folders)} runs begin with {start!r}. `seqmine runs` lists their whole ids.")
    records = {record.run_id: record for record in read_history(store)}
    if start in records and records[start].status != "completed":
        raise InputError(f"Run {start} has published nothing: its status is {records[start].status}.")
    raise InputError(
        f"There is no run {start!r} in {store.reports}.{did_you_mean(start, records.keys() - {start})} "
        "`seqmine runs` lists them."
    )
