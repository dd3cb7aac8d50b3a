"""The passes over the rows, when an earlier run has made them for all but some new files.

A total is the earlier one plus that of the new files. Only the histories that the new rows touch are grouped again,
from the first basket that they touch. That holds as long as every earlier row counts as it did. Each total is kept
under a hash of the SQL behind it, so a changed decision finds none, and `StaleError` says to begin from nothing.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from seqmine.execution.prefetch import read_ahead
from seqmine.execution.resources import Resources
from seqmine.ingest.baskets.grouping import ShardPlan, group_rows
from seqmine.ingest.baskets.periods import bucket_start
from seqmine.ingest.baskets.repeats import REPEATED, count_repeats, forget_copies
from seqmine.ingest.baskets.scanning.pieces import Piece, parquet, show_pieces
from seqmine.ingest.baskets.scanning.scanner import Definitions, Result, Scanner
from seqmine.ingest.baskets.scanning.splicing import after_earlier_baskets
from seqmine.ingest.baskets.shard_totals import ShardFolder, ShardTotals, keep_shards
from seqmine.ingest.sql import Database, first_row
from seqmine.ingest.values.dates import DAY
from seqmine.sequences.model import UNBOUNDED, Shard, ShardSource
from seqmine.sequences.storage import open_sequences

TOTALS = "totals"
_SOURCES = "sources.json"


class StaleError(Exception):
    """The new files change what the earlier rows mean."""


class Sources(NamedTuple):
    """What some sequences are made from."""

    key: str
    """Of the code, the options and the catalogue."""
    files: Mapping[str, str]
    """The key of each file's stored rows, by its name."""

    def extend(self, earlier: "Sources") -> bool:
        return self.key == earlier.key and self.files.items() >= earlier.files.items()


