"""Which names in a folder, a glob or an archive are those of data."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote

Walk = Callable[[str], Iterator[tuple[str, list[str], list[str]]]]
"""Like `os.walk`, on disk or at a URL."""

_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".json", ".jsonl", ".ndjson", ".spmf", ".xes"),
    *(".parquet", ".pq", ".arrow", ".arrows", ".feather", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".ddb", ".zip", ".gz", ".bz2", ".xz", ".zst"),
)
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart", ".swp", "~")


def is_data_name(path: PurePath) -> bool:
    """For a path within a folder or archive: not hidden, temporary, or a note for people."""
    return (
        not any(part.startswith((".", "_", "~$")) for part in path.parts)
        and path.suffix.lower() in _DATA_SUFFIXES
        and not path.name.lower().startswith(("readme", "license", "licence"))
    )


def files_under(folder: str, walk: Walk) -> list[str]:
    """The data files at any depth, but for a workspace's store and reports."""
    files = []
    for parent, folders, names in walk(folder):
        if _is_our_own(PurePath(parent), names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        files += [f"{parent.rstrip('/')}/{name}" for name in names if is_data_name(PurePath(name))]
    return files


def files_matched(pattern: str, matches: Iterable[tuple[str, bool]], walk: Walk) -> list[str]:
    """The files of a glob, from its matches and whether each is a folder.

    Below the path's fixed beginning, hidden names, `_folders` and a workspace's own files are passed over.
    """
    parts = PurePath(pattern).parts
    depth = len(list(takewhile(lambda part: not set(part) & set("*?["), parts)))
    wants_hidden = any(part.startswith(".") for part in parts[depth:])
    is_ours = cache(lambda folder: _is_our_own(folder, next(walk(str(folder)), ("", [], []))[2]))
    files = []
    for name, is_folder in matches:
        path = PurePath(name)
        is_hidden = not wants_hidden and any(part.startswith(".") for part in path.parts[depth:])
        is_temporary = any(part.startswith("_") for part in path.parts[depth : None if is_folder else -1])
        if is_hidden or is_temporary or any(map(is_ours, path.parents[: len(path.parts) - depth - 1])):
            continue
        if is_folder:
            files += files_under(name, walk)
        elif not path.name.startswith("~$") and not path.name.lower().endswith(_UNFINISHED_SUFFIXES):
            files.append(name)
    return files


def partitions_of(location: str) -> dict[str, str]:
    """The columns that the folders right above a file stand for.

    >>> partitions_of("a=1/shop/day=2024-01-15/till=A%2F1/part-0.parquet")
    {'day': '2024-01-15', 'till': 'A/1'}
    """
    folders = takewhile(lambda name: "=" in name[1:], PurePath(location).parent.parts[::-1])
    pairs = [unquote(part) for name in list(folders)[::-1] for part in name.split("=", 1)]
    return {
        name: value.replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, value in zip(pairs[::2], pairs[1::2], strict=True)
    }


def _is_our_own(folder: PurePath, names: Collection[str]) -> bool:
    """Whether it is the store, a run's report, or the folder of a name's reports."""
    marks = ({"manifest.json", "index.html"}, {"latest.html", "latest.txt"})
    return folder.parts[-2:] == ("data", "store") or any(mark.issubset(names) for mark in marks)
