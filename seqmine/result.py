"""What `seqmine.mine` returns. Its methods import what they need when called, to keep a plain run quick."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from seqmine.execution.opening import open_workers
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.export import PATTERN_FORMATS, write_table
from seqmine.ingest import load_sequences
from seqmine.mining import Mined
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings import Compute, Gaps, Settings
from seqmine.settings.analysis import MeasureSettings

if TYPE_CHECKING:
    import pandas as pd

    from seqmine.analysis.explain.explanation import Explanation
    from seqmine.analysis.matrix import CustomerMatrix
    from seqmine.analysis.measures.columns import Measures
    from seqmine.findings import Findings
    from seqmine.prediction.predictions import Predictions, Predictor
    from seqmine.report.notebook import Charts

_SHOWN = 10
_MOST_WITH_LIFT = 5_000


@dataclass(frozen=True, repr=False, eq=False)
class Patterns:
    """Patterns, commonest first, with the data and settings that gave them."""

    mined: Mined
    sequences: Sequences
    settings: Settings
    measures: "Measures | None" = None

    def __len__(self) -> int:
        return len(self.mined.table)

    @property
    def customers(self) -> int:
        return self.sequences.customers

    @property
    def min_count(self) -> int:
        return self.mined.min_count

    @property
    def coded(self) -> CodedPatterns:
        return self.mined.coded

    @property
    def notes(self) -> tuple[str, ...]:
        """On how the input was read, the threshold chosen, why a result is empty, and where lift is left out."""
        return (
            *self.sequences.ledger.notes,
            *self.mined.notes,
            *(self.measures.notes if self.measures else self._lift_notes()),
        )

    def to_arrow(self) -> pa.Table:
        """Lift takes a pass over the data, so a table of over 5,000 patterns has it only once `measured`."""
        if self.measures:
            return self.measures.beside(self.mined.table)
        return self._with_lift if len(self) <= _MOST_WITH_LIFT else self.mined.table

    def head(self, rows: int) -> pa.Table:
        """The first rows, with their lift even in a large table, if they are few enough themselves."""
        if self.measures or not rows <= _MOST_WITH_LIFT < len(self):
            return self.to_arrow()[:rows]
        return self._add_lift(self.mined.table[:rows])

    @cached_property
    def _with_lift(self) -> pa.Table:
        """Up to the measure limit."""
        table, limit = self.mined.table, self.settings.measure_limit
        return pa.concat_tables(
            [self._add_lift(table[:limit]), *([table[limit:]] if len(table) > limit else [])]
        )

    def _lift_notes(self) -> Iterator[str]:
        limit = self.settings.measure_limit
        if len(self) > _MOST_WITH_LIFT:
            yield "In a table this large, --output and to_arrow() leave lift empty unless you pass --measures."
        if len(self) > limit:
            yield f"Lift covers at most the first {limit:,} patterns. Raise --measure-limit for more."

    def _add_lift(self, table: pa.Table) -> pa.Table:
        from seqmine.analysis.measures.lift import with_lift

        gaps = self.sequences.clock.gaps(self.settings)
        return with_lift(table, self.sequences, gaps, Workers.on_threads(self.settings))

    def to_pandas(self) -> "pd.DataFrame":
        """Each `pattern` is a list of lists, and `text` has it as a person writes it. Lift is always filled in."""
        from seqmine.dataframes import to_frame
        from seqmine.text.tables import with_text

        table = self.to_arrow() if self.measures else self._with_lift
        return to_frame(with_text(table, self.sequences.items, Resources.of(self.settings)))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(self, path: str | Path) -> None:
        """To a .parquet, .csv, .jsonl or .spmf file."""
        write_table(self.to_arrow(), path, PATTERN_FORMATS, resources=Resources.of(self.settings))

    def summary(self) -> dict[str, Any]:
        """What `seqmine mine --json` prints."""
        return {
            "patterns": len(self),
            "kind": self.settings.patterns,
            **self.sequences.sizes(),
            "min_count": self.min_count,
            "levels": list(self.mined.levels),
            "ledger": self.sequences.ledger.summary(),
            "notes": list(self.notes),
        }

    def headline(self) -> str:
        return self.mined.headline(self.settings.patterns, self.customers)

    def measured(self) -> Self:
        """With each pattern's funnel, timing, value and segments as more columns."""
        from seqmine.analysis.measures.columns import measure_patterns

        settings, counts = MeasureSettings.select(self.settings), self.mined.table["count"]
        with open_workers(self.settings) as workers:
            measures = measure_patterns(self.sequences, self.coded, settings, workers, counts)
        return replace(self, measures=measures)

    def findings(self) -> "Findings":
        """What stands out from chance, whatever the mining threshold."""
        from seqmine.findings import find_all
        from seqmine.settings.findings import FindingSettings

        with open_workers(self.settings) as workers:
            return find_all(self.sequences, FindingSettings.select(self.settings), workers)

    def explain(self, pattern: str | Sequence[Sequence[str]]) -> "Explanation":
        """Any pattern's customers, timing and value, whether it is frequent or not."""
        from seqmine.analysis.explain.explanation import explain_pattern

        with open_workers(self.settings) as workers:
            return explain_pattern(self.sequences, pattern, Gaps.select(self.settings), workers)

    def matrix(self, source: Any = None) -> "CustomerMatrix":
        """Which of these customers, or of those in `source`, has which pattern, as a sparse matrix."""
        from seqmine.analysis.matrix import customer_matrix

        sequences = self.sequences if source is None else load_sequences(source, self.settings)
        with open_workers(self.settings) as workers:
            return customer_matrix(
                sequences, self.mined.table["pattern"], Gaps.select(self.settings), workers
            )

    def predict(self, source: Any = None, **options: Any) -> "Predictions":
        """What these customers, or those in `source`, do next."""
        from seqmine.prediction.api import predict_from

        return predict_from(self._predictor, self.settings, source, Compute.select(self.settings), options)

    @cached_property
    def _predictor(self) -> "Predictor":
        """Kept, so that a second prediction doesn't fit again."""
        from seqmine.prediction.predictions import Predictor

        return Predictor(self.sequences, self.coded, self.measures.table if self.measures else None)

    def charts(self) -> "Charts":
        """The report's charts, as Plotly figures."""
        from seqmine.report.notebook import Charts

        return Charts(self)

    def _repr_html_(self) -> str:
        from seqmine.report.notebook import patterns_html

        return patterns_html(self)

    def __repr__(self) -> str:
        from seqmine.report.listing import Listing
        from seqmine.text.tables import pattern_text

        listed = Listing(self).table
        top = listed.slice(0, _SHOWN)
        rows = zip(
            top["count"].to_pylist(),
            pattern_text(top["pattern"], self.sequences.items).to_pylist(),
            strict=True,
        )
        more = ["         ..."] if len(listed) > _SHOWN else []
        return "\n".join(
            [self.headline(), *(f"{count:>12,}  {text}" for count, text in rows), *more, *self.notes]
        )
