"""Everything about one pattern, frequent or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_jsonable_python

from seqmine.analysis.explain.customers import progress_table, write_customers
from seqmine.analysis.explain.text import describe
from seqmine.analysis.measures.columns import measure_patterns
from seqmine.analysis.measures.quartiles import quartiles
from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import PATTERN, Int64s, to_arrow, to_column
from seqmine.matching import count_patterns, trace_progress
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.notation import Written, parse_pattern
from seqmine.sequences.patterns import patterns_of
from seqmine.sequences.sharding import map_shards
from seqmine.settings import Gaps
from seqmine.settings.analysis import MeasureSettings
from seqmine.text.tables import pattern_text

Status = Literal["completed", "partway"]
Codes = Sequence[Sequence[int]]

_EXAMPLES = 3


@dataclass(frozen=True)
class Timing:
    """In seconds, or in the data's own unit where time is a number."""

    q1: float
    median: float
    q3: float


@dataclass(frozen=True)
class FunnelStep:
    name: str
    customers: int
    """Those who got this far."""
    gap: Timing | None
    """The time since the step before, among those who completed the whole pattern."""


@dataclass(frozen=True)
class SegmentCount:
    name: str
    customers: int
    count: int


@dataclass(frozen=True)
class Visit:
    """The basket that matched a step."""

    time: datetime | float
    other_items: list[str]
    baskets_skipped: int
    """Since the step before."""


@dataclass(frozen=True)
class Timeline:
    customer: str
    visits: list[Visit]


@dataclass(frozen=True)
class Explanation:
    pattern: list[list[str]]
    """Item ids."""
    count: int
    support: float
    confidence: float | None
    """The share of those who reached the step before the last who took the last."""
    lift: float | None
    """Confidence over the support of the last step alone."""
    steps: list[FunnelStep]
    span: Timing | None
    value: float | None
    """What the pattern's own items cost, in one occurrence for each customer."""
    segments: list[SegmentCount]
    segment_p_value: float | None
    """The chance of a segment differing this much, if none really does."""
    examples: list[Timeline]
    """Customers who took about the median time."""
    notes: tuple[str, ...]
    sequences: Sequences = field(repr=False, compare=False)
    gaps: GapTicks = field(repr=False, compare=False)

    def summary(self) -> dict[str, Any]:
        """For JSON."""
        names = [part.name for part in fields(self) if part.repr]
        return {"customers": self.sequences.customers} | {
            name: to_jsonable_python(getattr(self, name)) for name in names
        }

    def customers(self, status: Status | None = None) -> pa.Table:
        """Those who completed the pattern or are partway, or just those with one status."""
        return pa.concat_tables(self._customer_tables(status))

    def write(self, path: str | Path, status: Status | None = None) -> int:
        """Write `customers` to a .parquet, .csv or .jsonl file, and give their number."""
        return write_customers(self._customer_tables(status), path)

    def _customer_tables(self, status: Status | None) -> Iterator[pa.Table]:
        if status not in (None, "completed", "partway"):
            raise InputError(f"A status is 'completed' or 'partway', not {status!r}.")
        codes, names = parse_pattern(self.pattern, self.sequences.items), [step.name for step in self.steps]
        for shard in self.sequences.shards():
            progress = trace_progress(shard, codes, self.gaps)
            wanted = progress.steps > 0
            if status:
                wanted &= (progress.steps == len(codes)) == (status == "completed")
            yield progress_table(self.sequences, shard, progress, names).filter(to_arrow(wanted))

    def __repr__(self) -> str:
        return describe(self)


