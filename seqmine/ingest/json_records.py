"""JSON Lines, and a JSON array of objects. A nested key is the column `outer.inner`."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from seqmine.errors import InputError
from seqmine.ingest.decoding import TextFile, read_lines
from seqmine.ingest.limits import LONGEST_LINE, check_columns
from seqmine.ingest.table import NOT_DATA, Batch, Findings, Request, Table, batches_of
from seqmine.ingest.text import plain_name, trimmed

_SAMPLE_RECORDS = 10_000
_BLOCK_CHARACTERS = 1 << 20
_BETWEEN = re.compile(r"[\s,\[\]]*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
"""Numbers stay as they are written."""

Record = dict[str, Any]


def json_table(file: TextFile) -> Table:
    sample = [record for _, record in islice(_records(file, Findings()), _SAMPLE_RECORDS)]
    keys = list(dict.fromkeys(key for record in sample for key in record))
    if not keys:
        raise InputError("it holds no JSON objects. Give one object on each line, or an array of them.")
    check_columns(len(keys))
    return Table(
        [trimmed(key) for key in keys], [*map(sample[0].get, keys)], partial(_read, file, keys), "line"
    )


def _read(file: TextFile, keys: list[str], request: Request, findings: Findings) -> Iterator[Batch]:
    findings.notes += file.notes
    wanted = [keys[column] for column in request.columns]
    known = set(keys)

    def rows() -> Iterator[tuple[int, list[object]]]:
        for line, record in _records(file, findings):
            cells: list[Any] = [record.get(key) for key in wanted]
            if None in cells and not known >= record.keys():
                respelled = {plain_name(key): cell for key, cell in record.items()}
                cells = [record.get(key, respelled.get(plain_name(key))) for key in wanted]
            lists = [place for place, cell in enumerate(cells) if type(cell) is list]
            if not lists:
                yield line, cells
            elif lists == [request.item] and not any(
                isinstance(cell, list | dict) for cell in cells[lists[0]]
            ):
                for item in cells[lists[0]] or [None]:
                    yield line, [item if place == request.item else cell for place, cell in enumerate(cells)]
            else:
                findings.reject(line, f"{wanted[lists[0]]} is a list", json.dumps(record, ensure_ascii=False))

    return batches_of(rows(), list(range(len(wanted))))


def _records(file: TextFile, findings: Findings) -> Iterator[tuple[int, Record]]:
    with file.open() as stream:
        opening = stream.read(1000).lstrip()
    if opening.startswith("[") or opening.partition("\n")[0].strip() == "{":
        yield from _document_records(file)
        return
    with file.open() as stream:
        line = 0
        while block := read_lines(stream, _BLOCK_CHARACTERS):
            for text in block.removesuffix("\n").split("\n"):
                line += 1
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
