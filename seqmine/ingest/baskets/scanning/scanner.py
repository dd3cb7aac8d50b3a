"""The passes over the rows, in one process. Two subclasses make the same passes in other ways.

First come totals, such as the rows of each day, item or customer. Those of any parts of the rows add up, and every
decision about the whole input is made from them. Then the accepted rows are grouped, which needs only one
customer's rows at a time.
"""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from seqmine.execution.resources import Resources
from seqmine.ingest.baskets.grouping import ShardPlan, group_rows
from seqmine.ingest.baskets.scanning.pieces import Piece, parquet
from seqmine.ingest.baskets.shard_totals import ShardFolder, ShardTotals, keep_shards
from seqmine.ingest.sql import Database, literal

Result = TypeVar("Result")

QUICK_PARQUET = "FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0"
_MERGED_BY = {"count": "sum({})::BIGINT", "sum": "sum({})::BIGINT", "min": "min({})", "max": "max({})"}


@dataclass
class Definitions:
    """What a database needs besides the pieces, to see the rows as this one does."""

    reading: str
    """Tells apart the ways to read the same pieces."""
    macros: str = ""
    tables: dict[str, Path] = field(default_factory=dict)
    views: list[str] = field(default_factory=list)

    def key(self, query: str = "") -> str:
        """Equal for two runs in which the query makes the same of any one row."""
        return hashlib.sha256(repr((self.reading, self.views, query)).encode()).hexdigest()[:32]


class Scanner:
    """The database must have the view `stored` of the pieces."""

    def __init__(
        self,
        database: Database,
        pieces: Sequence[Piece],
        definitions: Definitions,
        resources: Resources,
        scratch: Path,
        totals: Path | None = None,
    ) -> None:
        self.database, self.pieces, self.definitions = database, pieces, definitions
        self.resources, self.scratch = resources, scratch
        self.totals = totals
        """The folder in which to keep the totals, for a later run."""
        self.exports_tables = False
        """Whether other processes need the tables that views read."""

    def define(self, view: str, query: str) -> None:
        self.definitions.views.append(f"CREATE OR REPLACE VIEW {view} AS {query}")
        self.database.execute(self.definitions.views[-1])

    def define_macros(self, statements: str) -> None:
        self.definitions.macros += statements
        self.database.execute(statements)

    def share(self, *tables: str) -> None:
        """Let later passes read these tables."""
        for table in tables if self.exports_tables else ():
            self.definitions.tables[table] = self.export(f"FROM {table}")

    def share_corrections(self, table: str, condition: str) -> None:
        """Like `share`, for a table that changes some `lines`: those that one of its `facts` fits by `condition`."""
        self.share(table)
        self.keep(table, table)

    def total(self, table: str, rows: str, keys: Sequence[str], /, **aggregates: str) -> None:
        """Make the table of `rows`, a FROM clause, by `keys`.

        Each aggregate is a count, a sum of whole numbers, a min or a max.
        """
        columns = [*keys, *(f"{aggregate} AS {name}" for name, aggregate in aggregates.items())]
        query = totals = f"SELECT {', '.join(columns)} {rows} GROUP BY ALL"
        if parts := self._totals_of_parts(query):
            merged = (
                f"{_MERGED_BY[aggregate.partition('(')[0]].format(name)} AS {name}"
                for name, aggregate in aggregates.items()
            )
            kept = [f"* EXCLUDE ({', '.join(aggregates)})"] if keys else []
            totals = f"SELECT {', '.join([*kept, *merged])} FROM ({parts}) GROUP BY ALL"
        self.database.execute(f"CREATE OR REPLACE TABLE {table} AS {totals}")
        self.keep(table, query)

    def by_order(self, table: str, rows: str, query: Callable[[str], str]) -> None:
        """Make the table of `query(rows)`, in which each row follows from the rows of one `basket` alone."""
        self.database.execute(f"CREATE TABLE {table} AS {query(rows)}")
        self.keep(table, query(rows))

    def run(self, job: Callable[["Scanner"], Result]) -> Result:
        """A job that needs all the rows in one database. It must pickle."""
        return job(self)

    def compare_files(self, job: Callable[["Scanner"], Result]) -> Result:
        """Like `run`, for a job that seeks files which disagree. Needs the table `spans`."""
        return self.run(job)

    def shard_count(self, needed: int) -> int:
        """How many shards to make, of rows that need this many to fit in memory."""
        return needed

    def group(self, plan: ShardPlan, count: int, folder: ShardFolder | None) -> ShardTotals:
        """The view `accepted` as `count` shards."""
        shards, repeats = group_rows(self.database, plan, count, self.scratch, self.resources)
        return keep_shards(shards, repeats, folder, self.resources)

    def export(self, query: str) -> Path:
        path = self.scratch / f"{secrets.token_hex(8)}.parquet"
        self.database.execute(f"COPY ({query}) TO {literal(str(path))} ({QUICK_PARQUET})")
        return path

    def import_tables(self) -> None:
        for table, path in self.definitions.tables.items():
            if not self.database.execute(f"FROM duckdb_tables() WHERE table_name = '{table}'").fetchall():
                self.database.execute(f"CREATE OR REPLACE VIEW {table} AS FROM {parquet([path])}")

    def keep(self, table: str, query: str) -> None:
        if self.totals:
            self.export(f"FROM {table}").replace(self.totals / f"{self.definitions.key(query)}.parquet")

    def _totals_of_parts(self, query: str) -> str | None:
        """A query for the totals of each part of the rows, if they are taken in parts."""
        return None
