"""The common paths: what a report leads with when no journey is proven."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa

from seqmine.report.rows import Row, named_rows, path_places, rows_at
from seqmine.resources import Resources
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns
from seqmine.settings import Settings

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
    from seqmine.analysis.measures import measure_patterns
    from seqmine.matching import count_patterns

    held = Counter(item for row in rows for basket in row["pattern"] for item in basket)
    items = sorted(item for item, _ in held.most_common(_ITEMS_PAIRED))
    if len(items) < 2:
        return []
    pairs = pa.array([[[first], [second]] for first, second in permutations(items, 2)])
    gaps = sequences.clock.gaps(settings)
    counts = count_patterns(sequences, code_patterns(pairs, sequences.items), gaps, Resources.of(settings))
    best = np.argsort(-counts, kind="stable")[: min(_MOST_PATHS, np.count_nonzero(counts >= min_count))]
    if not len(best):
        return []
    table = pa.table({"pattern": pairs, "count": counts, "support": counts / sequences.customers}).take(best)
    measures = measure_patterns(
        replace(sequences, segments=()),
        code_patterns(table["pattern"], sequences.items),
        settings.model_copy(update={"measure_limit": len(table)}),
    )
    return named_rows(measures.beside(table), sequences.items, len(table))


def _repeats_an_item(row: Row) -> bool:
    entries = [item for basket in row["pattern"] for item in basket]
    return len(set(entries)) < len(entries)
