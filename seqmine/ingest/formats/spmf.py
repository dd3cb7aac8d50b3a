"""SPMF sequence files: one customer a line, `-1` after each basket and `-2` last."""

import codecs
import math
import re
import zlib
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.formats import spmf_tokens
from seqmine.ingest.formats.spmf_marks import apply_marks
from seqmine.ingest.formats.spmf_text import open_gzip_or_plain
from seqmine.ingest.formats.spmf_tokens import PADDING, Names, Tally, Tokens, tokenize
from seqmine.ingest.formats.table import about
from seqmine.ingest.values.text import composed
from seqmine.kernels.arrays import (
    Bytes,
    Int32s,
    from_arrow,
    spans,
    to_arrow,
    to_texts,
)
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Clock, Histories, Items, Ledger, Sequences, Shard

_READ_BYTES = 1 << 22
_LEAST_PIECE, _MOST_PIECE = 1 << 17, 1 << 24
_MEMORY_PER_BYTE = 8
_SHORT_BASKET = 256
_FEWEST_NAMES, _MOST_NAMES, _BYTES_PER_NAME = 1 << 12, 1 << 17, 64
"""The room that a piece's names have at first."""
_LINE_END = re.compile(rb"\r\n?|\n")
_ITEM_NAME = re.compile(rb"@ITEM=([^=\r\n]+)=([^\r\n]+)")
_PROBLEMS = {
    spmf_tokens.NO_END: "it doesn't end with -2",
    spmf_tokens.AFTER_END: "something follows -2",
    spmf_tokens.NEGATIVE: "the only negative numbers allowed are -1 and -2",
}


class _Piece(NamedTuple):
    names: pa.Array
    tokens: Tokens
    tally: Tally
    labels: dict[str, str]


def read_spmf(path: str | Path, resources: Resources) -> Sequences:
    """Customers are numbered from 1. `@ITEM=id=name` lines give labels; `@`, `#` and `%` lines are notes."""
    path = Path(path)
    pieces = _split_file(path, resources)
    rows = sum(piece.tally.items + piece.tally.repeats for piece in pieces)
    labels = {item: label for piece in pieces for item, label in piece.labels.items()}
    if not rows:
        raise InputError(f"{path.name} holds no sequences.")
    try:
        names = pa.concat_arrays([piece.names for piece in pieces]).cast(pa.string()).dictionary_encode()
    except pa.ArrowInvalid:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    ids, ranks = _sorted_ids(names.dictionary, path)
    histories, customer_ids = _join(pieces, ranks[from_arrow(names.indices, np.int32)], resources)
    with about(path.name):
        ids, histories, values, stamps = apply_marks(ids, histories)
    return Sequences(
        parts=(Shard(histories, customer_ids, values=values),),
        items=Items(ids, to_texts([labels.get(item, item) for item in ids.to_pylist()]) if labels else None),
        clock=Clock(),
        customers=len(customer_ids),
        baskets=len(histories.times),
        period=(int(histories.times.min()), int(histories.times.max())),
        ledger=Ledger(
            read=rows - stamps, accepted=rows - stamps, columns={} if values is None else {"value": "utility"}
        ),
    )


def _sorted_ids(names: pa.Array, path: Path) -> tuple[pa.Array, Int32s]:
    """The distinct names in normal form and in order, and each one's place among them."""
    ids = composed(names)
    if not ids.equals(names) and len(pc.unique(ids)) < len(ids):
        raise InputError(f"{path.name} spells an accented item in two ways. Save it in Unicode form NFC.")
    order, ranks = pc.sort_indices(ids), np.empty(len(ids), np.int32)
    ranks[from_arrow(order, np.int64)] = np.arange(len(ids))
    return ids.take(order), ranks


