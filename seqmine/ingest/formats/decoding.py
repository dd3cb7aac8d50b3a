"""Bytes to text."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple, TextIO

from charset_normalizer import from_bytes

from seqmine.errors import InputError
from seqmine.ingest.limits import LONGEST_LINE, long_line

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 20
_ACCENTED = re.compile(r"[^\x00-\x7f\ufeff\s]")
_LETTERS_SHOWN = 8


class TextFile(NamedTuple):
    path: Path
    encoding: str
    notes: tuple[str, ...] = ()

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Every kind of line end reads as a newline. A byte-order mark is skipped."""
        try:
            with self.path.open(encoding=self.encoding) as stream:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {error.object[max(error.start - 20, 0) : error.end + 20]!r}"
            raise InputError(
                f"it is not all {self.encoding} text{near}. Name its encoding with --encoding."
            ) from None


def text_file(path: Path, encoding: str | None) -> TextFile:
    if encoding:
        return TextFile(path, encoding)
    # Its scoring is made for prose, and takes a table's accents for noise. One byte gives it nothing to score.
    match = from_bytes(
        _sample(path),
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("it is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding.")
    if match.encoding == "utf_8":
        return TextFile(path, match.encoding)
    # Letters and no words: the note is published, and a word may be a customer's name.
    commonest = Counter(_ACCENTED.findall(str(match))).most_common(_LETTERS_SHOWN)
    letters = " ".join(sorted(letter for letter, _ in commonest))
    shown = f", which gives the characters {letters!r}" if letters else ""
    note = f"Text was read as {match.encoding}{shown}. If that is wrong, give --encoding."
    return TextFile(path, match.encoding, (note,))


def read_lines(stream: TextIO, size: int) -> str:
    """About `size` characters, up to the end of a line."""
    text, rest = stream.read(size), stream.readline(LONGEST_LINE)
    if len(rest) + len(text) - text.rfind("\n") > LONGEST_LINE:
        raise long_line()
    return text + rest


def _sample(path: Path) -> bytes:
    """The first lines that aren't plain ASCII, since a file may not fit in memory. UTF-16 needs an even length."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        block = next(filterfalse(bytes.isascii, blocks), b"")
    return block + b" " * (len(block) % 2)
