"""BIDE's backward scan: whether one more item always fits inside a pattern's occurrences.

If so, the pattern with that item ends at the same entries, and goes on in the same ways with the same counts. Then
neither the pattern nor anything that it begins is closed. In `a b c d | a b c`, `b` fits inside every `a > c`, so
`a > c > d` needn't be counted: `a > b > c > d` has the same customers.

An insertion is a symbol, and the step that it would join or come just before.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Indexes, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.projection import extend, is_first_end


class Scan(NamedTuple):
    """One thread's pattern, and room to scan it."""

    symbols: Indexes
    """(longest history) The pattern."""
    spans: Int64s
    """(longest history, 2) The rows of the ends of the pattern as far as each symbol."""
    insertions: Int64s
    """(room, 2) Those not yet ruled out: the place of the step's last symbol, and the symbol."""
    marks: Int64s
    """(symbols + 1) The visit at which each symbol last fitted; then the current visit."""
    trial: Array
    """(1 + 2 * entries) `END` records, for the pattern with an insertion."""
    may_open: Bools
    """(items) Whether an item may be put before the first step."""
    bounded: bool
    limits_steps: bool


@lean_step
def is_absorbed(database: Database, ends: Array, last: Any, extensions: Array, scan: Scan) -> bool:
    """Whether the pattern, whose last symbol is `scan.symbols[last]`, can be skipped with all that it begins."""
    start, stop = scan.spans[last, 0], scan.spans[last, 1]
    size, row = _list_insertions(database, ends, start, last, scan), start + 1
    # One insertion is enough, so only the first is followed. An occurrence that it doesn't fit thins out the rest.
    while size and row < stop:
        # Without upper bounds, later steps follow from a history's first end. Other ends only lengthen the last step.
        whole = scan.bounded or is_first_end(database, ends, row)
        if _first_fits(database, ends, row, last, whole, scan):
            row += 1
        else:
            size, row = _keep_fitting(database, ends, row, last, whole, size, scan), start + 1
    if not size:
        return False
    is_between = (scan.insertions[0, 1] & 1 == 0) & (_step_start(scan.symbols, scan.insertions[0, 0]) > 0)
    return not (scan.limits_steps & is_between) or _reaches_no_further(database, ends, last, extensions, scan)


@lean_step
def drop_always_later(
    database: Database, ends: Array, item: Any, symbols: Indexes, extensions: Array, scan: Scan
) -> None:
    """Clear the count of each next step that only ever comes after a step with this item. There may be no upper bounds.

    The backward scan would find the same, but only once those steps' ends were written.
    """
    scan.marks[-1] += 1
    for row in range(len(ends)):
        if is_first_end(database, ends, row):
            entry, stop = np.int64(database.reach_starts[ends[row].entry]), np.int64(ends[row].span_stop)
            while entry < stop:
                scan.marks[2 * database.items[entry]] = scan.marks[-1]
                if database.items[entry] == item:
                    stop = min(stop, np.int64(database.reach_starts[entry]))
                entry += 1
    for symbol in symbols:
        if not symbol & 1 and scan.marks[symbol] != scan.marks[-1]:
            extensions[symbol].count = 0


@lean_step
def _first_fits(database: Database, ends: Array, row: Any, last: Any, whole: bool, scan: Scan) -> bool:
    """Whether `_keep_fitting` would keep the first insertion."""
    place, symbol, step_end = scan.insertions[0, 0], scan.insertions[0, 1], np.int64(last)
    if not (whole | ((place == last) & (symbol & 1 == 1))):
        return True
    while step_end > place:
        row, step_end = np.int64(ends[row].previous), _step_start(scan.symbols, step_end) - 1
    end, is_first_step = ends[row], _step_start(scan.symbols, place) == 0
    entry = np.int64(end.entry if place == last else database.basket_stops[end.entry]) - 1
    while entry >= end.earliest:
        if (
            database.items[entry] == symbol >> 1
            and _insertion(database, entry, end.entry, is_first_step, scan) == symbol
        ):
            return True
        entry -= 1
    return False


