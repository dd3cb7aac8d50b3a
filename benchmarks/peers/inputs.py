"""The inputs, written once as the files that each miner reads."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from benchmarks.peers import shapes
from benchmarks.public import PUBLIC_DATA, ROOT, complete_journey
from seqmine.generate.purchases import Purchases, ordered_purchases, spmf_lines

WORK = ROOT / "benchmarks" / "work"


class Input(NamedTuple):
    make: Callable[[int], Purchases]
    """From a seed, which only the fresh inputs use."""
    min_count: int
    likely_fastest: str = "HTMiner"


class Files(NamedTuple):
    spmf: Path
    """With the input's own ids, for seqmine."""
    dense_spmf: Path
    """With the ids replaced by their ranks from 1: the peers take only small positive ones."""
    effspm: Path
    ids: Path
    """The id of each rank."""


def _query(query: str, **paths: Path) -> Purchases:
    """From a query for distinct (customer, moment, item) rows, where items are numbers."""
    columns = (
        duckdb.connect()
        .execute("SET enable_progress_bar = false")
        .execute(
            f"""SELECT dense_rank() OVER (ORDER BY customer) AS customers,
                   dense_rank() OVER (PARTITION BY customer ORDER BY moment) AS times, item::BIGINT AS items
            FROM ({query}) AS rows(customer, moment, item)""",
            {name: str(path) for name, path in paths.items()},
        )
        .fetchnumpy()
    )
    return ordered_purchases(**columns)


def _complete_journey(level: str) -> Purchases:
    item = level if level == "product_id" else f"dense_rank() OVER (ORDER BY trim({level}))"
    return _query(
        f"""SELECT household_id, transaction_timestamp, {item}
            FROM read_parquet($rows) r LEFT JOIN read_parquet($products) p USING (product_id)
            WHERE trim({level}::VARCHAR) <> '' AND quantity >= 0""",
        rows=complete_journey("transactions"),
        products=complete_journey("products"),
    )


def _online_retail() -> Purchases:
    return _query(
        """SELECT CustomerID, InvoiceDate, dense_rank() OVER (ORDER BY trim(StockCode))
           FROM read_parquet($rows) WHERE CustomerID IS NOT NULL AND Quantity >= 0""",
        rows=PUBLIC_DATA / "online_retail.parquet",
    )


def _spmf_collection(name: str) -> Purchases:
    tokens = np.array(gzip.decompress((PUBLIC_DATA / f"{name}.spmf.gz").read_bytes()).split(), np.int64)
    is_item = tokens >= 0
    return ordered_purchases(
        np.cumsum(tokens == -2)[is_item], np.cumsum(tokens == -1)[is_item], tokens[is_item]
    )


STANDARD = {
    "cj-product": Input(lambda _: _complete_journey("product_id"), 173, "CM-SPADE"),
    "cj-type": Input(lambda _: _complete_journey("product_type"), 865, "CM-SPADE"),
    "cj-category": Input(lambda _: _complete_journey("product_category"), 1358, "CM-SPADE"),
    "online-retail": Input(lambda _: _online_retail(), 44),
    "bms1": Input(lambda _: _spmf_collection("bms1"), 39),
    "sign": Input(lambda _: _spmf_collection("sign"), 30),
    "fifa": Input(lambda _: _spmf_collection("fifa"), 2045),
    "kosarak70k": Input(lambda _: _spmf_collection("kosarak70k"), 105),
    "leviathan": Input(lambda _: _spmf_collection("leviathan"), 30),
    "c10-t2.5": Input(lambda _: shapes.quest(0, customers=250_000), 625),
}
FRESH = {
    "few-items": Input(shapes.few_items, 150),
    "low-count": Input(shapes.low_count, 7),
    "text": Input(shapes.text, 105),
    "many-litemsets": Input(shapes.many_litemsets, 14),
    "long-histories": Input(shapes.long_histories, 15),
    "huge-ids": Input(shapes.huge_ids, 150),
    "many-visitors": Input(shapes.many_visitors, 225),
    "few-patterns": Input(shapes.few_patterns, 9000),
}
LONG_PATHS = {
    "monitor": Input(lambda _: shapes.with_monitor(_spmf_collection("bms1")), 60, "BIDE+"),
    "drop-outs": Input(partial(shapes.process, cases=20_000, steps=60), 200, "BIDE+"),
    "skipped-steps": Input(partial(shapes.process, cases=5_000, steps=40, optional=8), 100, "BIDE+"),
    "noisy-path": Input(partial(shapes.process, cases=5_000, steps=30, optional=3, noise=4), 100, "BIDE+"),
    "wide-steps": Input(
        partial(shapes.process, cases=3_000, steps=20, optional=4, noise=2, width=3), 60, "CloFast"
    ),
}
"""Only their closed and maximal patterns can be listed."""
INPUTS = STANDARD | FRESH | LONG_PATHS


def files_of(name: str, seed: int) -> Files:
    """Writes the files unless they are there."""
    stem = name if name in STANDARD else f"{name}-{seed}"
    paths = Files(*(WORK / f"{stem}.{end}" for end in ("spmf", "dense.spmf", "effspm.txt", "ids.npy")))
    if not all(path.exists() for path in paths):
        WORK.mkdir(exist_ok=True)
        purchases = INPUTS[name].make(seed)
        ids, ranks = np.unique(purchases.items, return_inverse=True)
        dense = spmf_lines(purchases._replace(items=ranks + 1))
        paths.spmf.write_bytes(spmf_lines(purchases))
        paths.dense_spmf.write_bytes(dense)
        # effspm marks the start of a basket by negating its first item.
        paths.effspm.write_bytes((b"-" + dense.replace(b" -1 -2\n", b"\n-").replace(b" -1 ", b" -"))[:-1])
        np.save(paths.ids, np.concatenate(([0], ids)))
    return paths
