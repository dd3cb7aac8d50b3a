"""Content keys: whatever can change a stage's output changes its key."""

import hashlib
import json
import platform
import re
from functools import cache
from importlib.metadata import requires, version
from pathlib import Path

from seqmine.source_code import PACKAGE, source_hash

_IMPORT = re.compile(r"^\s*(?:from|import) (seqmine[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def content_key(*parts: object) -> str:
    """A hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@cache
def code_key(module: str) -> str:
    """A hash of a module, of all of seqmine that it imports at any remove, and of the libraries' versions."""
    hashes: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        # The top package only loads names on demand: following it would tie every stage to all the code.
        if name not in hashes and name != "seqmine" and (found := _read_module(name)):
            hashes[name], imported = found
            waiting += imported
    return content_key(hashes, _library_versions())


def versions() -> dict[str, str]:
    """Of the code and its libraries. `code` tells apart two checkouts with one version number."""
    return {
        "seqmine": version("seqmine"),
        "code": source_hash(),
        "python": platform.python_version(),
        **_library_versions(),
    }


@cache
def _library_versions() -> dict[str, str]:
    """Of every library that seqmine requires, the optional ones apart."""
    required = (line for line in requires("seqmine") or () if "extra ==" not in line)
    return {name: version(name) for name in sorted(re.split(r"[^\w.-]", line)[0] for line in required)}


@cache
def _read_module(name: str) -> tuple[str, list[str]] | None:
    stem = PACKAGE.joinpath(*name.split(".")[1:])
    files = [file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()]
    return _read_source(files[0]) if files else None


@cache
def _read_source(file: Path) -> tuple[str, list[str]]:
    """Its hash, and the names that it imports from seqmine, any of which may be a module."""
    source = file.read_text(encoding="utf-8")
    imported = []
    for module, names in _IMPORT.findall(source):
        imported += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    return content_key(source), imported
