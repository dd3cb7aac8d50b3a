"""Temporary folders for customers' rows."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Self


class Scratch:
    """A folder that only its owner can read, removed on leaving `with` or once nothing refers to it."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="seqmine-", dir=parent)).absolute()
        self._remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._remove()

    def __reduce__(self) -> tuple[type[Path], tuple[Path]]:
        """Another process gets the path, and not the duty to remove it."""
        return Path, (self.path,)
