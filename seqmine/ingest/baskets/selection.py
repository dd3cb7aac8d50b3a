"""Which of the clean rows count, and why the others are set aside."""

from collections import Counter
from typing import NamedTuple

from seqmine.ingest.baskets.customers import guest_ids, has_case_twins, list_customers, with_one_spelling
from seqmine.ingest.baskets.item_codes import Catalogue, code_items, uncoded_rows
from seqmine.ingest.baskets.orders import by_found_order, by_named_order
from seqmine.ingest.baskets.overlap import IS_REPLACED, REPEATED, REPLACED, Overlap, unrepeated
from seqmine.ingest.baskets.padded_ids import check_padding
from seqmine.ingest.baskets.periods import DAY, period_of
from seqmine.ingest.baskets.stray_times import FalseTimes, false_time_notes, find_false_times
from seqmine.ingest.sql import Database, first_row, literal
from seqmine.sequences.model import Clock, Items, Ledger
from seqmine.settings.baskets import SequenceSettings

_NO_CUSTOMER, _RETURN, _OUTSIDE = "no customer", "return", "outside the period"


class CombinedRows(NamedTuple):
    query: str
    """Gives file, customer, item, time (ticks), basket, label, quantity, value, segment, weight, is_lifecycle,
    and attribute_0, attribute_1, ..."""
    files: list[str]
    """Their names, by number."""
    clock: Clock
    ledger: Ledger
    """So far: its accepted rows are those of the query."""
    has_values: bool
    attributes: tuple[str, ...]
    order_column: str | None
    """A column that may form the baskets although `--basket` doesn't name it."""


class SelectedRows(NamedTuple):
    purchases: str
    """A query for customer, time, item and value."""
    items: Items
    set_aside: Counter[str]
    has_returns: bool
    notes: list[str]


class _Reasons:
    """Each reason to set a row aside, with its condition in SQL. A row counts under the first that it meets."""

    def __init__(self, false_times: FalseTimes) -> None:
        self.tests = {
            "empty row": "customer IS NULL AND item IS NULL AND time IS NULL",
            _NO_CUSTOMER: "customer IS NULL",
            "no item": "item IS NULL",
            "no time": "time IS NULL",
            **false_times.tests,
            _RETURN: "quantity < 0",
            "zero weight": "weight = 0",
            "lifecycle": "is_lifecycle",
        }

    def number(self, without: str = "") -> str:
        cases = (
            f"WHEN {test} THEN {place}"
            for place, (name, test) in enumerate(self.tests.items())
            if name != without
        )
        return f"CASE {' '.join(cases)} END"

    def name(self) -> str:
        return f"[{', '.join(map(literal, self.tests))}][{self.number()} + 1]"

    def accepted(self) -> str:
        return f"SELECT * EXCLUDE (label) FROM input WHERE {self.number()} IS NULL"

    def returns(self) -> str:
        return f"FROM input WHERE {self.tests[_RETURN]} AND {self.number(without=_RETURN)} IS NULL"


def select_rows(
    database: Database, rows: CombinedRows, catalogue: Catalogue | None, settings: SequenceSettings
) -> SelectedRows:
    """Make the view `input` and the tables `row_counts`, `products`, `codes`, `customers` and perhaps `returns`."""
    false_times = find_false_times(database, rows.query, rows.clock, settings)
    query, notes = _by_order(database, rows, false_times, settings)
    database.execute(f"CREATE VIEW input AS {query}")
    reasons = _Reasons(false_times)
    _limit_period(database, reasons, settings, rows.clock)

    def count() -> tuple[str, Items, Counter[str]]:
        """Done again whenever the counts show a further reason, which is rare."""
        set_aside = _count_rows(database, reasons)
        items, accepted = code_items(database, catalogue), reasons.accepted()
        if catalogue and catalogue.levels:
            set_aside.update(uncoded_rows(database))
            accepted += " AND item IN (SELECT item FROM codes)"
        list_customers(database, accepted, settings, len(rows.attributes))
        return accepted, items, set_aside

    accepted, items, set_aside = count()
    if has_case_twins(database):
        database.execute(f"CREATE OR REPLACE VIEW input AS {with_one_spelling(database, query)}")
        notes.append("E-mail addresses or UUIDs that differ only by letter case are one customer.")
        accepted, items, set_aside = count()
    guests, guest_notes = guest_ids(database)
    notes += guest_notes
    if guests:
        reasons.tests[_NO_CUSTOMER] += f" OR customer::VARCHAR IN ({', '.join(map(literal, guests))})"
        accepted, items, set_aside = count()
    if not settings.leading_zeros:
        check_padding(database, "customer", "customers", accepted, rows.files)
        check_padding(database, "item", "products", accepted, rows.files)
    if len(rows.files) > 1 and (overlap := Overlap(database, accepted)).exists:
        if not settings.overlap:
            overlap.check(rows.files, rows.clock)
        elif settings.overlap == "replace":
            notes += overlap.replace_earlier_rows(rows.files)
            reasons.tests[REPLACED] = IS_REPLACED
            accepted, items, set_aside = count()
            overlap = Overlap(database, accepted)
        if overlap.exists:
            accepted, set_aside[REPEATED] = overlap.without_repeats()
    if set_aside[_RETURN]:
        database.execute(f"CREATE TABLE returns AS {unrepeated(reasons.returns())}")
    has_returns = bool(set_aside[_RETURN] and first_row(database, "FROM returns LIMIT 1"))
    if false_times.tests:
        notes += false_time_notes(database, reasons.name(), rows.files, rows.clock)
    return SelectedRows(accepted, items, set_aside, has_returns, notes)


def _by_order(
    database: Database, rows: CombinedRows, false_times: FalseTimes, settings: SequenceSettings
) -> tuple[str, list[str]]:
    """A query in which an order's rows have one time, and a note if it found the orders itself."""
    query, notes = rows.query, []
    if settings.basket not in (None, "none"):
        query = by_named_order(database, query, false_times)
    elif rows.order_column and (by_order := by_found_order(database, query, false_times)):
        query = by_order
        notes = [
            f"The rows of each {rows.order_column} form one basket. For baskets by time, give --basket none."
        ]
    return query, notes


def _limit_period(database: Database, reasons: _Reasons, settings: SequenceSettings, clock: Clock) -> None:
    def end() -> int:
        """A plain date lasts all day."""
        latest = f"max(time) + CASE WHEN bool_and(time % {DAY} = 0) THEN {DAY - 1} ELSE 0 END"
        return first_row(database, f"SELECT {latest} FROM ({reasons.accepted()})")[0] or 0

    first, last = period_of(settings, clock, end)
    if outside := [
        f"time {sign} {bound}" for sign, bound in (("<", first), (">", last)) if bound is not None
    ]:
        reasons.tests[_OUTSIDE] = " OR ".join(outside)


def _count_rows(database: Database, reasons: _Reasons) -> Counter[str]:
    """Make `row_counts`, the one scan from which the ledger and the items follow. Count the rows set aside."""
    database.execute(f"""
        CREATE OR REPLACE TABLE row_counts AS
        SELECT {reasons.number()} AS reason, item, label, count(*) AS rows, count(value) AS valued,
            min(time) AS first, max(time) AS last
        FROM input GROUP BY ALL
    """)
    counts = database.execute(
        "SELECT reason, sum(rows) FROM row_counts WHERE reason IS NOT NULL GROUP BY ALL"
    )
    names = list(reasons.tests)
    return Counter({names[reason]: rows for reason, rows in counts.fetchall()})
