"""The rows of a pattern table that a report spells out."""

from typing import Any

import pyarrow as pa

from seqmine.sequences.model import Items
from seqmine.text.tables import relabel

Row = dict[str, Any]


def named_rows(table: pa.Table, items: Items) -> list[Row]:
    """Each with `steps`: its pattern by labels."""
    rows: list[Row] = table.append_column("steps", relabel(table["pattern"], items)).to_pylist()
    return rows


def step_text(basket: list[str]) -> str:
    return " + ".join(basket)
