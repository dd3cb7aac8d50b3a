"""SPMF sequence files: one customer a line, `-1` after each basket and `-2` last."""

import codecs
import gzip
import re
import zlib
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import Bytes, Int32s, Int64s, from_arrow, starts_of, to_arrow
from seqmine.compiled import lean_kernel
from seqmine.errors import InputError
from seqmine.resources import Resources
from seqmine.sequences.model import Clock, Histories, Items, Ledger, Sequences, Shard

_PIECE_BYTES = 1 << 19
_MEMORY_PER_BYTE = 12
_LINE_END = re.compile(rb"\r\n?|\n")
_ITEM_NAME = re.compile(rb"^@ITEM=([^=\r\n]+)=([^\r\n]+)", re.MULTILINE)
_NEWLINE, _RETURN, _SPACE, _MINUS, _ONE, _TWO, _ANGLE, _HASH, _PERCENT, _AT = b"\n\r -12<#%@"
_PROBLEMS = (
    "",
    "it doesn't end with -2",
    "something follows -2",
    "the only negative numbers allowed are -1 and -2",
    "time stamps such as <1> are not read; give a table of customer, time and item instead",
)
_NO_END, _AFTER_END, _NEGATIVE, _STAMPED = 1, 2, 3, 4


class _Tokens(NamedTuple):
    """A piece of the file, split up. Each `ends` array begins with 0."""

    letters: Bytes
    letter_ends: Int32s
    item_ends: Int32s
    positions: Int32s
    """Of each basket on its line, from 1."""
    basket_ends: Int32s


class _Piece(NamedTuple):
    names: pa.Array
    items: Int32s
    """Indexes into `names`, as written: unsorted, and perhaps repeated."""
    item_ends: Int32s
    positions: Int32s
    basket_ends: Int32s


def read_spmf(path: str | Path, resources: Resources) -> Sequences:
    """Customers are numbered from 1. `@ITEM=id=name` lines give labels; `@`, `#` and `%` lines are notes."""
    path = Path(path)
    text = _read_bytes(path, resources)
    cuts = [len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0]
    while cuts[-1] < len(text):
        line_end = _LINE_END.search(text, cuts[-1] + _PIECE_BYTES)
        cuts.append(line_end.end() if line_end else len(text))
    pieces = resources.map(lambda span: _split(path, text, *span), pairwise(cuts))
    rows = sum(len(piece.items) for piece in pieces)
    if not rows:
        raise InputError(f"{path.name} holds no sequences.")
    names = pa.concat_arrays([piece.names for piece in pieces])
    try:
        names = pc.utf8_normalize(names.cast(pa.string()), "NFC")
    except pa.ArrowInvalid:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    ids = pc.unique(names)
    ids = ids.take(pc.sort_indices(ids))
    histories = _join(pieces, from_arrow(pc.index_in(names, value_set=ids), np.int32), resources)
    customers = len(histories.weights)
    return Sequences(
        parts=(Shard(histories, to_arrow(np.arange(1, customers + 1)).cast(pa.string())),),
        items=Items(ids, _labels(text, ids)),
        clock=Clock(),
        customers=customers,
        baskets=len(histories.times),
        period=(int(histories.times.min()), int(histories.times.max())),
        ledger=Ledger(read=rows, accepted=rows),
    )


def _read_bytes(path: Path, resources: Resources) -> bytes:
    most = max(resources.free_memory(), 0) // _MEMORY_PER_BYTE
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            text = file.read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from None
    if len(text) > most:
        advice = "Raise --memory-limit, or give the data as a table, which is read in parts."
        resources.require(len(text) * _MEMORY_PER_BYTE, f"Reading {path.name}", advice)
        raise InputError(f"{path.name} is too large to read. {advice}")
    return text


def _split(path: Path, text: bytes, start: int, stop: int) -> _Piece:
    piece = np.frombuffer(text[start:stop] + b"\n", np.uint8)
    most = len(piece) // 2 + 2
    tokens = _Tokens(np.empty(len(piece), np.uint8), *np.empty((4, most), np.int32))
    problem, at, items, baskets, customers = _tokenize(piece, tokens)
    if problem:
        before = _LINE_END.split(text[: start + at])
        line = (before[-1] + _LINE_END.split(text[start + at : start + at + 60])[0])[-60:]
        raise InputError(
            f"{path.name}, line {len(before)}, is not an SPMF sequence: {_PROBLEMS[problem]} "
            f"(at {line.decode(errors='replace')!r})."
        )
    buffers = [None, pa.py_buffer(tokens.letter_ends), pa.py_buffer(tokens.letters)]
    coded = pa.Array.from_buffers(pa.binary(), items, buffers).dictionary_encode()
    return _Piece(
        coded.dictionary,
        from_arrow(coded.indices, np.int32),
        tokens.item_ends[: baskets + 1].copy(),
        tokens.positions[:baskets].copy(),
        tokens.basket_ends[: customers + 1].copy(),
    )


