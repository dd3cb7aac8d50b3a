"""When a customer last bought an item, and when it is due again."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, groups_of, starts_of
from seqmine.prediction.points import item_keys, labels_of, pair_keys
from seqmine.sequences.model import Histories

_LEAST_GAP = 1 / 56
"""In recent periods, so usually 12 hours. Purchases closer than this are one."""
_FEWEST_GAPS = 5
"""An item has a usual gap only if it was bought again this often."""


class DueDates(NamedTuple):
    """Each is (rows), in ticks. A masked time is unknown."""

    last_purchase: np.ma.MaskedArray
    due: np.ma.MaskedArray


def usual_gaps(histories: Histories, items: int, recent: int) -> Floats:
    """Each item's median time between one customer's purchases, in recent periods. NaN if it has none."""
    keys, _, gaps = _purchases(histories, item_keys(histories), slice(None), recent)
    codes = keys.astype(np.int32)[gaps > 0]
    medians = _medians(codes, gaps[gaps > 0], items)
    return np.where(np.bincount(codes, minlength=items) >= _FEWEST_GAPS, medians / recent, np.nan)


def due_dates(
    histories: Histories, customers: Int64s, items: Int32s, item_gaps: Floats, recent: int
) -> DueDates:
    """An item is due one median gap after its last purchase: the customer's own, or else that of `usual_gaps`."""
    wanted, places = np.unique(pair_keys(customers, items), return_inverse=True)
    keys = item_keys(histories)
    keys, times, gaps = _purchases(histories, keys, labels_of(wanted, keys >> 32, histories.items), recent)
    rows = np.searchsorted(wanted, keys)
    purchases = np.bincount(rows, minlength=len(wanted))
    last = np.append(0, times)[np.cumsum(purchases)][places]
    own = _medians(rows[gaps > 0], gaps[gaps > 0], len(wanted))[places]
    gap = np.where(np.isnan(own), item_gaps[items] * recent, own)
    never = purchases[places] == 0
    due = last + np.nan_to_num(gap).round().astype(np.int64)
    return DueDates(
        last_purchase=np.ma.array(last, mask=never), due=np.ma.array(due, mask=never | np.isnan(gap))
    )


def _purchases(
    histories: Histories, keys: Int64s, chosen: Array | slice, recent: int
) -> tuple[Int64s, Int64s, Int64s]:
    """The chosen entries' keys and times, by key and then by time, and the gap before each, or 0."""
    order = np.argsort(keys[chosen], kind="stable")
    keys, times = keys[chosen][order], histories.times[groups_of(histories.item_starts)[chosen][order]]
    gaps = np.diff(times, prepend=0)
    return keys, times, np.where((np.diff(keys, prepend=-1) == 0) & (gaps >= _LEAST_GAP * recent), gaps, 0)


def _medians(groups: Array, values: Int64s, count: int) -> Floats:
    """The lower median of each group, so that gaps of whole days give whole days. NaN for an empty group."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)
    medians: Floats = ordered[np.where(sizes > 0, starts_of(sizes)[:-1] + (sizes - 1) // 2, -1)]
    return medians