@lean_step
def _list_insertions(database: Database, ends: Array, row: Any, last: Any, scan: Scan) -> Any:
    """Those that fit one occurrence, latest first. Any past the room are left out, which only skips less."""
    size, place = 0, np.int64(last)
    while place >= 0:
        first, visit = _step_start(scan.symbols, place), scan.marks[-1] + 1
        scan.marks[-1] = visit
        for own in scan.symbols[first : place + 1]:
            scan.marks[own | 1] = visit
        end = ends[row]
        stop = np.int64(end.entry if place == last else database.basket_stops[end.entry])
        for entry in range(stop - 1, np.int64(end.earliest) - 1, -1):
            symbol = _insertion(database, entry, end.entry, first == 0, scan)
            if symbol >= 0 and scan.marks[symbol] != visit and size < len(scan.insertions):
                scan.marks[symbol], scan.insertions[size, 0], scan.insertions[size, 1] = visit, place, symbol
                size += 1
        row, place = np.int64(end.previous), first - 1
    return size


@lean_step
def _keep_fitting(
    database: Database, ends: Array, row: Any, last: Any, whole: bool, size: Any, scan: Scan
) -> Any:
    """Keep the insertions that fit this occurrence too. Unless `whole`, only those into the last step are tried."""
    kept, step_end, visit = 0, np.int64(last), np.int64(-1)
    for tried in range(size):
        place, symbol = scan.insertions[tried, 0], scan.insertions[tried, 1]
        while step_end > place:
            row, step_end, visit = (
                np.int64(ends[row].previous),
                _step_start(scan.symbols, step_end) - 1,
                np.int64(-1),
            )
        is_tried = whole | ((place == last) & (symbol & 1 == 1))
        if is_tried and visit < 0:
            visit = _mark_fitting(database, ends[row], place, last, whole, scan)
        scan.insertions[kept, 0], scan.insertions[kept, 1] = place, symbol
        kept += (scan.marks[symbol] == visit) | (not is_tried)
    return kept


@lean_step
def _mark_fitting(database: Database, end: Any, place: Any, last: Any, whole: bool, scan: Scan) -> Any:
    """Mark what can join one step of an occurrence or, if `whole`, come before it. Gives the mark."""
    scan.marks[-1] += 1
    visit, is_first_step = scan.marks[-1], _step_start(scan.symbols, place) == 0
    entry = np.int64(end.entry if place == last else database.basket_stops[end.entry]) - 1
    while entry >= end.earliest and (whole or database.basket_stops[entry] > end.entry):
        symbol = _insertion(database, entry, end.entry, is_first_step, scan)
        if symbol >= 0:
            scan.marks[symbol] = visit
        entry -= 1
    return visit


@lean_step
def _insertion(database: Database, entry: Any, step_entry: Any, is_first_step: bool, scan: Scan) -> Any:
    """The symbol by which the entry would join a step or come just before it; -1 if it can do neither."""
    item = np.int64(database.items[entry])
    if database.basket_stops[entry] > step_entry:
        return 2 * item + 1
    fits = database.reach_starts[entry] <= step_entry < database.reach_stops[entry]
    if is_first_step:
        fits &= scan.may_open[item] & (database.span_stops[entry] == database.span_stops[step_entry])
    return 2 * item if fits else -1


@lean_step
def _step_start(symbols: Indexes, place: Any) -> Any:
    while symbols[place] & 1:
        place -= 1
    return place


@lean_step
def _reaches_no_further(database: Database, ends: Array, last: Any, extensions: Array, scan: Scan) -> bool:
    """A step put between two others may bridge a gap that was too long, and so raise counts. Match it, to see."""
    first, half = _step_start(scan.symbols, scan.insertions[0, 0]), len(scan.trial) // 2
    source, start, stop = ends, scan.spans[first - 1, 0], scan.spans[first - 1, 1]
    for place in range(first - 1, last + 1):
        extension = extensions[scan.insertions[0, 1] if place < first else scan.symbols[place]]
        extension.cursor = target = 1 + half * (place & 1)
        extend(database, source, start, stop, extensions, scan.trial, True)
        source, start, stop = scan.trial, target, np.int64(extension.cursor)
        extension.cursor = 0
    own = ends[scan.spans[last, 0] : scan.spans[last, 1]]
    same = 0
    for row in range(len(own) if stop - start == len(own) else 0):
        same += scan.trial[start + row].span_stop == own[row].span_stop
    return same == len(own)
