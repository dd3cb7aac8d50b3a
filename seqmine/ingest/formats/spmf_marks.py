"""Times and utilities in an SPMF file: `<13> 11[2] 12[5] -1`. They are first read as if they were items."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.values.text import matches
from seqmine.kernels.arrays import Floats, from_arrow, groups_of, letters_of, starts_of, to_arrow
from seqmine.sequences.model import Histories

_STAMP = r"^<(-?[0-9]{1,18})>$"
_UTILITY = r"^(.+)\[(-?[0-9]+(?:\.[0-9]+)?(?:[eE]-?[0-9]{1,2})?)\]$"


class Marked(NamedTuple):
    ids: pa.Array
    histories: Histories
    values: Floats | None
    stamps: int
    """How many of the tokens were times."""


def apply_marks(tokens: pa.Array, histories: Histories) -> Marked:
    """`histories` has the codes of `tokens` for items. Every basket needs a time, or none; and likewise utilities."""
    letters = letters_of(tokens)
    if not np.any((letters == ord("<")) | (letters == ord("["))):
        return Marked(tokens, histories, None, 0)
    is_stamp, has_utility = matches(tokens, "^<"), matches(tokens, _UTILITY)
    if (odd := is_stamp & ~matches(tokens, _STAMP)).any():
        raise InputError(
            f"the time {tokens[int(odd.argmax())].as_py()!r} is not a whole number such as <13>."
        )
    if has_utility.any() and (odd := ~is_stamp & ~has_utility).any():
        raise InputError(
            f"the item {tokens[int(odd.argmax())].as_py()!r} has no utility, though others have."
        )
    names = pc.replace_substring_regex(tokens, _UTILITY, r"\1")
    ids = pc.unique(names.filter(to_arrow(~is_stamp)))
    ids = ids.take(pc.sort_indices(ids))
    codes, numbers = np.zeros((2, len(tokens)), np.int64)
    utilities = np.zeros(len(tokens))
    codes[~is_stamp] = from_arrow(pc.index_in(names, value_set=ids).drop_null(), np.int32)
    numbers[is_stamp] = from_arrow(
        pc.utf8_trim(tokens.filter(to_arrow(is_stamp)), "<>").cast(pa.int64()), np.int64
    )
    written = pc.replace_substring_regex(tokens.filter(to_arrow(has_utility)), _UTILITY, r"\2")
    utilities[has_utility] = from_arrow(written.cast(pa.float64()), np.float64)

    baskets, owners = groups_of(histories.item_starts), groups_of(histories.basket_starts)
    stamped, times = is_stamp[histories.items], histories.times
    if stamped.any():
        stamps, sizes = np.bincount(baskets, stamped), np.diff(histories.item_starts)
        times = numbers[histories.items[stamped]]
        if len(odd_baskets := np.flatnonzero((stamps != 1) | (sizes == 1))):
            raise InputError(
                f"a basket of sequence {owners[odd_baskets[0]] + 1} lacks its one time, or has no item."
            )
    entries, baskets = histories.items[~stamped], baskets[~stamped]
    keys = np.stack([codes[entries], times[baskets], owners[baskets]])
    is_in_order = np.all((np.diff(times) > 0) | (np.diff(owners) > 0))
    order = (
        np.argsort(baskets * np.int64(len(ids)) + keys[0], kind="stable") if is_in_order else np.lexsort(keys)
    )
    items, times, customers = keys = keys[:, order]
    new_item, new_time, new_customer = np.diff(keys, prepend=keys[:, :1] - 1) != 0
    opens_basket = new_customer | new_time
    opens_entry = opens_basket | new_item
    marked = Histories(
        basket_starts=starts_of(np.bincount(customers[opens_basket])),
        item_starts=np.flatnonzero(np.append(opens_basket[opens_entry], True)),
        items=items[opens_entry].astype(np.int32),
        times=times[opens_basket],
        weights=histories.weights,
    )
    values = (
        np.add.reduceat(utilities[entries[order]], np.flatnonzero(opens_entry)) if has_utility.any() else None
    )
    return Marked(ids, marked, values, int(stamped.sum()))
