"""How common patterns were in earlier runs."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.kernels.arrays import PATTERN, to_column
from seqmine.report.model import PastRun
from seqmine.report.rows import Row
from seqmine.text.tables import pattern_text

_ROWS_SEARCHED = 50_000


def past_supports(rows: Sequence[Row], history: Sequence[PastRun]) -> list[list[float | None]]:
    """For each row, its support in each run, or None where it is not among that run's commonest."""
    wanted = pattern_text(to_column([row["pattern"] for row in rows], PATTERN))
    supports = [_supports(wanted, past) for past in history]
    return [[each[place] for each in supports] for place in range(len(rows))]


def _supports(wanted: pa.Array, past: PastRun) -> list[float | None]:
    try:
        with pq.ParquetFile(past.patterns) as file:
            head = next(file.iter_batches(_ROWS_SEARCHED, columns=["pattern", "support"]))
    except (OSError, pa.ArrowInvalid, StopIteration):
        # An old report that is empty, damaged or just removed must not fail tonight's.
        return [None] * len(wanted)
    found = pc.index_in(wanted, value_set=pattern_text(head["pattern"]))
    return list(head["support"].take(found).to_pylist())
