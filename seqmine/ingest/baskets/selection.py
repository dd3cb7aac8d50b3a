"""Which of the clean rows count, and why the others are set aside."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from seqmine.ingest.baskets.customers import guest_ids, has_case_twins, list_customers, with_one_spelling
from seqmine.ingest.baskets.item_codes import Catalogue, code_items, uncoded_rows
from seqmine.ingest.baskets.orders import by_found_order, by_named_order
from seqmine.ingest.baskets.overlap import (
    IS_REPLACED,
    REPLACED,
    check_overlap,
    files_overlap,
    replace_earlier_rows,
)
from seqmine.ingest.baskets.padded_ids import check_padding
from seqmine.ingest.baskets.periods import period_of
from seqmine.ingest.baskets.repeats import ROW, most_copies
from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.baskets.stray_times import FalseTimes, false_time_notes, find_false_times
from seqmine.ingest.sql import Database, first_row, literal
from seqmine.ingest.values.dates import DAY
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
    has_quantities: bool
    """If not, a row has the quantity -1 where its amount is negative."""
    attributes: tuple[str, ...]
    order_column: str | None
    """A column that may form the baskets although `--basket` doesn't name it."""


class SelectedRows(NamedTuple):
    items: Items
    set_aside: Counter[str]
    """But for the rows that another file repeats."""
    has_returns: bool
    may_repeat: bool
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
    scanner: Scanner, rows: CombinedRows, catalogue: Catalogue | None, settings: SequenceSettings
) -> SelectedRows:
    """Make the views `input` and `accepted`, and the tables `row_counts`, `products`, `codes` and `customers`.

    Several files also give `spans`, and any returns `return_copies` and `returns`.
    """
    database = scanner.database
    false_times = find_false_times(scanner, rows.query, rows.clock, settings)
    query, notes = _by_order(scanner, rows, false_times, settings)
    scanner.define("input", query)
    reasons = _Reasons(false_times)
    _limit_period(scanner, reasons, settings, rows.clock)

    def count() -> tuple[Items, Counter[str]]:
        """Done again whenever the counts show a further reason, which is rare."""
        set_aside = _count_rows(scanner, reasons)
        items, accepted = code_items(database, catalogue), reasons.accepted()
        scanner.share("codes")
        if catalogue and catalogue.levels:
            set_aside.update(uncoded_rows(database))
            accepted += " AND item IN (SELECT item FROM codes)"
        scanner.define("accepted", accepted)
        list_customers(scanner, settings, len(rows.attributes))
        return items, set_aside

    items, set_aside = count()
    if set_aside[_RETURN] and not rows.has_quantities and not _undo_sales(database, reasons):
        reasons.tests[_RETURN] = "false"
        items, set_aside = count()
    elif set_aside[_RETURN] and not rows.has_quantities:
        notes.append(
            "Rows with a negative amount are taken for returns. If they are not, give --quantity none."
        )
    if has_case_twins(database):
        scanner.define("input", with_one_spelling(scanner, query))
        notes.append("E-mail addresses or UUIDs that differ only by letter case are one customer.")
        items, set_aside = count()
    guests, guest_notes = guest_ids(database)
    notes += guest_notes
    if guests:
        reasons.tests[_NO_CUSTOMER] += f" OR customer::VARCHAR IN ({', '.join(map(literal, guests))})"
        items, set_aside = count()
    if not settings.leading_zeros:
        check_padding(database, "customer", "customers", "FROM accepted", rows.files)
        check_padding(database, "item", "products", "FROM accepted", rows.files)
    may_repeat = len(rows.files) > 1 and files_overlap(scanner)
    if may_repeat and not settings.overlap:
        scanner.compare_files(partial(check_overlap, rows.files, rows.clock))
    elif may_repeat and settings.overlap == "replace":
        replaced = scanner.compare_files(partial(replace_earlier_rows, rows.files))
        if replaced is not None:
            # The next file may replace rows that count now, so these totals are of no use to a later run.
            scanner.totals = None
            notes += replaced
            reasons.tests[REPLACED] = IS_REPLACED
            items, set_aside = count()
            may_repeat = files_overlap(scanner)
    has_returns = bool(set_aside[_RETURN]) and _list_returns(scanner, reasons)
    if false_times.tests:
        notes += false_time_notes(scanner, reasons.name(), rows.files, rows.clock)
    return SelectedRows(items, set_aside, has_returns, may_repeat, notes)


def _by_order(
    scanner: Scanner, rows: CombinedRows, false_times: FalseTimes, settings: SequenceSettings
) -> tuple[str, list[str]]:
    """A query in which an order's rows have one time, and a note if it found the orders itself."""
    if settings.basket not in (None, "none"):
        return scanner.run(partial(by_named_order, rows.query, false_times)), []
    if rows.order_column and (query := scanner.run(partial(by_found_order, rows.query, false_times))):
        return query, [
            f"The rows of each {rows.order_column} form one basket. For baskets by time, give --basket none."
        ]
    return rows.query, []


def _limit_period(scanner: Scanner, reasons: _Reasons, settings: SequenceSettings, clock: Clock) -> None:
    def end() -> int:
        """A plain date lasts all day."""
        scanner.total(
            "ending",
            f"FROM ({reasons.accepted()})",
            [],
            last="max(time)",
            has_clock=f"max(time % {DAY} <> 0)",
        )
        last, has_clock = first_row(scanner.database, "FROM ending")
        return 0 if last is None else last + (0 if has_clock else DAY - 1)

    first, last = period_of(settings, clock, end)
    if outside := [
        f"time {sign} {bound}" for sign, bound in (("<", first), (">", last)) if bound is not None
    ]:
        reasons.tests[_OUTSIDE] = " OR ".join(outside)


def _count_rows(scanner: Scanner, reasons: _Reasons) -> Counter[str]:
    """Make `row_counts`, the one scan from which the ledger and the items follow. Count the rows set aside."""
    scanner.total(
        "row_counts",
        "FROM input",
        [f"{reasons.number()} AS reason", "item", "label"],
        rows="count(*)",
        valued="count(value)",
        first="min(time)",
        last="max(time)",
    )
    counts = scanner.database.execute(
        "SELECT reason, sum(rows) FROM row_counts WHERE reason IS NOT NULL GROUP BY ALL"
    )
    names = list(reasons.tests)
    return Counter({names[reason]: rows for reason, rows in counts.fetchall()})


def _undo_sales(database: Database, reasons: _Reasons) -> bool:
    """Whether most of the returns are of items that are sold at least as often, which a bank's debits are not."""
    is_return = f"reason = {list(reasons.tests).index(_RETURN)}"
    (share,) = first_row(
        database,
        f"""SELECT coalesce(sum(returned) FILTER (returned <= sold), 0) / sum(returned) FROM (
            SELECT sum(rows) FILTER ({is_return}) AS returned, sum(rows) FILTER (reason IS NULL) AS sold
            FROM row_counts GROUP BY item
        )""",
    )
    return bool(share > 0.5)


def _list_returns(scanner: Scanner, reasons: _Reasons) -> bool:
    """Whether there are any that no other reason sets aside."""
    scanner.total("return_copies", reasons.returns(), ["file", ROW], copies="count(*)")
    scanner.database.execute(f"CREATE TABLE returns AS {most_copies('return_copies')}")
    return bool(first_row(scanner.database, "FROM returns LIMIT 1"))
