"""The files that features read. Each is made on first use, from its folder's number of rows and seed."""

import gzip
import sqlite3
from collections.abc import Callable
from contextlib import closing
from datetime import date
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import xlsxwriter

import seqmine
from benchmarks.wide import shapes
from benchmarks.wide.features import SHOP, SMALL_ROWS, Case
from seqmine.generate import catalogue_table

_SHEET_ROWS = 1_048_575
_ATTRIBUTES = 12
_EVENT = '<event><string key="concept:name" value="{product}"/><date key="time:timestamp" value="{date}"/></event>\n'
_FEW_ROWS = 40_000
"""With fewer customers, ties at the threshold would add far more patterns than `top_k` asks for."""


class _Shape(NamedTuple):
    model: str
    baskets: float
    basket_size: float

    def write(self, path: Path, case: Case) -> None:
        customers = round(case.rows / (self.baskets * self.basket_size))
        seqmine.generate_file(path, customers=customers, seed=case.seed, **self._asdict())


_SHOP = _Shape("shop", 13, 3.1)


def make(case: Case, name: str) -> Path:
    path = case.folder / name
    if not path.exists():
        case.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=case.folder) as drafts:
            _MAKERS[name](Path(drafts, name), case)
            Path(drafts, name).rename(path)
    return path


def _shop(case: Case) -> pa.Table:
    return pq.read_table(make(case, "shop.parquet"))


def _gzip(path: Path, case: Case) -> None:
    path.write_bytes(gzip.compress(make(case, "shop.csv").read_bytes(), 6))


def _utf16(path: Path, case: Case) -> None:
    path.write_text(make(case, "shop.csv").read_text().replace(",", "\t"), "utf-16")


def _json(array: bool) -> Callable[[Path, Case], None]:
    def write(path: Path, case: Case) -> None:
        with duckdb.connect() as database:
            database.register("shop", _shop(case))
            database.execute(f"COPY shop TO ? (FORMAT json, ARRAY {array})", [str(path)])

    return write


def _duckdb(path: Path, case: Case) -> None:
    with duckdb.connect(path) as database:
        database.from_arrow(_shop(case)).create("sales")


def _sqlite(path: Path, case: Case) -> None:
    with closing(sqlite3.connect(path)) as database:
        pyarrow.csv.read_csv(make(case, "shop.csv")).to_pandas().astype({"date": str}).to_sql(
            "sales", database, index=False
        )


def _from_shop(query: str) -> Callable[[Path, Case], None]:
    def write(path: Path, case: Case) -> None:
        with duckdb.connect() as database:
            database.register("rows", _shop(case))
            database.execute("CREATE VIEW shop AS SELECT *, customer_id || '-' || date AS order_id FROM rows")
            database.sql(query).write_csv(str(path))

    return write


def _shaped(shape: Callable[[int, np.random.Generator], pa.Table]) -> Callable[[Path, Case], None]:
    return lambda path, case: pyarrow.csv.write_csv(shape(case.rows, np.random.default_rng(case.seed)), path)


