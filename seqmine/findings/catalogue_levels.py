"""Items that are one thing at different levels of the catalogue."""

from collections import defaultdict
from collections.abc import Iterable

from seqmine.kernels.arrays import Int32s


class CatalogueRelatives:
    """An item's relatives are itself and the catalogue values above and below it."""

    def __init__(self, ancestors: Int32s) -> None:
        self._relatives = defaultdict(set)
        for item, ancestor in ancestors.tolist():
            self._relatives[item].add(ancestor)
            self._relatives[ancestor].add(item)

    def of(self, items: Iterable[int]) -> set[int]:
        return {relative for item in items for relative in (item, *self._relatives.get(item, ()))}
