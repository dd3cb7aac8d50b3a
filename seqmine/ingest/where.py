"""`--where`: one SQL condition on a table's columns.

DuckDB parses it and evaluates it on each batch, in a database that can open nothing and holds only that batch.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any, Literal

import duckdb
import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.ingest.columns import matching, named_column
from seqmine.ingest.first_lines import FirstLines
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table, sample
from seqmine.ingest.sql import OFFLINE, Database, literal
from seqmine.ingest.values.amounts import AmountReader
from seqmine.ingest.values.dates import NONE
from seqmine.ingest.values.text import as_names, as_text, cast_if_possible, is_text
from seqmine.ingest.values.times import TimeReader
from seqmine.kernels.arrays import Int64s, from_arrow, masked, to_arrow
from seqmine.settings import Parsing

Kind = Literal["number", "time", "text"]
Node = dict[str, Any]

FILTERED = "not kept by --where"
_CONFIG: dict[str, Any] = OFFLINE | {
    "enable_external_access": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    "threads": 1,
}
_OUTSIDE = re.compile(
    r"(get_)?current_.*|local(time|timestamp)|now|today|ago|age|transaction_timestamp|txid_current|pg_.*"
)
"""Functions that read the clock or the session. A stored result would not follow them."""
_UNSAFE_FUNCTIONS = """
    SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE' OR macro_definition ILIKE '%select%'
