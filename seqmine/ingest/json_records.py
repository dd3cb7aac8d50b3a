"""JSON Lines, and a JSON array of objects. A nested key is the column `outer.inner`, in a list too."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.decoding import TextFile, read_lines
from seqmine.ingest.json_blocks import split_regular
from seqmine.ingest.limits import LONGEST_LINE, check_columns
from seqmine.ingest.table import NOT_DATA, Batch, Findings, Request, Table, batches_of
from seqmine.ingest.text import WrittenNumber, plain_name, trimmed

_SAMPLE_RECORDS = 10_000
_MOST_KEYS_COUNTED = 100
_BLOCK_CHARACTERS = 1 << 20
_LINES_CHARACTERS = 1 << 23
_BETWEEN = re.compile(r"[\s,\[\]]*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=WrittenNumber, parse_constant=lambda _: None)
"""Numbers stay as they are written."""

Record = dict[str, Any]


def json_table(file: TextFile) -> Table:
    lines = (record for first, block in _blocks(file) for record in _line_records(first, block, Findings()))
    example: Record = {}
    records = _document_records(file) if _is_document(file) else lines
    for _, record in islice(records, _SAMPLE_RECORDS):
        _add_examples(record, example)
    if _may_have_other_keys(file, list(example)):
        late: Record = {}
        for _, record in records:
            _add_examples(record, late)
            check_columns(len(late))
        # A known key in another spelling is read as that key.
        known = set(map(plain_name, example))
        example |= {key: cell for key, cell in late.items() if plain_name(key) not in known}
    keys = list(example)
    if not keys:
        raise InputError("it holds no JSON objects. Give one object on each line, or an array of them.")
    check_columns(len(keys))
    return Table([trimmed(key) for key in keys], [*example.values()], partial(_read, file, keys), "line")


def _may_have_other_keys(file: TextFile, keys: list[str]) -> bool:
    """A key may first come late, as a quantity that only returns have. Counting finds that sooner than parsing."""
    known = {f'"{name}":' for key in keys for name in (key, *key.split("."))}
    if len(known) > _MOST_KEYS_COUNTED:
        return True
    with file.open() as stream:
        while block := stream.read(_BLOCK_CHARACTERS) + stream.readline(LONGEST_LINE):
            if '" :' in block or block.count('":') > sum(map(block.count, known)):
                return True
    return False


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


def _lines_of(record: Record, item: str) -> list[Record]:
    """If the item's key lies within a list of objects, a record for each, with the keys around the list."""
    if item in record:
        return [record]
    for key, cell in record.items():
        if type(cell) is list and cell and item.startswith(f"{key}."):
            inners = _inner_records(key, cell)
            return [line for inner in inners for line in _lines_of(record | {key: None} | inner, item)]
    return [record]


def _read(file: TextFile, keys: list[str], request: Request, findings: Findings) -> Iterator[Batch]:
    findings.notes += file.notes
    wanted = [keys[column] for column in request.columns]
    own = request._replace(columns=list(range(len(wanted))))
    if _is_document(file):
        yield from batches_of(_rows(_document_records(file), keys, request, findings), own)
        return
    for first, block in _blocks(file):
        if columns := split_regular(block, wanted, request.amounts):
            yield Batch(columns, np.arange(first, first + len(columns[0])))
        else:
            yield from batches_of(_rows(_line_records(first, block, findings), keys, request, findings), own)


def _rows(
    records: Iterator[tuple[int, Record]], keys: list[str], request: Request, findings: Findings
) -> Iterator[tuple[int, list[object]]]:
    wanted, known = [keys[column] for column in request.columns], set(keys)
    if request.item is not None and "." in (inner := wanted[request.item]):
        records = ((line, each) for line, record in records for each in _lines_of(record, inner))
    for line, record in records:
        cells: list[Any] = [*map(record.get, wanted)]
        if None in cells and not known >= record.keys():
            respelled = {plain_name(key): cell for key, cell in record.items()}
            cells = [record.get(key, respelled.get(plain_name(key))) for key in wanted]
        if list not in map(type, cells):
            yield line, cells
            continue
        lists = [place for place, cell in enumerate(cells) if type(cell) is list]
        if lists == [request.item] and not any(isinstance(cell, list | dict) for cell in cells[lists[0]]):
            for item in cells[lists[0]] or [None]:
                yield line, [item if place == request.item else cell for place, cell in enumerate(cells)]
        else:
            findings.reject(line, f"{wanted[lists[0]]} is a list", json.dumps(record, ensure_ascii=False))


def _is_document(file: TextFile) -> bool:
    with file.open() as stream:
        opening = stream.read(1000).lstrip()
    return opening.startswith("[") or opening.partition("\n")[0].strip() == "{"


def _blocks(file: TextFile) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first."""
    with file.open() as stream:
        line = 1
        while block := read_lines(stream, _LINES_CHARACTERS):
            yield line, block
            line += block.count("\n")


def _line_records(first: int, block: str, findings: Findings) -> Iterator[tuple[int, Record]]:
    for line, text in enumerate(block.split("\n"), first):
        if text := text.strip(" \t\x1e\ufeff").removesuffix(","):
            try:
                yield line, _flat(_DECODER.decode(text))
            except (ValueError, RecursionError):
                if text.startswith(("//", "#", "```")):
                    findings.set_aside[NOT_DATA] += 1
                else:
                    findings.reject(line, "not a JSON object", text)


def _document_records(file: TextFile) -> Iterator[tuple[int, Record]]:
    """Objects laid out freely, in an array or one after another."""
    with file.open() as stream:
        text, at, line = stream.read(_BLOCK_CHARACTERS), 0, 1
        while True:
            start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            try:
                record, end = _DECODER.raw_decode(text, start)
                flat = _flat(record)
            except (ValueError, RecursionError):
                more = stream.read(_BLOCK_CHARACTERS)
                if more and len(text) - at < LONGEST_LINE:
                    text, at = text[at:] + more, 0
                    continue
                if start == len(text):
                    return
                line += text.count("\n", at, start)
                raise InputError(f"what begins on line {line} is not a whole JSON object.") from None
            line += text.count("\n", at, start)
            yield line, flat
            line += text.count("\n", start, end)
            at = end


def _flat(record: object, prefix: str = "") -> Record:
    if not isinstance(record, dict):
        raise ValueError("not an object")
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for key, cell in record.items():
        flat |= _flat(cell, f"{prefix}{key}.") if isinstance(cell, dict) else {prefix + key: cell}
    return flat
