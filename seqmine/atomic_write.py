"""Replacing a file in one step, so that a reader finds it whole or as it was."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial"
"""Ends the name of whatever is still being written."""


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Gives a temporary file to write, which then replaces `path`. Only its owner can read a `private` one."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        temporary.touch(mode=0o600 if private else 0o666)
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
