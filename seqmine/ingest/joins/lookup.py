"""A table that is held in memory, and the columns on which another joins it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.columns import matching
from seqmine.ingest.formats.table import (
    ReadLog,
    Request,
    Table,
    unreadable_error,
)
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import as_names, as_text, is_present, plain_name
from seqmine.kernels.arrays import Int32s, Int64s, from_arrow, to_arrow, to_texts

Keys = tuple[tuple[int, int], ...]
"""The place of each key column in the table that joins, and in the lookup."""

_KEY_NAME = re.compile(
    r"(?i:.*[\W_](id|key|code|no|nr|number|ref|uuid))|.*[a-z](Id|ID|Key|Code|No|Nr|Number)"
)


def plain_batches(table: Table, *, is_sample: bool = False) -> Iterator[pa.Table]:
    """All of a table's columns, with the types that they have, but for dictionaries."""
    log = ReadLog()
    for batch in table.read(Request(list(range(len(table.columns))), 1, is_sample=is_sample), log):
        columns = [
            column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for column in batch.columns
        ]
        yield pa.table(columns, names=table.columns)
    if log.unreadable:
        raise unreadable_error("some rows are unreadable", table.place, log.unreadable)


class Lookup:
    def __init__(self, name: str, batches: Iterable[pa.Table]) -> None:
        """The batches may differ in their columns' types and order. Nested columns are left out."""
        self.name, parts = name, list(batches)
        if not parts:
            raise InputError(f"{name} has no rows to join.")
        if len({frozenset(part.column_names) for part in parts}) > 1:
            raise InputError(
                f"The files of {name} differ in their columns. Give --join each table by itself."
            )
        self.columns: dict[str, pa.Array] = {}
        for column in dict.fromkeys(parts[0].column_names):
            chunks = [
                chunk for part in parts for chunk in part.column(part.column_names.index(column)).chunks
            ]
            if not any(pa.types.is_nested(chunk.type) for chunk in chunks):
                is_mixed = len({chunk.type for chunk in chunks}) > 1
                self.columns[column] = pa.concat_arrays([*map(as_text, chunks)] if is_mixed else chunks)
        self._indexes: dict[tuple[int, ...], dict[str, int] | None] = {}

    @cached_property
    def header(self) -> list[str]:
        return list(self.columns)

    @property
    def stem(self) -> str:
        return PurePath(self.name).name.removesuffix(".gz").rsplit(".", 1)[0] or self.name

    def candidate_keys(self, columns: list[str]) -> list[Keys]:
        """The shared columns that are named like ids, and then all the shared ones.

        The `id` of `customers` is also the `customer_id` of another table.
        """
        shared = [
            (found[0], own) for own, name in enumerate(self.header) if (found := matching(columns, name))
        ]
        ids = [pair for pair in shared if _is_key_name(self.header[pair[1]])]
        table = re.split(r"[\W_]+", self.stem)[-1].lower()
        for name in (table.removesuffix("s"), table.removesuffix("es"), re.sub("ies$", "y", table)):
            if (found := matching(columns, f"{name}_id")) and (own := matching(self.header, "id")):
                return [((found[0], own[0]),)]
        return [tuple(keys) for keys in (ids, shared) if keys]

    def unique_keys(self, columns: list[str]) -> Keys | None:
        """The first of the candidates on which no row would find two partners."""
        return next((keys for keys in self.candidate_keys(columns) if self._index(keys) is not None), None)

    def has_ids(self, keys: Keys) -> bool:
        """Whether the keys are named like ids, and not just alike."""
        return (len(keys) == 1 and plain_name(self.header[keys[0][1]]) == "id") or any(
            _is_key_name(self.header[own]) for _, own in keys
        )

    def partners(self, keys: Keys, cells: list[pa.Array]) -> Int64s:
        """The row that has each of these keys, or -1."""
        index = self._index(keys) or {}
        texts, which = _distinct_keys(cells)
        return np.fromiter((index.get(text, -1) for text in texts), np.int64, len(texts))[which]

    def _index(self, keys: Keys) -> dict[str, int] | None:
        """The row of each key. None if rows that differ share one."""
        places = tuple(own for _, own in keys)
        if places not in self._indexes:
            texts, which = _distinct_keys([self.columns[self.header[place]] for place in places])
            firsts = np.unique(which, return_index=True)[1]
            index = dict(zip(texts, firsts.tolist(), strict=True))
            repeats = np.flatnonzero(
                (firsts[which] != np.arange(len(which))) & (firsts[which] != index.pop("", -1))
            )
            again, first = to_arrow(repeats), to_arrow(firsts[which[repeats]])
            agree = all(
                as_text(each.take(again)).equals(as_text(each.take(first))) for each in self.columns.values()
            )
            self._indexes[places] = index if agree else None
        return self._indexes[places]


def _is_key_name(name: str) -> bool:
    is_usual = max(likelihood(name, role) for role in ("customer", "item", "order")) >= 4
    return is_usual or bool(_KEY_NAME.fullmatch(name))


def _distinct_keys(cells: list[pa.Array]) -> tuple[list[str], Int32s]:
    """The different keys, cleaned as ids are, and which each row has. One with a blank in it is the empty text."""
    names = [as_names(column) for column in cells]
    if len(names) > 1:
        names = [
            pc.binary_join_element_wise(*(each.cast(pa.string()) for each in names), to_texts(["\0"])[0])
        ]
    coded = names[0].dictionary_encode(null_encoding="encode")
    texts = coded.dictionary.cast(pa.string())
    if not is_present(texts).all():
        texts = texts.fill_null(to_texts([""])[0])
    return texts.to_pylist(), from_arrow(coded.indices, np.int32)
