"""Each pattern's funnel, time between steps, value and support by segment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from seqmine.analysis.segments import Groups, compare_groups, pool_segments
from seqmine.analysis.significance import FALSE_DISCOVERY_RATE
from seqmine.analysis.tally import Tally
from seqmine.arrays import Array, Int64s, from_arrow, starts_of, take_groups, to_arrow, to_texts
from seqmine.matching import count_plan
from seqmine.matching.plan import Plan, plan_patterns, slice_plan, split_by_size
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings import Settings
from seqmine.text.words import plural

_LEAST_JOB, _MOST_JOB = 2**20, 2**25
"""Steps of matches in a job. Each job indexes the data anew, so larger data gets larger jobs."""
_BYTES_PER_STEP = 24


@dataclass(frozen=True)
class Measures:
    table: pa.Table
    """One row for each pattern. docs/analysis.md describes the columns."""
    segments: pa.Table
    """`segment` and `customers`, after pooling, in the order of `segment_counts`."""
    notes: tuple[str, ...]

    def beside(self, patterns: pa.Table) -> pa.Table:
        """The pattern table with the measures after its own columns."""
        for name in self.table.column_names:
            patterns = patterns.append_column(name, self.table[name])
        return patterns

    def differing_rows(self) -> Int64s:
        """The patterns in which some segment differs by more than chance, the surest first."""
        if "segment_q_value" not in self.table.column_names:
            return np.empty(0, np.int64)
        q_values, lifts = (
            from_arrow(self.table[name].drop_null(), np.float64)
            for name in ("segment_q_value", "segment_lift")
        )
        return np.lexsort((-abs(lifts - 1), q_values))[: np.count_nonzero(q_values <= FALSE_DISCOVERY_RATE)]


def measure_patterns(sequences: Sequences, patterns: CodedPatterns, settings: Settings) -> Measures:
    """Measure the first `settings.measure_limit` patterns. The rows of the rest are null."""
    total, groups = len(patterns.basket_starts) - 1, pool_segments(sequences)
    notes = list(groups.notes)
    if total > settings.measure_limit:
        patterns = take_patterns(patterns, np.arange(settings.measure_limit))
        notes.append(
            f"Funnel, timing, value and segments cover the commonest {settings.measure_limit:,} of "
            f"{plural(total, 'pattern')}. Raise --measure-limit for more."
        )
    columns = _measure(sequences, patterns, groups, sequences.clock.gaps(settings), Resources.of(settings))
    padded = [
        pa.concat_arrays([column, pa.nulls(total - len(column), column.type)]) for column in columns.values()
    ]
    segments = pa.Table.from_arrays(
        [to_texts(groups.names), to_arrow(groups.sizes)], ["segment", "customers"]
    )
    return Measures(pa.Table.from_arrays(padded, list(columns)), segments, tuple(notes))


def _measure(
    sequences: Sequences, patterns: CodedPatterns, groups: Groups, gaps: GapTicks, resources: Resources
) -> dict[str, pa.Array]:
    plan = plan_patterns(patterns)
    count, gap_starts = len(plan.rows), patterns.basket_starts - np.arange(len(patterns.basket_starts))
    resources.require(count * len(groups.names) * 32, "Support by segment", "Lower --measure-limit.")
    funnel, sizes = np.zeros(len(plan.steps), np.int64), np.zeros(count, np.int64)
    weighted, valued, entries = False, False, 0
    baskets = take_groups(patterns.basket_starts, plan.rows)[1]
    for shard in sequences.shards():
        histories = shard.histories
        counts = count_plan(histories, plan, gaps, resources)
        funnel[baskets] += counts
        if (histories.weights != 1).any():
            weighted = True
            counts = count_plan(
                histories._replace(weights=np.ones_like(histories.weights)), plan, gaps, resources
            )
        sizes += counts[plan.starts[1:] - 1]
        valued |= shard.values is not None
        entries += len(histories.items)

    quartiles, values = np.empty((3, gap_starts[-1])), np.empty(count)
    group_counts = np.empty((count, len(groups.names)), np.int64)
    for jobs in _waves(sequences, plan, sizes, entries, resources):
        tallies = [Tally(slice_plan(plan, *job), sizes[slice(*job)], gaps, weighted, groups) for job in jobs]
        for shard in sequences.shards():
            resources.map(partial(Tally.add, shard=shard), tallies)
        for job, totals in zip(jobs, resources.map(Tally.totals, tallies), strict=True):
            rows = plan.rows[slice(*job)]
            quartiles[:, take_groups(gap_starts, rows)[1]], values[rows], group_counts[rows] = totals
        del tallies

    columns = {"funnel": _lists(patterns.basket_starts, funnel)}
    for name, ticks in zip(("gap_q1", "gap_median", "gap_q3"), quartiles, strict=True):
        columns[name] = _lists(gap_starts, ticks / sequences.clock.ticks_per_unit)
    if valued:
        columns["value"] = to_arrow(values)
        columns["value_per_customer"] = to_arrow(
            values / np.maximum(funnel[patterns.basket_starts[1:] - 1], 1)
        )
    if groups.names:
        differences = compare_groups(group_counts, groups.sizes)
        columns["segment_counts"] = _lists(np.arange(count + 1) * len(groups.names), group_counts.ravel())
        columns["segment"] = to_texts(groups.names).take(to_arrow(differences.groups))
        columns["segment_lift"] = to_arrow(differences.lifts)
        columns["segment_q_value"] = to_arrow(differences.q_values)
    return columns


def _waves(
    sequences: Sequences, plan: Plan, sizes: Int64s, entries: int, resources: Resources
) -> Iterator[list[tuple[int, int]]]:
    """Ranges of the plan, in sets whose gaps fit in memory together. Each set reads every shard once."""
    work = starts_of((sizes + 1) * np.diff(plan.starts))
    room = max(resources.free_memory() // 2 // _BYTES_PER_STEP, _LEAST_JOB)
    job_size = min(max(_LEAST_JOB, 4 * entries), _MOST_JOB, room // resources.threads)
    if len(sequences.parts) == 1:
        room = min(room, 2 * resources.threads * job_size)
    jobs = split_by_size(work, job_size)
    job_starts = work[[0, *(stop for _, stop in jobs)]]
    for start, stop in split_by_size(job_starts, room):
        resources.require(int(job_starts[stop] - job_starts[start]) * _BYTES_PER_STEP, "Timing the patterns")
        yield jobs[start:stop]


def _lists(starts: Int64s, values: Array) -> pa.Array:
    return pa.ListArray.from_arrays(to_arrow(starts).cast(pa.int32()), to_arrow(values))
