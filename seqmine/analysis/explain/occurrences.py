"""Each customer's occurrence of a written pattern, and what those add up to."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.explain.customers import customer_table
from seqmine.analysis.measures.segments import Groups
from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Bools, Floats, Int64s, starts_of, to_arrow, to_texts
from seqmine.matching.written_patterns import (
    StageProgress,
    baskets_with,
    entries_with,
    stages_of,
    trace_stages,
)
from seqmine.sequences.model import GapTicks, Histories, Sequences, Shard
from seqmine.sequences.notation import PatternStep, step_text

EXAMPLES = 3


@dataclass(frozen=True)
class Visit:
    """The basket that matched a step."""

    time: datetime | float
    other_items: list[str]
    baskets_skipped: int
    """Since the step before."""


class Completions(NamedTuple):
    """Of the customers of a shard, or of several once these are concatenated."""

    funnel: Int64s
    """(shards, stages)"""
    waiting: Int64s
    finished: Int64s
    valued: Bools
    """(shards) How many are waiting, how many more would be were they not finished, and whether there are values."""
    times: Int64s
    """(those who completed it, steps without `not`)"""
    weights: Int64s
    values: Floats
    groups: Array
    """The last two are empty without values, or groups."""


@dataclass(frozen=True)
class WrittenPattern:
    """A pattern with all that is needed to seek it in a shard. `sequences` has no shards, so that this pickles."""

    steps: list[PatternStep]
    gaps: GapTicks
    sequences: Sequences
    last_steps: Bools
    """(wanted steps after the first, items) From `find_last_steps`."""

    @property
    def wanted(self) -> list[PatternStep]:
        return [step for step in self.steps if not step.negated]

    @property
    def stage_names(self) -> list[str]:
        return [
            " > ".join(step_text(step, self.sequences.items) for step in stage)
            for stage in stages_of(self.steps)
        ]

    def completions(self, groups: Groups, shard: Shard, resources: Resources) -> Completions:
        progress, weights = self._trace(shard), shard.histories.weights
        done = self._completed(progress)
        waiting, finished = self._waiting_and_finished(shard.histories, progress)
        stages = range(len(stages_of(self.steps)))
        return Completions(
            funnel=np.array([[weights[progress.stages > stage].sum() for stage in stages]]),
            waiting=weights[waiting].sum(keepdims=True),
            finished=weights[finished].sum(keepdims=True),
            valued=np.array([shard.values is not None]),
            times=shard.histories.times[progress.baskets[done]],
            weights=weights[done],
            values=np.empty(0) if shard.values is None else self._values(shard, progress)[done],
            groups=groups.of_segment[shard.segments][done] if groups.names else np.empty(0, np.int64),
        )

    def examples(
        self, median: float, shard: Shard, resources: Resources
    ) -> list[tuple[float, str, list[Visit]]]:
        """The customers whose span is nearest the median, each with that distance; of equals, the first by id."""
        progress, times = self._trace(shard), shard.histories.times
        done = self._completed(progress)
        baskets, ids = progress.baskets[done], shard.customer_ids.filter(to_arrow(done))
        distances = abs(times[baskets[:, -1]] - times[baskets[:, 0]] - median)
        keys = pa.Table.from_arrays([to_arrow(distances), ids], ["distance", "id"])
        nearest = pc.bottom_k_unstable(keys, EXAMPLES, keys.column_names).to_pylist() if len(keys) else []
        return [
            (distances[row], ids[row].as_py(), self._visits(shard.histories, baskets[row])) for row in nearest
        ]

    def customers(self, status: str | None, shard: Shard) -> pa.Table:
        """Those who took the first step, or just those with this status. docs/analysis.md describes the columns."""
        progress, times, clock = self._trace(shard), shard.histories.times, self.sequences.clock
        done, (waiting, _) = self._completed(progress), self._waiting_and_finished(shard.histories, progress)
        last = progress.baskets[np.arange(len(done)), np.clip(progress.stages, 1, len(self.wanted)) - 1]
        upcoming = pa.concat_arrays([to_texts(self.stage_names), pa.nulls(1, pa.string())])
        columns = {
            "status": to_texts([status or "partway", "completed"]).take(to_arrow(done.astype(np.int8))),
            "steps_done": to_arrow(progress.stages),
            "next_step": upcoming.take(to_arrow(progress.stages)),
            "first_step_at": clock.to_arrow(times[progress.baskets[:, 0]]),
            "last_step_at": clock.to_arrow(times[last]),
        }
        if shard.values is not None:
            columns["value"] = to_arrow(self._values(shard, progress).round(6))
        columns["waiting"] = to_arrow(waiting)
        table, began = customer_table(self.sequences, shard), progress.stages > 0
        chosen = {None: began, "completed": done, "partway": began & ~done, "waiting": waiting}[status]
        table = pa.Table.from_arrays([*table.columns, *columns.values()], [*table.column_names, *columns])
        return table.filter(to_arrow(chosen))

    def recode(self, histories: Histories) -> Histories:
        """The same baskets with item i wherever step i fits."""
        fits = np.column_stack([baskets_with(histories, step) for step in self.steps])
        return histories._replace(
            item_starts=starts_of(fits.sum(axis=1)), items=np.nonzero(fits)[1].astype(np.int32)
        )

    def _trace(self, shard: Shard) -> StageProgress:
        return trace_stages(shard.histories, self.steps, self.gaps, self.sequences.period[1])

    def _completed(self, progress: StageProgress) -> Bools:
        return np.equal(progress.stages, len(stages_of(self.steps)))

    def _waiting_and_finished(self, histories: Histories, progress: StageProgress) -> tuple[Bools, Bools]:
        """Both are partway, in time, and never had any of the next step's items. The finished had a last step."""
        starts = histories.item_starts[histories.basket_starts[:-1]]
        lacking, ended = progress.in_time.copy(), np.zeros_like(progress.in_time)
        for stage, (step, is_last) in enumerate(zip(self.wanted[1:], self.last_steps, strict=True), 1):
            here = progress.stages == stage
            lacking &= ~(here & np.logical_or.reduceat(entries_with(histories, step.items), starts))
            if is_last.any():
                ended |= here & np.logical_or.reduceat(is_last[histories.items], starts)
        return lacking & ~ended, lacking & ended

    def _values(self, shard: Shard, progress: StageProgress) -> Floats:
        """What the steps' items cost, in the steps that each customer took."""
        assert shard.values is not None
        histories, values = shard.histories, np.zeros(len(progress.stages))
        for stage, step in enumerate(self.wanted):
            entries = np.flatnonzero(entries_with(histories, step.items))
            baskets = np.searchsorted(histories.item_starts, entries, "right") - 1
            costs = np.bincount(baskets, shard.values[entries], len(histories.times))
            values += costs[progress.baskets[:, stage]] * (progress.stages > stage)
        return values

    def _visits(self, histories: Histories, baskets: Int64s) -> list[Visit]:
        clock, visits = self.sequences.clock, []
        ticks = histories.times[baskets]
        times = (
            list(map(clock.to_datetime, ticks))
            if clock.kind == "timestamp"
            else clock.to_arrow(ticks).to_pylist()
        )
        skips = (np.diff(baskets, prepend=baskets[0] - 1) - 1).tolist()
        for step, basket, time, skipped in zip(self.wanted, baskets, times, skips, strict=True):
            items = histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]
            others = to_arrow(np.setdiff1d(items, step.items))
            visits.append(Visit(time, self.sequences.items.names.take(others).to_pylist(), skipped))
        return visits
