"""The few rows of a pattern table that a report spells out."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Int64s, from_arrow, to_arrow
from seqmine.sequences.model import Items
from seqmine.text.tables import relabel

Row = dict[str, Any]

_MOST_JOURNEYS = 100


def named_rows(table: pa.Table, items: Items, most: int) -> list[Row]:
    """The first rows, each with `steps`: its pattern by labels."""
    head = table.slice(0, most)
    rows: list[Row] = head.append_column("steps", relabel(head["pattern"], items)).to_pylist()
    return rows


def rows_at(table: pa.Table, places: Int64s, items: Items) -> list[Row]:
    """These rows, as `named_rows` gives them, each with its `place`."""
    # Taking from a table joins its chunks first, so the part after the last place is cut off.
    chosen = table.slice(0, places.max(initial=-1) + 1).take(to_arrow(places))
    return named_rows(chosen.append_column("place", to_arrow(places)), items, len(places))


def path_places(patterns: pa.Table) -> Int64s:
    """Where the patterns of several steps are."""
    return np.flatnonzero(from_arrow(pc.list_value_length(patterns["pattern"]), np.int32) > 1)


def proven_journeys(journeys: pa.Table, items: Items) -> list[Row]:
    """The best findings, without the unproven candidates that follow them."""
    return [row for row in named_rows(journeys, items, _MOST_JOURNEYS) if row["proven"]]


def step_text(basket: list[str]) -> str:
    return " + ".join(basket)
