"""Finding the input files, and being sure that they are whole."""

import glob
import hashlib
import os
import shutil
import signal
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from stat import S_ISREG
from typing import BinaryIO, NamedTuple, Self

import psutil

from seqmine.errors import InputError, did_you_mean
from seqmine.execution.scratch import Scratch
from seqmine.ingest.formats.spmf_text import SPMF_START, is_spmf_text, open_gzip_or_plain
from seqmine.ingest.sources import remote
from seqmine.ingest.sources.data_names import files_matched, files_under, partitions_of

_QUIET_SECONDS = 0.5
"""A file in a folder counts as whole once it has been left alone for this long."""


class FileChangedError(OSError):
    """A file changed while it was read. Another try may find it whole."""


@dataclass(frozen=True)
class InputFile:
    name: str
    """Short, and unique among the inputs."""
    location: str
    """An absolute path or a URL."""
    size: int
    stamp: str
    """Changes whenever the file does."""
    download: Path | None = None
    """A URL's bytes, for processes that may lack the credentials."""

    @cached_property
    def is_spmf(self) -> bool:
        """Whether it can be read straight into sequences. Other SPMF text, as in a zip or a pipe, is read as rows."""
        if self.location.lower().endswith((".spmf", ".spmf.gz")):
            return True
        if not self.stamp or remote.is_url(self.location):
            return False
        with suppress(OSError, EOFError, zlib.error), open_gzip_or_plain(self.location) as file:
            return is_spmf_text(file.read(SPMF_START).decode("utf-8-sig", "replace"))
        return False

    def content_hash(self) -> str:
        """SHA-256 of the bytes, followed by those of any changes that SQLite or DuckDB keep beside them.

        Last come the partition folders' values, which are part of the rows.
        """
        digest = hashlib.sha256()
        with self._unchanged():
            for location in (self.location, *_journals(self.location)):
                with _open(location) as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
        for partition in partitions_of(self.location).items():
            digest.update(ascii(partition).encode())
        return digest.hexdigest()

    def downloaded(self, folder: Path) -> Self:
        """The same file, to be read from a copy under `folder` if it is remote."""
        if not remote.is_url(self.location):
            return self
        with self.on_disk(folder) as path:
            return replace(self, download=path.rename(Path(tempfile.mkdtemp(dir=folder)) / path.name))

    def is_here(self) -> bool:
        """Whether this process has the file as it was found, which one on another machine may not."""
        with suppress(InputError):
            return bool(self.download) or _described(self.location).stamp == self.stamp
        return False

    @contextmanager
    def on_disk(self, work: Path | None = None) -> Iterator[Path]:
        """The file itself, or a private copy under `work` of one that is remote or a pipe."""
        if self.download:
            yield self.download
            return
        with self._unchanged():
            if self.stamp and not remote.is_url(self.location):
                with _open(self.location):
                    yield Path(self.location)
                return
            with Scratch(work) as scratch:
                copy = scratch.path / PurePath(self.location).name
                with _open(self.location) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
                yield copy

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """A change outranks any fault that it caused."""
        try:
            yield
        except InputError:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        if not self.is_here():
            raise FileChangedError(f"{self.name} changed while it was read. Try again once it is whole.")


class Found(NamedTuple):
    files: list[InputFile]
    notes: tuple[str, ...]
    left_out: tuple[str, ...]
    """The names of the files that are empty or still being written."""


def find_file(name: str | os.PathLike[str]) -> InputFile:
    """The one file of this name."""
    files = find_inputs([name]).files
    if len(files) > 1:
        raise InputError(f"{remote.shown(os.fspath(name))} is {len(files)} files, and one is needed.")
    return files[0]


def find_inputs(names: Iterable[str | os.PathLike[str]], without: str | None = None) -> Found:
    """Files, folders, globs and URLs as files. A folder or glob never gives `without`, the catalogue."""
    named: dict[str, InputFile] = {}
    listed: dict[str, InputFile] = {}
    for name in (os.fspath(each) for each in names):
        if remote.is_url(name):
            locations, is_one = remote.expand(name)
        else:
            locations, is_one = _expand(os.path.expanduser(name))
        if not locations:
            raise InputError(f"There are no data files in {remote.shown(name)}.")
        for location in locations:
            (named if is_one else listed)[_identity(location)] = _described(location)
    if without:
        listed.pop(_identity(without), None)
    listed = {identity: file for identity, file in listed.items() if identity not in named}
    for file in _being_written(named.values(), open_only=True):
        raise InputError(f"{file.name} is still being written. Try again once it is whole, or give a copy.")
    unfinished = _being_written(listed.values(), open_only=False)
    empty = [file for file in listed.values() if not file.size and file not in unfinished]
    notes = [f"{file.name} is still being written, and was left out." for file in unfinished]
    notes += [f"{file.name} is empty, and was left out." for file in empty]
    files = [file for file in (listed | named).values() if file not in unfinished + empty]
    if not files:
        raise InputError(
            " ".join(notes) or "No input. Give files, folders or globs, or set inputs in seqmine.toml."
        )
    left_out = tuple(file.name for file in unfinished + empty)
    return Found(_with_unique_names(sorted(files, key=lambda file: file.location)), tuple(notes), left_out)


