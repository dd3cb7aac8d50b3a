"""Repeats: the items that customers have again, and how soon."""

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.totals import total_matches
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import PATTERN, to_arrow, to_column
from seqmine.sequences.patterns import patterns_of


def find_repeats(scope: Scope) -> KindResult:
    sequences = scope.sequences
    items = scope.frequent[[scope.filters.passes(((item,), (item,))) for item in scope.frequent.tolist()]]
    patterns = patterns_of([((item,), (item,)) for item in items.tolist()])
    totals = total_matches(sequences, patterns, scope.gaps, scope.workers)
    buyers, counts = totals.funnel.reshape(-1, 2).T
    rows = np.lexsort((items, -counts))[: np.count_nonzero(counts >= scope.floor)]
    ids = sequences.items.ids.take(to_arrow(items[rows])).to_pylist()
    figures = {
        "count": counts,
        "support": counts / sequences.customers,
        "buyers": buyers,
        "repeat_rate": counts / buyers,
        **dict(zip(("gap_q1", "gap_median", "gap_q3"), totals.gap_quartiles, strict=True)),
    }
    columns = {name: to_arrow(column[rows]) for name, column in figures.items()}
    return KindResult(
        pa.table({"pattern": to_column([[[item], [item]] for item in ids], PATTERN), **columns})
    )
