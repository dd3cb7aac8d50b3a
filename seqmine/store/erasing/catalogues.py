"""Erased customers in a stored catalogue, which has customers' rows if `--items` was an export."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from seqmine.ingest.clean_rows import DESCRIPTION
from seqmine.ingest.values.text import plain_name
from seqmine.store.erasing.customer_lists import without_erased
from seqmine.store.erasing.ids import Erased


def take_out_of_catalogue(folder: Path, ingested: Path, erased: Erased) -> None:
    """It is an export if it has the customer and time columns of a file stored in `ingested`.

    A customer column alone might be an `id`, and the ids those of items.
    """
    roles = {
        (plain_name(table["columns"]["customer"]), plain_name(table["columns"]["time"].partition("+")[0]))
        for path in ingested.glob(f"*/{DESCRIPTION}")
        for table in json.loads(path.read_bytes())["tables"]
    }
    for path in folder.glob("*.parquet"):
        with pq.ParquetFile(path) as file:
            rows = file.read()
        columns = {plain_name(name): name for name in rows.column_names}
        for customer in {customer for customer, time in roles if {customer, time} <= columns.keys()}:
            rows = without_erased(rows, columns[customer], erased)
            pq.write_table(rows, path)