class Earlier(NamedTuple):
    """Stored sequences, with the totals that they were made from."""

    folder: Path
    sources: Sources
    tables: list[str]
    """Their names, by number."""
    selection: str
    """The key of the `Definitions` that gave the accepted rows."""

    @classmethod
    def open(cls, folder: Path) -> "Earlier | None":
        try:
            saved = json.loads((folder / TOTALS / _SOURCES).read_bytes())
            return cls(folder, Sources(saved["key"], saved["files"]), saved["tables"], saved["selection"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self) -> None:
        saved = self.sources._asdict() | {"tables": self.tables, "selection": self.selection}
        (self.folder / TOTALS / _SOURCES).write_text(json.dumps(saved), encoding="utf-8")


class UpdatingScanner(Scanner):
    def __init__(
        self,
        database: Database,
        pieces: Sequence[Piece],
        definitions: Definitions,
        resources: Resources,
        scratch: Path,
        totals: Path | None,
        earlier: Earlier,
        names: list[str],
    ) -> None:
        super().__init__(database, pieces, definitions, resources, scratch, totals)
        self._showing_all = show_pieces(database, pieces)
        numbers = {name: file for file, name in enumerate(names)}
        self._earlier, self._earlier_sequences = earlier, open_sequences(earlier.folder, is_lazy=True)
        self._earlier_shards = _loading(self._earlier_sequences.parts)
        self._old = [numbers[name] for name in earlier.tables]
        self._new = sorted({*numbers.values()}.difference(self._old))

    def share_corrections(self, table: str, condition: str) -> None:
        super().share_corrections(table, condition)
        earlier = self._kept(table)
        self.database.execute(f"""
            CREATE OR REPLACE TABLE changed_facts AS
            (FROM {table} EXCEPT {earlier}) UNION ALL ({earlier} EXCEPT FROM {table})
        """)
        with self._showing(self._old):
            if first_row(
                self.database, f"FROM stored AS lines SEMI JOIN changed_facts AS facts ON {condition} LIMIT 1"
            ):
                raise StaleError

    def by_order(self, table: str, rows: str, query: Callable[[str], str]) -> None:
        earlier = self._kept(query(rows))
        with self._showing(self._new):
            self.database.execute(f"CREATE TABLE new_orders AS SELECT DISTINCT basket FROM ({rows})")
        self.database.execute(f"""
            CREATE TABLE order_lines AS FROM ({rows}) SEMI JOIN new_orders USING (basket);
            CREATE TABLE {table} AS
            FROM ({earlier}) ANTI JOIN new_orders USING (basket) UNION ALL FROM ({query("FROM order_lines")})
        """)
        self.keep(table, query(rows))

    def compare_files(self, job: Callable[[Scanner], Result]) -> Result:
        """The earlier files agreed, and a new one can disagree only with those that cover one of its times."""
        with self._showing(self._new):
            near = self._files(
                "SEMI JOIN (SELECT DISTINCT time FROM accepted) ON time BETWEEN first AND last"
            )
        with self._showing(near):
            result = job(self)
        forget_copies(self.database)
        return result

    def shard_count(self, needed: int) -> int:
        return max(needed, len(self._earlier_sequences.parts))

    def group(self, plan: ShardPlan, count: int, folder: ShardFolder | None) -> ShardTotals:
        has_every_item = pc.all(pc.is_in(self._earlier_sequences.items.ids, plan.items)).as_py()
        if self.definitions.key() != self._earlier.selection or not has_every_item:
            raise StaleError
        self._accept_only_changes(plan)
        repeats = self._earlier_sequences.ledger.set_aside.get(REPEATED, 0)
        if plan.may_repeat:
            repeats -= count_repeats(self.database, f"FROM accepted WHERE file NOT IN {self._new}")
        shards, more = group_rows(self.database, plan, count, self.scratch, self.resources)
        whole = after_earlier_baskets(shards, plan, self._earlier_sequences.items.ids, self._earlier_shards)
        return keep_shards(whole, repeats + more, folder, self.resources)

    def _accept_only_changes(self, plan: ShardPlan) -> None:
        """Narrow `accepted` to each customer's rows from the first basket that may have changed."""
        start = bucket_start(plan.settings, plan.clock)
        # A session may have begun at any time, and a return may undo any earlier purchase.
        since = -UNBOUNDED if plan.settings.session_gap else start
        with self._showing(self._new):
            self.database.execute(
                f"CREATE TABLE changes AS SELECT customer, min({since})::BIGINT AS since FROM accepted GROUP BY ALL"
            )
        if "refunds" in plan.amounts:
            self.database.execute(f"""
                CREATE OR REPLACE TABLE changes AS SELECT customer, min(since) AS since FROM (
                    FROM changes UNION ALL
                    SELECT customer, -{UNBOUNDED} FROM return_copies LEFT JOIN changes USING (customer)
                    WHERE file IN {self._new} OR {start} >= since
                ) GROUP BY ALL
            """)
        # A clock that is set back may begin a day again, hence the margin.
        margin = DAY if plan.settings.bucket else 0
        last_start = f"(SELECT {start} FROM (SELECT last + {margin} AS time))"
        with self._showing(self._files(f"WHERE {last_start} >= (SELECT min(since) FROM changes)")):
            self.database.execute(f"""
                CREATE TABLE changed_rows AS
                SELECT accepted.* FROM accepted JOIN changes USING (customer) WHERE {start} >= since
            """)
        self.database.execute("CREATE OR REPLACE VIEW accepted AS FROM changed_rows")

    def _totals_of_parts(self, query: str) -> str:
        earlier = self._kept(query)
        with self._showing(self._new):
            self.database.execute(f"CREATE OR REPLACE TABLE new_totals AS {query}")
        return f"{earlier} UNION ALL FROM new_totals"

    def _kept(self, query: str) -> str:
        """A query for the earlier run's table, with today's numbers for the files."""
        path = self._earlier.folder / TOTALS / f"{self.definitions.key(query)}.parquet"
        if not path.exists():
            raise StaleError
        if "file" in self.database.sql(f"FROM {parquet([path])}").columns:
            return f"SELECT * REPLACE ({self._old}[file + 1] AS file) FROM {parquet([path])}"
        return f"FROM {parquet([path])}"

    def _files(self, clause: str) -> list[int]:
        return [file for (file,) in self.database.execute(f"SELECT file FROM spans {clause}").fetchall()]

    @contextmanager
    def _showing(self, files: Collection[int]) -> Iterator[None]:
        """Meanwhile, every view has only the rows of these files."""
        chosen = set(files)
        shown = {place for place, piece in enumerate(self.pieces) if piece.file in chosen}
        show_pieces(self.database, self.pieces, shown)
        yield
        self.database.execute(self._showing_all)


def _loading(parts: Sequence[ShardSource]) -> Iterator[Shard]:
    """The first begins to load now, while the totals keep only one thread busy."""
    pool = ThreadPoolExecutor(1)
    first = pool.submit(parts[0].load)
    pool.shutdown(wait=False)
    loads = [first.result, *(part.load for part in parts[1:])]
    return read_ahead(loads.pop(0)() for _ in parts)
