"""Telling apart two checkouts with one version number."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent


@cache
def source_hash() -> str:
    """Of every module. `flows` and `tasks` may be links, which a search from the top would not follow."""
    files = [*PACKAGE.glob("*.py"), *(file for folder in PACKAGE.glob("*/") for file in folder.rglob("*.py"))]
    return hashlib.sha256(
        b"".join(sorted(hashlib.sha256(file.read_bytes()).digest() for file in files))
    ).hexdigest()[:32]
