"""The stages of AprioriAll, and mining by value."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from seqmine import mining
from seqmine.mining import Level, Litemsets, Mined, Query, Transformed, storage
from seqmine.mining.depth_first import pipeline as depth_first
from seqmine.mining.sharded.shard_files import write_columns
from seqmine.sequences.model import FEWEST_SHOWN, Sequences
from seqmine.settings import Options, Settings
from seqmine.settings.mining import MiningSettings, QuerySettings, SelectionSettings, Threshold
from seqmine.store.keys import content_key
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, stage


class Problem:
    """The data and what is sought in it. A support and the count that it comes to share one key."""

    def __init__(
        self, run: Run[Settings], sequences: Output[Sequences], min_count: int, notes: Sequence[str] = ()
    ) -> None:
        self.min_count = min_count
        self.notes = tuple(notes)
        """On how the threshold was chosen."""
        self.workers = run.workers
        self._sequences = sequences
        self._settings = QuerySettings.select(run.settings)
        self._max_listed = mining.listing_limit(SelectionSettings.select(run.settings))
        sought = self._settings.model_dump(mode="json")
        self.key = content_key(sequences.key, min_count, sought, self._max_listed, self.notes)

    @property
    def sequences(self) -> Sequences:
        return self._sequences.value

    @cached_property
    def query(self) -> Query:
        return Query.of(self.sequences, self._settings, self.min_count, self.workers, self._max_listed)


def pose_problem(run: Run[Settings], sequences: Output[Sequences]) -> Problem:
    at_count = partial(Problem, run, sequences)
    if stated := mining.stated_min_count(run.settings, sequences.summary["customers"]):
        return at_count(stated)
    chosen = choose_threshold(run, at_count(FEWEST_SHOWN), run.workers.resources.memory_limit).summary
    return at_count(chosen["min_count"], chosen["notes"])


@stage("threshold", reads=MiningSettings, load=Path)
def choose_threshold(work: Work[MiningSettings], problem: Problem, _memory_limit: int) -> None:
    """The k-th highest count, when no threshold is stated. It is no lower than the problem's.

    It rises until mining fits in memory, so the limit is part of the key.
    """
    chosen = mining.choose_threshold(problem.sequences, work.settings, problem.workers, problem.min_count)
    work.summary.update(min_count=chosen.min_count, notes=list(chosen.notes))
    write_columns({"min_count": np.array([chosen.min_count])}, work.folder / "threshold.parquet")


def _load_litemsets(folder: Path, problem: Problem) -> Litemsets:
    return storage.load_litemsets(folder, problem.sequences.items)


def find_litemsets(run: Run[Settings], problem: Problem) -> Output[Litemsets]:
    """Sets that explode are counted to the end only for `--patterns all`, so all kinds share the usual output."""
    litemsets = count_litemsets(run, problem, may_stop=True)
    if run.settings.patterns == "all" and not litemsets.value.is_complete:
        return count_litemsets(run, problem, may_stop=False)
    return litemsets


@stage("litemsets", reads=Options, load=_load_litemsets, load_with_input=True)
def count_litemsets(work: Work[Options], problem: Problem, *, may_stop: bool) -> Litemsets:
    """The item sets that enough customers have in one basket."""
    litemsets = mining.find_litemsets(problem.sequences, problem.query, may_stop=may_stop)
    storage.save_litemsets(litemsets, problem.sequences.items, work.folder)
    work.summary["patterns"] = len(litemsets)
    return litemsets


def _load_transformed(folder: Path, problem: Problem) -> Transformed:
    return storage.load_transformed(folder, problem.query)


@stage("transform", reads=Options, load=_load_transformed, load_with_input=True)
def transform(work: Work[Options], problem: Problem, litemsets: Output[Litemsets]) -> Transformed | None:
    """Each basket as the litemsets that it contains."""
    transformed = mining.transform(problem.sequences, litemsets.value, problem.query)
    storage.save_transformed(transformed, work.folder)
    # A shard that leaves memory is better read from the store than made again, and a single one never leaves.
    return transformed if len(transformed.parts) == 1 else None


def should_count_level(
    run: Run[Settings], problem: Problem, litemsets: Output[Litemsets], levels: list[Output[Level]]
) -> bool:
    frequent = _all_levels(litemsets, levels)
    return mining.should_count_level(
        problem.sequences, litemsets.value, frequent, problem.query, run.settings.patterns
    )


def _all_levels(litemsets: Output[Litemsets], levels: list[Output[Level]]) -> list[Level]:
    return [mining.first_level(litemsets.value), *(level.value for level in levels)]


@stage("level-{length}", reads=Options, load=storage.load_level)
def count_level(
    work: Work[Options],
    problem: Problem,
    litemsets: Output[Litemsets],
    transformed: Output[Transformed],
    levels: list[Output[Level]],
    *,
    length: int,
) -> Level:
    """The frequent sequences of `length` baskets. `levels` are the shorter ones, from level 2."""
    last = levels[-1].value if levels else mining.first_level(litemsets.value)
    found = len(litemsets.value) + sum(len(level.value) for level in levels)
    level = mining.next_level(transformed.value, litemsets.value, last, problem.query, found)
    storage.save_level(level, work.folder)
    work.summary["patterns"] = len(level)
    return level


def _load_mined(folder: Path, problem: Problem) -> Mined:
    return storage.load_mined(folder, problem.sequences.items)


@stage("maximal", reads=SelectionSettings, load=_load_mined, load_with_input=True)
def select_patterns(
    work: Work[SelectionSettings], problem: Problem, litemsets: Output[Litemsets], levels: list[Output[Level]]
) -> Mined:
    """The maximal, closed or all patterns, as a table."""
    frequent = _all_levels(litemsets, levels)
    mined = mining.select_patterns(problem.sequences, litemsets.value, frequent, problem.query, work.settings)
    mined = replace(mined, notes=problem.notes + mined.notes)
    storage.save_mined(mined, work.folder)
    work.summary["patterns"] = len(mined.table)
    return mined


@stage("value", reads=Threshold, load=_load_mined, load_with_input=True)
def mine_by_value(work: Work[Threshold], problem: Problem) -> Mined:
    """The patterns of enough utility, as a table."""
    mined = depth_first.mine_by_value(problem.sequences, problem.query, work.settings)
    storage.save_mined(mined, work.folder)
    work.summary["patterns"] = len(mined.table)
    return mined
