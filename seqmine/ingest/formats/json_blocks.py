"""A JSON file cut into blocks of whole records, without parsing them.

This streams an array of any size and encoding, and keeps each record's line for messages. `json.load` does neither.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.formats.decoding import TextFile, read_lines
from seqmine.ingest.limits import LONGEST_LINE
from seqmine.kernels.arrays import Int64s, spans

_BLOCK_CHARACTERS = 1 << 22
_BETWEEN = b" \t\n\x1e,[]"
"""What may stand between the objects of a document."""


class JsonBlock(NamedTuple):
    text: bytes | bytearray
    """UTF-8, with only spaces between the records."""
    starts: Int64s
    stops: Int64s
    lines: Int64s
    """Where each record starts in the file, from 1."""
    is_document: bool
    """Whether a record is a pair of outermost braces, and not a line."""

    def records(self) -> Iterator[tuple[int, str]]:
        for line, start, stop in zip(self.lines.data, self.starts.data, self.stops.data, strict=True):
            yield line, self.text[start:stop].decode()


def json_blocks(file: TextFile) -> Iterator[JsonBlock]:
    with file.open() as stream:
        opening = stream.read(1000).lstrip()
    if opening.startswith("[") or opening.partition("\n")[0].strip() == "{":
        return _document_blocks(file, opening.startswith("["))
    return _line_blocks(file)


def broken_object(line: int) -> InputError:
    return InputError(f"what begins on line {line} is not a whole JSON object.")


def _line_blocks(file: TextFile) -> Iterator[JsonBlock]:
    with file.open() as stream:
        line = 1
        while text := read_lines(stream, _BLOCK_CHARACTERS).encode(errors="replace"):
            stops = np.append(_line_ends(text), len(text))
            starts = np.append(0, stops[:-1] + 1)
            filled = np.flatnonzero(starts < stops)
            yield JsonBlock(text, starts[filled], stops[filled], line + filled, False)
            line += len(stops) - 1


def _document_blocks(file: TextFile, is_array: bool) -> Iterator[JsonBlock]:
    """Objects laid out freely, in an array or one after another."""
    with file.open() as stream:
        rest, line = bytearray(), 1
        while more := stream.read(_BLOCK_CHARACTERS):
            text = rest + more.encode(errors="replace")
            bounds, line_ends = _outermost_objects(text), _line_ends(text)
            rest = text[bounds[-1] :]
            del text[bounds[-1] :]
            lines = line + np.searchsorted(line_ends, bounds)
            if (stray := _clear_gaps(text, bounds)) is not None:
                raise broken_object(line + int(np.searchsorted(line_ends, stray)))
            if text:
                yield JsonBlock(text, bounds[1::2], bounds[2::2], lines[1::2], True)
            line = int(lines[-1])
            if len(rest) > LONGEST_LINE:
                raise InputError(
                    f"the JSON object on line {_first_line(rest, line)} is not closed within {LONGEST_LINE:,} "
                    "bytes, which is the limit. If it wraps the list of records, save that list by itself."
                )
    if rest.strip(_BETWEEN):
        raise broken_object(_first_line(rest, line))
    if is_array and b"]" not in rest:
        raise InputError("its JSON array is never closed, so the file may be cut short.")


def _line_ends(text: bytes | bytearray) -> Int64s:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))


def _first_line(text: bytearray, line: int) -> int:
    """Of whatever follows the last whole object, which ends on `line`."""
    return line + text.count(b"\n") - text.lstrip(_BETWEEN).count(b"\n")


def _outermost_objects(text: bytearray) -> Int64s:
    """0, and then the start and stop of each whole object that lies within no other.

    >>> _outermost_objects(bytearray(b'[{"a": {"b": "}"}}, {}, {"c')).tolist()
    [0, 1, 18, 20, 22]
    """
    if b"\\" in text:
        text = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    letters = np.frombuffer(text, np.uint8)
    braces = np.flatnonzero((letters == ord("{")) | (letters == ord("}")))
    odd_quotes = np.bitwise_xor.reduceat((letters == ord('"')).view(np.uint8), np.append(0, braces))[:-1]
    braces = braces[np.bitwise_xor.accumulate(odd_quotes) == 0]
    closes = letters[braces] == ord("}")
    depths = np.cumsum(np.where(closes, -1, 1))
    is_bound = (depths + closes == 1) & (np.minimum.accumulate(depths) >= 0)
    bounds = (braces + closes)[is_bound]
    return np.append(0, bounds[: len(bounds) // 2 * 2])


def _clear_gaps(text: bytearray, bounds: Int64s) -> int | None:
    """Turn what is between the objects into spaces. Give the place of anything that doesn't belong there."""
    letters = np.frombuffer(text, np.uint8)
    gaps = spans(bounds[:-1:2], bounds[1::2])[1]
    strays = gaps[~np.isin(letters[gaps], list(_BETWEEN), kind="table")]
    letters[gaps] = ord(" ")
    return int(strays[0]) if len(strays) else None
