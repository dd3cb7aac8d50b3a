"""SPMF sequence files: one customer a line, `-1` after each basket and `-2` last."""

import codecs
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
from seqmine.ingest.formats.spmf_tokens import PADDING, Names, Tokens, tokenize
from seqmine.ingest.formats.table import about
from seqmine.kernels.arrays import Int32s, from_arrow, starts_of, take_groups, to_arrow, to_texts
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Clock, Histories, Items, Ledger, Sequences, Shard

_READ_BYTES = 1 << 18
_LEAST_PIECE, _MOST_PIECE = 1 << 17, 1 << 24
_MEMORY_PER_BYTE = 8
_SHORT_BASKET = 256
_FIRST_NAMES = 1 << 14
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
    rows: int


def read_spmf(path: str | Path, resources: Resources) -> Sequences:
    """Customers are numbered from 1. `@ITEM=id=name` lines give labels; `@`, `#` and `%` lines are notes."""
    path = Path(path)
    pieces, labels = _split_file(path, resources)
    rows = sum(piece.rows for piece in pieces)
    if not rows:
        raise InputError(f"{path.name} holds no sequences.")
    try:
        names = pa.concat_arrays([piece.names for piece in pieces]).cast(pa.string()).dictionary_encode()
    except pa.ArrowInvalid:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    normal = pc.utf8_normalize(names.dictionary, "NFC")
    ranks = from_arrow(pc.rank(normal, tiebreaker="dense"), np.int32) - 1
    ids = normal.take(to_arrow(np.unique(ranks, return_index=True)[1]))
    if len(ids) < len(normal):
        raise InputError(f"{path.name} spells an accented item in two ways. Save it in Unicode form NFC.")
    histories = _join(pieces, ranks[from_arrow(names.indices, np.int32)], resources)
    customers = len(histories.weights)
    with about(path.name):
        ids, histories, values, stamps = apply_marks(ids, histories)
    return Sequences(
        parts=(Shard(histories, to_arrow(np.arange(1, customers + 1)).cast(pa.string()), values=values),),
        items=Items(ids, to_texts([labels.get(item, item) for item in ids.to_pylist()]) if labels else None),
        clock=Clock(),
        customers=customers,
        baskets=len(histories.times),
        period=(int(histories.times.min()), int(histories.times.max())),
        ledger=Ledger(
            read=rows - stamps, accepted=rows - stamps, columns={} if values is None else {"value": "utility"}
        ),
    )


