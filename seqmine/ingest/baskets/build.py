"""Clean rows to `Sequences`: the ledger, the items, and then a shard at a time."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from seqmine.errors import InputError
from seqmine.execution.scratch import Scratch
from seqmine.ingest.baskets.customers import check_weights, segment_names
from seqmine.ingest.baskets.grouping import ShardPlan, shards_needed
from seqmine.ingest.baskets.item_codes import Catalogue
from seqmine.ingest.baskets.outliers import outliers
from seqmine.ingest.baskets.periods import basket_clock, show_time
from seqmine.ingest.baskets.repeats import REPEATED
from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.baskets.selection import CombinedRows, select_rows
from seqmine.ingest.baskets.shard_totals import ShardFolder
from seqmine.ingest.baskets.similar_items import lookalike_notes
from seqmine.ingest.sql import Database, first_row
from seqmine.progress import activity
from seqmine.sequences.model import Sequences
from seqmine.settings.baskets import SequenceSettings

_HELD_PER_ENTRY = 150
"""Shards stay in memory while that leaves this many bytes for each entry: several times their size."""


def sequences_of_rows(
    scanner: Scanner,
    rows: CombinedRows,
    catalogue: Catalogue | None,
    settings: SequenceSettings,
    folder: Path | None,
    is_published: bool,
) -> Sequences:
    """A lone shard stays in memory. Several go into `folder`, or else a temporary one if memory is short."""
    database, resources = scanner.database, scanner.resources
    clock = basket_clock(settings, rows.clock)
    selected = select_rows(scanner, rows, catalogue, settings)
    set_aside = Counter(rows.ledger.set_aside) + selected.set_aside
    if set_aside.total() == rows.ledger.read:
        raise InputError(_nothing_left(database, rows, set_aside))
    if settings.weight:
        check_weights(database, settings.weight)
    _check_rounded_ids(database)
    notes = [
        *rows.ledger.notes,
        *selected.notes,
        *lookalike_notes(selected.items.ids),
        *_notes(database, rows),
    ]
    segments = segment_names(database) if settings.segment else ()
    entries = (rows.ledger.read - set_aside.total()) * max(len(catalogue.levels) if catalogue else 1, 1)
    count = resources.shards or scanner.shard_count(shards_needed(entries, resources))
    temporary = None
    if count == 1 and not scanner.exports_tables:
        folder = None
    elif folder is None and entries * _HELD_PER_ENTRY > resources.free_memory():
        temporary = Scratch()
        folder = temporary.path
    activity.debug("Grouping by customer and time")
    plan = ShardPlan(
        settings=settings,
        clock=rows.clock,
        items=selected.items.ids,
        has_values=rows.has_values,
        has_returns=selected.has_returns,
        has_segments=bool(settings.segment),
        attributes=rows.attributes,
        may_repeat=selected.may_repeat,
    )
    shards = scanner.group(plan, count, ShardFolder(folder, clock, temporary) if folder else None)
    ids, outlier_notes = outliers(shards.longest)
    if ids and not is_published:
        logging.getLogger("seqmine").info(f"Far more baskets than anyone else: {', '.join(map(repr, ids))}.")
    set_aside += Counter({REPEATED: shards.repeats})
    ledger = replace(
        rows.ledger,
        accepted=rows.ledger.read - set_aside.total(),
        set_aside=dict(sorted(set_aside.items(), key=lambda entry: (-entry[1], entry[0]))),
        notes=(*notes, *outlier_notes),
    )
    return Sequences(
        parts=shards.parts,
        items=selected.items,
        clock=clock,
        customers=shards.customers,
        baskets=shards.baskets,
        period=shards.period,
        ledger=ledger,
        segments=segments,
        attributes=rows.attributes,
    )


def _check_rounded_ids(database: Database) -> None:
    for role, table in (("customer", "customers"), ("item", "products")):
        ids = f"SELECT {role}::VARCHAR AS id FROM {table} WHERE typeof({role}) = 'VARCHAR'"
        if first_row(
            database, f"FROM ({ids}) WHERE contains(id, '+') AND id ~ '[1-9][.,][0-9]+[eE][+][0-9]+' LIMIT 1"
        ):
            raise InputError(
                f"Some {role} ids have the form 1.23457E+11. A spreadsheet has rounded them, so different ones "
                "have become one. Export them again as text."
            )


def _notes(database: Database, rows: CombinedRows) -> list[str]:
    notes = []
    lettered = "SELECT lower(customer::VARCHAR) AS id FROM customers WHERE typeof(customer) = 'VARCHAR'"
    if twins := first_row(database, f"SELECT count(*) - count(DISTINCT id) FROM ({lettered})")[0]:
        notes.append(f"Customer ids that differ from another only by letter case are kept apart: {twins:,}.")
    if rows.has_values:
        (unknown,) = first_row(database, "SELECT sum(rows - valued) FROM row_counts WHERE reason IS NULL")
        notes += (
            [
                f"Rows whose value is unknown count as purchases, but in no sum or average of value: {unknown:,}."
            ]
            if unknown
            else []
        )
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