def _expand(name: str) -> tuple[list[str], bool]:
    """The files, and whether the name is that of one file. A name that exists is never taken for a glob."""
    if name == "-":
        return ["/dev/stdin"], True
    if os.path.isdir(name):
        return files_under(str(Path(name).absolute()), _walk), False
    if os.path.exists(name):
        return [os.path.abspath(name)], True
    matches = [os.path.abspath(match) for match in glob.glob(name, recursive=True)]
    if not matches:
        folder, base = os.path.split(name)
        others = glob.glob("*", root_dir=folder or ".")
        raise InputError(f"There is no file {name!r}.{did_you_mean(base, others)}")
    found = (
        (match, os.path.isdir(match)) for match in matches if os.path.isdir(match) or os.path.isfile(match)
    )
    return files_matched(os.path.abspath(name), found, _walk), False


def _walk(folder: str) -> Iterator[tuple[str, list[str], list[str]]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    return os.walk(folder, onerror=refuse)


def _identity(location: str) -> str:
    return location if remote.is_url(location) else os.path.realpath(os.path.expanduser(location))


def _described(location: str) -> InputFile:
    """A pipe has no stamp."""
    name = os.path.basename(location).encode(errors="replace").decode()
    if remote.is_url(location):
        return InputFile(name, location, *remote.describe(location))
    try:
        states = [os.stat(path) for path in (location, *_journals(location))]
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    stamp = str([(state.st_size, state.st_mtime_ns, state.st_ino) for state in states])
    return InputFile(name, location, states[0].st_size, stamp if S_ISREG(states[0].st_mode) else "")


def _journals(location: str) -> list[str]:
    paths = (f"{location}-wal", f"{location}.wal")
    return [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]


@contextmanager
def _open(location: str) -> Iterator[BinaryIO]:
    if remote.is_url(location):
        with remote.open_url(location) as file:
            yield file
        return
    try:
        file = open(location, "rb")  # noqa: SIM115 - only the opening is guarded
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"Cannot read {PurePath(location).name}: {error.strerror}.") from None
    with file:
        yield file


def _being_written(files: Iterable[InputFile], open_only: bool) -> list[InputFile]:
    """Those that another program has open for writing, and unless `open_only` those that keep changing."""
    local = [file for file in files if file.stamp and not remote.is_url(file.location)]
    if local and not open_only:
        ages = [time.time() - os.path.getmtime(file.location) for file in local]
        time.sleep(max((_QUIET_SECONDS - age for age in ages if 0 <= age < _QUIET_SECONDS), default=0))
    unfinished = [file for file in local if _has_writer(file.location)]
    if open_only:
        ours = {file.path for file in psutil.Process().open_files()} if unfinished else set()
        return [file for file in unfinished if os.path.realpath(file.location) not in ours]
    return [file for file in local if file in unfinished or _described(file.location).stamp != file.stamp]


def _has_writer(path: str) -> bool:
    """Linux grants the owner a read lease only on a file that nobody is writing. Databases guard themselves."""
    if sys.platform != "linux":
        return False
    import fcntl

    with suppress(OSError), open(path, "rb") as file:
        if file.read(16).startswith(b"SQLite format 3"):
            return False
        try:
            # A writer that comes during the lease causes a signal, and the default one would be fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return not _is_networked(path)
    return False


def _is_networked(path: str) -> bool:
    """Network file systems refuse a lease for other reasons too."""
    real = Path(path).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if real.is_relative_to(mount.mountpoint)]
    kind = max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
    return kind.startswith(("nfs", "cifs", "smb"))


def _with_unique_names(files: list[InputFile]) -> list[InputFile]:
    """Files of one name get as many of their folders as tell them apart."""
    for depth in range(2, max(len(PurePath(file.location).parts) for file in files) + 1):
        counts = Counter(file.name for file in files)
        if len(counts) == len(files):
            break
        files = [
            replace(file, name="/".join(PurePath(file.location).parts[-depth:]))
            if counts[file.name] > 1
            else file
            for file in files
        ]
    return files