def _split_file(path: Path, resources: Resources) -> list[_Piece]:
    text = _read_bytes(path, resources)
    size = len(text) - len(PADDING) + 1
    pieces = resources.threads * math.ceil(size / (resources.threads * _MOST_PIECE))
    piece_bytes = max(size // pieces, _LEAST_PIECE)
    cuts = [len(codecs.BOM_UTF8) if bytes(text[:3]) == codecs.BOM_UTF8 else 0]
    while cuts[-1] < size:
        line_end = _LINE_END.search(text.data, cuts[-1] + piece_bytes, size)
        cuts.append(line_end.end() if line_end else size)
    return resources.map(lambda span: _split(path, text, *span), pairwise(cuts))


def _read_bytes(path: Path, resources: Resources) -> Bytes:
    """With `PADDING`. A compressed file outgrows its room, which then doubles."""
    text, size = np.empty(0, np.uint8), 0
    advice = "Raise --memory-limit, or give the data as a table, which is read in parts."
    try:
        with open_gzip_or_plain(path) as file:
            most = resources.free_memory() // _MEMORY_PER_BYTE
            while True:
                if (expected := max(size, path.stat().st_size)) > most:
                    resources.require(expected * _MEMORY_PER_BYTE, f"Reading {path.name}", advice)
                if len(text) <= size + len(PADDING):
                    text, earlier = np.empty(expected + size + len(PADDING) + 1, np.uint8), text
                    text[:size] = earlier[:size]
                if not (more := file.readinto(text[size : -len(PADDING)][:_READ_BYTES].data)):
                    break
                size += more
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from None
    text[size : size + len(PADDING)] = list(PADDING)
    return text[: size + len(PADDING)]


def _split(path: Path, text: Bytes, start: int, stop: int) -> _Piece:
    size, piece = stop - start, text[start:]
    if size >= 2**31:
        raise InputError(f"{path.name} has a line of more than 2 GB.")
    # At the least, an item is "1 ", a basket "1 -1 " and a customer "1 -2 ".
    tokens = Tokens(*(np.empty(size // least + 2, np.uint32) for least in (2, 5, 5)))
    room = 1 << (min(max(size // _BYTES_PER_NAME, _FEWEST_NAMES), _MOST_NAMES) - 1).bit_length()
    while True:
        names = Names(
            slots=np.zeros(4 * room, np.uint32),
            heads=np.empty(room, np.uint64),
            starts=np.empty(room, np.uint32),
            lengths=np.empty(room, np.uint32),
            baskets=np.empty(room, np.int32),
        )
        tally = Tally(*tokenize(piece, size, names, tokens))
        if tally.outcome != spmf_tokens.FULL:
            break
        room *= 8
    if tally.outcome != spmf_tokens.DONE:
        raise _refusal(path, text, start + tally.stopped_at, _PROBLEMS[tally.outcome])
    firsts = names.starts[: tally.names].astype(np.int64)
    starts, letters = spans(firsts, firsts + names.lengths[: tally.names])
    buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(piece[letters])]
    named = _ITEM_NAME.findall(piece[:size].data) if tally.notes else []
    return _Piece(
        names=pa.Array.from_buffers(pa.binary(), tally.names, buffers),
        tokens=Tokens(
            items=tokens.items[: tally.items],
            positions=tokens.positions[: tally.baskets],
            basket_ends=tokens.basket_ends[: tally.customers],
        ),
        tally=tally,
        labels={item.decode(errors="replace"): name.decode(errors="replace") for item, name in named},
    )


def _refusal(path: Path, text: Bytes, at: int, problem: str) -> InputError:
    lines, after = _LINE_END.split(bytes(text[:at])), _LINE_END.split(bytes(text[at : at + 20]))[0]
    near = (lines[-1][-40:] + after).decode(errors="replace")
    return InputError(f"{path.name}, line {len(lines)}, is not an SPMF sequence: {problem} (at {near!r}).")


def _join(pieces: list[_Piece], codes: Int32s, resources: Resources) -> tuple[Histories, pa.Array]:
    """The histories and the customers' ids. `codes` has the final code of every name of every piece."""
    sizes = [(tally.names, tally.customers, tally.baskets, tally.items) for _, _, tally, _ in pieces]
    names, customers, baskets, entries = np.cumsum([(0, 0, 0, 0), *sizes], axis=0).T.tolist()
    histories = Histories(
        basket_starts=np.empty(customers[-1] + 1, np.int64),
        item_starts=np.empty(baskets[-1] + 1, np.int64),
        items=np.empty(entries[-1], np.int32),
        times=np.empty(baskets[-1], np.int64),
        weights=np.empty(customers[-1], np.int64),
    )
    histories.basket_starts[0] = histories.item_starts[0] = 0

    def fill(n: int) -> pa.Array:
        if not _fill(pieces[n].tokens, codes[names[n] :], histories, customers[n], baskets[n], entries[n]):
            starts = np.append(entries[n], histories.item_starts[baskets[n] + 1 : baskets[n + 1] + 1])
            for basket in np.flatnonzero(np.diff(starts) > _SHORT_BASKET):
                histories.items[starts[basket] : starts[basket + 1]].sort()
        return to_arrow(np.arange(customers[n] + 1, customers[n + 1] + 1, dtype=np.uint32)).cast(pa.string())

    return histories, pa.concat_arrays(resources.map(fill, range(len(pieces))))


@lean_kernel
def _fill(
    tokens: Tokens, codes: Int32s, histories: Histories, customers: int, baskets: int, entries: int
) -> bool:
    """Put a piece after so many customers, baskets and entries. Gives whether its long baskets are sorted too."""
    basket_ends, weights = histories.basket_starts[customers + 1 :], histories.weights[customers:]
    for customer in range(len(tokens.basket_ends)):
        basket_ends[customer], weights[customer] = baskets + tokens.basket_ends[customer], 1
    items, times = histories.items[entries:], histories.times[baskets:]
    for at in range(len(tokens.positions)):
        times[at] = tokens.positions[at]
    item_ends, basket = histories.item_starts[baskets + 1 :], np.uint64(0)
    first, highest, is_sorted = 0, -1, True
    for entry in range(len(tokens.items)):
        code, closes = codes[tokens.items[entry] >> 1], int(np.int64(tokens.items[entry] & 1))
        place = entry
        if code < highest:
            is_sorted &= entry - first < _SHORT_BASKET
            while entry - first < _SHORT_BASKET and place > first and items[np.uint64(place - 1)] > code:
                items[np.uint64(place)] = items[np.uint64(place - 1)]
                place -= 1
        items[np.uint64(place)], item_ends[basket] = code, entries + entry + 1
        # Where a basket closes, `first` moves on and `highest` becomes -1, with no branch to mispredict.
        first, highest = first + ((entry + 1 - first) & -closes), max(highest, code) | -closes
        basket += np.uint64(closes)
    return bool(is_sorted)
