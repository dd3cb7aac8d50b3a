"""Files that cover the same period, and re-exports that change or drop rows."""

from itertools import accumulate
from typing import NamedTuple

from seqmine.errors import InputError
from seqmine.ingest.baskets.periods import show_time
from seqmine.ingest.baskets.repeats import PURCHASE, ROW, find_copies, forget_copies
from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.sql import Database, first_row
from seqmine.sequences.model import Clock
from seqmine.text.words import plural

REPLACED = "replaced by a later file"
IS_REPLACED = """
    EXISTS (FROM replaced WHERE earlier = input.file AND input.time BETWEEN first AND last)
    OR EXISTS (
        FROM corrected c WHERE c.file = input.file AND c.customer = input.customer AND c.time = input.time
            AND c.item = input.item AND c.basket = input.basket
    )
"""
"""Whether a row of `input` is replaced, once `replace_earlier_rows` has run."""
_REEXPORT_SHARE = 1 / 3
"""Late rows and rows that are sent again are a smaller part than this of a file's rows for their period."""
_FEWEST_ROWS = 10
"""Fewer may be that share by chance, unless the two files are of one period."""
_WHOLE_SHARE = 0.95


class _Pair(NamedTuple):
    """Two files, and the earlier one's rows in the period of the later."""

    earlier: int
    later: int
    rows: int
    shared: int
    """Those that the later has too, in the columns compared."""


def files_overlap(scanner: Scanner) -> bool:
    """Whether the accepted rows of two files share a moment or period. Makes the table `spans`."""
    scanner.total("spans", "FROM accepted", ["file"], first="min(time)", last="max(time)")
    scanner.share("spans")
    spans = scanner.database.execute("SELECT first, last FROM spans ORDER BY ALL").fetchall()
    ends = accumulate((last for _, last in spans), max)
    return any(first <= end for (first, _), end in zip(spans[1:], ends, strict=False))


def check_overlap(names: list[str], clock: Clock, scanner: Scanner) -> None:
    _Overlap(scanner.database).check(names, clock)


def replace_earlier_rows(names: list[str], scanner: Scanner) -> list[str] | None:
    """Make the tables that `IS_REPLACED` reads, and give any note. None if no row is replaced."""
    database = scanner.database
    notes = _Overlap(database).replace_earlier_rows(names)
    if not notes and not first_row(database, "FROM corrected LIMIT 1"):
        return None
    scanner.share("replaced", "corrected")
    forget_copies(database)
    return notes


