"""DuckDB, set up so that nothing on the machine changes a result and nothing is fetched."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from seqmine.errors import BudgetError
from seqmine.execution.resources import Resources
from seqmine.settings.values import format_size

Database = duckdb.DuckDBPyConnection

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_MEMORY_SHARE = 0.45
_MEMORY_PER_THREAD = 160_000_000


@contextmanager
def connect(resources: Resources, scratch: Path) -> Iterator[Database]:
    """A database in memory that spills into `scratch`."""
    memory = max(int(resources.free_memory() * _MEMORY_SHARE), _MEMORY_PER_THREAD)
    config: dict[str, Any] = OFFLINE | {
        "threads": min(resources.threads, memory // _MEMORY_PER_THREAD),
        "memory_limit": f"{memory}B",
        "temp_directory": str(scratch / "spill"),
        "preserve_insertion_order": False,
        "python_enable_replacements": False,
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database
    except (duckdb.OutOfMemoryException, duckdb.IOException, OSError) as error:
        # What goes wrong in a stream of Arrow batches arrives as an OSError.
        if "Out of Memory" not in str(error):
            raise error if isinstance(error, OSError) else OSError(str(error)) from None
        limit = format_size(resources.memory_limit)
        raise BudgetError(f"Grouping the rows needs more than {limit}. Raise --memory-limit.") from error
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise


def literal(text: str) -> str:
    """
    >>> print(literal("it's"))
    'it''s'
    """
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def first_row(database: Database, query: str) -> tuple[Any, ...]:
    """The query's first row, or an empty tuple."""
    return next(iter(database.execute(query).fetchall()), ())
