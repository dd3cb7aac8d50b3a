"""Match a journey in all the permutations of one customer's history at once.

Bit p of a mask stands for permutation p, and bit 0 for the observed history.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Int32s, Int64s, Words
from seqmine.kernels.bits import ALL, NONE, bit
from seqmine.kernels.compiling import lean_step
from seqmine.matching.window_unions import WindowRanges, plan_ranges, union_over_window, window_ranges
from seqmine.sequences.constraints import is_past_span
from seqmine.sequences.model import GapTicks

STATISTICS = FORWARD, REVERSED, FIRST_FIXED, LAST_FIXED = 0, 1, 2, 3
"""What is matched: the journey, its reverse, and the journey with its first or last step fixed where observed."""

_LANE = 16
"""A longer journey's statistics share a word, with this many permutations each."""
_LANE_BITS = np.uint64(2**_LANE - 1)


class PermutationMasks(NamedTuple):
    """One customer in all permutations. A cell is one of their items, by its row, in one basket."""

    rows: Int32s
    """(item codes) That of the `ShuffleBuffers`."""
    present: Words
    """(cells + 1) The permutations in which the basket has the item."""
    follows: Words
    """(cells) The permutations in which the basket is in the current window after the item."""
    known: Bools
    """(rows) Whether `follows` is filled."""
    ends: Words
    """(baskets)"""
    ranges: WindowRanges


def permutation_masks(rows: Int32s, items: int, baskets: int, cells: int) -> PermutationMasks:
    present, follows = np.empty((2, cells + 1), np.uint64)
    return PermutationMasks(
        rows=rows,
        present=present,
        follows=follows,
        known=np.empty(items, np.bool_),
        ends=np.empty(baskets, np.uint64),
        ranges=window_ranges(baskets),
    )


@lean_step
def open_window(masks: PermutationMasks, rows: int, times: Int64s, gaps: GapTicks) -> None:
    plan_ranges(masks.ranges, times, gaps)
    masks.known[:rows] = False


@lean_step
def match_pair(masks: PermutationMasks, first: int, second: int, baskets: int) -> Any:
    """For each statistic, the permutations that match two items. Pairs share what follows each item."""
    first, second = masks.rows[np.uint32(first)], masks.rows[np.uint32(second)]
    for row in (first, second):
        if not masks.known[row]:
            masks.known[row] = True
            union_over_window(
                masks.ranges, masks.present[row * baskets :][:baskets], masks.follows[row * baskets :]
            )
    forward = reverse = first_fixed = last_fixed = NONE
    for basket in range(np.uint64(baskets)):
        one, other = np.uint64(first * baskets) + basket, np.uint64(second * baskets) + basket
        forward |= masks.follows[one] & masks.present[other]
        reverse |= masks.follows[other] & masks.present[one]
        first_fixed |= _as_observed(masks.follows[one]) & masks.present[other]
        last_fixed |= masks.follows[one] & _as_observed(masks.present[other])
    return forward, reverse, first_fixed, last_fixed


@lean_step
def match_journey(
    masks: PermutationMasks, steps: tuple[Int64s, Int32s], times: Int64s, gaps: GapTicks, permutations: int
) -> Any:
    """The same for any steps, given as starts and items. A span that binds is met by trying each start in turn."""
    spanned = len(steps[0]) > 3 and is_past_span(times, 0, len(times) - 1, gaps)
    forward = reverse = first_fixed = last_fixed = NONE
    stop = 0 if spanned else len(times)
    for start in range(len(times) if spanned else 1):
        if spanned:
            while stop < len(times) and not is_past_span(times, start, stop, gaps):
                stop += 1
            plan_ranges(masks.ranges, times[start:stop], gaps)
        for first in range(0, permutations, _LANE):
            shift = np.uint64(first)
            lanes = _match_lanes(masks, steps, len(times), (start, stop), shift)
            forward |= _out_of_lane(lanes, FORWARD) << shift
            reverse |= _out_of_lane(lanes, REVERSED) << shift
            first_fixed |= _out_of_lane(lanes, FIRST_FIXED) << shift
            last_fixed |= _out_of_lane(lanes, LAST_FIXED) << shift
    if spanned:
        plan_ranges(masks.ranges, times, gaps)
    return forward, reverse, first_fixed, last_fixed


@lean_step
def _match_lanes(
    masks: PermutationMasks, steps: tuple[Int64s, Int32s], baskets: int, part: tuple[int, int], shift: Any
) -> Any:
    """In this part of the baskets, and the permutations from `shift` on."""
    (starts, items), last, ends = steps, len(steps[0]) - 2, masks.ends[: part[1] - part[0]]
    ends[:] = ALL
    for position in range(last + 1):
        if position:
            union_over_window(masks.ranges, ends, ends)
        fixed = _lane(FIRST_FIXED) if position == 0 else _lane(LAST_FIXED) if position == last else NONE
        for step, shuffled, observed in (
            (position, ~_lane(REVERSED) ^ fixed, fixed),
            (last - position, _lane(REVERSED), NONE),
        ):
            for item in items[starts[step] : starts[step + 1]]:
                has = masks.present[masks.rows[np.uint32(item)] * baskets + part[0] :]
                for basket in range(len(ends)):
                    everywhere = (has[basket] >> shift & _LANE_BITS) * np.uint64(0x0001000100010001)
                    ends[basket] &= (everywhere | ~shuffled) & (_as_observed(has[basket]) | ~observed)
    matched = NONE
    for basket in range(len(ends)):
        matched |= ends[basket]
    return matched


@lean_step
def _lane(statistic: int) -> Any:
    return _LANE_BITS << np.uint64(_LANE * statistic)


@lean_step
def _out_of_lane(lanes: Any, statistic: int) -> Any:
    return lanes >> np.uint64(_LANE * statistic) & _LANE_BITS


@lean_step
def _as_observed(permutations: Any) -> Any:
    """The observed bit, copied to every permutation."""
    return -(permutations & bit(0))
