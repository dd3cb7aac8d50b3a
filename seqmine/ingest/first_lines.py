"""Columns that an export fills only on each order's first line, as Shopify's does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.values.text import as_text, is_present, is_text, numbers_of
from seqmine.kernels.arrays import to_arrow


class FirstLines:
    """Copies such cells to the order's other lines, which may be in the next batch."""

    def __init__(self) -> None:
        self.last_order = pa.nulls(1, pa.string())
        self.last_cells: dict[int, pa.Array] = {}

    def filled(self, columns: dict[int, pa.Array], orders: pa.Array) -> dict[int, pa.Array]:
        """A column that has something on any later line of an order stays as it is."""
        orders = pa.concat_arrays([self.last_order, as_text(orders)])
        is_later = numbers_of(pc.equal(orders[1:], orders[:-1]).cast(pa.int8()), np.bool_)
        # Place 0 holds the last row of the batch before.
        firsts = to_arrow(np.maximum.accumulate(np.where(is_later, 0, np.arange(1, len(orders)))))
        filled = {}
        for place, cells in columns.items():
            cells = as_text(cells) if is_text(cells) or pa.types.is_dictionary(cells.type) else cells
            if not is_present(cells)[is_later].any():
                last = self.last_cells.get(place, pa.nulls(1)).cast(cells.type)
                cells = pa.concat_arrays([last, cells]).take(firsts)
            filled[place], self.last_cells[place] = cells, cells[-1:]
        self.last_order = orders[-1:]
        return filled
