"""All the files' clean rows as one query, and from there to `Sequences`."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from seqmine.errors import InputError
from seqmine.execution.scratch import Scratch
from seqmine.execution.workers import Workers
from seqmine.ingest.baskets.build import sequences_of_rows
from seqmine.ingest.baskets.item_codes import Catalogue
from seqmine.ingest.baskets.padded_ids import unpadded
from seqmine.ingest.baskets.scanning.on_workers import WorkerScanner
from seqmine.ingest.baskets.scanning.pieces import Piece, show_pieces
from seqmine.ingest.baskets.scanning.scanner import Definitions, Scanner
from seqmine.ingest.baskets.scanning.updating import TOTALS, Earlier, Sources, UpdatingScanner
from seqmine.ingest.baskets.selection import CombinedRows
from seqmine.ingest.baskets.time_zones import zone_macros
from seqmine.ingest.clean_rows import CleanTable, RowGroup
from seqmine.ingest.columns import named_column
from seqmine.ingest.formats.table import about
from seqmine.ingest.reconciling import TimeReading, label_advice, open_ledger, reconcile_times
from seqmine.ingest.sql import Database, connect, first_row, literal
from seqmine.ingest.statuses import FIRST_INTERRUPTION
from seqmine.ingest.usual_names import likelihood
from seqmine.sequences.model import Sequences
from seqmine.sequences.storage import ATTRIBUTE
from seqmine.settings.baskets import SequenceSettings
from seqmine.text.sql import identifier

_OPTIONAL_TYPES = {
    "label": "VARCHAR",
    "segment": "VARCHAR",
    "quantity": "DOUBLE",
    "value": "DOUBLE",
    "weight": "BIGINT",
    "in_utc": "BOOLEAN",
    "step": "DOUBLE",
    "transition": "TINYINT",
}


@dataclass(frozen=True)
class Combination:
    """Tables to be made one `Sequences`. It pickles, if their rows are stored."""

    tables: list[CleanTable]
    catalogue: Catalogue | None
    settings: SequenceSettings
    notes: tuple[str, ...]
    scratch: Path
    folder: Path | None = None
    """Where several shards go. If none is given, they stay in memory while they fit."""
    sources: Sources | None = None
    """If given, the totals are kept in the folder, so that a later run can add files to these."""

    @property
    def has_events(self) -> bool:
        """Steps and lifecycles tie a row's time and fate to other rows, so totals of parts don't add up."""
        return bool(_columns_of(self.tables).keys() & {"step", "transition"})

    def sequences(self, workers: Workers, earlier: Earlier | None = None) -> Sequences:
        """Dask needs a folder. With `earlier`, all is done in this process, and may end in a `StaleError`."""
        settings, ledger = self.settings, open_ledger(self.tables, self.notes)
        times = reconcile_times(self.tables, settings)
        tables = sorted(self.tables, key=lambda table: _name_order(table.name))
        names, attributes = [table.name for table in tables], _attributes(tables, settings)
        pieces = _pieces(tables, times, attributes)
        totals = self.folder / TOTALS if self.folder and self.sources and not self.has_events else None
        if totals:
            shutil.rmtree(totals, ignore_errors=True)
            totals.mkdir()
        with Scratch(self.scratch) as scratch, connect(workers.resources, scratch.path) as database:
            database.execute("SET parquet_metadata_cache = true")
            show_pieces(database, pieces)
            types = database.sql("FROM stored").types
            definitions = Definitions(repr((times.clock, times.month_first, attributes, [*map(str, types)])))
            scanner: Scanner
            if earlier:
                scanner = UpdatingScanner(
                    database, pieces, definitions, workers.resources, scratch.path, totals, earlier, names
                )
            elif workers.is_remote:
                scanner = WorkerScanner(database, pieces, definitions, workers, scratch.path, totals)
            else:
                scanner = Scanner(database, pieces, definitions, workers.resources, scratch.path, totals)
            rows = CombinedRows(
                query=_as_one_query(scanner, tables, times, settings),
                files=names,
                clock=times.clock,
                ledger=replace(
                    ledger, notes=ledger.notes + times.notes + label_advice(self.tables, settings)
                ),
                has_values=bool(
                    settings.value or settings.price or _roles(tables).keys() & {"value", "price"}
                ),
                has_quantities="quantity" in _roles(tables),
                attributes=attributes,
                order_column=_order_column(tables, times, settings),
            )
            for role in ("customer", "item"):
                _check_same_kind(database, rows.query, tables, role)
            sequences = sequences_of_rows(
                scanner, rows, self.catalogue, settings, self.folder, bool(self.folder)
            )
        if scanner.totals and self.sources:
            Earlier(scanner.totals.parent, self.sources, names, scanner.definitions.key()).save()
        elif totals:
            shutil.rmtree(totals)
        return sequences


def _roles(tables: list[CleanTable]) -> dict[str, str]:
    return {role: name for table in tables[::-1] for role, name in table.facts.columns.items()}


def _order_column(tables: list[CleanTable], times: TimeReading, settings: SequenceSettings) -> str | None:
    is_sought = (
        settings.basket is None and times.clock.kind == "timestamp" and "step" not in _columns_of(tables)
    )
    return _roles(tables).get("order") if is_sought else None


def _name_order(name: str) -> list[str | int]:
    """As a file manager sorts names, so that a later copy comes last.

    >>> sorted(["sales_v10.csv", "sales (1).csv", "sales_v9.csv.gz", "Sales.csv"], key=_name_order)
    ['Sales.csv', 'sales (1).csv', 'sales_v9.csv.gz', 'sales_v10.csv']
    """
    stem = re.sub(r"(\.[a-z]\w*)+(?=/|$)", "", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", stem))]


def _check_same_kind(database: Database, query: str, tables: list[CleanTable], role: str) -> None:
    """Files may name a column differently, but ids in one and names in another would never meet."""
    names = [table.facts.columns.get(role, "") for table in tables]
    scores = [likelihood(name, role) for name in names]
    filled = [file for file, table in enumerate(tables) if table.facts.rows]
    one, other = (pick(filled, key=scores.__getitem__, default=0) for pick in (max, min))
    if scores[one] - scores[other] < 2:
        return
    ids = f"SELECT {role} FROM ({query}) WHERE {role} IS NOT NULL AND {scores}[file + 1] ="
    if not first_row(database, f"{ids} {scores[one]} INTERSECT {ids} {scores[other]} LIMIT 1"):
        raise InputError(
            f"The {role} column is {names[one]!r} in {tables[one].name} and {names[other]!r} in "
            f"{tables[other].name}, and no {role} is in both. Export the same column, or if it is the same, "
            "give it one name."
        )


def _columns_of(tables: list[CleanTable]) -> dict[str, None]:
    return dict.fromkeys(name for table in tables for group in table.groups for name in group.columns)


def _attributes(tables: list[CleanTable], settings: SequenceSettings) -> tuple[str, ...]:
    """Files may lack a column of `--attributes`, but not all of them."""
    for name in settings.attributes:
        if not any(ATTRIBUTE + name in table.facts.columns for table in tables):
            with about(tables[0].name):
                named_column(tables[0].facts.header, name, "--attributes")
    return tuple(name.removeprefix(ATTRIBUTE) for name in _columns_of(tables) if name.startswith(ATTRIBUTE))


def _as_one_query(
    scanner: Scanner, tables: list[CleanTable], times: TimeReading, settings: SequenceSettings
) -> str:
    """The columns of `CombinedRows.query`."""
    database, query = scanner.database, "FROM stored"
    changes, columns = {}, _columns_of(tables)
    if (zone := times.clock.timezone) != "UTC":
        scanner.total("extent", query, [], first="min(time)", last="max(time)")
        first, last = first_row(database, "FROM extent")
        scanner.define_macros(zone_macros(zone, first or 0, last or 0))
        changes["time"] = "CASE WHEN in_utc THEN time ELSE from_wall_clock(time) END"
    if settings.leading_zeros == "ignore":
        changes |= {role: unpadded(role) for role in ("customer", "item")}
    if len(tables) > 1 and any(table.facts.numbered_customers for table in tables):
        prefixes = (literal(f"{table.name}:" if table.facts.numbered_customers else "") for table in tables)
        changes["customer"] = f"[{', '.join(prefixes)}][file + 1] || {changes.get('customer', 'customer')}"
    roles = [table.facts.columns.keys() for table in tables if table.facts.rows]
    # A row must match its copy in a file that lacks a column. Quantities then serve only to tell returns.
    if len({"quantity" in own for own in roles}) > 1:
        changes["quantity"] = "CASE WHEN quantity < 0 THEN quantity END"
    if len({"order" in own for own in roles}) > 1:
        changes["basket"] = "NULL::INTEGER"
    if changes:
        query = f"SELECT * REPLACE ({', '.join(f'{new} AS {name}' for name, new in changes.items())}) FROM ({query})"
    if not columns.keys() & {"step", "transition"}:
        return f"SELECT * EXCLUDE (in_utc, step, transition), false AS is_lifecycle FROM ({query})"
    # Steps part equal times by a tick each. Of an activity's events, only those nearest its completion count.
    rank = "dense_rank() OVER (PARTITION BY customer, time ORDER BY step) - 1" if "step" in columns else "0"
    # What was scheduled or started after the last completion is another event.
    is_lifecycle = f"""transition > min(coalesce(transition, 0)) OVER (
        PARTITION BY customer, item
        ORDER BY CASE WHEN coalesce(transition, 0) < {FIRST_INTERRUPTION} THEN time END DESC NULLS LAST
    )"""
    database.execute(f"""
        CREATE TABLE events AS
        SELECT * EXCLUDE (in_utc, step, transition) REPLACE (time + {rank} AS time),
            {is_lifecycle if "transition" in columns else "false"} AS is_lifecycle, transition > 0 AS is_early
        FROM ({query})
    """)
    names = {name for table in tables for name in table.facts.header}
    if all(likelihood(name, "lifecycle") <= 1 for name in names) and not _stages_pair_up(database):
        return "SELECT * EXCLUDE (is_early) REPLACE (false AS is_lifecycle) FROM events"
    return "SELECT * EXCLUDE (is_early) FROM events"


def _stages_pair_up(database: Database) -> bool:
    """A column called just `Status` may instead give each task's present state. Few starts then have an end."""
    (share,) = first_row(
        database,
        """SELECT avg(has_end::INTEGER) FROM (
            SELECT bool_or(is_lifecycle) AS has_end FROM events WHERE is_early GROUP BY customer, item
        )""",
    )
    return share is None or share >= 0.5


