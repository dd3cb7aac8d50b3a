"""Groups of customers by an attribute: a value of a column, or its highest or lowest quarter."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Bools, Floats, Int32s, from_arrow, to_arrow, to_texts
from seqmine.sequences.model import Sequences, Shard

_MOST_NUMBERED_CATEGORIES = 8
_MOST_VALUES = 50


class AttributeGroup(NamedTuple):
    column: str
    relation: Literal["is", "at least", "at most"]
    value: str

    def is_known(self, attributes: pa.Table) -> Bools:
        return from_arrow(pc.is_valid(attributes[self.column]), np.bool_)

    def members(self, attributes: pa.Table) -> Bools:
        """(customers) A blank is in no group."""
        column = attributes[self.column]
        if self.relation == "is":
            same = pc.is_in(column, value_set=to_texts([self.value]))
            return from_arrow(same, np.bool_)
        codes, values = coded_values(column)
        numbers, limit = np.append(_numbers(values), np.nan)[codes], float(self.value)
        return np.asarray(numbers >= limit if self.relation == "at least" else numbers <= limit)


def attribute_names(sequences: Sequences) -> list[str]:
    """The segment's column is one of them."""
    segment = [segment_column_of(sequences)] if sequences.segments else []
    return list(dict.fromkeys([*sequences.attributes, *segment]))


def attribute_table(shard: Shard, segment_column: str, segments: tuple[str, ...]) -> pa.Table:
    """A row for each customer, and a column of text for each attribute. It may have no columns."""
    columns = {}
    if shard.segments is not None:
        columns[segment_column] = to_texts(segments).take(to_arrow(shard.segments))
    if shard.attributes is not None:
        columns |= dict(zip(shard.attributes.column_names, shard.attributes.columns, strict=True))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def segment_column_of(sequences: Sequences) -> str:
    return sequences.ledger.columns.get("segment", "segment")


def coded_values(column: pa.ChunkedArray) -> tuple[Int32s, list[str]]:
    """Each row's index into the distinct values, which are sorted, or -1 for a blank."""
    values = pc.drop_null(pc.unique(column)).sort()
    blank = to_arrow(np.array([-1], np.int32))[0]
    return from_arrow(pc.coalesce(pc.index_in(column, value_set=values), blank), np.int32), values.to_pylist()


def attribute_groups(attributes: pa.Table, floor: int) -> Iterator[AttributeGroup]:
    """Those with at least `floor` customers. They are chosen with no regard to the outcome."""
    for name in attributes.column_names:
        codes, values = coded_values(attributes[name])
        codes, numbers = codes[codes >= 0], _numbers(values)
        if len(values) > _MOST_NUMBERED_CATEGORIES and np.isfinite(numbers).all():
            ranked = codes[np.argsort(numbers[codes], kind="stable")]
            yield AttributeGroup(name, "at most", values[ranked[len(ranked) // 4]])
            yield AttributeGroup(name, "at least", values[ranked[len(ranked) * 3 // 4]])
        else:
            counts = np.bincount(codes, minlength=len(values))
            commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
            if len(values) == 2:
                commonest = commonest[1:]  # One against the other says it all.
            yield from (
                AttributeGroup(name, "is", values[code]) for code in commonest if counts[code] >= floor
            )


def _numbers(values: list[str]) -> Floats:
    def number(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            return np.nan

    return np.array([number(value) for value in values], np.float64)