def _fifth(path: Path, case: Case) -> None:
    """Never under the smallest size: among fewer customers, the support is so few of them that patterns explode."""
    _SHOP.write(path, case._replace(rows=max(case.rows // 5, SMALL_ROWS)))


def _xes(path: Path, case: Case) -> None:
    events = pyarrow.csv.read_csv(make(case, "fifth.csv")).sort_by("customer_id").to_pylist()
    with path.open("w") as file:
        file.write("<log>\n")
        for customer, own in groupby(events, itemgetter("customer_id")):
            file.write(f'<trace><string key="concept:name" value="{customer}"/>\n')
            file.writelines(_EVENT.format(**event) for event in own)
            file.write("</trace>\n")
        file.write("</log>\n")


def _workbook(path: Path, case: Case) -> None:
    table = pyarrow.csv.read_csv(make(case, "fifth.csv")).slice(0, _SHEET_ROWS)
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for column, name in enumerate(table.column_names):
            sheet.write_column(0, column, [name, *table[name].to_pylist()])


def _months(path: Path, case: Case) -> None:
    table = _shop(case)
    path.mkdir()
    for month in range(1, 13):
        pyarrow.csv.write_csv(table.filter(pc.month(pc.field("date")) == month), path / f"{month:02}.csv")


def _workspace(path: Path, case: Case) -> None:
    """Two published runs, a month apart."""
    for until in (date(2025, 11, 30), None):
        seqmine.run(make(case, "shop.csv"), workspace=path, until=until, price="price", **SHOP)


def _log(path: Path, case: Case) -> None:
    """Steps round a ring of states, with four actions and fifty rows to a state."""
    random, states = np.random.default_rng(case.seed), case.rows // 50
    state, action = random.integers(0, states, case.rows), random.integers(0, 4, case.rows)
    after = (state + action * random.integers(-9, 30, case.rows)) % states
    reward = np.round(np.sin(after) - action / 10, 2)
    pyarrow.csv.write_csv(
        pa.table({"state": state, "action": action, "next_state": after, "reward": reward}), path
    )


def _examples(path: Path, case: Case) -> None:
    """The concept is that the first two attributes are 0. A tenth of the rows are left to classify."""
    random = np.random.default_rng(case.seed)
    values = random.integers(0, 3, (_ATTRIBUTES, case.rows))
    labels = np.where(random.random(case.rows) < 0.1, "", np.where(values[:2].any(axis=0), "no", "yes"))
    pyarrow.csv.write_csv(pa.table({f"a{n}": row for n, row in enumerate(values)} | {"label": labels}), path)


_MAKERS: dict[str, Callable[[Path, Case], object]] = {
    **dict.fromkeys(("shop.csv", "shop.parquet", "shop.spmf"), _SHOP.write),
    "shop.csv.gz": _gzip,
    "shop.tsv": _utf16,
    "shop.jsonl": _json(array=False),
    "shop.json": _json(array=True),
    "shop.arrow": lambda path, case: pyarrow.feather.write_feather(_shop(case), path),
    "shop.duckdb": _duckdb,
    "shop.sqlite": _sqlite,
    "orders.csv": _from_shop("SELECT *, hash(customer_id) % 3 + 1 AS weight FROM shop"),
    "lines.csv": _from_shop("SELECT order_id, product, quantity FROM shop"),
    "order_heads.csv": _from_shop("SELECT DISTINCT order_id, customer_id, date FROM shop"),
    "lists.csv": _from_shop(
        "SELECT customer_id, date, string_agg(product, '|') AS items FROM shop GROUP BY ALL"
    ),
    "wide.csv": _from_shop(
        "SELECT customer_id, date, "
        + ", ".join(f'list(product)[{n}] AS "Item {n}"' for n in range(1, 13))
        + " FROM shop GROUP BY ALL"
    ),
    "histories.csv": _from_shop(
        "SELECT customer_id, string_agg(product, ' > ' ORDER BY date) AS path FROM shop GROUP BY ALL"
    ),
    "process.csv": _shaped(shapes.process_log),
    "clicks.csv": _shaped(shapes.clickstream),
    "market.csv": _shaped(shapes.marketplace),
    "fifth.xes": _xes,
    "fifth.csv": _fifth,
    "fifth.xlsx": _workbook,
    "months": _months,
    "catalogue.csv": lambda path, _: pyarrow.csv.write_csv(catalogue_table(), path),
    "long.csv": _Shape("shop", 150, 1.7).write,
    "quest.csv": _Shape("quest", 7, 3.4).write,
    "few.csv": lambda path, case: _SHOP.write(path, case._replace(rows=_FEW_ROWS)),
    "workspace": _workspace,
    "log.csv": _log,
    "examples.csv": _examples,
}
