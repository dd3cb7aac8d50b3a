"""A table's rows as examples for candidate elimination."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.concepts.version_space import NOTHING, VersionSpace, conditions_of
from seqmine.errors import BudgetError, InputError
from seqmine.kernels.arrays import Array, Bools, Int64s, from_arrow, starts_of, to_arrow

Hypothesis = Mapping[str, str] | None
"""The value that each attribute must have; others may have any. `None` covers nothing."""

_MAX_TRACED = 200
_MAX_CONDITIONS = 20_000


class Boundaries(NamedTuple):
    row: int
    """Of the example just taken in, counting from 1 after the header."""
    is_positive: bool
    specific: list[Hypothesis]
    general: list[Hypothesis]


class Examples:
    def __init__(self, table: pa.Table, chosen: Bools) -> None:
        """Every column is an attribute, as text. The `chosen` rows are the examples."""
        self.domains: dict[str, list[str]] = {}
        """Each attribute's values, as they are first written."""
        self.codes: list[Array] = []
        """For each attribute: (examples) Indexes into its domain."""
        keeps = to_arrow(chosen)
        for name in table.column_names:
            column = table[name].dictionary_encode().filter(keeps).combine_chunks()
            used = column.indices.unique()
            written = column.dictionary.take(used)
            values = folded(written).unique().sort()
            self.domains[name] = written.take(pc.index_in(values, folded(written))).to_pylist()
            codes = np.zeros(len(column.dictionary), np.min_scalar_type(len(values)))
            codes[from_arrow(used, np.int32)] = from_arrow(pc.index_in(folded(written), values), np.int32)
            self.codes.append(codes[from_arrow(column.indices, np.int32)])

    def first_collapse(self, labels: Bools) -> tuple[int, int] | None:
        """The first example after which no hypothesis agrees, and a negative one that is then covered.

        That is when the specific boundary comes to cover a negative, so the general one is not needed.
        """
        positives, negatives = np.flatnonzero(labels), np.flatnonzero(~labels)
        if not positives.size or not negatives.size:
            return None
        covered_at = np.maximum(negatives, positives[0])
        for codes in self.codes:
            differs = codes != codes[positives[0]]
            dropped_at = np.append(positives[differs[positives]], len(labels))[0]
            covered_at = np.maximum(covered_at, differs[negatives] * dropped_at)
        first = int(covered_at.argmin())
        return (int(covered_at[first]), int(negatives[first])) if covered_at[first] < len(labels) else None

    def boundaries(self, labels: Bools, max_general: int) -> tuple[list[Hypothesis], list[Hypothesis]]:
        """The order of the examples changes no boundary, only how large the general one grows on the way.

        So the positives go first, and then the negatives that are most like them.
        """
        positives = np.flatnonzero(labels)
        if not positives.size:
            coding = _Coding(self, range(len(self.codes)))
            return coding.eliminate(coding.distinct(np.arange(len(labels))), labels, max_general)
        # An attribute on which the positives differ is in no hypothesis.
        shared = [place for place, codes in enumerate(self.codes) if not np.ptp(codes[positives])]
        coding = _Coding(self, shared, only=positives[0])
        negatives = coding.distinct(np.flatnonzero(~labels)).tolist()
        negatives.sort(key=lambda example: -coding.example(example).bit_count())
        return coding.eliminate([positives[0], *negatives], labels, max_general)

    def trace(self, labels: Bools, rows: Int64s, max_general: int) -> list[Boundaries]:
        """In the table's order, until no hypothesis is left."""
        if len(labels) > _MAX_TRACED:
            raise InputError(f"--trace is for at most {_MAX_TRACED} examples, and there are {len(labels):,}.")
        coding = _Coding(self, range(len(self.codes)))
        space, steps = VersionSpace(coding.attributes, max_general), []
        for example, is_positive in enumerate(labels.tolist()):
            space.add(coding.example(example), is_positive)
            steps.append(Boundaries(int(rows[example]), is_positive, *coding.boundaries(space)))
            if not space.specific:
                break
        return steps


class _Coding:
    """A bit for each value of some attributes, or for just the value that the example `only` has."""

    def __init__(self, examples: Examples, attributes: Sequence[int], only: int | None = None) -> None:
        domains = list(examples.domains.items())
        columns = [examples.codes[attribute] for attribute in attributes]
        self._codes = np.column_stack(columns) if columns else np.empty((len(examples.codes[0]), 0), np.uint8)
        self._conditions: list[tuple[str, str]] = []
        self._only = None if only is None else self._codes[only]
        sizes = []
        for place, attribute in enumerate(attributes):
            name, values = domains[attribute]
            values = values if self._only is None else [values[self._only[place]]]
            self._conditions += [(name, value) for value in values]
            sizes.append(len(values))
        if len(self._conditions) > _MAX_CONDITIONS:
            raise BudgetError(
                f"The attributes have over {_MAX_CONDITIONS:,} values in all. Leave ids out with --ignore."
            )
        self._firsts = starts_of(np.array(sizes, np.int64))[:-1]
        self.attributes = [
            ((1 << size) - 1) << int(first) for size, first in zip(sizes, self._firsts, strict=True)
        ]

    def example(self, example: int) -> int:
        if self._only is None:
            bits = np.zeros(len(self._conditions), bool)
            bits[self._firsts + self._codes[example]] = True
        else:
            bits = self._codes[example] == self._only
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def eliminate(
        self, order: Iterable[int], labels: Bools, max_general: int
    ) -> tuple[list[Hypothesis], list[Hypothesis]]:
        space = VersionSpace(self.attributes, max_general)
        for example in order:
            space.add(self.example(example), bool(labels[example]))
        return self.boundaries(space)

    def distinct(self, examples: Int64s) -> Int64s:
        """Without those that have the bits of an earlier one, and so would change nothing."""
        rows = self._codes[examples]
        rows = rows if self._only is None else np.packbits(rows == self._only, axis=1)
        if not rows.size:
            return examples[:1]
        kinds = pa.Array.from_buffers(pa.binary(rows[0].nbytes), len(rows), [None, pa.py_buffer(rows)])
        return examples[from_arrow(pc.index_in(kinds.unique(), kinds), np.int64)]

    def boundaries(self, space: VersionSpace) -> tuple[list[Hypothesis], list[Hypothesis]]:
        return self._in_words(space.specific), self._in_words(space.general)

    def _in_words(self, hypotheses: list[int]) -> list[Hypothesis]:
        if hypotheses == [NOTHING]:
            return [None]
        places = [[bit.bit_length() - 1 for bit in conditions_of(hypothesis)] for hypothesis in hypotheses]
        places.sort(key=lambda each: (len(each), each))
        return [dict(self._conditions[place] for place in each) for each in places]


def folded(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Values that differ only in letter case are one: a spreadsheet saves true as TRUE."""
    return pc.utf8_lower(values)