def _split_file(path: Path, resources: Resources) -> tuple[list[_Piece], dict[str, str]]:
    text = _read_bytes(path, resources)
    size = len(text) + 1
    text += b"\n" + PADDING
    piece_bytes = min(max(size // resources.threads, _LEAST_PIECE), _MOST_PIECE)
    cuts = [len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0]
    while cuts[-1] < size:
        line_end = _LINE_END.search(text, cuts[-1] + piece_bytes, size)
        cuts.append(line_end.end() if line_end else size)
    named = _ITEM_NAME.findall(text) if b"@" in text else []
    labels = {item.decode(errors="replace"): name.decode(errors="replace") for item, name in named}
    return resources.map(lambda span: _split(path, text, *span), pairwise(cuts)), labels


def _read_bytes(path: Path, resources: Resources) -> bytearray:
    text, most = bytearray(), resources.free_memory() // _MEMORY_PER_BYTE
    try:
        with open_gzip_or_plain(path) as file:
            while block := file.read(_READ_BYTES):
                text += block
                if len(text) > most:
                    advice = "Raise --memory-limit, or give the data as a table, which is read in parts."
                    resources.require(len(text) * _MEMORY_PER_BYTE, f"Reading {path.name}", advice)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from None
    return text


def _split(path: Path, text: bytearray, start: int, stop: int) -> _Piece:
    if stop - start >= 2**31:
        raise InputError(f"{path.name} has a line of more than 2 GB.")
    piece = np.frombuffer(text, np.uint8)[start:]
    tokens = Tokens(*(np.empty((stop - start) // 2 + 2, np.uint32) for _ in Tokens._fields))
    outcome, room = spmf_tokens.FULL, _FIRST_NAMES
    while outcome == spmf_tokens.FULL:
        names = Names(
            slots=np.zeros(4 * room, np.uint32),
            heads=np.empty(room, np.uint64),
            starts=np.empty(room, np.uint32),
            lengths=np.empty(room, np.uint32),
            baskets=np.empty(room, np.int32),
        )
        outcome, at, known, rows, baskets, customers = tokenize(piece, stop - start, names, tokens)
        room *= 8
    if outcome != spmf_tokens.DONE:
        lines = _LINE_END.split(text[: start + at])
        after = _LINE_END.split(text[start + at : start + at + 20])[0]
        near = (lines[-1][-40:] + after).decode(errors="replace")
        raise InputError(
            f"{path.name}, line {len(lines)}, is not an SPMF sequence: {_PROBLEMS[outcome]} (at {near!r})."
        )
    bounds = np.stack(
        [names.starts[:known], names.starts[:known] + names.lengths[:known]], axis=1, dtype=np.int64
    )
    starts, letters = take_groups(bounds.ravel(), np.arange(0, 2 * known, 2))
    buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(piece[letters])]
    used = tokens._replace(
        item_ends=tokens.item_ends[: baskets + 1], basket_ends=tokens.basket_ends[: customers + 1]
    )
    return _Piece(pa.Array.from_buffers(pa.binary(), known, buffers), used, rows)


def _join(pieces: list[_Piece], codes: Int32s, resources: Resources) -> Histories:
    """`codes` has the final code of every name of every piece."""
    sizes = [
        (len(names), len(tokens.basket_ends) - 1, len(tokens.item_ends) - 1, tokens.item_ends[-1])
        for names, tokens, _ in pieces
    ]
    names, customers, baskets, entries = (
        starts_of(column).tolist() for column in np.array(sizes, np.int64).T
    )
    histories = Histories(
        basket_starts=np.zeros(customers[-1] + 1, np.int64),
        item_starts=np.zeros(baskets[-1] + 1, np.int64),
        items=np.empty(entries[-1], np.int32),
        times=np.empty(baskets[-1], np.int64),
        weights=np.ones(customers[-1], np.int64),
    )

    def fill(n: int) -> None:
        _fill(pieces[n].tokens, codes[names[n] :], histories, customers[n], baskets[n], entries[n])
        ends = pieces[n].tokens.item_ends
        for basket in np.flatnonzero(np.diff(ends) > _SHORT_BASKET):
            histories.items[entries[n] :][ends[basket] : ends[basket + 1]].sort()

    resources.map(fill, range(len(pieces)))
    return histories


@lean_kernel
def _fill(
    tokens: Tokens, codes: Int32s, histories: Histories, customers: int, baskets: int, entries: int
) -> None:
    """Put a piece after so many customers, baskets and entries, with each short basket sorted."""
    for customer in range(1, len(tokens.basket_ends)):
        histories.basket_starts[customers + customer] = baskets + tokens.basket_ends[customer]
    items, times, item_ends = (
        histories.items[entries:],
        histories.times[baskets:],
        histories.item_starts[baskets + 1 :],
    )
    for basket in range(len(tokens.item_ends) - 1):
        first, stop = tokens.item_ends[basket], tokens.item_ends[basket + 1]
        times[basket], item_ends[basket] = tokens.positions[basket], entries + stop
        for entry in range(first, stop):
            code = codes[tokens.items[entry]]
            if entry - first < _SHORT_BASKET:
                # Insertion by minimum and maximum has no branch to mispredict.
                for place in range(first, entry):
                    items[place], code = min(items[place], code), max(items[place], code)
            items[entry] = code