"""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_TRIALS = 100


def filtered(table: Table, item: int, order: int | None, settings: Parsing) -> tuple[Table, list[int]]:
    """The table with the rows that meet the condition, and the columns that the condition names."""
    with _database() as database:
        query, uses = _parse(database, settings.where or "", table.columns)
        samples = sample(table, list(uses), item) if uses else []
        likely = [
            _likely_kinds(uses[place], cells, table, place, settings)
            for place, cells in zip(uses, samples, strict=True)
        ]
        kinds = _binding_kinds(database, query, dict(zip(uses, samples, strict=True)), likely)
    return replace(table, read=partial(_read, table, settings, query, kinds, order)), list(uses)


def _read(
    table: Table,
    settings: Parsing,
    query: str,
    kinds: dict[int, Kind],
    order: int | None,
    request: Request,
    log: ReadLog,
) -> Iterator[Batch]:
    own = len(request.columns)
    numbers = [place for place, kind in enumerate(kinds.values(), own) if kind == "number"]
    orders, first_lines = [] if order is None else [order], FirstLines()
    wider = request._replace(
        columns=[*request.columns, *kinds, *orders], amounts=(*request.amounts, *numbers)
    )
    reader = _CellReader(table, settings)
    with _database() as database:
        for batch in table.read(wider, log):
            cells = dict(zip(kinds, batch.columns[own:], strict=False))
            if request.item is not None:  # Only this copy of a list has become its elements.
                cells[request.columns[request.item]] = batch.columns[request.item]
            if orders:
                cells = first_lines.filled(cells, batch.columns[-1])
            columns = {place: reader.read(place, kind, cells[place]) for place, kind in kinds.items()}
            rows = _rows_kept(database, query, columns, len(batch.lines))
            log.set_aside[FILTERED] += len(batch.lines) - len(rows)
            if len(rows):
                yield batch._replace(columns=batch.columns[:own]).take(rows)
    log.notes += reader.amounts.finish()


@contextmanager
def _database() -> Iterator[Database]:
    try:
        with duckdb.connect(config=_CONFIG) as database:
            database.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET lock_configuration = true"
            )
            yield database
    except duckdb.Error as error:
        raise InputError(f"--where cannot be applied. {str(error).splitlines()[0]}") from None


def _rows_kept(database: Database, query: str, columns: dict[int, pa.Array], rows: int) -> Int64s:
    named = {f"column {place + 1}": column for place, column in columns.items()}
    database.register("batch", pa.table(named | {"place": to_arrow(np.arange(rows))}))
    return np.sort(from_arrow(database.sql(query).to_arrow_table()["place"], np.int64))


def _parse(database: Database, condition: str, columns: list[str]) -> tuple[str, dict[int, set[Kind]]]:
    """A query for the rows to keep, and with what kinds of constant each column is used."""
    duckdb.SQLExpression(condition)  # Refuses all but a single expression.
    statement = literal(f"SELECT place FROM batch WHERE ({condition}\n)")
    tree = json.loads(database.execute(f"SELECT json_serialize_sql({statement})").fetchall()[0][0])
    if tree["error"]:
        raise InputError(f"--where is not a condition: {tree['error_message']}.")
    unsafe = {name for (name,) in database.execute(_UNSAFE_FUNCTIONS).fetchall()}
    uses: dict[int, set[Kind]] = {}
    waiting: list[tuple[Node, Node]] = [({}, tree["statements"][0]["node"]["where_clause"])]
    while waiting:
        parent, node = waiting.pop()
        waiting += [(node, child) for child in _children(node)]
        name = node.get("function_name") or ".".join(node.get("column_names", ()))
        is_column = node["class"] == "COLUMN_REF"
        if node["class"] in ("SUBQUERY", "STAR", "POSITIONAL_REFERENCE", "PARAMETER"):
            raise InputError("--where may use only the row's own columns, by name, and no subquery.")
        if not (is_column and matching(columns, name)) and (
            name.lower() in unsafe or _OUTSIDE.fullmatch(name.lower())
        ):
            raise InputError(
                f"--where may depend only on the row, and {name} does not. For recent rows, give --since."
            )
        if is_column:
            # Unless the dots are part of a column's name, they lead into its fields.
            first, *fields = [name] if matching(columns, name) else node["column_names"]
            place = named_column(columns, first, "--where, in which text goes in single quotes")
            node["column_names"] = ["batch", f"column {place + 1}", *fields]
            is_ordered = re.search("THAN|BETWEEN", parent.get("type", "")) is not None
            kinds = (_kind_of(each, is_ordered) for each in (parent, *_children(parent)))
            uses.setdefault(place, set()).update(filter(None, kinds))
    return database.execute(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})").fetchall()[0][
        0
    ], uses


def _children(node: Any) -> Iterator[Node]:
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from [child] if isinstance(child, dict) and "class" in child else _children(child)


def _kind_of(node: Node, is_ordered: bool) -> Kind | None:
    """Of a constant, or of the type that a cast names. Nobody who writes `> '50'` wants the order of the alphabet."""
    if node.get("class") == "CAST":
        name = node["type_expr"]["type_name"].lower()
        if name.startswith(("date", "timestamp")):
            return "time"
        return "number" if re.search("int|double|float|real|decimal|numeric", name) else "text"
    if node.get("class") != "CONSTANT":
        return None
    if node["literal"]["kind"] == "STRING":
        text = node["literal"].get("text", "")
        return (
            "time"
            if _ISO_DATE.match(text)
            else "number"
            if is_ordered and _NUMBER.fullmatch(text)
            else "text"
        )
    return "number" if node["literal"]["kind"] in ("INTEGER", "NUMERIC") else None


def _likely_kinds(
    uses: set[Kind], cells: pa.Array, table: Table, place: int, settings: Parsing
) -> list[Kind]:
    """As what a column could be read, the likeliest first: by the constants beside it, and else by its cells."""
    if not _is_untyped(cells) and not (pa.types.is_integer(cells.type) and "time" in uses):
        # A later batch of JSON may come as text, and must then be read as the first was.
        return ["number" if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) else "text"]
    cells = as_text(cells).drop_null()
    amounts = AmountReader(settings.decimal, table.decimal_point)
    numbers = np.count_nonzero(~np.isnan(amounts.read(cells)[0]))
    times = TimeReader(table.columns[place], None, amounts)
    with suppress(InputError):
        dated = times.read(cells, None, np.arange(len(cells)), np.ones(len(cells), np.bool_)).dates != NONE
        if times.facts.kind == "dates" and 2 * np.count_nonzero(dated) > len(cells):
            return ["time", "text"]
    if "time" in uses:
        return ["time", "text"]
    if "text" not in uses and (uses or 2 * numbers > len(cells)):
        return ["number", "time", "text"]
    return ["text", "number", "time"]


def _binding_kinds(
    database: Database, query: str, samples: dict[int, pa.Array], likely: list[list[Kind]]
) -> dict[int, Kind]:
    """The likeliest kinds with which the condition makes sense: `LIKE` needs text, and `year` a time."""
    types = {"number": pa.float64(), "time": pa.timestamp("us"), "text": pa.string()}
    failures = []
    for kinds in islice(product(*likely), _MOST_TRIALS):
        empty = {
            place: pa.nulls(0, types[kind] if _is_untyped(cells) or kind == "time" else cells.type)
            for (place, cells), kind in zip(samples.items(), kinds, strict=True)
        }
        try:
            _rows_kept(database, query, empty, 0)
            return dict(zip(samples, kinds, strict=True))
        except duckdb.BinderException as error:
            failures.append(error)
    raise failures[0]


def _is_untyped(column: pa.Array) -> bool:
    plain = column.dictionary if pa.types.is_dictionary(column.type) else column
    return bool(is_text(plain) or pa.types.is_null(plain.type))


class _CellReader:
    """Reads text as the cleaning step would. A cell that isn't of its column's kind is null."""

    def __init__(self, table: Table, settings: Parsing) -> None:
        self.names, self.date_format = table.columns, settings.date_format
        self.amounts = AmountReader(settings.decimal, table.decimal_point)
        self.times: dict[int, TimeReader] = {}

    def read(self, place: int, kind: Kind, column: pa.Array) -> pa.Array:
        if kind == "time":
            return self._read_times(place, column)
        if not _is_untyped(column):
            return column
        if kind == "text":
            return as_names(column)
        # Long ids keep their digits.
        if (whole := cast_if_possible(as_text(column), pa.int64())).type == pa.int64():
            return whole
        numbers = self.amounts.read(column)[0]
        return masked(numbers, ~np.isnan(numbers))

    def _read_times(self, place: int, column: pa.Array) -> pa.Array:
        reader = self.times.setdefault(place, TimeReader(self.names[place], self.date_format, self.amounts))
        times = reader.read(column, None, np.arange(len(column)), np.ones(len(column), np.bool_))
        dates, examples = times.dates, reader.facts.examples
        if times.month_first is not None and "day first" not in examples:
            if "month first" not in examples:
                raise InputError(
                    f"--where compares dates such as {examples['either'][1]!r}, which could have the day or "
                    "the month first. Give --date-format %d/%m/%Y or --date-format %m/%d/%Y."
                )
            dates = np.where(times.month_first != NONE, times.month_first, dates)
        return masked(dates, dates != NONE).view(pa.timestamp("us"))
