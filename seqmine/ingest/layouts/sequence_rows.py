"""One sequence a row: a cell that lists a customer's items, or their baskets, in order."""

from functools import partial
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError, MissingColumnError
from seqmine.ingest.columns import likeliest, matching, time_columns
from seqmine.ingest.formats.table import Table, is_list, list_elements, sample
from seqmine.ingest.headerless import is_data
from seqmine.ingest.layouts.list_cells import are_bracketed, as_lists
from seqmine.ingest.layouts.unfolding import POSITION, Unfolding, unfolded
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import as_text, cast_if_possible, is_text, matches, numbers_of
from seqmine.kernels.arrays import Int64s, from_arrow, to_arrow, with_nulls
from seqmine.settings import Parsing

_MOST_SEARCHED = 100
_ARROWS = ("->", "→", ">")


def sequence_rows(table: Table, settings: Parsing) -> Table | None:
    """Time is the place in the list, unless another column lists the times."""
    columns = table.columns
    if settings.split == "none":
        return None
    places = matching(columns, settings.item) if settings.item else _likeliest_lists(table, settings)
    times = matching(columns, settings.time) if settings.time else time_columns(columns, places)
    if len(places) != 1 or (settings.time not in (None, POSITION) and not times):
        return None
    (place,), name = places, columns[places[0]]
    is_named_so = likelihood(name, "sequence") > 0
    if times and not is_named_so and all(_is_single(table, time) for time in times):
        return None
    others = [
        other
        for name in (settings.value, settings.price, settings.quantity)
        if name
        for other in matching(columns, name)
    ]
    cells, *beside = sample(table, [place, *times, *others])
    listed = {
        other: column
        for other, column in zip([*times, *others], beside, strict=True)
        if is_list(column) or are_bracketed(column)
    }
    has_time = any(time not in listed for time in times)
    split = settings.split or (None if has_time or not is_named_so else _arrow(cells))
    if not (is_list(cells) or are_bracketed(cells) or split):
        if is_named_so and not times and len(cells):
            raise InputError(
                f"if each cell of {name!r} is a sequence, say what stands between its items with --split."
            )
        return None
    is_nested = is_list(as_lists(cells, split).flatten())
    if has_time and (settings.time or not (is_named_so or is_nested)):
        return None
    if not (is_named_so or is_nested or listed or settings.item or likelihood(name, "steps")):
        raise MissingColumnError(
            f"{name!r} holds lists, and no column is plainly the time. If each list is a basket, name the time "
            f"with --time. If each is a customer's whole sequence, give --item {quote(name)}."
        )
    timed = [
        time for time in times if time in listed and (settings.time or _ascends(as_lists(listed[time], None)))
    ]
    parallel = list(dict.fromkeys([*timed[:1], *(other for other in others if other in listed)]))
    names = [name, *(columns[other] for other in parallel)]
    unfolding = Unfolding(
        [place, *parallel], [*names, POSITION], partial(_unfold, names, split), is_history=True
    )
    defaults = (
        {"item": name, "time": columns[timed[0]]}
        if timed
        else {"item": name, "time": POSITION, "date_format": "number"}
    )
    return unfolded(table, unfolding, settings, defaults | {"split": "none"})


def _likeliest_lists(table: Table, settings: Parsing) -> list[int]:
    """By name. In a table with neither items nor times, which would be refused, the first column of lists."""
    columns = table.columns
    items = likeliest(columns, "item")
    if items and likelihood(columns[items[0]], "item") > 1:
        return items
    if named := likeliest(columns, "sequence") or likeliest(columns, "steps"):
        return named
    if (
        items
        or settings.time
        or time_columns(columns, ())
        or is_data(columns)
        or len(columns) > _MOST_SEARCHED
    ):
        return items
    cells = sample(table, list(range(len(columns))))
    return [place for place, column in enumerate(cells) if is_list(column) or are_bracketed(column)][:1]


def _is_single(table: Table, place: int) -> bool:
    """Whether the example shows the column to hold no lists, which spares an ordinary file a sample."""
    cell = table.example[place] if place < len(table.example) else None
    return not hasattr(cell, "__len__") or (isinstance(cell, str) and not cell.startswith(("[", "{")))


def _arrow(cells: pa.Array) -> str | None:
    texts = as_text(cells if is_text(cells) or pa.types.is_dictionary(cells.type) else pa.nulls(0))
    return next((arrow for arrow in _ARROWS if matches(texts, arrow).any()), None)


def _ascends(lists: pa.Array) -> bool:
    """Times do. Lengths of time, which have the same names, do not."""
    times = lists.flatten()
    if is_text(times):
        times = cast_if_possible(as_text(times), pa.float64())
    if not (pa.types.is_integer(times.type) or pa.types.is_floating(times.type)):
        return True
    rows = from_arrow(pc.list_parent_indices(lists), np.int64)
    return not np.any((np.diff(numbers_of(times, np.float64)) < 0) & (np.diff(rows) == 0))


def _unfold(
    names: list[str], split: str | None, cells: list[pa.Array], lines: Int64s
) -> tuple[Int64s, list[pa.Array]]:
    if not split and not is_list(cells[0]):  # A total or a note is no sequence of one item.
        is_stray = ~matches(as_text(cells[0]), r"^<?[\[{]")
        cells = [with_nulls(as_text(column), is_stray) for column in cells]
    lists = [as_lists(column, split) for column in cells]
    lengths = [numbers_of(each.value_lengths(), np.int64) for each in lists]
    for name, own in zip(names[1:], lengths[1:], strict=True):
        if len(uneven := np.flatnonzero(own != lengths[0])):
            raise InputError(
                f"in row {lines[uneven[0]]}, {names[0]!r} and {name!r} are lists of different lengths."
            )
    rows, places, _ = list_elements(lists[0])
    columns = [each.flatten().take(places) for each in lists]
    columns.append(to_arrow(np.arange(len(rows)) - np.searchsorted(rows, rows) + 1))
    if is_list(baskets := columns[0]):
        steps, places, _ = list_elements(baskets)
        rows, columns = (
            rows[steps],
            [baskets.flatten().take(places), *(each.take(to_arrow(steps)) for each in columns[1:])],
        )
    return rows, [as_text(columns[0]) if is_text(columns[0]) else columns[0], *columns[1:]]
