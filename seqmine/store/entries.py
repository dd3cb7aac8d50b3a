"""One stage's stored output: a folder that is whole and unchanged, or counts as absent."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def commit_entry(written: Path, folder: Path, summary: Mapping[str, Any]) -> Entry:
    """Move a finished output into place, over any damaged one. The caller holds its lock."""
    files = hash_folder(written)
    contents = json.dumps({"format": FORMAT, "files": files, "summary": summary})
    (written / CONTENTS).write_text(contents, encoding="utf-8")
    folder.parent.mkdir(exist_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
    written.rename(folder)
    return Entry(folder, files, json.loads(contents)["summary"])
