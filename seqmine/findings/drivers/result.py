"""Drivers as a table and as text, and on disk."""

import json
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.export import write_table
from seqmine.kernels.arrays import PATTERN

if TYPE_CHECKING:
    import pandas as pd

DRIVERS_FILE = "drivers.parquet"
DRIVERS = pa.schema(
    [
        ("kind", pa.string()),
        ("text", pa.string()),
        ("condition", pa.string()),
        ("pattern", PATTERN),
        ("customers", pa.int64()),
        *(
            (name, pa.float64())
            for name in ("observed", "expected", "ratio", "ratio_low", "ratio_high", "q_value")
        ),
        ("proven", pa.bool_()),
    ]
)
_HEADINGS = {"pattern": "Patterns", "attribute": "Attributes", "activity": "Activity"}
_WIDTH = 110


@dataclass(frozen=True, repr=False)
class Drivers:
    """What goes with an outcome. docs/drivers.md describes the table."""

    table: pa.Table
    """The proven rows, and then a few that were not."""
    outcome: str
    within: str | None
    first: str | None
    is_amount: bool
    title: str
    overview: str
    """A sentence with the customers who count, and how many had the outcome."""
    customers: int
    observed: float
    auc: float | None
    auc_without_patterns: float | None
    accuracy: str
    """A sentence on the two, or nothing."""
    notes: tuple[str, ...]
    score_all: Callable[[Workers | None], pa.Table] | None = field(default=None, compare=False)

    @property
    def proven(self) -> int:
        return int(pc.sum(self.table["proven"], min_count=0).as_py())

    def to_arrow(self) -> pa.Table:
        return self.table

    def to_pandas(self) -> "pd.DataFrame":
        from seqmine.dataframes import to_frame

        return to_frame(self.table)

    def write(self, path: str | Path) -> None:
        """The table, as .parquet, .csv or .jsonl."""
        write_table(self.table, path)

    def scores(self, workers: Workers | None = None) -> pa.Table:
        """`customer` and `score`, the highest first."""
        if self.score_all is None:
            raise InputError(
                "A report holds no scores, since they name customers. Call seqmine.drivers(run=...)."
            )
        return self.score_all(workers)

    def write_scores(self, path: str | Path, workers: Workers | None = None) -> int:
        """To a file that only its owner can read. Gives the number of customers."""
        scores = self.scores(workers)
        write_table(scores, path, private=True)
        return len(scores)

    def summary(self) -> dict[str, Any]:
        """As values that JSON can hold."""
        return self._about() | {"proven": self.proven, "drivers": self.table.to_pylist()}

    def __repr__(self) -> str:
        rows = [row for row in self.table.to_pylist() if row["proven"]]
        blocks = [[self.title, _wrapped(self.overview)]]
        for kind, heading in _HEADINGS.items():
            if sentences := [_wrapped(row["text"], "- ") for row in rows if row["kind"] == kind]:
                blocks.append([heading, *sentences])
        blocks.append([_wrapped(text) for text in (self.accuracy, *self.notes) if text])
        return "\n\n".join(map("\n".join, blocks))

    def _about(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:-1]}


def _wrapped(text: str, bullet: str = "") -> str:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def save_drivers(drivers: Drivers, folder: Path) -> None:
    table = drivers.table.replace_schema_metadata({"seqmine": json.dumps(drivers._about())})
    write_table(table, folder / DRIVERS_FILE)


def load_drivers(folder: Path) -> Drivers | None:
    """From a stage's or a report's folder. None if it has none."""
    import pyarrow.parquet as pq

    if not (folder / DRIVERS_FILE).exists():
        return None
    table = pq.ParquetFile(folder / DRIVERS_FILE).read()
    about = json.loads(table.schema.metadata[b"seqmine"])
    return Drivers(table.cast(DRIVERS), **about | {"notes": tuple(about["notes"])})
