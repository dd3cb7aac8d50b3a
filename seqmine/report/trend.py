"""How common patterns were in earlier runs, counted in each run's own data."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from seqmine.errors import SeqmineError
from seqmine.execution.workers import Workers
from seqmine.matching import count_patterns
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns
from seqmine.settings import Gaps, Reading, Settings
from seqmine.store.manifest import shareable_settings
from seqmine.store.published import PublishedRun
from seqmine.text.words import date_in_words, time_in_words

_MOST_RUNS = 7
_SAME_OPTIONS = Reading.model_fields.keys() - {"since", "until"}


class RunCounts(NamedTuple):
    name: str
    customers: int
    counts: list[int]
    """One for each pattern."""


def trend_runs(earlier: Sequence[PublishedRun], settings: Settings, sequences_key: str) -> list[PublishedRun]:
    """Of runs given newest first, the latest that read other data in the same way, oldest first."""
    now, by_data = shareable_settings(settings), dict[str | None, PublishedRun]()
    for run in earlier:
        then = Settings().model_dump(mode="json") | run.manifest["settings"]
        if all(then[option] == now.get(option, then[option]) for option in _SAME_OPTIONS):
            by_data.setdefault(run.key_of("sequences"), run)
    by_data.pop(sequences_key, None)
    return list(by_data.values())[:_MOST_RUNS][::-1]


def count_trend(
    patterns: pa.ChunkedArray, runs: Sequence[PublishedRun], now: Sequences, gaps: Gaps, workers: Workers
) -> list[RunCounts]:
    """In each run whose data is still stored, and then in the data of `now`, all under the same time constraints."""

    def count(name: str, sequences: Sequences) -> RunCounts:
        coded, clock = code_patterns(patterns, sequences.items), sequences.clock
        counts = count_patterns(sequences, coded, clock.gaps(gaps), workers).tolist()
        return RunCounts(
            f"{name}, data to {time_in_words(sequences.period[1], clock)}", sequences.customers, counts
        )

    trend = []
    for run in runs:
        try:
            trend.append(count(date_in_words(run.started), run.sequences))
        except SeqmineError:
            continue  # An old run that was cleaned away or damaged must not fail tonight's.
    return [*trend, count("This run", now)]
