"""Which customers have which patterns: features for a model, or examples for concept learning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csc_array, csr_array

from seqmine.analysis.explain.customers import all_customers, write_customers
from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import starts_of, to_arrow
from seqmine.matching import count_patterns, list_matches
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns
from seqmine.settings import Gaps
from seqmine.text.tables import pattern_text

MOST_COLUMNS = 5_000
_CELLS_PER_TABLE = 2**25
_BYTES_PER_MATCH = 14


@dataclass(frozen=True)
class CustomerMatrix:
    matrix: csr_array
    """(customers, patterns) 1.0 where the customer has the pattern."""
    customers: pa.Table = field(repr=False)
    """A row for each row of the matrix: `customer`, and `segment` and `weight` where they were given."""
    patterns: list[str] = field(repr=False)
    """A name for each column, which `explain` reads. By labels, unless two would then be the same."""

    def to_arrow(self) -> pa.Table:
        """The columns of `customers`, and then one of true or false for each pattern."""
        return pa.concat_tables(self._tables())

    def write(self, path: str | Path) -> None:
        """Write that table to a .parquet, .csv or .jsonl file."""
        write_customers(self._tables(), path)

    def _tables(self) -> Iterator[pa.Table]:
        if len(self.patterns) > MOST_COLUMNS:
            raise InputError(
                f"A table takes at most {MOST_COLUMNS:,} patterns as columns, not {len(self.patterns):,}. "
                "Mine fewer, with --top-k."
            )
        own = self.customers.column_names
        names = [*own, *(f'"{name}"' if name in own else name for name in self.patterns)]
        rows = _CELLS_PER_TABLE // len(names)
        for start in range(0, len(self.customers), rows):
            cells = self.matrix[start : start + rows].astype(np.bool_).toarray(order="F")
            yield pa.Table.from_arrays(
                [*self.customers.slice(start, rows).columns, *map(to_arrow, cells.T)], names
            )


def customer_matrix(
    sequences: Sequences, patterns: pa.Array | pa.ChunkedArray, settings: Gaps, workers: Workers
) -> CustomerMatrix:
    """`patterns` is the column of a pattern table, which may come from other data."""
    coded, gaps = code_patterns(patterns, sequences.items), sequences.clock.gaps(settings)
    customers = all_customers(sequences, workers)
    sizes = count_patterns(sequences, coded, gaps, workers, weighted=False)
    workers.resources.require(
        int(sizes.sum()) * _BYTES_PER_MATCH, "The customer matrix", "Use fewer patterns."
    )
    owners, starts = list_matches(sequences, coded, gaps, workers, sizes).customers, starts_of(sizes)
    # Many of scikit-learn's estimators refuse 64-bit indexes.
    starts = starts.astype(np.int32 if len(owners) < 2**31 else np.int64)
    cells = csc_array(
        (np.ones(len(owners), np.bool_), owners, starts), (len(customers), len(patterns))
    ).tocsr()
    matrix = csr_array((np.ones(len(owners), np.float32), cells.indices, cells.indptr), cells.shape)
    names = pattern_text(patterns, sequences.items)
    if len(names.unique()) < len(names):
        names = pattern_text(patterns)
    return CustomerMatrix(matrix, customers, names.to_pylist())
