"""One stage's stored output: a folder that is whole and unchanged, or counts as absent."""

import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from seqmine.store.files import FORMAT, hash_file, hash_folder, read_versioned

CONTENTS = "contents.json"


@dataclass(frozen=True)
class Entry:
    folder: Path
    """`stages/STAGE/KEY`."""
    files: Mapping[str, str]
    """The SHA-256 of each file, by its path in the folder."""
    summary: Mapping[str, Any]
    """A few figures about the output, so that a run which reuses it need not load it."""

    @property
    def key(self) -> str:
        return self.folder.name


def describe_entry(folder: Path) -> Entry | None:
    """What the folder held when it was written."""
    contents = read_versioned(folder / CONTENTS)
    return Entry(folder, contents["files"], contents["summary"]) if contents else None


def read_entry(folder: Path) -> Entry | None:
    """The entry, if every file of it still has the bytes that were written."""
    entry = describe_entry(folder)
    try:
        if entry and all(hash_file(folder / name) == digest for name, digest in entry.files.items()):
            return entry
    except FileNotFoundError:
        pass
    return None


def write_contents(folder: Path, summary: Mapping[str, Any]) -> Entry:
    files = hash_folder(folder)
    contents = json.dumps({"format": FORMAT, "files": files, "summary": summary})
    (folder / CONTENTS).write_text(contents, encoding="utf-8")
    return Entry(folder, files, json.loads(contents)["summary"])


def commit_entry(written: Path, folder: Path, summary: Mapping[str, Any]) -> Entry:
    """Move a finished output into place, over any damaged one. The caller holds its lock."""
    entry = write_contents(written, summary)
    folder.parent.mkdir(exist_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
    return replace(entry, folder=written.rename(folder))


class Removed(NamedTuple):
    size: int
    """Bytes."""
    left: list[Path]
    """The folder's other files."""


def remove_listed(folder: Path, names: Iterable[str], *, dry_run: bool = False) -> Removed:
    """In order, so the file that lists the others goes last, and a removal that is cut short can be resumed."""
    present = {path for path in folder.rglob("*") if not path.is_dir()}
    ours = [folder / name for name in names if folder / name in present]
    removed = Removed(sum(path.lstat().st_size for path in ours), sorted(present.difference(ours)))
    if not dry_run:
        for path in ours:
            path.unlink()
        for parent in sorted({up for path in ours for up in path.parents if up.is_relative_to(folder)})[::-1]:
            with suppress(OSError):
                parent.rmdir()
    return removed
