"""Match a journey's four forms in all of one customer's worlds at once: one bit is one world."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Int32s, Int64s, Words
from seqmine.kernels.bits import ALL, NONE, bit
from seqmine.kernels.compiling import lean_step
from seqmine.matching.window_unions import Reach, plan_reach, reach_for, spread
from seqmine.sequences.model import GapTicks

FORMS = PLAIN, REVERSED, FIRST_PINNED, LAST_PINNED = 0, 1, 2, 3
"""A pinned step stays in every world where it really was."""

_LANE = 16
"""A longer journey's forms share a word, with this many worlds each."""
_LANE_BITS = np.uint64(2**_LANE - 1)


class Sheet(NamedTuple):
    """Room for one customer in all worlds. A cell is one of their items, by its row, in one basket."""

    rows: Int32s
    """(item codes) That of the `Deck`."""
    present: Words
    """(cells + 1) The worlds in which the basket has the item."""
    follows: Words
    """(cells) The worlds in which the basket is in the current window after the item."""
    known: Bools
    """(rows) Whether `follows` is filled."""
    ends: Words
    """(baskets)"""
    reach: Reach


def sheet_for(rows: Int32s, items: int, baskets: int, cells: int) -> Sheet:
    present, follows = np.empty((2, cells + 1), np.uint64)
    return Sheet(
        rows, present, follows, np.empty(items, np.bool_), np.empty(baskets, np.uint64), reach_for(baskets)
    )


@lean_step
def open_window(sheet: Sheet, rows: int, times: Int64s, gaps: GapTicks) -> None:
    plan_reach(sheet.reach, times, gaps)
    sheet.known[:rows] = False


@lean_step
def match_pair(sheet: Sheet, first: int, second: int, baskets: int) -> Any:
    """The worlds in which the customer has each form of two items. Pairs share what follows each item."""
    first, second = sheet.rows[np.uint32(first)], sheet.rows[np.uint32(second)]
    for row in (first, second):
        if not sheet.known[row]:
            sheet.known[row] = True
            spread(sheet.reach, sheet.present[row * baskets :][:baskets], sheet.follows[row * baskets :])
    plain = reverse = first_pinned = last_pinned = NONE
    for basket in range(np.uint64(baskets)):
        one, other = np.uint64(first * baskets) + basket, np.uint64(second * baskets) + basket
        plain |= sheet.follows[one] & sheet.present[other]
        reverse |= sheet.follows[other] & sheet.present[one]
        first_pinned |= _pinned(sheet.follows[one]) & sheet.present[other]
        last_pinned |= sheet.follows[one] & _pinned(sheet.present[other])
    return plain, reverse, first_pinned, last_pinned


@lean_step
def match_journey(
    sheet: Sheet, steps: tuple[Int64s, Int32s], times: Int64s, gaps: GapTicks, worlds: int
) -> Any:
    """The same for any steps, given as starts and items. A span that binds is met by trying each start in turn."""
    spanned = len(steps[0]) > 3 and times[-1] - times[0] > gaps.max_span
    plain = reverse = first_pinned = last_pinned = NONE
    stop = 0 if spanned else len(times)
    for start in range(len(times) if spanned else 1):
        if spanned:
            while stop < len(times) and times[stop] - times[start] <= gaps.max_span:
                stop += 1
            plan_reach(sheet.reach, times[start:stop], gaps)
        for first_world in range(0, worlds, _LANE):
            shift = np.uint64(first_world)
            lanes = _match_lanes(sheet, steps, len(times), (start, stop), shift)
            plain |= _out_of_lane(lanes, PLAIN) << shift
            reverse |= _out_of_lane(lanes, REVERSED) << shift
            first_pinned |= _out_of_lane(lanes, FIRST_PINNED) << shift
            last_pinned |= _out_of_lane(lanes, LAST_PINNED) << shift
    if spanned:
        plan_reach(sheet.reach, times, gaps)
    return plain, reverse, first_pinned, last_pinned


@lean_step
def _match_lanes(
    sheet: Sheet, steps: tuple[Int64s, Int32s], baskets: int, part: tuple[int, int], shift: Any
) -> Any:
    """In this part of the baskets, and the worlds from `shift` on."""
    (starts, items), last, ends = steps, len(steps[0]) - 2, sheet.ends[: part[1] - part[0]]
    ends[:] = ALL
    for place in range(last + 1):
        if place:
            spread(sheet.reach, ends, ends)
        pinned = _lane(FIRST_PINNED) if place == 0 else _lane(LAST_PINNED) if place == last else NONE
        for step, shuffled, real in (
            (place, ~_lane(REVERSED) ^ pinned, pinned),
            (last - place, _lane(REVERSED), NONE),
        ):
            for item in items[starts[step] : starts[step + 1]]:
                has = sheet.present[sheet.rows[np.uint32(item)] * baskets + part[0] :]
                for basket in range(len(ends)):
                    everywhere = (has[basket] >> shift & _LANE_BITS) * np.uint64(0x0001000100010001)
                    ends[basket] &= (everywhere | ~shuffled) & (_pinned(has[basket]) | ~real)
    matched = NONE
    for basket in range(len(ends)):
        matched |= ends[basket]
    return matched


@lean_step
def _lane(form: int) -> Any:
    return _LANE_BITS << np.uint64(_LANE * form)


@lean_step
def _out_of_lane(lanes: Any, form: int) -> Any:
    return lanes >> np.uint64(_LANE * form) & _LANE_BITS


@lean_step
def _pinned(worlds: Any) -> Any:
    """Every world as the real one."""
    return -(worlds & bit(0))