class _Overlap:
    """The files are numbered in the order of their names."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.spans = {file: (first, last) for file, first, last in database.execute("FROM spans").fetchall()}
        find_copies(database)

    def check(self, names: list[str], clock: Clock) -> None:
        """Ask if a file exports another's period again, and has changed or dropped rows."""
        found = self._first_disagreement() or first_row(
            self.database,
            f"SELECT file, later, count(*), min(time) FROM {self._corrections()} GROUP BY ALL ORDER BY ALL LIMIT 1",
        )
        if found:
            earlier, later, rows, first = found
            raise InputError(
                f"{names[later]} repeats rows of {names[earlier]}, but changes or lacks {plural(rows, 'other')} "
                f"of the same period, the first on {show_time(first, clock)}. If it corrects that file, "
                "give --overlap replace: the name that sorts last wins. If the rows of both count, give --overlap add."
            )

    def replace_earlier_rows(self, names: list[str]) -> list[str]:
        """Gives a note on the latest file that replaces another."""
        self.database.execute("CREATE TABLE replaced (earlier INTEGER, first BIGINT, last BIGINT)")
        periods, notes = [], []
        for pair in self._reexports("customer, time"):
            (start, end), (first, last) = self.spans[pair.earlier], self.spans[pair.later]
            # An export's period is not written in it, and its last rows may be among those that were dropped.
            is_whole = first <= start and last - start >= _WHOLE_SHARE * (end - start)
            if self._rows_between(pair.later, start, end) >= _REEXPORT_SHARE * pair.rows:
                periods.append(f"({pair.earlier}, {first}, {max(end, last) if is_whole else last})")
                notes = [
                    f"{names[pair.later]} replaces {names[pair.earlier]} where they cover the same period."
                ]
        if periods:
            self.database.execute(f"INSERT INTO replaced VALUES {', '.join(periods)}")
        self.database.execute(f"CREATE TABLE corrected AS FROM {self._corrections()}")
        return notes

    def _reexports(self, key: str) -> list[_Pair]:
        """A row is compared only with the next file that has it, which keeps the pairs few."""
        found = self.database.execute(f"""
            WITH pairs AS (
                SELECT file AS earlier, later, sum(rows) AS shared FROM (
                    SELECT file, sum(copies) AS rows, lead(file) OVER (PARTITION BY {key} ORDER BY file) AS later
                    FROM copies GROUP BY file, {key}
                ) WHERE later IS NOT NULL GROUP BY ALL
            )
            SELECT earlier, later, count(*), shared
            FROM pairs JOIN spans ON spans.file = later
            JOIN accepted AS rows ON rows.file = earlier AND time BETWEEN first AND last
            GROUP BY ALL ORDER BY ALL
        """).fetchall()
        return [
            pair
            for pair in map(_Pair._make, found)
            if pair.shared >= _REEXPORT_SHARE * pair.rows
            and (pair.shared >= _FEWEST_ROWS or self._are_of_one_period(pair))
        ]

    def _are_of_one_period(self, pair: _Pair) -> bool:
        (start, end), (first, last) = self.spans[pair.earlier], self.spans[pair.later]
        return bool(first == start and last <= end and pair.shared > 1)

    def _first_disagreement(self) -> tuple[int, ...]:
        """The two files, how many of the earlier's rows the later lacks, and the time of the first."""
        periods = []
        for pair in self._reexports(PURCHASE):
            first, last = self.spans[pair.later]
            # A later export may begin partway through the rows of one date.
            periods.append(
                f"({pair.earlier}, {pair.later}, {first + (first > self.spans[pair.earlier][0])}, {last})"
            )
        if not periods:
            return ()
        same = " AND ".join(f"copies.{name} IS NOT DISTINCT FROM rows.{name}" for name in ROW.split(", "))
        return first_row(
            self.database,
            f"""SELECT earlier, later, count(*), min(rows.time)
            FROM (VALUES {", ".join(periods)}) AS pairs(earlier, later, first, last)
            JOIN accepted AS rows ON rows.file = earlier AND time BETWEEN first AND last
            ANTI JOIN copies ON copies.file = later AND {same}
            GROUP BY ALL ORDER BY ALL LIMIT 1""",
        )

    def _corrections(self) -> str:
        """A table of the order lines that a later file has with another amount.

        Where an order may have several lines for one item, such a line may as well be a late one.
        """
        self.database.execute(f"""
            CREATE OR REPLACE TABLE corrections AS
            SELECT file, {PURCHASE}, max(file) OVER line AS later FROM copies WHERE basket IS NOT NULL
            WINDOW line AS (PARTITION BY {PURCHASE})
            QUALIFY (quantity, value) IS DISTINCT FROM arg_max((quantity, value), file) OVER line
        """)
        # The copies are few, and mostly show it.
        twice = (
            f"SELECT 1 FROM {rows} WHERE basket IS NOT NULL GROUP BY file, {PURCHASE} HAVING {lines} > 1 LIMIT 1"
            for rows, lines in (("copies", "sum(copies)"), ("accepted", "count(*)"))
        )
        if first_row(self.database, "FROM corrections LIMIT 1") and any(
            first_row(self.database, query) for query in twice
        ):
            self.database.execute("DELETE FROM corrections")
        return "corrections"

    def _rows_between(self, file: int, first: int, last: int) -> int:
        query = f"SELECT count(*) FROM accepted WHERE file = {file} AND time BETWEEN {first} AND {last}"
        return int(first_row(self.database, query)[0])
