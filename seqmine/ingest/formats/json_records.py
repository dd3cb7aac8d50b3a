"""JSON Lines, and a JSON array of objects. A nested key is the column `outer.inner`, in a list too."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.formats.decoding import TextFile
from seqmine.ingest.formats.json_blocks import JsonBlock, broken_object, json_blocks
from seqmine.ingest.formats.json_columns import has_only_keys, regular_batch
from seqmine.ingest.formats.table import NOT_DATA, Batch, ReadLog, Request, Table, batches_of
from seqmine.ingest.limits import check_columns
from seqmine.ingest.values.text import WrittenNumber, plain_name, trimmed

_SAMPLE_RECORDS = 10_000
_DECODER = json.JSONDecoder(parse_int=str, parse_float=WrittenNumber, parse_constant=lambda _: None)
"""Numbers stay as they are written. Other readers make one id of 2.1 and 2.10."""

Record = dict[str, Any]


def json_table(file: TextFile) -> Table:
    example: Record = {}
    records = chain.from_iterable(_records(block, ReadLog()) for block in json_blocks(file))
    for _, record in islice(records, _SAMPLE_RECORDS):
        _add_examples(record, example)
    if next(records, None):
        example |= _late_examples(file, list(example))
    # An empty list of objects is no column beside the keys of those that others have.
    outer = {key.rpartition(".")[0] for key in example}
    example = {key: cell for key, cell in example.items() if cell != [] or key not in outer}
    keys = list(example)
    if not keys:
        raise InputError(
            "it holds no JSON objects. Give one on each line, or an array of them with nothing before it."
        )
    check_columns(len(keys))
    return Table([trimmed(key) for key in keys], [*example.values()], partial(_read, file, keys), "line")


def _late_examples(file: TextFile, keys: list[str]) -> Record:
    """A key may first come late, as a quantity that only returns have. A known one in another spelling is not new."""
    late: Record = {}
    for block in json_blocks(file):
        if not has_only_keys(block, {name for key in (*keys, *late) for name in (key, *key.split("."))}):
            for _, record in _records(block, ReadLog()):
                _add_examples(record, late)
                check_columns(len(late))
    known = set(map(plain_name, keys))
    return {key: cell for key, cell in late.items() if plain_name(key) not in known}


def _add_examples(record: Record, example: Record) -> None:
    """Keep each key's first value."""
    for key, cell in record.items():
        if type(cell) is list and cell and isinstance(cell[0], dict):
            for inner in _inner_records(key, cell[:_SAMPLE_RECORDS]):
                _add_examples(inner, example)
        elif example.get(key) is None:
            example[key] = cell


def _inner_records(key: str, cells: list[object]) -> Iterator[Record]:
    return (_flat(cell, f"{key}.") if isinstance(cell, dict) else {} for cell in cells)


def _lines_of(record: Record, item: str, value: str, parts: int = 1) -> list[tuple[Record, int]]:
    """If the item's key lies within a list of objects, a record for each, with the keys around the list.

    With each comes the number of records that share its value.
    """
    for key, cell in () if item in record else record.items():
        if type(cell) is list and cell and item.startswith(f"{key}."):
            parts *= 1 if value.startswith(f"{key}.") else len(cell)
            inners = (record | {key: None} | inner for inner in _inner_records(key, cell))
            return [line for inner in inners for line in _lines_of(inner, item, value, parts)]
    return [(record, parts)]


def _read(file: TextFile, keys: list[str], request: Request, log: ReadLog) -> Iterator[Batch]:
    log.notes += file.notes
    for block in json_blocks(file):
        if regular := regular_batch(block, keys, request):
            yield regular
            continue
        parts: list[int] = []
        for batch in batches_of(_rows(_records(block, log), keys, request, log, parts), request.narrowed()):
            yield batch._replace(parts=np.array(parts, np.int64))
            parts.clear()


def _rows(
    records: Iterator[tuple[int, Record]], keys: list[str], request: Request, log: ReadLog, parts: list[int]
) -> Iterator[tuple[int, list[Any]]]:
    """Adds each row's `Batch.parts` to `parts`. Where no item is asked for, a list stays whole."""
    wanted, known = [keys[column] for column in request.columns], set(keys)
    item, value = ("" if place is None else wanted[place] for place in (request.item, request.value))
    for line, whole in records:
        for record, sharers in _lines_of(whole, item, value) if "." in item else ((whole, 1),):
            cells: list[Any] = [*map(record.get, wanted)]
            if None in cells and not known >= record.keys():
                respelled = {plain_name(key): cell for key, cell in record.items()}
                cells = [record.get(key, respelled.get(plain_name(key))) for key in wanted]
            if request.item is None or list not in map(type, cells):
                parts.append(sharers)
                yield line, cells
                continue
            lists = [place for place, cell in enumerate(cells) if type(cell) is list]
            is_item = all(wanted[place] == item for place in lists)
            if is_item and not any(isinstance(cell, list | dict) for cell in cells[lists[0]]):
                for element in (elements := cells[lists[0]] or [None]):
                    parts.append(sharers * len(elements))
                    yield line, [element if place in lists else cell for place, cell in enumerate(cells)]
            else:
                log.reject(line, f"{wanted[lists[0]]} is a list", json.dumps(record, ensure_ascii=False))


def _records(block: JsonBlock, log: ReadLog) -> Iterator[tuple[int, Record]]:
    for line, text in block.records():
        if text := text.strip(" \t\x1e\ufeff").removesuffix(","):
            try:
                yield line, _flat(_DECODER.decode(text))
            except (ValueError, RecursionError):
                if block.is_document:
                    raise broken_object(line) from None
                if text.startswith(("//", "#", "```")):
                    log.set_aside[NOT_DATA] += 1
                else:
                    log.reject(line, "not a JSON object", text)


def _flat(record: object, prefix: str = "") -> Record:
    if not isinstance(record, dict):
        raise ValueError("not an object")
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for key, cell in record.items():
        flat |= _flat(cell, f"{prefix}{key}.") if isinstance(cell, dict) else {prefix + key: cell}
    return flat
