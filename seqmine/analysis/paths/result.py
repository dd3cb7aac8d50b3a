"""What `seqmine.paths` returns, and how it reads as text."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from seqmine.export import write_table
from seqmine.kernels.arrays import from_arrow, to_arrow
from seqmine.sequences.model import Sequences
from seqmine.text.nouns import nouns_of
from seqmine.text.plain_table import plain_table
from seqmine.text.words import duration_in_words, percent

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 20
SHOWN_PER_STEP = 8


@dataclass(frozen=True, repr=False, eq=False)
class Paths:
    """docs/paths.md describes the columns."""

    kind: Literal["direct", "around", "variants"]
    table: pa.Table
    items: pa.Table | None
    """How often each item that the steps are counted from occurs, and ends a history. None for variants."""
    sequences: Sequences
    notes: tuple[str, ...]
    paths: "Callable[..., Paths]"
    """Ask another question of the same data: `found.paths(after="cart")`."""

    def __len__(self) -> int:
        return len(self.table)

    def to_arrow(self) -> pa.Table:
        return self.table

    def to_pandas(self) -> "pd.DataFrame":
        """Each pattern is a list of lists."""
        from seqmine.dataframes import to_frame

        return to_frame(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def write(self, path: str | Path) -> None:
        """To a .parquet, .csv or .jsonl file."""
        write_table(self.table, path)

    def summary(self, show: int | None = None) -> dict[str, Any]:
        """For JSON, with the first `show` rows of each table, or all."""
        return {
            "kind": self.kind,
            "customers": self.sequences.customers,
            "paths": [row for _, rows in self._groups(show) for row in rows],
            "items": []
            if self.items is None
            else self.items[: show if self.kind == "direct" else None].to_pylist(),
            "notes": list(self.notes),
        }

    def describe(self, show: int | None = None) -> str:
        """The first `show` rows, or those of each step around an item."""
        show = show or (SHOWN_PER_STEP if self.kind == "around" else SHOWN)
        if self.kind == "around":
            parts = [self._describe_step(origin, rows) for origin, rows in self._groups(show)]
        elif not len(self):
            parts = ["There is no such path."]
        elif self.kind == "variants":
            parts = [self._describe_variants(self.table[:show].to_pylist())]
        else:
            parts = [
                self._describe_rows("Directly next", self.table[:show].to_pylist()),
                self._describe_items(show),
            ]
        return "\n\n".join([*parts, *self.notes])

    def __repr__(self) -> str:
        return self.describe()

    def _groups(self, show: int | None) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """The first rows of each step around an item, with that item's figures. Other kinds are one group."""
        if self.kind != "around" or self.items is None:
            return [({}, self.table[:show].to_pylist())]
        steps = from_arrow(self.table["step"], np.int64)
        return [
            (origin, self.table.filter(to_arrow(steps == origin["step"]))[:show].to_pylist())
            for origin in self.items.to_pylist()
        ]

    def _describe_step(self, origin: dict[str, Any], rows: list[dict[str, Any]]) -> str:
        step, items = origin["step"], self.sequences.items
        named = [row | {"text": items.names[items.find(row["item"])[0]].as_py()} for row in rows]
        distance = "Directly" if abs(step) == 1 else f"{abs(step)} steps"
        title = f"{distance} {'after' if step > 0 else 'before'} {origin['text']}"
        nothing = f"(nothing: the history {'has ended' if step > 0 else 'has not begun'})"
        last = (
            [[nothing, "", f"{origin['ends']:,}", percent(origin["drop_off"]), ""]] if origin["ends"] else []
        )
        return self._describe_rows(title, named, last)

    def _describe_rows(
        self, title: str, rows: list[dict[str, Any]], more: list[list[str]] | None = None
    ) -> str:
        cells = [
            [
                row["text"],
                f"{row['count']:,}",
                f"{row['times']:,}",
                percent(row["share"]),
                self._time(row["gap_median"]),
            ]
            for row in rows
        ]
        return plain_table(
            [title, self._customers, "Times", "Share", "Median wait"], cells + (more or []), range(1, 5)
        )

    def _describe_items(self, show: int) -> str:
        assert self.items is not None
        cells = [
            [
                row["text"],
                *(f"{row[name]:,}" for name in ("count", "times", "starts", "ends")),
                percent(row["drop_off"]),
            ]
            for row in self.items[:show].to_pylist()
        ]
        title = nouns_of(self.sequences).item.one.capitalize()
        return plain_table(
            [title, self._customers, "Times", "First", "Last", "Share last"], cells, range(1, 6)
        )

    def _describe_variants(self, rows: list[dict[str, Any]]) -> str:
        """The path comes last, since it may be long."""
        cells = [
            [f"{row['count']:,}", percent(row["share"]), self._time(row["span_median"]), row["text"]]
            for row in rows
        ]
        return plain_table([self._customers, "Share", "Median time", "Path"], cells, range(3))

    @property
    def _customers(self) -> str:
        return nouns_of(self.sequences).customer.many.capitalize()

    def _time(self, amount: float) -> str:
        return duration_in_words(amount, self.sequences.clock)
