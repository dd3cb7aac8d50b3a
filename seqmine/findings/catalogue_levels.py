"""Items that are one thing at different levels of the catalogue."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Int32s


class CatalogueRelatives:
    """An item's relatives are itself and the catalogue values above and below it."""

    def __init__(self, ancestors: Int32s) -> None:
        self._relatives = defaultdict(set)
        for item, ancestor in ancestors.tolist():
            self._relatives[item].add(ancestor)
            self._relatives[ancestor].add(item)
        self._pair_keys = _keys(np.concatenate([ancestors, ancestors[:, ::-1]]))

    def of(self, items: Iterable[int]) -> set[int]:
        return {relative for item in items for relative in (item, *self._relatives.get(item, ()))}

    def are_related(self, pairs: Array) -> Bools:
        """For (pairs, 2) item codes, whether one is a catalogue value above the other."""
        return np.isin(_keys(pairs), self._pair_keys)


def _keys(pairs: Array) -> Array:
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]