def _pieces(tables: list[CleanTable], times: TimeReading, attributes: tuple[str, ...]) -> list[Piece]:
    found = [(file, group) for file, table in enumerate(tables) for group in table.groups]
    no_rows = pa.table(dict.fromkeys(["customer", "item"], pa.nulls(0, pa.string())))
    pieces, kinds = [], dict[object, tuple[int, str]]()
    for file, group in found or [(0, RowGroup(no_rows.column_names, no_rows, ""))]:
        is_stored = isinstance(group.rows, Path)
        if (layout := (*group.columns, group.types, is_stored)) not in kinds:
            kinds[layout] = len(kinds), _shared_columns(group.columns, times, attributes)
        kind, columns = kinds[layout]
        pieces.append(
            Piece(file=file, rows=str(group.rows) if is_stored else group.rows, kind=kind, columns=columns)
        )
    return pieces


def _shared_columns(columns: list[str], times: TimeReading, attributes: tuple[str, ...]) -> str:
    optional = {name: (name, kind) for name, kind in _OPTIONAL_TYPES.items()}
    optional |= {
        f"attribute_{number}": (ATTRIBUTE + name, "VARCHAR") for number, name in enumerate(attributes)
    }
    typed = [
        f"{identifier(column) if column in columns else 'NULL'}::{kind} AS {name}"
        for name, (column, kind) in optional.items()
    ]
    basket = "basket" if "basket" in columns else "NULL::INTEGER AS basket"
    return f"file, customer, item, ({_ticks(columns, times)})::BIGINT AS time, {basket}, {', '.join(typed)}"


def _ticks(columns: list[str], times: TimeReading) -> str:
    """On the wall clock, unless the row is `in_utc`."""
    clock = times.clock
    if clock.kind == "number":
        fraction = f" + round(fraction * {clock.ticks_per_unit})::BIGINT" if "fraction" in columns else ""
        return f"number * {clock.ticks_per_unit}{fraction}" if "number" in columns else "NULL"
    if "time" not in columns:
        return "NULL"
    time = "time"
    if times.month_first and "time_if_month_first" in columns:
        time = "coalesce(time_if_month_first, time)"
    return f"epoch_us({time})"
