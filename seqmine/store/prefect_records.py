"""Removing records from the database of the workspace's Prefect server.

This is SQL on the file, so it needs no server, and is safe while one is up. Prefect's API would leave the bytes
of deleted rows in the file.
"""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from seqmine.errors import SeqmineError
from seqmine.store.history import RunRecord
from seqmine.store.layout import Store
from seqmine.store.private_options import PRIVATE_OPTIONS

_DATABASE = "prefect.db"
_BUSY_SECONDS = 60
_START_UP = timedelta(minutes=10)
"""A flow run that has not ended began its run within this time, or never will."""
_OF_FLOW_RUNS = ("flow_run_state", "flow_run_input", "task_run", "log", "artifact", "artifact_collection")
_WITH_PARAMETERS = ("flow_run", "deployment", "deployment_schedule", "deployment_version")


def prune_history(store: Store, kept: Sequence[RunRecord]) -> None:
    """Keep the flow runs of these runs, and those that are starting or yet to come.

    A record that names no flow run, as those of 0.1.0, keeps those within which it began.
    """
    if not (store.prefect / _DATABASE).exists():
        return
    with _editing(store.prefect / _DATABASE) as database:
        database.execute("CREATE TEMP TABLE kept (id TEXT)")
        ids = [(record.prefect_flow_run,) for record in kept if record.prefect_flow_run]
        database.executemany("INSERT INTO kept VALUES (?)", ids)
        database.execute("CREATE TEMP TABLE starts (time TEXT PRIMARY KEY)")
        starts = [record.started for record in kept if not record.prefect_flow_run]
        times = [(f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}",) for time in (*starts, datetime.now(UTC))]
        database.executemany("INSERT OR IGNORE INTO starts VALUES (?)", times)
        begin = "coalesce(start_time, state_timestamp, created)"
        end = f"coalesce(end_time, datetime({begin}, '+{_START_UP.total_seconds()} seconds'))"
        database.execute(f"""
            DELETE FROM flow_run WHERE state_type IS NOT 'SCHEDULED' AND id NOT IN kept
                AND NOT EXISTS (SELECT 1 FROM starts WHERE time BETWEEN {begin} AND {end})
        """)
        _remove_orphans(database)
        database.commit()
        errors = "".join(
            data for (data,) in database.execute("SELECT data FROM flow_run_state WHERE data NOTNULL")
        )
        for path in store.prefect.glob("storage/*"):
            if path.name not in errors and path.is_file():
                path.unlink()
        # Free pages are used again, so the file is shrunk only after a great change.
        (free,), (pages,) = (
            database.execute(f"PRAGMA {name}").fetchone() for name in ("freelist_count", "page_count")
        )
        if 2 * free > pages:
            database.execute("VACUUM")


def forget_history(store: Store) -> None:
    """Leave only deployments and the flow runs that have not ended, and those without any private option."""
    # A migration that was cut short leaves copies.
    for path in (*store.prefect.glob(_DATABASE), *store.prefect.glob(f"*/{_DATABASE}")):
        with _editing(path) as database:
            database.execute(
                "DELETE FROM flow_run WHERE state_type NOT IN ('SCHEDULED', 'PENDING', 'RUNNING')"
            )
            for table in ("task_run", "log", "artifact", "artifact_collection", "event_resources"):
                database.execute(f"DELETE FROM {table}")
            database.execute("UPDATE flow_run_state SET message = NULL")
            _remove_orphans(database)
            options = ", ".join(f"'$.{name}'" for name in PRIVATE_OPTIONS)
            for table in _WITH_PARAMETERS:
                database.execute(f"UPDATE {table} SET parameters = json_remove(parameters, {options})")
            database.commit()
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    shutil.rmtree(store.prefect / "storage", ignore_errors=True)
    with suppress(FileNotFoundError), (store.prefect / "server.log").open("r+") as log:
        log.truncate()


@contextmanager
def _editing(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database:
            yield database
    except sqlite3.Error as error:
        raise SeqmineError(
            f"Cannot remove records from {path}: {error}. Try again. If it is damaged, stop `seqmine serve` and "
            f"remove the folder {path.parent}, which holds only what Prefect's UI shows."
        ) from error


def _remove_orphans(database: sqlite3.Connection) -> None:
    """Whatever belongs to no remaining flow run."""
    for table in _OF_FLOW_RUNS:
        database.execute(
            f"DELETE FROM {table} WHERE coalesce(flow_run_id, '') NOT IN (SELECT id FROM flow_run)"
        )
    database.execute("DELETE FROM task_run_state WHERE task_run_id NOT IN (SELECT id FROM task_run)")
    database.execute("""
        DELETE FROM events WHERE id NOT IN (
            SELECT event_id FROM event_resources WHERE resource_id IN (SELECT 'prefect.flow-run.' || id FROM flow_run)
        )
    """)
    database.execute("DELETE FROM event_resources WHERE event_id NOT IN (SELECT id FROM events)")
