"""The one cleaning step: any table to clean rows, and the facts needed to read them with other tables'."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.execution.prefetch import read_ahead
from seqmine.ingest.columns import CLOCK, NEEDED, choose_columns
from seqmine.ingest.formats.table import (
    MOST_SHOWN,
    NOT_DATA,
    Batch,
    ReadLog,
    Request,
    Table,
    Unreadable,
    about,
    describe_unreadable,
)
from seqmine.ingest.values.amounts import AmountReader
from seqmine.ingest.values.dates import NONE
from seqmine.ingest.values.text import (
    TOTAL,
    as_names,
    as_text,
    cell_text,
    distinct,
    is_present,
    masked,
    matches,
    plain_name,
)
from seqmine.ingest.values.time_of_day import joined
from seqmine.ingest.values.times import TimeFacts, TimeReader, Times
from seqmine.kernels.arrays import Bools, Int64s, to_arrow
from seqmine.progress import activity
from seqmine.settings import Parsing

_NAMES = ("customer", "item", "basket", "label", "segment")
_AMOUNTS = ("quantity", "value", "price", "weight")
_HEAVIEST = 10**12
_MOST_UNREADABLE = 200_000
"""With this many unreadable rows, and more than readable ones, reading on would only cost time and memory."""


@dataclass
class TableFacts:
    member: str
    place: str
    header: list[str]
    columns: dict[str, str]
    """The column in each role."""
    rows: int = 0
    """Clean rows, some of which may yet be set aside."""
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    times: TimeFacts = field(default_factory=TimeFacts)
    marks_shown: dict[str, str] = field(default_factory=dict)
    marks_assumed: dict[str, str] = field(default_factory=dict)
    """The decimal marks, as in `AmountReader`."""


def clean_table(
    table: Table, settings: Parsing, keep: Callable[[pa.Table], None]
) -> tuple[TableFacts, list[Unreadable]]:
    """Give `keep` the clean rows, a batch at a time. A batch lacks the columns that it has no use for."""
    chosen = choose_columns(table.columns, table.example, settings)
    if "value" in chosen:
        chosen.pop("price", None)
    names = {role: table.columns[place] for role, place in chosen.items()}
    facts = TableFacts(table.member, table.place, table.columns, names)
    amounts = AmountReader(settings.decimal, table.decimal_point)
    times = TimeReader(names["time"], settings.date_format, amounts)
    cleaner = _Cleaner(settings, names, amounts, times, ReadLog())
    needed = ("basket", "item") if settings.basket else NEEDED
    request = Request(
        columns=list(chosen.values()),
        least_fields=max(chosen[role] for role in needed) + 1,
        item=[*chosen].index("item"),
        amounts=tuple(place for place, role in enumerate(chosen) if role in _AMOUNTS),
    )
    log = ReadLog()  # Apart from the cleaner's, since the table is read on another thread.
    for batch in read_ahead(table.read(request, log)):
        if len(rows := cleaner.clean(batch)):
            keep(rows)
        facts.rows += len(rows)
        activity.debug(f"Reading: {facts.rows:,} rows")
        if len(log.unreadable) + len(cleaner.log.unreadable) > max(_MOST_UNREADABLE, facts.rows):
            unreadable = sorted(log.unreadable + cleaner.log.unreadable)
            shown = [(f"{table.place} {row.line}", row) for row in unreadable[:MOST_SHOWN]]
            raise InputError(describe_unreadable("most rows are unreadable", shown))
    facts.times, facts.marks_shown, facts.marks_assumed = times.facts, amounts.shown, amounts.assumed
    facts.set_aside = dict(log.set_aside + cleaner.log.set_aside)
    facts.notes += log.notes + amounts.finish()
    return facts, sorted(log.unreadable + cleaner.log.unreadable)


@dataclass
class _Cleaner:
    settings: Parsing
    names: dict[str, str]
    amounts: AmountReader
    times: TimeReader
    log: ReadLog

    def clean(self, batch: Batch) -> pa.Table:
        raw = dict(zip(self.names, batch.columns, strict=True))
        clean = {"line": to_arrow(batch.lines)}
        for role in (role for role in _NAMES if role in raw):
            with about(f"column {self.names[role]!r}"):
                clean[role] = as_names(raw[role])
        # A row that will be set aside anyway, such as a total, is not called unreadable as well.
        wanted = is_present(clean["item"]) & is_present(clean["customer"])
        if "basket" in clean:
            wanted |= is_present(clean["basket"]) & (
                is_present(clean["item"]) | is_present(clean["customer"])
            )
        dropped = _is_total(clean["customer"], raw["time"])
        if "basket" in clean:
            dropped |= _is_order_total(clean["customer"], clean["item"])
        dropped &= wanted
        self.log.set_aside[NOT_DATA] += int(dropped.sum())
        wanted &= ~dropped
        faults: dict[str, Bools] = {}
        for role in (role for role in _AMOUNTS if role in raw and raw.keys() & {"value", "price"}):
            with about(f"column {self.names[role]!r}"):
                self.amounts.learn(raw[role])
        with about(f"column {self.names['time']!r}"):
            times = self.times.read(raw["time"], raw.get(CLOCK), batch.lines, wanted)
        faults["time"] = times.unreadable
        clean |= _time_columns(times)
        clean |= self._amount_columns(raw, faults)
        rows = pa.table(dict(sorted(clean.items())))
        for role, unreadable in faults.items():
            self._reject(raw, role, np.flatnonzero(unreadable & wanted & ~dropped), batch)
            dropped |= unreadable & wanted
        return rows.filter(to_arrow(~dropped)) if dropped.any() else rows

    def _amount_columns(self, raw: dict[str, pa.Array], faults: dict[str, Bools]) -> dict[str, pa.Array]:
        amounts = {}
        for role in (role for role in _AMOUNTS if role in raw):
            only_sign = role == "quantity" and "price" not in raw
            amounts[role], unreadable = self.amounts.read(raw[role], exact=not only_sign)
            if only_sign and not self.settings.quantity and unreadable.any():
                amounts[role][unreadable & matches(as_text(raw[role]), r"^[-−(] ?[0-9.,]*[1-9]")] = -1
            else:
                faults[role] = unreadable
        if "price" in amounts:
            amounts["value"] = amounts.pop("price") * np.nan_to_num(amounts.get("quantity", 1), nan=1)
        if "weight" in amounts:
            weights = amounts["weight"]
            faults["weight"] |= (weights % 1 > 0) | (weights < 0) | (weights > _HEAVIEST)
        return {role: masked(values, ~np.isnan(values)) for role, values in amounts.items()}

    def _reject(self, raw: dict[str, pa.Array], role: str, rows: Int64s, batch: Batch) -> None:
        if not len(rows):
            return
        taken = to_arrow(rows)
        columns = {
            other: _shown(column.take(taken)) for other, column in raw.items() if other in (*NEEDED, role)
        }
        if CLOCK in raw:
            columns["time"] = _shown(joined(raw["time"].take(taken), raw[CLOCK].take(taken)))
        kind = {"time": "a time", "weight": "a whole number of customers"}.get(role, "a number")
        for place, line in enumerate(batch.lines[rows]):
            text, customer = columns[role][place], columns["customer"][place]
            if (
                plain_name(text) == plain_name(self.names[role])
                or TOTAL.match(text)
                or TOTAL.fullmatch(customer)
            ):
                self.log.set_aside[NOT_DATA] += 1
            else:
                row = ", ".join(columns[other][place] for other in NEEDED)
                self.log.reject(line, f"{self.names[role]} {text[:50]!r} is not {kind}", row)


def _is_total(customers: pa.Array, times: pa.Array) -> Bools:
    """Where times and items are numbers, their sums under the last row would pass for a purchase."""
    found = np.zeros(len(customers), np.bool_)
    if len(customers) and TOTAL.fullmatch(cell_text(customers[-1].as_py()).rstrip(":")):
        is_alone = pc.sum(pc.equal(customers, customers[-1])).as_py() == 1
        found[-1] = is_alone and _shown(times[-1:])[0].replace(".", "").isdigit()
    return found


def _is_order_total(customers: pa.Array, items: pa.Array) -> Bools:
    """A total under an order's lines would take the order's customer, and pass for an item."""
    found = ~is_present(customers)
    names, rows = distinct(items.filter(to_arrow(found)))
    totals = [TOTAL.fullmatch(cell_text(name).rstrip(":")) is not None for name in names]
    found[found.copy()] = np.array(totals, np.bool_)[rows]
    return found


def _shown(column: pa.Array) -> list[str]:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        column = column.cast(pa.string())
    return [cell_text(cell) for cell in column.to_pylist()]


def _time_columns(times: Times) -> dict[str, pa.Array]:
    columns = {}
    for name, dates in (("time", times.dates), ("time_if_month_first", times.month_first)):
        if dates is not None and (present := dates != NONE).any():
            columns[name] = masked(dates, present).view(pa.timestamp("us"))
    if times.zoned is not None and times.zoned.any():
        columns["in_utc"] = to_arrow(times.zoned)
    if times.numbers is not None:
        columns["number"] = masked(times.numbers, times.numbers != NONE)
    if times.fractions is not None:
        columns["fraction"] = to_arrow(times.fractions)
    return columns
