"""Files that are whole or absent, and that say which format they are in."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from seqmine.atomic_write import PARTIAL, replacing
from seqmine.errors import InputError

FORMAT = 1
"""The version of the store's layout, its records and the manifest."""


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_folder(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file in or below the folder, by its path from there."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hash_file(path) for path in files}


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, with one that only its owner can read."""
    with replacing(path, private=True) as draft:
        draft.write_text(text, encoding="utf-8")


def write_durably(path: Path, text: str) -> None:
    """Like `write_whole`, for a file that a power cut must not lose."""
    with replacing(path, private=True) as draft:
        draft.write_text(text, encoding="utf-8")
        flush_to_disk(draft)
    flush_to_disk(path.parent)


def point_link(link: Path, target: Path) -> None:
    """Make or turn a symbolic link in one step. It is relative, so the workspace can be moved."""
    partial = link.with_name(f".{link.name}{PARTIAL}")
    partial.unlink(missing_ok=True)
    partial.symlink_to(os.path.relpath(target, link.parent))
    partial.replace(link)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_versioned(path: Path, *, required: bool = False) -> dict[str, Any] | None:
    """A JSON file of ours, or None if it is absent or damaged. One in a newer format is refused."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        if required:
            raise InputError(f"{path} is damaged. Restore it from a backup.") from None
        return None
    if version > FORMAT:
        raise InputError(
            f"{path} was written by a newer seqmine: it has format {version}, and this one reads "
            f"format {FORMAT}. Upgrade seqmine, or choose another --workspace."
        )
    return dict(content)
