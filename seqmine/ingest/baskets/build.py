"""Clean rows to `Sequences`: what is set aside, the items, and then a shard at a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from seqmine.errors import InputError
from seqmine.execution.prefetch import write_behind
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.baskets.grouping import drop_repeats, group_rows, list_customers, shards_needed
from seqmine.ingest.baskets.item_codes import Catalogue, code_items, uncoded_rows
from seqmine.ingest.baskets.periods import basket_clock, period_of, show_time, with_basket_times
from seqmine.ingest.baskets.similar_items import lookalike_notes
from seqmine.ingest.sql import Database, first_row
from seqmine.progress import activity
from seqmine.sequences.model import MICROSECONDS, Clock, Ledger, Sequences, Shard, ShardSource
from seqmine.sequences.storage import StoredShard
from seqmine.settings.baskets import SequenceSettings

REPEATED = "repeated in another file"
_DAY = 86_400 * MICROSECONDS
_REASONS = (
    ("empty row", "customer IS NULL AND item IS NULL AND time IS NULL"),
    ("no customer", "customer IS NULL"),
    ("no item", "item IS NULL"),
    ("no time", "time IS NULL"),
    ("return", "quantity < 0"),
    ("zero weight", "weight = 0"),
)
"""A row is set aside for the first of these that it meets."""
_STAND_INS = "('null', '\\n', 'nan', 'none', 'n/a', '#n/a', '-', 'guest', 'unknown', 'anonymous')"
"""What exports write for a customer who isn't known, in SQL."""
_HELD_PER_ENTRY = 150
"""Shards stay in memory while that leaves this many bytes for each entry: several times their size."""


class CombinedRows(NamedTuple):
    query: str
    """Gives file, customer, item, time (ticks), basket, label, quantity, value, segment and weight."""
    files: int
    clock: Clock
    ledger: Ledger
    """So far: its accepted rows are those of the query."""


def sequences_of_rows(
    database: Database,
    rows: CombinedRows,
    catalogue: Catalogue | None,
    settings: SequenceSettings,
    resources: Resources,
    scratch: Path,
    folder: Path | None = None,
) -> Sequences:
    """A lone shard stays in memory. Several go into `folder`, or else a temporary one if memory is short."""
    clock = basket_clock(settings, rows.clock)
    database.execute(
        f"CREATE VIEW input AS {_by_order(database, rows.query) if settings.basket else rows.query}"
    )
    tests = _reasons(database, settings, rows.clock)
    set_aside = Counter(rows.ledger.set_aside) + _count_rows(database, tests)
    items = code_items(database, catalogue)
    accepted = f"SELECT * EXCLUDE (label) FROM input WHERE {_first_reason(tests)} IS NULL"
    if catalogue and catalogue.levels:
        set_aside.update(uncoded_rows(database))
        accepted += " AND item IN (SELECT item FROM codes)"
    if set_aside.total() == rows.ledger.read:
        raise InputError(_nothing_left(database, rows, set_aside))
    segments = list_customers(database, accepted, settings)
    if rows.files > 1 and _files_overlap(database, accepted):
        accepted, set_aside[REPEATED] = drop_repeats(database, accepted)
    ledger = replace(
        rows.ledger,
        accepted=rows.ledger.read - set_aside.total(),
        set_aside=dict(sorted((+set_aside).items(), key=lambda entry: (-entry[1], entry[0]))),
        notes=(*rows.ledger.notes, *lookalike_notes(items.ids), *_notes(database, settings)),
    )
    entries = ledger.accepted * max(len(catalogue.levels) if catalogue else 1, 1)
    count = resources.shards or shards_needed(entries, resources)
    temporary = None
    if count == 1:
        folder = None
    elif folder is None and entries * _HELD_PER_ENTRY > resources.free_memory():
        temporary = Scratch()
        folder = temporary.path
    activity.debug("Grouping by customer and time")
    shards = group_rows(database, with_basket_times(accepted, settings, rows.clock), settings, count, scratch)
    return _with_shards(
        Sequences((), items, clock, 0, 0, (0, 0), ledger, segments), shards, folder, temporary
    )


def _with_shards(
    empty: Sequences, shards: Iterable[Shard], folder: Path | None, temporary: Scratch | None
) -> Sequences:
    parts: list[ShardSource] = []
    customers, baskets, times = 0, 0, []
    with write_behind() as start:
        for shard in shards:
            customers += int(shard.histories.weights.sum())
            baskets += len(shard.histories.times)
            times += [int(shard.histories.times.min()), int(shard.histories.times.max())]
            if folder:
                stored = StoredShard(folder, len(parts), temporary)
                start(partial(stored.save, shard, empty.clock))
            parts.append(stored if folder else shard)
            activity.debug(f"Grouping by customer and time: {baskets:,} baskets")
    return replace(
        empty, parts=tuple(parts), customers=customers, baskets=baskets, period=(min(times), max(times))
    )


