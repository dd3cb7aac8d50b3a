"""The one cleaning step: any table to clean rows, and the facts needed to read them with other tables'."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.execution.prefetch import read_ahead
from seqmine.ingest.column_checks import BlankCheck, EventCheck
from seqmine.ingest.columns import (
    CLOCK,
    EVENT,
    NEEDED,
    has_amounts,
)
from seqmine.ingest.formats.table import (
    NOT_DATA,
    Batch,
    CannotShareError,
    ReadLog,
    Table,
    Unreadable,
    about,
    unreadable_error,
)
from seqmine.ingest.layouts import as_rows
from seqmine.ingest.roles import (
    AMOUNTS,
    EVENT_KINDS,
    SIGN,
    assign_roles,
    is_unasked,
    request_for,
    shown_names,
    tells_returns_by_sign,
)
from seqmine.ingest.statuses import FAILED, StatusReader, transition_ranks
from seqmine.ingest.values.amounts import CURRENCY, MINUS_SIGNS, AmountReader
from seqmine.ingest.values.dates import NONE
from seqmine.ingest.values.text import (
    NULL_WORDS,
    TOTAL,
    as_names,
    as_text,
    cell_text,
    distinct,
    is_among,
    is_present,
    matches,
    numbers_of,
    plain_name,
)
from seqmine.ingest.values.time_of_day import joined
from seqmine.ingest.values.times import TimeFacts, TimeReader, Times
from seqmine.kernels.arrays import Bools, Floats, Int64s, letters_of, masked, to_arrow, to_texts, with_nulls
from seqmine.progress import activity
from seqmine.sequences.storage import ATTRIBUTE
from seqmine.settings import Parsing

_NAMES = ("customer", "item", EVENT, "basket", "label", "segment")
_UNREADABLE_PER_VALUE = 9
_SIGN_BYTES = [sign.encode()[0] for sign in f"{MINUS_SIGNS}("]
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
    numbered_customers: bool = False
    """Whether the customers are only counted from 1, and so are not those of another table."""


def clean_table(
    table: Table, settings: Parsing, keep: Callable[[pa.Table], None]
) -> tuple[TableFacts, list[Unreadable], object]:
    """Give `keep` the clean rows, a batch at a time. A batch lacks the columns that it has no use for.

    Last in the result come the choices that the cells led to, to compare with those of another share.
    """
    given, table = table, as_rows(table, settings)
    if given.is_share and (table is not given or settings.where):
        raise CannotShareError
    settings = table.completed(settings)
    table, chosen = assign_roles(table, settings)
    names = {role: table.columns[place] for role, place in chosen.items()}
    facts = TableFacts(table.member, table.place, given.columns, shown_names(names))
    facts.numbered_customers = names["customer"] == table.numbered_by
    cleaner = _Cleaner(table, settings, names, tells_returns_by_sign(table, chosen, settings))
    blanks = BlankCheck(table, chosen, settings)
    log = ReadLog()  # Apart from the cleaner's, since the table is read on another thread.
    for batch in read_ahead(table.read(request_for(chosen), log)):
        if len(rows := cleaner.clean(batch)):
            keep(rows)
            blanks.add(rows)
        facts.rows += len(rows)
        activity.debug(f"Reading: {facts.rows:,} rows")
        if len(log.unreadable) + len(cleaner.log.unreadable) > max(_MOST_UNREADABLE, facts.rows):
            unreadable = sorted(log.unreadable + cleaner.log.unreadable)
            raise unreadable_error("most rows are unreadable", table.place, unreadable)
    if given.is_share and blanks.mostly_blank():
        raise CannotShareError
    blanks.finish()
    amounts = cleaner.amounts
    facts.times, facts.marks_shown, facts.marks_assumed = cleaner.times.facts, amounts.shown, amounts.assumed
    facts.times.has_fractions |= "step" in chosen  # Between whole numbers there is no room for steps.
    facts.set_aside = dict(log.set_aside + cleaner.log.set_aside)
    facts.notes += dict.fromkeys(log.notes + cleaner.finish())
    return facts, sorted(log.unreadable + cleaner.log.unreadable), cleaner.choices()


class _Cleaner:
    def __init__(self, table: Table, settings: Parsing, names: dict[str, str], by_sign: bool) -> None:
        self.names, self.by_sign, self.log = names, by_sign, ReadLog()
        self.amounts = AmountReader(settings.decimal, table.decimal_point)
        self.times = TimeReader(names["time"], settings.date_format, self.amounts)
        self.events = EventCheck(names.get(EVENT_KINDS, ""), names["item"], has_amounts(table.columns))
        self.statuses = {
            role: StatusReader(name, table.columns)
            for role, name in names.items()
            if role.startswith("status")
        }
        self.null_words = (
            [word for word in settings.blank if word != "none"] if settings.blank else NULL_WORDS
        )
        self.is_split = settings.split not in (None, "none")
        self.values_read, self.values_unreadable = 0, 0
        self.has_lists = False

    def clean(self, batch: Batch) -> pa.Table:
        self.has_lists |= batch.parts is not None
        raw = dict(zip(self.names, batch.columns, strict=True))
        # Of the columns that nobody asked for, those with lists or fields tell nothing.
        raw = {
            role: cells
            for role, cells in raw.items()
            if not (is_unasked(role) and pa.types.is_nested(cells.type))
        }
        clean = {"line": to_arrow(batch.lines)} | self._name_columns(raw, batch)
        # A row that will be set aside anyway, such as a total, is not called unreadable as well.
        wanted = is_present(clean["item"]) & is_present(clean["customer"])
        dropped = _is_total(clean["customer"], raw["time"])
        if "basket" in raw:
            wanted |= is_present(clean["basket"]) & (
                is_present(clean["item"]) | is_present(clean["customer"])
            )
            dropped |= _is_order_total(clean["customer"], clean["item"])
        dropped &= wanted
        self.log.set_aside[NOT_DATA] += int(dropped.sum())
        wanted &= ~dropped
        for role in (role for role in AMOUNTS if role in raw and raw.keys() & {"value", "price"}):
            with about(f"column {self.names[role]!r}"):
                self.amounts.learn(raw[role])
        with about(f"column {self.names['time']!r}"):
            times = self.times.read(raw["time"], raw.get(CLOCK), batch.lines, wanted)
        faults = {"time": times.unreadable}
        amounts = self._amounts(raw, batch, faults, wanted & ~times.unreadable)
        if "transition" in raw and (ranks := transition_ranks(raw["transition"])).null_count < len(ranks):
            clean["transition"] = ranks
        for role, unreadable in faults.items():
            self._reject(raw, role, np.flatnonzero(unreadable & wanted & ~dropped), batch)
            dropped |= unreadable & wanted
        if EVENT_KINDS in raw:
            self.events.add(raw[EVENT_KINDS].filter(to_arrow(wanted & ~dropped)))
        # A cancellation with a negative quantity stays, as the return of an earlier row.
        is_return = amounts["quantity"] < 0 if "quantity" in raw else np.False_
        for role in (role for role in self.statuses if role in raw):
            failed, refunded = self.statuses[role].read(raw[role], clean.get("basket"))
            dropped |= self._failed(role, failed & ~dropped & ~is_return)
            if "value" in amounts:
                amounts["value"][refunded & ~is_return & (amounts["value"] > 0)] = 0
        clean |= _time_columns(times) | {
            role: masked(each, ~np.isnan(each)) for role, each in amounts.items()
        }
        rows = pa.table(dict(sorted(clean.items())))
        return rows.filter(to_arrow(~dropped)) if dropped.any() else rows

    def finish(self) -> list[str]:
        """The notes. A column of values in which nine cells in ten are no numbers is the wrong column."""
        if self.values_unreadable:
            name = self.names.get("value") or self.names["price"]
            if self.values_unreadable > max(_UNREADABLE_PER_VALUE * self.values_read, 1):
                raise InputError(
                    f"most cells of {name!r} are not numbers. Give another column for the values."
                )
            self.log.notes.append(f"Some amounts in {name} are unreadable. Those rows count, with no value.")
        return self.log.notes + self.amounts.finish()

    def choices(self) -> object:
        """All that earlier batches have settled about how to read later ones."""
        amounts = set(self.amounts.shown), set(self.amounts.assumed), self.amounts.suggests_thousands
        statuses = [(status.is_of_sales, status.opening_order) for status in self.statuses.values()]
        return self.times.facts.kind, amounts, statuses, set(self.events.kinds), self.has_lists

    def _name_columns(self, raw: dict[str, pa.Array], batch: Batch) -> dict[str, pa.Array]:
        names = {}
        for role in (role for role in raw if role in _NAMES or role.startswith(ATTRIBUTE)):
            with about(f"column {self.names[role]!r}"):
                names[role] = as_names(raw[role])
        if "order" in raw:
            with suppress(InputError):  # Nobody asked for it, so it can be done without.
                names["basket"] = as_names(raw["order"])
        for role in names.keys() & {"item", EVENT, "label", "basket"}:
            if (is_null := is_among(names[role], self.null_words)).any():
                if role == "item" and self.null_words is NULL_WORDS:
                    word = names[role][int(is_null.argmax())].as_py()
                    self.log.notes.append(
                        f"The item {word} is read as blank. If it is a name, give --blank none."
                    )
                names[role] = with_nulls(names[role], is_null)
        if "label" in names and self.is_split and batch.parts is not None:
            names["label"] = with_nulls(names["label"], batch.parts > 1)
        if (events := names.pop(EVENT, None)) is not None:
            names["item"] = _after_events(events, names["item"])
            if "label" in names:
                names["label"] = with_nulls(
                    _after_events(events, names["label"]), ~is_present(names["label"])
                )
        return names

    def _amounts(
        self, raw: dict[str, pa.Array], batch: Batch, faults: dict[str, Bools], wanted: Bools
    ) -> dict[str, Floats]:
        """NaN where unknown. An unreadable value or quantity costs the row its value, and nothing more."""
        amounts, unreadable = {}, {}
        for role in (role for role in AMOUNTS if role in raw):
            only_sign = role == "quantity" and "price" not in raw
            amounts[role], unreadable[role] = self.amounts.read(raw[role], exact=not only_sign)
        for role in amounts.keys() & {"value", "price"}:
            self.values_read += int(np.count_nonzero(wanted & ~np.isnan(amounts[role])))
            self.values_unreadable += int(np.count_nonzero(wanted & unreadable[role]))
            amounts[role] /= 1 if batch.parts is None else batch.parts
        if "price" in amounts:
            units = np.nan_to_num(amounts.get("quantity", 1), nan=1)
            amounts["value"] = np.where(
                unreadable.get("quantity", False), np.nan, amounts.pop("price") * units
            )
        if "quantity" in amounts and unreadable["quantity"].any():
            amounts["quantity"][unreadable["quantity"] & _is_negative(raw["quantity"])] = -1
        if self.by_sign and (SIGN in raw or "value" in amounts):
            is_negative = _is_negative(raw[SIGN]) if SIGN in raw else amounts["value"] < 0
            amounts |= {"quantity": np.where(is_negative, -1.0, np.nan)} if is_negative.any() else {}
        if "weight" in amounts:
            weights = amounts["weight"]
            faults["weight"] = (
                unreadable["weight"] | (weights % 1 > 0) | (weights < 0) | (weights > _HEAVIEST)
            )
        if "step" in amounts:
            faults["step"] = unreadable["step"]
        return amounts

    def _failed(self, role: str, rows: Bools) -> Bools:
        if rows.any():
            self.log.set_aside[FAILED] += int(rows.sum())
            self.log.notes.append(
                f"Rows whose {self.names[role]} says that they failed or were cancelled are set aside. "
                "To choose otherwise, give a --where that names that column."
            )
        return rows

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


def _is_negative(cells: pa.Array) -> Bools:
    """Whatever their decimal mark or unit.

    >>> _is_negative(to_texts(["-1,5 kg", "($3)", "$-2", "3.50-", "-0.00", "-", "4", "6-pack"])).tolist()
    [True, True, True, True, False, False, False, False]
    """
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return numbers_of(cells.cast(pa.float64(), safe=False), np.float64) < 0
    texts = as_text(cells)
    if not np.isin(letters_of(texts), _SIGN_BYTES, kind="table").any():
        return np.zeros(len(cells), np.bool_)
    sign_first = f"^[^0-9]{{0,4}}[{MINUS_SIGNS}(][^0-9]{{0,4}}[0.,]*[1-9]"
    return matches(texts, rf"{sign_first}|[1-9][0.,]*[{MINUS_SIGNS}][\s\xa0]*{CURRENCY}?$")


def _after_events(events: pa.Array, products: pa.Array) -> pa.Array:
    """
    >>> _after_events(to_texts(["view", "login"]), pa.array([11, None])).to_pylist()
    ['view:11', 'login']
    """
    events, products = events.cast(pa.string()), products.cast(pa.string())
    return pc.coalesce(pc.binary_join_element_wise(events, products, to_texts([":"])[0]), events, products)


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
