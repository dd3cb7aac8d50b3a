"""Inputs given as `s3://` and other fsspec URLs. Credentials come from the environment, never from us."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from seqmine.errors import InputError
from seqmine.ingest.sources.data_names import files_matched, files_under

_URL = re.compile(r"[a-z][a-z0-9+.-]+(::[a-z0-9+.:-]+)?://", re.IGNORECASE)
_SECRET_PARTS = re.compile(r"(?<=://)[^/]*:.*@|\?.*=.*")
"""A user with a password, and a query, which may be a signature."""
_VERSION_KEYS = ("size", "ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")


def is_url(name: str) -> bool:
    return _URL.match(name) is not None


def shown(name: str) -> str:
    """
    >>> shown("s3://key:secret@bucket/a.csv?signature=x")
    's3://bucket/a.csv'
    """
    return _SECRET_PARTS.sub("", name) if is_url(name) else name


def without_credentials(name: str) -> str:
    """The name, if it can be kept in a manifest."""
    if shown(name) != name:
        raise ValueError(
            f"the address of {shown(name)} holds a password or a query, which would be recorded with the run. "
            "Give credentials in the environment, such as AWS_ACCESS_KEY_ID, or in fsspec's configuration"
        )
    return name


def expand(url: str) -> tuple[list[str], bool]:
    """The files' URLs, and whether the URL is that of one file."""
    try:
        without_credentials(url)
    except ValueError as error:
        raise InputError(f"Cannot use the input: {error}.") from None
    with file_system(url) as (system, path):
        walk = partial(system.walk, on_error="raise")
        if system.isfile(path):
            return [url], True
        if re.search(r"[*?\[]", path) and not system.isdir(path):
            found = system.glob(path, detail=True).items()
            paths = files_matched(path, ((name, entry["type"] == "directory") for name, entry in found), walk)
        else:
            system.info(path)
            paths = files_under(path, walk)
    # Some file systems keep the host out of their paths, so the URL's own beginning is put back.
    address = url.rstrip("/")
    prefix = address.removesuffix(path.strip("/"))
    return [
        prefix + name.lstrip("/") if prefix != address else system.unstrip_protocol(name) for name in paths
    ], False


def describe(url: str) -> tuple[int, str]:
    """The size, and a stamp that changes with the content."""
    with file_system(url) as (system, path):
        facts = system.info(path)
    return facts.get("size") or 0, str([facts.get(key) for key in _VERSION_KEYS])


@contextmanager
def open_url(url: str) -> Iterator[BinaryIO]:
    with file_system(url) as (system, path), system.open(path, "rb") as file:
        yield file


@contextmanager
def file_system(url: str, verb: str = "read") -> Iterator[tuple[Any, str]]:
    """Only the kind of a failure is told: a library's own words may quote a key or a signed request."""
    from fsspec.core import url_to_fs

    try:
        system, path = url_to_fs(url)
    except (ImportError, ValueError) as error:
        advice = (
            " Install it with: pip install 'seqmine[s3]'"
            if url.startswith("s3") and isinstance(error, ImportError)
            else ""
        )
        raise InputError(f"Cannot {verb} {shown(url)}: {error}.{advice}") from None
    try:
        system.invalidate_cache()
        yield system, path
    except FileNotFoundError:
        raise InputError(f"There is no file {shown(url)}.") from None
    except Exception as error:
        kind = type(error).__name__
        if isinstance(error, PermissionError) or "Credential" in kind:
            raise InputError(f"Access to {shown(url)} was refused. Check the credentials.") from None
        raise (ConnectionError if _is_transient(error) else OSError)(
            f"Cannot {verb} {shown(url)}: {getattr(error, 'strerror', None) or kind}."
        ) from None


def _is_transient(error: BaseException | None) -> bool:
    """A lost connection, a timeout or a fault of the server. Each library has its own classes for those."""
    if error is None:
        return False
    response = getattr(error, "response", None)
    status = (
        response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    )
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return (
        (status or getattr(error, "status", None) or 0) >= 500
        or re.search("Connection|Timeout|Incomplete|Payload|Streaming", names) is not None
        or _is_transient(error.__cause__)
    )
