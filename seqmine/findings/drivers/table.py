"""Which rows are proven, which are listed, and in what order."""

from typing import Any

import numpy as np
import pyarrow as pa

from seqmine.analysis.significance import q_values
from seqmine.findings.drivers.result import DRIVERS
from seqmine.findings.drivers.rows import DriverRow
from seqmine.findings.drivers.wording import Wording
from seqmine.kernels.arrays import to_column, with_nulls
from seqmine.sequences.model import Items
from seqmine.sequences.patterns import pattern_column, patterns_of
from seqmine.text.tables import pattern_text

_KINDS = ("pattern", "attribute", "activity")
_MOST_PROVEN = {"pattern": 12, "attribute": 8, "activity": 8}
_MOST_UNPROVEN = 3


def with_q_values(rows: list[DriverRow], tested: int = 0) -> list[DriverRow]:
    """Of one kind, so that plain facts, which are nearly always true, don't ease the test of patterns.

    If more were `tested` than there are rows, the others count as failures.
    """
    adjusted = q_values(np.array([row.p_value for row in rows], np.float64), tested)
    return [row._replace(q_value=float(q)) for row, q in zip(rows, adjusted, strict=True)]


def driver_table(
    rows: list[DriverRow], false_discovery_rate: float, items: Items, wording: Wording
) -> pa.Table:
    """The proven rows by kind, and then a few others. All but facts about activity go by their evidence."""
    proven, others = [], []
    for kind in _KINDS:
        own = [row for row in rows if row.kind == kind]
        if kind != "activity":
            own.sort(key=lambda row: row.p_value)
        proven += [row for row in own if row.q_value <= false_discovery_rate][: _MOST_PROVEN[kind]]
        others += [row for row in own if row.q_value > false_discovery_rate and row.p_value < 1][
            :_MOST_UNPROVEN
        ]
    rows = proven + others
    patterns = pattern_column(patterns_of([row.steps or () for row in rows]), items)
    has_none = np.array([row.steps is None for row in rows], np.bool_)
    written = pattern_text(patterns, items).to_pylist()
    computed: dict[str, list[Any]] = {
        "text": [wording.sentence(row) for row in rows],
        "condition": [row.condition or text for row, text in zip(rows, written, strict=True)],
        "proven": [row.q_value <= false_discovery_rate for row in rows],
    }
    columns = [
        with_nulls(patterns, has_none)
        if field.name == "pattern"
        else to_column(
            computed.get(field.name) or [_rounded(getattr(row, field.name)) for row in rows], field.type
        )
        for field in DRIVERS
    ]
    return pa.Table.from_arrays(columns, schema=DRIVERS)


def _rounded(value: Any) -> Any:
    """The last digits of a regression depend on the processor, and a rerun on another must be identical."""
    return float(f"{value:.9g}") if isinstance(value, float) else value
