"""Clean rows to `Sequences`: the ledger, the items, and then a shard at a time."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from seqmine.errors import InputError
from seqmine.execution.prefetch import write_behind
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.baskets.customers import check_weights, longest_histories, outliers, segment_names
from seqmine.ingest.baskets.grouping import ShardContents, group_rows, shards_needed
from seqmine.ingest.baskets.item_codes import Catalogue
from seqmine.ingest.baskets.periods import basket_clock, bucket_start, show_time, with_basket_times
from seqmine.ingest.baskets.returns import net_of_returns
from seqmine.ingest.baskets.selection import CombinedRows, select_rows
from seqmine.ingest.baskets.similar_items import lookalike_notes
from seqmine.ingest.sql import Database, first_row
from seqmine.progress import activity
from seqmine.sequences.model import Sequences, Shard, ShardSource
from seqmine.sequences.storage import StoredShard
from seqmine.settings.baskets import SequenceSettings

_HELD_PER_ENTRY = 150
"""Shards stay in memory while that leaves this many bytes for each entry: several times their size."""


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
    selected = select_rows(database, rows, catalogue, settings)
    set_aside = Counter(rows.ledger.set_aside) + selected.set_aside
    if set_aside.total() == rows.ledger.read:
        raise InputError(_nothing_left(database, rows, set_aside))
    if settings.weight:
        check_weights(database, settings.weight)
    _check_rounded_ids(database)
    ledger = replace(
        rows.ledger,
        accepted=rows.ledger.read - set_aside.total(),
        set_aside=dict(sorted(set_aside.items(), key=lambda entry: (-entry[1], entry[0]))),
        notes=(
            *rows.ledger.notes,
            *selected.notes,
            *lookalike_notes(selected.items.ids),
            *_notes(database, rows),
        ),
    )
    entries = ledger.accepted * max(len(catalogue.levels) if catalogue else 1, 1)
    count = resources.shards or shards_needed(entries, resources)
    is_published, temporary = folder is not None, None
    if count == 1:
        folder = None
    elif folder is None and entries * _HELD_PER_ENTRY > resources.free_memory():
        temporary = Scratch()
        folder = temporary.path
    activity.debug("Grouping by customer and time")
    purchases, amounts, returns = selected.purchases, ["value"] * rows.has_values, None
    if selected.has_returns:
        returns = f"SELECT customer, {bucket_start(settings, rows.clock)} AS time, item FROM returns"
        if rows.has_values:
            purchases, amounts = net_of_returns(database, purchases), ["value", "refund"]
    contents = ShardContents(tuple(amounts), bool(settings.segment), rows.attributes, returns)
    segments = segment_names(database) if settings.segment else ()
    empty = Sequences((), selected.items, clock, 0, 0, (0, 0), ledger, segments, rows.attributes)
    shards = group_rows(
        database, with_basket_times(purchases, settings, rows.clock), contents, count, scratch, resources
    )
    sequences, longest = _with_shards(empty, shards, folder, temporary)
    ids, notes = outliers(longest)
    if ids and not is_published:
        logging.getLogger("seqmine").info(f"Far more baskets than anyone else: {', '.join(map(repr, ids))}.")
    return replace(sequences, ledger=replace(ledger, notes=(*ledger.notes, *notes)))


def _with_shards(
    empty: Sequences, shards: Iterable[Shard], folder: Path | None, temporary: Scratch | None
) -> tuple[Sequences, list[tuple[int, str]]]:
    """The sequences, and the longest histories of each shard."""
    parts: list[ShardSource] = []
    customers, baskets, times, longest = 0, 0, [], []
    with write_behind() as start:
        for shard in shards:
            customers += int(shard.histories.weights.sum())
            baskets += len(shard.histories.times)
            times += [int(shard.histories.times.min()), int(shard.histories.times.max())]
            longest += longest_histories(shard)
            if folder:
                stored = StoredShard(folder, len(parts), temporary)
                start(partial(stored.save, shard, empty.clock))
            parts.append(stored if folder else shard)
            activity.debug(f"Grouping by customer and time: {baskets:,} baskets")
    period = (min(times), max(times))
    return replace(empty, parts=tuple(parts), customers=customers, baskets=baskets, period=period), longest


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
            [f"Rows whose value is unknown count as purchases, and as 0 in value: {unknown:,}."]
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
