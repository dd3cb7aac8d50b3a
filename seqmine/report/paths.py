"""The common paths: what a report leads with when no journey is proven."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.columns import measure_patterns
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import PATTERN, to_arrow, to_column
from seqmine.matching import count_patterns
from seqmine.report.rows import Row, named_rows, path_places, rows_at
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns, take_patterns
from seqmine.settings import Settings
from seqmine.settings.analysis import MeasureSettings

_MOST_PATHS = 10
_ROWS_SEARCHED = 1000
_ITEMS_PAIRED = 30


def common_paths(patterns: pa.Table, min_count: int, sequences: Sequences, settings: Settings) -> list[Row]:
    """Frequent patterns of several steps, the commonest first, but ahead of any in which an item recurs.

    Maximal patterns leave out the commonest paths, which lie inside longer and rarer ones. So their items are
    paired and counted, unless the user asked for patterns of some other shape.
    """
    places = path_places(patterns)[:_ROWS_SEARCHED]
    rows = sorted(rows_at(patterns, places, sequences.items), key=_repeats_an_item)
    shaped = settings.contains or settings.starts_with or settings.ends_with or settings.min_length > 2
    if rows and settings.patterns == "maximal" and not shaped:
        rows = _frequent_pairs(rows, min_count, sequences, settings) or rows
    return rows[:_MOST_PATHS]


def _frequent_pairs(rows: list[Row], min_count: int, sequences: Sequences, settings: Settings) -> list[Row]:
    """The commonest steps from one to another of the items that these rows hold most often."""
    held = Counter(item for row in rows for basket in row["pattern"] for item in basket)
    items = sorted(item for item, _ in held.most_common(_ITEMS_PAIRED))
    if len(items) < 2:
        return []
    pairs = to_column([[[first], [second]] for first, second in permutations(items, 2)], PATTERN)
    coded, gaps = code_patterns(pairs, sequences.items), sequences.clock.gaps(settings)
    counts = count_patterns(sequences, coded, gaps, Workers.on_threads(settings))
    best = np.argsort(-counts, kind="stable")[: min(_MOST_PATHS, np.count_nonzero(counts >= min_count))]
    if not len(best):
        return []
    columns = [pairs, to_arrow(counts), to_arrow(counts / sequences.customers)]
    table = pa.Table.from_arrays(columns, ["pattern", "count", "support"]).take(to_arrow(best))
    measures = measure_patterns(
        replace(sequences, segments=()),
        take_patterns(coded, best),
        MeasureSettings.select(settings).model_copy(update={"measure_limit": len(table)}),
        Workers.on_threads(settings),
    )
    return named_rows(measures.beside(table), sequences.items, len(table))


def _repeats_an_item(row: Row) -> bool:
    entries = [item for basket in row["pattern"] for item in basket]
    return len(set(entries)) < len(entries)