@lean_kernel
def _tokenize(text: Bytes, out: _Tokens) -> tuple[int, int, int, int, int]:
    """Gives a problem and its place, or 0; and how many items, baskets and customers. Text ends a line."""
    at = letters = items = baskets = customers = position = 0
    begun = ended = False
    out.letter_ends[0] = out.item_ends[0] = out.basket_ends[0] = 0
    while at < len(text):
        first = text[at]
        if first <= _SPACE:
            if first == _NEWLINE or first == _RETURN:  # noqa: SIM109 - a tuple compiles slowly
                if begun and not ended:
                    return _NO_END, at, 0, 0, 0
                begun = ended = False
                position = 0
            at += 1
        elif ended:
            return _AFTER_END, at, 0, 0, 0
        elif first == _MINUS:
            if not _ONE <= text[at + 1] <= _TWO or text[at + 2] > _SPACE:
                return _NEGATIVE, at, 0, 0, 0
            begun, ended = True, text[at + 1] == _TWO
            position += 1
            if items > out.item_ends[baskets]:
                out.positions[baskets] = position
                baskets += 1
                out.item_ends[baskets] = items
            if ended and baskets > out.basket_ends[customers]:
                customers += 1
                out.basket_ends[customers] = baskets
            at += 2
        elif first == _ANGLE:
            return _STAMPED, at, 0, 0, 0
        elif not begun and (first == _HASH or first == _PERCENT or first == _AT):  # noqa: SIM109
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += 1
        else:
            begun = True
            while text[at] > _SPACE:
                out.letters[letters] = text[at]
                letters += 1
                at += 1
            items += 1
            out.letter_ends[items] = letters
    return 0, at, items, baskets, customers


def _join(pieces: list[_Piece], codes: Int32s, resources: Resources) -> Histories:
    """`codes` has the final code of every name of every piece."""
    name_starts = starts_of(np.array([len(piece.names) for piece in pieces]))

    def recode(index: int) -> None:
        _sort_baskets(pieces[index].items, pieces[index].item_ends, codes[name_starts[index] :])

    resources.map(recode, range(len(pieces)))
    basket_starts = _join_ends([piece.basket_ends for piece in pieces])
    return Histories(
        basket_starts,
        _join_ends([piece.item_ends for piece in pieces]),
        np.concatenate([piece.items[: piece.item_ends[-1]] for piece in pieces]),
        np.concatenate([piece.positions for piece in pieces], dtype=np.int64),
        np.ones(len(basket_starts) - 1, np.int64),
    )


def _join_ends(parts: list[Int32s]) -> Int64s:
    joined = np.zeros(sum(len(ends) - 1 for ends in parts) + 1, np.int64)
    at = 0
    for ends in parts:
        np.add(ends, joined[at], out=joined[at : at + len(ends)])
        at += len(ends) - 1
    return joined


@lean_kernel
def _sort_baskets(items: Int32s, ends: Int32s, codes: Int32s) -> None:
    """In place: recode each basket, sort it, and drop repeats."""
    read = kept = 0
    for basket in range(1, len(ends)):
        first = kept
        for entry in range(read, ends[basket]):
            code = codes[items[entry]]
            place = kept
            while place > first and items[place - 1] > code:
                place -= 1
            if place == first or items[place - 1] != code:
                for later in range(kept, place, -1):
                    items[later] = items[later - 1]
                items[place] = code
                kept += 1
        read = ends[basket]
        ends[basket] = kept


def _labels(text: bytes, ids: pa.Array) -> pa.Array | None:
    if b"@" not in text:
        return None
    named = {
        item.decode(errors="replace"): name.decode(errors="replace")
        for item, name in _ITEM_NAME.findall(text)
    }
    return pa.array([named.get(item, item) for item in ids.to_pylist()], pa.string()) if named else None
