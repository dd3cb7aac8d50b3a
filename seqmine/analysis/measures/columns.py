"""Each pattern's lift, funnel, time between steps, value and support by segment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.lift import lift_column, with_column
from seqmine.analysis.measures.quartiles import gap_columns
from seqmine.analysis.measures.segments import Groups, compare_groups, pool_segments
from seqmine.analysis.measures.totals import MatchTotals, total_matches
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import from_arrow, masked, to_arrow, to_lists, to_texts
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings.analysis import MeasureSettings
from seqmine.text.words import plural


@dataclass(frozen=True)
class Measures:
    table: pa.Table
    """One row for each pattern. docs/analysis.md describes the columns."""
    segments: pa.Table
    """`segment` and `customers`, after pooling, in the order of `segment_counts`."""
    notes: tuple[str, ...]

    def beside(self, patterns: pa.Table) -> pa.Table:
        """The pattern table with the measures after its own columns, and `lift` in its place."""
        for name in self.table.column_names:
            patterns = with_column(patterns, name, self.table[name])
        return patterns

    @property
    def has_segment_test(self) -> bool:
        """Whether segments were compared at all. If not, nothing can be said of their differences."""
        return len(self.segments) > 0 and len(self.table) > 0


def measure_patterns(
    sequences: Sequences,
    patterns: CodedPatterns,
    settings: MeasureSettings,
    workers: Workers,
    counts: pa.ChunkedArray | None = None,
) -> Measures:
    """Measure the first `settings.measure_limit` patterns. The rows of the rest are null.

    `counts` is their column from mining these sequences with these settings, and only saves time.
    """
    total, groups = len(patterns.basket_starts) - 1, pool_segments(sequences, workers)
    notes = list(groups.notes)
    if total > settings.measure_limit:
        patterns = take_patterns(patterns, np.arange(settings.measure_limit))
        notes.append(
            f"Lift, funnel, timing, value and segments cover the commonest {settings.measure_limit:,} of "
            f"{plural(total, 'pattern')}. Raise --measure-limit for more."
        )
    known = None if counts is None else from_arrow(counts[: settings.measure_limit], np.int64)
    gaps = sequences.clock.gaps(settings)
    totals = total_matches(sequences, patterns, gaps, workers, groups=groups, counts=known)
    lift = lift_column(sequences, patterns, totals.funnel[patterns.basket_starts[1:] - 1], gaps, workers)
    columns = {"lift": lift} | _columns(patterns, groups, totals)
    padded = [
        pa.concat_arrays([column, pa.nulls(total - len(column), column.type)]) for column in columns.values()
    ]
    segments = pa.Table.from_arrays(
        [to_texts(groups.names), to_arrow(groups.sizes)], ["segment", "customers"]
    )
    return Measures(pa.Table.from_arrays(padded, list(columns)), segments, tuple(notes))


def _columns(patterns: CodedPatterns, groups: Groups, totals: MatchTotals) -> dict[str, pa.Array]:
    funnel, quartiles, values, means, group_counts = totals
    count = len(group_counts)
    gap_starts = patterns.basket_starts - np.arange(count + 1)
    columns = {"funnel": to_lists(patterns.basket_starts, to_arrow(funnel))}
    for name, waits in gap_columns(quartiles).items():
        columns[name] = to_lists(gap_starts, to_arrow(waits))
    if values is not None and means is not None:
        columns["value"] = to_arrow(values)
        columns["value_per_customer"] = masked(means, ~np.isnan(means))
    if groups.names:
        differences = compare_groups(group_counts, groups.sizes)
        columns["segment_counts"] = to_lists(
            np.arange(count + 1) * len(groups.names), to_arrow(group_counts.ravel())
        )
        columns["segment"] = to_texts(groups.names).take(to_arrow(differences.groups))
        columns["segment_lift"] = to_arrow(differences.lifts)
        columns["segment_q_value"] = to_arrow(differences.q_values)
    return columns
