"""The patterns as people read them: drawn from all the frequent ones, with the redundant ones folded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, from_arrow, to_arrow
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns
from seqmine.settings import Gaps
from seqmine.settings.analysis import MeasureSettings

if TYPE_CHECKING:
    from seqmine.analysis.measures.columns import Measures
    from seqmine.result import Patterns

MOST_ORDERED = 2500
"""The commonest patterns of several steps that are compared for folding, and that a report holds."""
MOST_SINGLE = 500
"""The same for patterns of one step."""
MOST_STEPS = 30_000
"""In all: long patterns leave room for fewer."""
KEPT_SHARE = 0.9
"""A pattern is folded into a longer one that keeps this share of its customers."""
_PAIRED_ITEMS = 24
_ABOUT = "Listed are the commonest of all frequent patterns, those of several steps first, without near-duplicates."

Steps = Sequence[frozenset[str]]


def report_patterns(closed: pa.Table) -> pa.Table:
    """The commonest closed patterns, those of several steps first, with the column `folded`."""
    lengths = from_arrow(closed["length"], np.int64)
    ordered, single = np.flatnonzero(lengths > 1), np.flatnonzero(lengths == 1)
    ordered = ordered[: 1 + np.searchsorted(np.cumsum(lengths[ordered]), MOST_STEPS)]
    head = closed.take(to_arrow(np.concatenate([ordered[:MOST_ORDERED], single[:MOST_SINGLE]])))
    return head.append_column("folded", to_arrow(_folded(head)))


def main_patterns(closed: pa.Table) -> pa.Table:
    """Those of `report_patterns` that are not folded."""
    patterns = report_patterns(closed)
    return patterns.filter(pc.invert(patterns["folded"])).drop_columns("folded")


class Listing:
    """What the terminal and a notebook show of a result: the main patterns, unless others were asked for."""

    def __init__(self, found: "Patterns") -> None:
        self._found, self._workers = found, Workers.on_threads(found.settings)
        self._is_asked = "patterns" in found.settings.model_fields_set or found.settings.by_value
        self.table = found.mined.table if self._is_asked else main_patterns(found.mined.closed)
        self.about = "" if self._is_asked else _ABOUT

    @cached_property
    def measured(self) -> pa.Table:
        found = self._found
        if self._is_asked:
            return found.to_arrow()
        return measure_rows(self.table, found.sequences, found.settings, self._workers).beside(self.table)

    def head(self, rows: int) -> pa.Table:
        """The first rows, with their lift, and with their measures if the result has any."""
        from seqmine.analysis.measures.lift import with_lift

        found, rows = self._found, min(rows, len(self.table))
        if self._is_asked:
            return found.head(rows)
        if found.measures:
            return self.measured[:rows]
        gaps = found.sequences.clock.gaps(found.settings)
        return with_lift(self.table[:rows], found.sequences, gaps, self._workers)


def measure_rows(patterns: pa.Table, sequences: Sequences, gaps: Gaps, workers: Workers) -> "Measures":
    """Every row, whatever `--measure-limit` says."""
    from seqmine.analysis.measures.columns import measure_patterns

    settings = MeasureSettings.select(gaps).model_copy(update={"measure_limit": max(len(patterns), 1)})
    return measure_patterns(sequences, code_patterns(patterns["pattern"], sequences.items), settings, workers)


def lies_within(inner: Steps, outer: Steps) -> bool:
    """
    >>> a, b, both = frozenset("a"), frozenset("b"), frozenset("ab")
    >>> lies_within([a, b], [both, a, b]), lies_within([b, a], [a, both])
    (True, False)
    """
    later = iter(outer)
    return all(any(step <= other for other in later) for step in inner)


def _folded(patterns: pa.Table) -> Bools:
    """Larger patterns are settled first, so that each folded pattern lies within one that is shown."""
    counts = from_arrow(patterns["count"], np.int64)
    order = np.argsort(counts, kind="stable")
    counts = counts[order]
    steps = [
        list(map(frozenset, pattern)) for pattern in patterns["pattern"].take(to_arrow(order)).to_pylist()
    ]
    starts = np.searchsorted(counts, KEPT_SHARE * counts).tolist()
    stops = np.searchsorted(counts, counts, side="right").tolist()
    held = Counter(item for pattern in steps for step in pattern for item in step)
    paired = frozenset(item for item, _ in held.most_common(_PAIRED_ITEMS))
    # For an item, or for two in their order: one bit for each shown pattern that has that.
    shown_with: defaultdict[object, int] = defaultdict(int)
    folded = np.zeros(len(steps), np.bool_)
    for row in sorted(range(len(steps)), key=lambda row: -sum(map(len, steps[row]))):
        parts, candidates = _parts(steps[row], paired), (1 << stops[row]) - (1 << starts[row])
        for part in parts:
            candidates &= shown_with[part]
        while candidates and not lies_within(steps[row], steps[candidates.bit_length() - 1]):
            candidates ^= 1 << candidates.bit_length() - 1
        folded[order[row]] = bool(candidates)
        for part in () if candidates else parts:
            shown_with[part] |= 1 << row
    return folded


def _parts(steps: Steps, paired: frozenset[str]) -> set[object]:
    """What any pattern that holds this one has too: its items, and each two of the `paired` in their order."""
    earlier: set[str] = set()
    parts: set[object] = set()
    for step in steps:
        parts.update(step, product(earlier, step & paired))
        earlier |= step & paired
    return parts