def explain_pattern(sequences: Sequences, pattern: Written, settings: Gaps, workers: Workers) -> Explanation:
    codes, gaps = parse_pattern(pattern, sequences.items), sequences.clock.gaps(settings)
    measures = measure_patterns(sequences, patterns_of([codes]), MeasureSettings.select(settings), workers)
    row = measures.table.to_pylist()[0]
    funnel, count = row["funnel"], row["funnel"][-1]
    ids = [[sequences.items.ids[item].as_py() for item in step] for step in codes]
    names = pattern_text(to_column([[step] for step in ids], PATTERN), sequences.items).to_pylist()
    timings = [
        Timing(*gap) if count else None
        for gap in zip(row["gap_q1"], row["gap_median"], row["gap_q3"], strict=True)
    ]
    confidence = lift = None
    if len(codes) > 1 and funnel[-2]:
        confidence = count / funnel[-2]
        if last := int(count_patterns(sequences, patterns_of([codes[-1:]]), gaps, workers)[0]):
            lift = count * sequences.customers / (funnel[-2] * last)
    spans, weights = map(
        np.concatenate, zip(*map_shards(partial(_spans, codes, gaps), sequences, workers), strict=True)
    )
    span = quartiles(spans, np.array([0, len(spans)]), weights)[:, 0]
    examples = map_shards(
        partial(_examples, replace(sequences, parts=()), codes, gaps, span[1]), sequences, workers
    )
    segments = zip(measures.segments.to_pylist(), row.get("segment_counts", []), strict=True)
    return Explanation(
        pattern=ids,
        count=count,
        support=count / sequences.customers,
        confidence=confidence,
        lift=lift,
        steps=[FunnelStep(*step) for step in zip(names, funnel, [None, *timings], strict=True)],
        span=Timing(*(span / sequences.clock.ticks_per_unit).tolist()) if count and len(codes) > 1 else None,
        value=row.get("value"),
        segments=[SegmentCount(group["segment"], group["customers"], having) for group, having in segments],
        segment_p_value=row.get("segment_q_value"),
        examples=[Timeline(*example[1:]) for example in sorted(chain(*examples))[:_EXAMPLES]],
        notes=measures.notes,
        sequences=sequences,
        gaps=gaps,
    )


def _occurrences(shard: Shard, codes: Codes, gaps: GapTicks) -> tuple[Int64s, Int64s, Int64s]:
    """The customers who completed it, with the baskets of their steps and the ticks from first to last."""
    progress, times = trace_progress(replace(shard, values=None), codes, gaps), shard.histories.times
    customers = np.flatnonzero(progress.steps == len(codes))
    baskets = progress.baskets[customers]
    return customers, baskets, times[baskets[:, -1]] - times[baskets[:, 0]]


def _spans(codes: Codes, gaps: GapTicks, shard: Shard, resources: Resources) -> tuple[Int64s, Int64s]:
    customers, _, spans = _occurrences(shard, codes, gaps)
    return spans, shard.histories.weights[customers]


def _examples(
    sequences: Sequences, codes: Codes, gaps: GapTicks, median: float, shard: Shard, resources: Resources
) -> list[tuple[float, str, list[Visit]]]:
    """The customers whose span is nearest the median, each with that distance; of equals, the first by id."""
    customers, baskets, spans = _occurrences(shard, codes, gaps)
    ids, distances = shard.customer_ids.take(to_arrow(customers)), abs(spans - median)
    keys = pa.Table.from_arrays([to_arrow(distances), ids], ["distance", "id"])
    return [
        (distances[match], ids[match].as_py(), _visits(sequences, shard, codes, baskets[match]))
        for match in pc.bottom_k_unstable(keys, _EXAMPLES, keys.column_names).to_pylist()
    ]


def _visits(sequences: Sequences, shard: Shard, codes: Codes, baskets: Int64s) -> list[Visit]:
    histories, visits = shard.histories, []
    moments = sequences.clock.to_arrow(histories.times[baskets])
    if sequences.clock.kind == "timestamp":
        # Arrow would import pandas to make a datetime with a zone.
        times = list(map(datetime.fromisoformat, pc.strftime(moments, "%Y-%m-%dT%H:%M:%S%z").to_pylist()))
    else:
        times = moments.to_pylist()
    skips = (np.diff(baskets, prepend=baskets[0] - 1) - 1).tolist()
    for step, basket, time, skipped in zip(codes, baskets, times, skips, strict=True):
        others = np.setdiff1d(
            histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]], step
        )
        visits.append(Visit(time, sequences.items.names.take(to_arrow(others)).to_pylist(), skipped))
    return visits
