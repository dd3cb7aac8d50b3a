"""The quick way through JSON: Arrow reads a block whose records are alike, a column at a time."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from seqmine.ingest.formats.json_blocks import JsonBlock
from seqmine.ingest.formats.table import Batch, Request, list_elements
from seqmine.kernels.arrays import Int64s, to_arrow

_SAMPLE_RECORDS = 100
_MOST_NAMES = 1_000
_SPELLED_NUMBER = r"\s*:\s*(?:\[|-0|-?\d{16}|-?\d+(?:\.\d\d|\.[1-9]|(?:\.0)?[eE]))"
"""After a key: a list, or a number that a float may not give back as it was written, unlike 17850.0."""


def regular_batch(block: JsonBlock, keys: list[str], request: Request) -> Batch | None:
    """The columns asked for, if each one's values are plain and of one type."""
    wanted = [keys[column] for column in request.columns]
    amounts = {wanted[place] for place in request.amounts if wanted.count(wanted[place]) == 1}
    if np.any(np.frombuffer(block.text, np.uint8)[block.starts] != ord("{")):
        return None
    with suppress(ValueError, RecursionError, pa.ArrowException):
        sample = [json.loads(text) for _, text in islice(block.records(), _SAMPLE_RECORDS)]
        sample.append(dict.fromkeys(key for key in wanted if "." not in key))
        table = arrow_json.read_json(
            pa.BufferReader(block.text),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block.text) + 1),
            arrow_json.ParseOptions(
                pa.schema(_fields(sample, "", wanted, amounts)), unexpected_field_behavior="ignore"
            ),
        )
        table.validate(full=True)
        if len(table) != len(block.lines):
            return None
        item = "" if request.item is None else wanted[request.item]
        value = "" if request.value is None else wanted[request.value]
        columns = {name: table[name].combine_chunks() for name in table.schema.names}
        columns, lines, parts = _flattened(columns, block.lines, np.ones(len(table), np.int64), item, value)
        if not all(key in columns and _is_as_written(block, key, columns[key], amounts) for key in wanted):
            return None
        # A key that some records lack may be spelled another way there.
        names = {name for key in keys for name in ([key] if key in sample[0] else key.split("."))}
        if not any(columns[key].null_count for key in wanted) or has_only_keys(block, names):
            return Batch([columns[key] for key in wanted], lines, parts)
    return None


def has_only_keys(block: JsonBlock, names: Collection[str]) -> bool:
    """True only if every key, at any depth, is one of these. This is several times quicker than parsing."""
    if len(names) > _MOST_NAMES:
        return False
    value = r'"(?:[^"\\\n]|\\.)*"\s*[^\s:"]'
    return _matches(block, rf'^(?:[^"]|{_quoted(names)}\s*:|{value})*$')


def _quoted(names: Collection[str]) -> str:
    spellings = {json.dumps(name, ensure_ascii=escaped) for name in names for escaped in (False, True)}
    return f"(?:{'|'.join(map(re.escape, spellings))})"


def _matches(block: JsonBlock, pattern: str) -> bool:
    bounds = np.array([0, len(block.text)], np.int32)
    text = pa.StringArray.from_buffers(1, pa.py_buffer(bounds), pa.py_buffer(block.text))
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def _is_as_written(block: JsonBlock, key: str, column: pa.Array, amounts: set[str]) -> bool:
    if key in amounts or column.type != pa.float64():
        return not pa.types.is_nested(column.type)
    return not _matches(block, _quoted({key, key.rpartition(".")[2]}) + _SPELLED_NUMBER)


def _fields(records: list[Any], prefix: str, wanted: list[str], amounts: set[str]) -> Iterator[pa.Field]:
    """The keys that lead to those wanted, with the types that they have in these records."""

    def kind(key: str, cells: list[Any]) -> pa.DataType:
        if lists := [cell for cell in cells if isinstance(cell, list)]:
            return pa.list_(kind(key, [cell for each in lists for cell in each]))
        if key not in wanted:
            return pa.struct(
                _fields([cell for cell in cells if isinstance(cell, dict)], f"{key}.", wanted, amounts)
            )
        kinds = set(map(type, cells))
        if float in kinds or (key in amounts and str not in kinds):
            return pa.float64()
        return pa.int64() if int in kinds else pa.string()

    for name in dict.fromkeys(name for record in records for name in record):
        if any(_leads_to(prefix + name, key) for key in wanted):
            yield pa.field(name, kind(prefix + name, [record.get(name) for record in records]))


def _leads_to(outer: str, key: str) -> bool:
    return f"{key}.".startswith(f"{outer}.")


def _flattened(
    columns: dict[str, pa.Array], lines: Int64s, parts: Int64s, item: str, value: str
) -> tuple[dict[str, pa.Array], Int64s, Int64s]:
    """Objects become `outer.inner`. A list on the way to the item gives a row for each element, or one if empty."""
    for key, column in columns.items():
        others = {other: each for other, each in columns.items() if other != key}
        if pa.types.is_struct(column.type):
            inner = {
                f"{key}.{name}": each for name, each in zip(column.type.names, column.flatten(), strict=True)
            }
            return _flattened(others | inner, lines, parts, item, value)
        if (
            pa.types.is_list(column.type)
            and _leads_to(key, item)
            and not pa.types.is_list(column.type.value_type)
        ):
            rows, places, lengths = list_elements(column)
            others = {other: each.take(to_arrow(rows)) for other, each in others.items()}
            parts = parts[rows] * (1 if _leads_to(key, value) else lengths)
            return _flattened(others | {key: column.flatten().take(places)}, lines[rows], parts, item, value)
    return columns, lines, parts
