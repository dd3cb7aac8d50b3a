"""The passes over the rows, on Dask. This process holds only their totals.

Each worker totals some of the pieces. To group, each deals its pieces' rows out to the shards, as files in a folder
that all share, and then each shard is one job. A job opens a database of its own and writes only under new names
or whole shards, so it can be run again.
"""

import math
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from seqmine.execution.scratch import Scratch
from seqmine.execution.workers import Part, Workers, numbered
from seqmine.ingest.baskets.grouping import ShardPlan, group_rows, shard_ends
from seqmine.ingest.baskets.repeats import ROW
from seqmine.ingest.baskets.scanning.pieces import Piece, parquet, show_pieces
from seqmine.ingest.baskets.scanning.scanner import QUICK_PARQUET, Definitions, Result, Scanner
from seqmine.ingest.baskets.shard_totals import ShardFolder, ShardTotals, add_up, keep_shards
from seqmine.ingest.sql import Database, connect, literal


class WorkerScanner(Scanner):
    """`scratch` and `totals` must be open to the workers."""

    def __init__(
        self,
        database: Database,
        pieces: Sequence[Piece],
        definitions: Definitions,
        workers: Workers,
        scratch: Path,
        totals: Path | None,
    ) -> None:
        super().__init__(database, pieces, definitions, workers.resources, scratch, totals)
        self.workers, self.exports_tables = workers, True
        self._shares = numbered(_even_shares(pieces, workers.concurrent_jobs()))

    def run(self, job: Callable[[Scanner], Result]) -> Result:
        result, self.definitions = self.workers.run(partial(_run, self._context(), job))
        self.import_tables()
        return result

    def shard_count(self, needed: int) -> int:
        """As many for each worker."""
        jobs = self.workers.concurrent_jobs()
        return math.ceil(needed / jobs) * jobs

    def group(self, plan: ShardPlan, count: int, folder: ShardFolder | None) -> ShardTotals:
        assert folder, "Workers hand shards over as files."
        stops = shard_ends(self.database, count)
        self.share("customers", *["returns"] * plan.has_returns)
        firsts = self.database.execute(
            f"SELECT customer::VARCHAR FROM customers WHERE number IN ({', '.join(map(str, stops))}) ORDER BY number"
        ).fetchall()
        columns = f"file, {ROW}" if plan.may_repeat else "customer, time, item, value"
        query = f"SELECT {columns}, {_shard_of([first for (first,) in firsts])} AS shard FROM accepted"
        dealt = list(self.workers.map(partial(_deal_rows, self._context(), query), self._shares))
        job = partial(_group_shard, self._context()._replace(pieces=()), plan, dealt, folder)
        return add_up(self.workers.map(job, numbered([*pairwise([0, *stops])])))

    def _totals_of_parts(self, query: str) -> str:
        return f"FROM {parquet(self.workers.map(partial(_total, self._context(), query), self._shares))}"

    def _context(self) -> "_Context":
        return _Context(self.pieces, self.definitions, self.scratch, self.totals)


class _Context(NamedTuple):
    pieces: Sequence[Piece]
    definitions: Definitions
    scratch: Path
    totals: Path | None

    @contextmanager
    def open(self, here: Workers, shown: Sequence[int] | None = None) -> Iterator[Scanner]:
        """A worker's own view of the rows. Without pieces, it has only the tables."""
        definitions = deepcopy(self.definitions)
        with Scratch(self.scratch) as spill, connect(here.resources, spill.path) as database:
            scanner = Scanner(database, self.pieces, definitions, here.resources, self.scratch, self.totals)
            scanner.exports_tables = True
            scanner.import_tables()
            if self.pieces:
                show_pieces(database, self.pieces, None if shown is None else set(shown))
            for statements in filter(None, [definitions.macros, *(definitions.views if self.pieces else ())]):
                database.execute(statements)
            yield scanner


def _even_shares(pieces: Sequence[Piece], count: int) -> list[list[int]]:
    """The places of neighbouring pieces, which share the most customers, in lists of about as many bytes."""
    sizes = [Path(piece.rows).stat().st_size for piece in pieces]
    shares: dict[int, list[int]] = {}
    before, total = 0, sum(sizes)
    for place, size in enumerate(sizes):
        shares.setdefault((before + size // 2) * count // total, []).append(place)
        before += size
    return list(shares.values())


def _shard_of(firsts: list[str], least: int = 0) -> str:
    """A binary search among the first customers of all shards but the first.

    >>> _shard_of(["m"])
    "CASE WHEN customer::VARCHAR < 'm' THEN 0 ELSE 1 END"
    """
    if not firsts:
        return str(least)
    half = len(firsts) // 2
    below, above = _shard_of(firsts[:half], least), _shard_of(firsts[half + 1 :], least + half + 1)
    return f"CASE WHEN customer::VARCHAR < {literal(firsts[half])} THEN {below} ELSE {above} END"


def _run(context: _Context, job: Callable[[Scanner], Result], here: Workers) -> tuple[Result, Definitions]:
    with context.open(here) as scanner:
        return job(scanner), scanner.definitions


def _total(context: _Context, query: str, here: Workers, share: Part) -> Path:
    with context.open(here, share.source) as scanner:
        return scanner.export(query)


def _deal_rows(context: _Context, query: str, here: Workers, share: Part) -> Path:
    """Gives a folder with `shard=N/` for each shard that has some of these rows."""
    folder = context.scratch / secrets.token_hex(8)
    with context.open(here, share.source) as scanner:
        scanner.database.execute(
            f"COPY ({query}) TO {literal(str(folder))} ({QUICK_PARQUET}, PARTITION_BY shard)"
        )
    return folder


def _group_shard(
    context: _Context, plan: ShardPlan, dealt: list[Path], folder: ShardFolder, here: Workers, shard: Part
) -> ShardTotals:
    first, stop = shard.source
    files = [file for each in dealt for file in (each / f"shard={shard.number}").glob("*")]
    with context.open(here) as scanner:
        scanner.database.execute(f"CREATE VIEW accepted AS FROM {parquet(files)}")
        scanner.database.execute(f"""
            CREATE OR REPLACE VIEW customers AS SELECT * REPLACE (number - {first} AS number)
            FROM {parquet([context.definitions.tables["customers"]])} WHERE number >= {first} AND number < {stop}
        """)
        shards, repeats = group_rows(scanner.database, plan, 1, context.scratch, here.resources)
        return keep_shards(shards, repeats, folder, here.resources, shard.number)
