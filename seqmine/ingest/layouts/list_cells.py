"""Several items in one cell of text: `kettle, mug`, `{kettle,mug}`, `["kettle", "mug"]`."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table, is_list
from seqmine.ingest.values.text import NULL_WORDS, as_text, distinct, is_among, is_text, matches
from seqmine.kernels.arrays import Bools, letters_of, to_arrow, to_column, with_nulls

_SEPARATORS = {
    ",": ",",
    ";": ";",
    "|": "|",
    "\n": "newline",
    " + ": "+",
    " > ": ">",
    " / ": "/",
    " ": "space",
}
"""Those that are looked for, each with its spelling for `--split`."""
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_FLAT = rf"(?:{_QUOTED}|[^\[\]{{}}])*"
_LIST = rf"(?s)^<?[\[{{](?:{_FLAT}|(?:[\s,]*[\[{{]{_FLAT}[\]}}])+\s*)(?:[\]}}],?\s*[\[{{]{_FLAT})*[\]}}]>?$"
_UUID = r"^\{[0-9A-Fa-f-]{32,36}\}$"
_OBJECT = r"""\{\s*["'][^"']*["']\s*:"""
_TOKEN = re.compile(rf"(?:{_QUOTED})(?=\s*[,\]}})\s])|[\[\]{{}}]|[^\[\]{{}},\s][^\[\]{{}},]*", re.DOTALL)
_CELLS_LOOKED_AT = 20_000
_SOME_CELLS = 0.05
_LEAST_SHARE = 1 / 3
"""Of the later parts of cells, so many must begin some cell for the cells to be taken for lists."""
_FEWEST_LISTS, _FEWEST_SHARE = 4, 0.1
"""Fewer different cells than both this number and this share are bundles, like `Shampoo + Conditioner`."""
_CODE = r"[A-Za-z_-]*\d+"


def split_items(table: Table, split: str | None) -> Table:
    """The table with a row for each item of a cell. Cells that only may be lists are a question."""
    return table if split == "none" else replace(table, read=partial(_read, table, split))


def _read(table: Table, split: str | None, request: Request, log: ReadLog) -> Iterator[Batch]:
    are_lists = True if split else None
    for batch in table.read(request, log):
        if request.item is not None:
            items = batch.columns[request.item]
            if are_lists is None and len(cells := _texts(items[:_CELLS_LOOKED_AT])):
                name = table.columns[request.columns[request.item]]
                are_lists = _are_lists(
                    cells, name, is_split=batch.parts is not None and batch.parts.max() > 1
                )
            if are_lists:
                batch = batch.explode({request.item: as_lists(items, split)})
            if is_list(items := batch.columns[request.item]):  # Of a list of lists.
                batch = batch.explode({request.item: items})
        yield batch


def _are_lists(cells: pa.Array, name: str, is_split: bool) -> bool:
    """Some exports put brackets only around several items."""
    if matches(cells, rf"^\[\s*{_OBJECT}").any():
        raise InputError(
            f"cells of {name!r} are lists of JSON objects. Save the table as JSON Lines, in which each "
            "object is a row, or give --split none to keep each cell as one item."
        )
    if are_bracketed(cells) or np.mean(_is_bracketed(cells) & matches(cells, ",")) > _SOME_CELLS:
        return True
    if not is_split:
        _ask_if_lists(cells, name)
    return False


def are_bracketed(column: pa.Array) -> bool:
    """Whether nearly every cell is a list in brackets or braces. A few may be totals, headings or cut short."""
    cells = _texts(column)
    lists = int(np.count_nonzero(_is_bracketed(cells)))
    return lists > 0 and lists >= (1 - _SOME_CELLS) * len(cells) - (lists > 1)


def _is_bracketed(cells: pa.Array) -> Bools:
    found = matches(cells, r"^<?[\[{]")
    return matches(cells, _LIST) & ~matches(cells, f"{_UUID}|{_OBJECT}") if found.any() else found


def as_lists(column: pa.Array, split: str | None) -> pa.Array:
    """Each cell as a list, or as a list of lists if any is one. A cell that is no list is a list of one.

    >>> as_lists(pa.array(['["a, b", 7]', "[1 2]", "c"]), None).to_pylist()
    [['a, b', '7'], ['1', '2'], ['c']]
    >>> as_lists(pa.array(["<{a,b},{c}>"]), None).to_pylist()
    [[['a', 'b'], ['c']]]
    """
    if is_list(column):
        return column
    cells = as_text(column)
    if split and not are_bracketed(cells[:_CELLS_LOOKED_AT]):
        if split == " ":
            return pc.utf8_split_whitespace(cells)
        return (
            pc.split_pattern_regex(cells, rf"(?:\s*{re.escape(split)})+")
            if split != "\n"
            else pc.split_pattern(cells, split)
        )
    if (
        np.count_nonzero(matches(cells, r"^[\[{][^\[\]{}\"' ]*(?:, ?[^\[\]{}\"' ]+)*[\]}]$"))
        == len(cells) - cells.null_count
    ):
        return pc.split_pattern(pc.utf8_trim(cells, "[]{}"), ",")
    texts, rows = distinct(cells)
    lists = [_parse(text or "") for text in texts]
    kind = pa.list_(pa.string())
    if any(isinstance(element, list) for cell in lists for element in cell):
        lists = [[each if isinstance(each, list) else [each] for each in cell] for cell in lists]
        kind = pa.list_(kind)
    return to_column(lists, kind).take(to_arrow(rows))


def _parse(text: str) -> list[str | list[str]]:
    """A list as JSON, Python, NumPy, R or PostgreSQL writes it."""
    if not re.match(r"<?[\[{]", text):
        return [text] if text else []
    text = f"[{text[1:-1]}]" if text[0] + text[-1] == "<>" else text
    if text[-1] not in "]}" or re.search(r"\s\.\.\.[\s,]", text):
        raise InputError(
            f"the list {text[:40]!r} is cut short. Export it whole, or give --split none if it is a name."
        )
    outer: list[str | list[str]] = []
    inner: list[str] | None = None
    for token in _TOKEN.findall(text, 1, len(text))[:-1]:
        if token in "[{":
            outer.append(inner := [])
        elif token in "]}":
            inner = None
        else:
            (outer if inner is None else inner).extend(_items_of(token.strip()))
    return outer


def _items_of(token: str) -> list[str]:
    if re.fullmatch(_QUOTED, token, re.DOTALL):
        if "\\" in token:
            with suppress(ValueError, SyntaxError):
                return [
                    ast.literal_eval(token.replace("\\/", "/"))
                    .encode("utf-16", "surrogatepass")
                    .decode("utf-16")
                ]
        return [token[1:-1]]
    if token in ("None", "nan"):
        return [""]
    return token.split() if re.fullmatch(r"[-\d.\s]+", token) else [token]


def _texts(column: pa.Array) -> pa.Array:
    """The cells that aren't blank, or none if the column isn't text."""
    plain = column.dictionary if pa.types.is_dictionary(column.type) else column
    cells = as_text(column if is_text(plain) else pa.nulls(0))
    return with_nulls(cells, is_among(cells, NULL_WORDS)).drop_null()


def _ask_if_lists(cells: pa.Array, name: str) -> None:
    letters, cells = letters_of(cells).tobytes(), pc.unique(cells)
    for separator, spelling in _SEPARATORS.items():
        # Words that are apart by a space are a name. Codes may not be.
        if separator.encode() not in letters or (
            separator == " " and not matches(cells, f"^{_CODE}( +{_CODE})*$").all()
        ):
            continue
        parts = {
            text: [part.strip() for part in text.split(separator) if part.strip()]
            for text in cells.to_pylist()
        }
        lists = _lists_of_codes(parts) or _lists_of_names(parts)
        if len(set(lists)) >= min(_FEWEST_LISTS, _FEWEST_SHARE * len(parts)):
            raise InputError(
                f"cells of {name!r} such as {lists[0][:60]!r} may hold several items. "
                f"Give --split {quote(spelling)} if they do, or --split none."
            )


def _lists_of_codes(parts: dict[str, list[str]]) -> list[str]:
    """In a large catalogue no code need come twice. But all look alike, and some cells have more than others."""
    shapes = {re.sub(r"\d+", "0", part) for each in parts.values() for part in each}
    are_lists = len(shapes) == 1 and len(set(map(len, parts.values()))) > 1
    return [text for text, each in parts.items() if len(each) > 1] if are_lists else []


def _lists_of_names(parts: dict[str, list[str]]) -> list[str]:
    """In a list, what comes later in one cell comes first in another. In `pot, large` it does not."""
    firsts = {each[0] for each in parts.values() if each}
    later = [(text, part in firsts) for text, each in parts.items() for part in each[1:] if part != each[0]]
    alone_or_later = {part for each in parts.values() for part in each[len(each) > 1 :]}
    lists = [text for text, is_first in later if is_first]
    are_lists = len(lists) >= _LEAST_SHARE * len(later) and any(
        parts[text][0] in alone_or_later for text in lists
    )
    return lists if are_lists else []
