"""Where everything lies in a workspace."""

import errno
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from filelock import BaseFileLock, FileLock

from seqmine.atomic_write import PARTIAL
from seqmine.errors import InputError
from seqmine.store.files import FORMAT, read_versioned, write_whole

_MARKER = "seqmine-store.json"


@dataclass(frozen=True)
class Store:
    workspace: Path

    @classmethod
    def at(cls, workspace: str | Path) -> Self:
        """Nothing is read or checked."""
        return cls(Path(workspace).expanduser().absolute())

    @classmethod
    def open(cls, workspace: str | Path) -> Self:
        """For reading: nothing is created."""
        store = cls.at(workspace)
        read_versioned(store.root / _MARKER)
        return store

    @classmethod
    def existing(cls, workspace: str | Path) -> Self:
        """For removing things from it."""
        store = cls.open(workspace)
        if not store.locks.exists():
            raise InputError(
                f"There is no store in {store.workspace}. Give the --workspace in which the runs are."
            )
        return store

    @classmethod
    def create(cls, workspace: str | Path) -> Self:
        """For writing. The store holds customers' rows, so it is closed to other users and to git."""
        try:
            store = cls.open(workspace)
            store._prepare()
        except OSError as error:
            raise InputError(
                f"Cannot write to the workspace {Path(workspace).absolute()}: {error}. "
                "Mend that, or choose another --workspace."
            ) from error
        return store

    def _prepare(self) -> None:
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        self.require_owner()
        names = [path.name for path in self.root.iterdir() if not path.name.startswith(".")]
        if names and not (self.root / _MARKER).exists():
            raise InputError(
                f"{self.root} holds files that seqmine did not write, such as {min(names)}. "
                "Move them, or choose another --workspace."
            )
        self.root.chmod(self.root.stat().st_mode & 0o700)
        for name, text in ((".gitignore", "*\n"), (_MARKER, json.dumps({"format": FORMAT}))):
            if not (self.root / name).exists():
                write_whole(self.root / name, text)
        for folder in (self.stages, self.runs, self.locks, self.scratch, self.reports):
            folder.mkdir(exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))

    def require_owner(self) -> None:
        """Root could write here, but what it wrote would be closed to the owner."""
        if self.root.stat().st_uid != os.geteuid() == 0:
            reason = "It belongs to another user, whom this would lock out. Run the command as that user"
            raise PermissionError(errno.EACCES, reason, str(self.root))

    @property
    def is_writable(self) -> bool:
        """Whether it exists, is this user's, and is on a disk that can be written."""
        return os.access(self.locks, os.W_OK) and self.root.stat().st_uid == os.geteuid()

    @property
    def root(self) -> Path:
        return self.workspace / "data" / "store"

    @property
    def stages(self) -> Path:
        """Holds `STAGE/KEY/`."""
        return self.root / "stages"

    @property
    def runs(self) -> Path:
        """Holds `RUN_ID.json`."""
        return self.root / "runs"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def scratch(self) -> Path:
        """Holds `RUN_ID/` while that run goes on."""
        return self.root / "scratch"

    @property
    def prefect(self) -> Path:
        """The home of the workspace's Prefect server."""
        return self.root / "prefect"

    @property
    def erased(self) -> Path:
        """The list of erased customers, if there are any."""
        return self.root / "erased.json"

    @property
    def customer_lists(self) -> Path:
        """Names the files of `--scores` and `--audience` that have been written."""
        return self.root / "customer-lists.json"

    @property
    def erasing(self) -> Path:
        """Exists from the start of an erasure to its end."""
        return self.root / "erasing"

    @property
    def reports(self) -> Path:
        """Holds `NAME/RUN_ID/` and `NAME/latest`."""
        return self.workspace / "reports"

    @property
    def latest_predictions(self) -> Path:
        """Holds `NAME.parquet`."""
        return self.root / "predictions"

    def predictions(self, name: str) -> Path:
        """A link to the predictions of the latest run that made any. They name customers, so they stay in the store."""
        return self.latest_predictions / f"{name}.parquet"

    def claims(self, run_id: str) -> Path:
        """Lists the `STAGE/KEY` of each output that a run in progress uses, its own and other runs'."""
        return self.scratch / run_id / "claims"

    def partial_report(self, name: str, run_id: str) -> Path:
        """Beside its final place, since a rename cannot cross disks."""
        return self.reports / name / f".{run_id}{PARTIAL}"

    def place_of(self, name: str | Path) -> str:
        """A path to keep in the store: from the workspace, so that it can be moved, or else absolute."""
        path, workspace = Path(name).expanduser().resolve(), self.workspace.resolve()
        return str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)

    def rows_lock(self) -> IO[str]:
        """A file to `flock`: shared by whoever stores anything made from customers' rows, and exclusive to erase."""
        self.require_owner()
        self.locks.mkdir(exist_ok=True)
        return (self.locks / "rows").open("a+")

    def lock(self, name: str = "store") -> BaseFileLock:
        """A lock that dies with its process. The store's own is held briefly, to claim, publish or clean."""
        if name == "store":
            self.require_owner()
        return FileLock(self.locks / name)
