"""Everything about one pattern, frequent or not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
from pydantic_core import to_jsonable_python

from seqmine.analysis.explain.customers import write_customers
from seqmine.analysis.explain.last_steps import find_last_steps
from seqmine.analysis.explain.occurrences import EXAMPLES, Completions, Visit, WrittenPattern
from seqmine.analysis.explain.text import describe
from seqmine.analysis.measures.lift import expected_counts
from seqmine.analysis.measures.quartiles import quartiles
from seqmine.analysis.measures.segments import compare_groups, pool_segments
from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats
from seqmine.sequences.model import Items, Sequences
from seqmine.sequences.notation import PatternStep, Written, parse_steps
from seqmine.sequences.patterns import patterns_of
from seqmine.sequences.sharding import map_shards, without_shards
from seqmine.settings import Gaps

Status = Literal["completed", "partway", "waiting"]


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
class Timeline:
    customer: str
    visits: list[Visit]


@dataclass(frozen=True)
class Explanation:
    pattern: list[list[str]]
    """Item ids, with any `|` and `not`."""
    text: str
    """As a person writes it."""
    count: int
    support: float
    confidence: float | None
    """The share of those who reached the step before the last who took the last."""
    lift: float | None
    """`count` over `expected`. A pattern of one step, or with `not`, has neither."""
    expected: float | None
    """How many would take the last step by chance, given what they bought in the time that they had for it."""
    waiting: int
    """Those who are partway, never had the next step's items, and are still in time."""
    finished: int
    """In a process, the cases that would be waiting too, had they not reached one of its usual last steps."""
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
    written: WrittenPattern = field(repr=False, compare=False)

    def summary(self) -> dict[str, Any]:
        """For JSON."""
        names = [part.name for part in fields(self) if part.repr]
        return {"customers": self.sequences.customers} | {
            name: to_jsonable_python(getattr(self, name)) for name in names
        }

    def customers(self, status: Status | None = None) -> pa.Table:
        """Those who took the first step, or just those with one status. Whoever is waiting is also partway."""
        return pa.concat_tables(self._customer_tables(status))

    def write(self, path: str | Path, status: Status | None = None) -> int:
        """Write `customers` to a .parquet, .csv or .jsonl file, and give their number."""
        return write_customers(self._customer_tables(status), path)

    def _customer_tables(self, status: Status | None) -> Iterator[pa.Table]:
        if status not in (None, *get_args(Status)):
            raise InputError(f"A status is 'completed', 'partway' or 'waiting', not {status!r}.")
        return (self.written.customers(status, shard) for shard in self.sequences.shards())

    def __repr__(self) -> str:
        return describe(self)


def explain_pattern(sequences: Sequences, pattern: Written, settings: Gaps, workers: Workers) -> Explanation:
    steps, groups = parse_steps(pattern, sequences.items), pool_segments(sequences, workers)
    last_steps = find_last_steps(sequences, [step for step in steps if not step.negated][1:], workers)
    written = WrittenPattern(steps, sequences.clock.gaps(settings), without_shards(sequences), last_steps)
    shards = map_shards(partial(written.completions, groups), sequences, workers)
    found = Completions._make(map(np.concatenate, zip(*shards, strict=True)))
    funnel, names = found.funnel.sum(axis=0).tolist(), written.stage_names
    count, taken = funnel[-1], len(written.wanted)

    def ticks_between(first: int, last: int) -> Floats:
        waits = found.times[:, last] - found.times[:, first]
        return quartiles(waits, np.array([0, len(waits)]), found.weights.copy())[:, 0]

    def timing(first: int, last: int) -> Timing | None:
        if not (count and 0 <= first < last < taken):
            return None
        return Timing(*(ticks_between(first, last) / sequences.clock.ticks_per_unit).tolist())

    expected = 0.0
    if not any(step.negated for step in steps):
        recoded = patterns_of([[[number] for number in range(taken)]])
        expected = float(expected_counts(sequences, recoded, written.gaps, workers, written.recode)[0])
    having = np.bincount(found.groups, found.weights[: len(found.groups)], len(groups.names)).astype(np.int64)
    examples = map_shards(partial(written.examples, ticks_between(0, -1)[1]), sequences, workers)
    return Explanation(
        pattern=[_ids_of(step, sequences.items) for step in steps],
        text=" > ".join(names),
        count=count,
        support=count / sequences.customers,
        confidence=count / funnel[-2] if len(funnel) > 1 and funnel[-2] else None,
        lift=count / expected if expected else None,
        expected=expected or None,
        waiting=int(found.waiting.sum()),
        finished=int(found.finished.sum()),
        steps=[FunnelStep(name, funnel[stage], timing(stage - 1, stage)) for stage, name in enumerate(names)],
        span=timing(0, taken - 1),
        value=round(math.fsum(found.values.round(6) * found.weights), 6) if found.valued.any() else None,
        segments=list(map(SegmentCount, groups.names, groups.sizes.tolist(), having.tolist())),
        segment_p_value=float(compare_groups(having[None], groups.sizes).q_values[0])
        if groups.names
        else None,
        examples=[Timeline(*example[1:]) for example in sorted(chain(*examples))[:EXAMPLES]],
        notes=groups.notes,
        sequences=sequences,
        written=written,
    )


def _ids_of(step: PatternStep, items: Items) -> list[str]:
    ids = [" | ".join(items.ids[item].as_py() for item in choice) for choice in step.choices]
    return ["not " * step.negated + ids[0], *ids[1:]]
