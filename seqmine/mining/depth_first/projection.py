"""Where a pattern's occurrences end, and where they end with one more symbol."""

from typing import Any

import numpy as np

from seqmine.kernels.arrays import Array
from seqmine.kernels.compiling import lean_step
from seqmine.mining.depth_first.database import Database

END = np.dtype([(name, np.uint32) for name in ("entry", "span_stop", "previous", "earliest")])
"""An `entry` at which a pattern can end. Of the occurrences that end there, the one with each step as late as it can
be has this `span_stop`, and its `previous` step ends at that row. Its last step could be no earlier than `earliest`."""
EXTENSION = np.dtype([(name, np.uint32) for name in ("count", "ends", "owner", "cursor")])
"""For a symbol: its customers and ends so far, the last history counted plus one, and the row for its next end."""


@lean_step
def is_first_end(database: Database, ends: Array, row: Any) -> bool:
    """Of its history."""
    return bool(row == 0 or database.owners[ends[row].entry] != database.owners[ends[row - 1].entry])


@lean_step
def next_step_range(database: Database, ends: Array, row: Any, stop: Any) -> Any:
    """The entries that may follow this end, and no later one: a later end never has an earlier start."""
    end = ends[row]
    last = min(database.reach_stops[end.entry], end.span_stop)
    if row + 1 < stop:
        last = min(last, database.reach_starts[ends[row + 1].entry])
    return np.uint64(database.reach_starts[end.entry]), np.uint64(last)


@lean_step
def count_extensions(
    database: Database, ends: Array, start: Any, stop: Any, extensions: Array, seen: Array
) -> Any:
    """Count each symbol after the ends `start:stop`, and list in `seen` those that occur. Gives how many do.

    In `a,b c | a c`, `a` ends at entries 0 and 3. Adding `b` has a count of 1, and a step `c` has 2.
    """
    size = np.uint64(0)
    for row in range(start, stop):
        entry = ends[row].entry
        owner, weight = database.owners[entry] + 1, database.weights[database.owners[entry]]
        in_basket = np.uint64(entry + 1), np.uint64(database.basket_stops[entry])
        for joins, (first, last) in ((1, in_basket), (0, next_step_range(database, ends, row, stop))):
            for at in range(first, last):
                symbol = np.uint64(2 * database.items[at] + joins)
                extension, seen[size] = extensions[symbol], symbol
                size += np.uint64(extension.ends == 0)
                extension.count += weight * (extension.owner != owner)
                extension.ends, extension.owner = extension.ends + 1, owner
    return size


@lean_step
def extend(
    database: Database, ends: Array, start: Any, stop: Any, extensions: Array, out: Array, bounded: bool
) -> None:
    """Write the ends of each symbol that has a cursor. The others have cursor 0, a row that is never read."""
    owner, earliest = np.int64(-1), np.uint32(0)
    for row in range(start, stop):
        end = ends[row]
        entry, span_stop, previous, before = end.entry, end.span_stop, end.previous, end.earliest
        if bounded or database.owners[entry] != owner:
            owner, earliest = np.int64(database.owners[entry]), database.reach_starts[entry]
        for at in range(np.uint64(entry + 1), np.uint64(database.basket_stops[entry])):
            _write(out, extensions[np.uint64(2 * database.items[at] + 1)], (at, span_stop, previous, before))
        first, last = next_step_range(database, ends, row, stop)
        for at in range(first, last):
            _write(out, extensions[np.uint64(2 * database.items[at])], (at, span_stop, row, earliest))


@lean_step
def _write(out: Array, extension: Any, fields: Any) -> None:
    end = out[extension.cursor]
    end.entry, end.span_stop, end.previous, end.earliest = fields
    extension.cursor += extension.cursor > 0