def _by_order(database: Database, rows: str) -> str:
    """Rows with their order's customer and earliest time. A number that customers share lends no customer.

    Only orders with a blank or with several times are listed, since every later scan joins them.
    """
    database.execute(f"""
        CREATE TABLE orders AS
        SELECT basket, customer AS owner, min(time) AS start,
            min(time) < max(time) OR count(time) < count(*) AS uneven
        FROM ({rows}) WHERE basket IS NOT NULL GROUP BY basket, customer;
        CREATE TABLE order_facts AS
        SELECT basket, owner,
            CASE WHEN owners = 1 THEN sole ELSE owner END AS buyer,
            CASE WHEN owners = 1 THEN earliest ELSE start END AS start
        FROM orders JOIN (
            SELECT basket, count(owner) AS owners, max(owner) AS sole, min(start) AS earliest
            FROM orders WHERE basket IN (SELECT basket FROM orders WHERE uneven OR owner IS NULL)
            GROUP BY basket
        ) USING (basket);
        DROP TABLE orders
    """)
    return f"""
        SELECT lines.* REPLACE (coalesce(buyer, customer) AS customer, coalesce(start, time) AS time)
        FROM ({rows}) AS lines LEFT JOIN order_facts AS facts
            ON lines.basket = facts.basket AND customer IS NOT DISTINCT FROM owner
    """


def _reasons(database: Database, settings: SequenceSettings, clock: Clock) -> list[tuple[str, str]]:
    """Each reason to set a row aside, with its condition."""
    tests = list(_REASONS)

    def end() -> int:
        """A plain date lasts all day."""
        latest = f"max(time) + CASE WHEN bool_and(time % {_DAY} = 0) THEN {_DAY - 1} ELSE 0 END"
        return first_row(database, f"SELECT {latest} FROM input WHERE {_first_reason(tests)} IS NULL")[0] or 0

    first, last = period_of(settings, clock, end)
    outside = [f"time {sign} {bound}" for sign, bound in (("<", first), (">", last)) if bound is not None]
    if outside:
        tests.append(("outside the period", " OR ".join(outside)))
    return tests


def _first_reason(tests: list[tuple[str, str]]) -> str:
    return f"CASE {' '.join(f'WHEN {test} THEN {place}' for place, (_, test) in enumerate(tests))} END"


def _count_rows(database: Database, tests: list[tuple[str, str]]) -> Counter[str]:
    """Make `row_counts`, the one scan from which the ledger and the items follow. Count the rows set aside."""
    database.execute(f"""
        CREATE TABLE row_counts AS
        SELECT {_first_reason(tests)} AS reason, item, label, count(*) AS rows, count(value) AS valued,
            min(time) AS first, max(time) AS last
        FROM input GROUP BY ALL
    """)
    counts = database.execute(
        "SELECT reason, sum(rows) FROM row_counts WHERE reason IS NOT NULL GROUP BY ALL"
    )
    return Counter({tests[reason][0]: rows for reason, rows in counts.fetchall()})


def _files_overlap(database: Database, rows: str) -> bool:
    spans = sorted(database.execute(f"SELECT min(time), max(time) FROM ({rows}) GROUP BY file").fetchall())
    ends = accumulate((last for _, last in spans), max)
    return any(first <= end for (first, _), end in zip(spans[1:], ends, strict=False))


def _notes(database: Database, settings: SequenceSettings) -> list[str]:
    notes = []
    lettered = "SELECT lower(customer::VARCHAR) AS id FROM customers WHERE typeof(customer) = 'VARCHAR'"
    if twins := first_row(database, f"SELECT count(*) - count(DISTINCT id) FROM ({lettered})")[0]:
        notes.append(f"Customer ids that differ from another only by letter case are kept apart: {twins:,}.")
    stand_ins = f"SELECT customer, rows FROM customers WHERE lower(customer::VARCHAR) IN {_STAND_INS}"
    if stand_in := first_row(database, f"{stand_ins} ORDER BY rows DESC, customer LIMIT 1"):
        notes.append(
            f"{stand_in[0]!r} counts as one customer, with {stand_in[1]:,} of the rows. "
            "If it stands for unknown customers, leave it blank in the export."
        )
    for kind, ids in (("Customer", lettered), ("Item", "SELECT lower(product) AS id FROM products")):
        if first_row(
            database, f"FROM ({ids}) WHERE id LIKE '%e+%' AND id ~ '[1-9][.,][0-9]+e[+][0-9]+' LIMIT 1"
        ):
            notes.append(
                f"{kind} ids in the form 1.23457E+11 were rounded by a spreadsheet, so different ones may have "
                "become one. Export them again as text."
            )
    if column := settings.value or settings.price:
        (blank,) = first_row(database, "SELECT sum(rows - valued) FROM row_counts WHERE reason IS NULL")
        notes += [f"Rows in which {column} is blank count as 0 in value: {blank:,}."] if blank else []
    return notes


def _nothing_left(database: Database, rows: CombinedRows, set_aside: Counter[str]) -> str:
    if not rows.ledger.read:
        return "The input has a header but no rows."
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in set_aside.most_common())
    columns = ", ".join(f"{option} = {name}" for option, name in rows.ledger.columns.items())
    message = f"No row is left to mine. Set aside: {reasons}." + (f" Columns: {columns}." if columns else "")
    first, last = first_row(database, "SELECT min(first), max(last) FROM row_counts")
    if first is not None:
        message += f" The times run from {show_time(first, rows.clock)} to {show_time(last, rows.clock)}."
    return message
