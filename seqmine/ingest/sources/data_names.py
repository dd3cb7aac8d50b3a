"""Which names in a folder, a glob or an archive are those of data."""

from pathlib import PurePath

_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".json", ".jsonl", ".ndjson", ".spmf"),
    *(".parquet", ".pq", ".arrow", ".feather", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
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


def is_finished_name(path: PurePath) -> bool:
    """For a path that a glob matches."""
    return not path.name.startswith("~$") and not path.name.lower().endswith(_UNFINISHED_SUFFIXES)
