"""Replacing a file in one step, so that a reader finds it whole or as it was."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial"
"""Ends the name of whatever is still being written."""


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Gives a draft to write, which then takes the place of `path`. Only its owner can read a `private` one."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        draft.touch(mode=0o600 if private else 0o666)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
