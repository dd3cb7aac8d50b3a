"""Whole histories, from earlier ones and the baskets that have been formed again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.baskets.grouping import ShardPlan
from seqmine.ingest.values.text import is_present
from seqmine.kernels.arrays import Array, Bools, Floats, Int32s, Int64s, from_arrow, starts_of
from seqmine.sequences.model import UNBOUNDED, Histories, Shard


class _Baskets(NamedTuple):
    """Of several customers, one after another."""

    times: Int64s
    sizes: Int64s
    items: Int32s
    amounts: dict[str, Floats]


def after_earlier_baskets(
    shards: Iterable[Shard], plan: ShardPlan, earlier_items: pa.Array, waiting: Iterator[Shard]
) -> Iterator[Shard]:
    """Each shard, with its customers' earlier baskets from before the first that it has itself.

    The shards list every customer, perhaps with no basket. `waiting` gives the earlier shards.
    """
    codes = from_arrow(pc.index_in(earlier_items, plan.items), np.int32)
    old = next(waiting, None)
    for shard in shards:
        counts, parts = np.zeros(len(shard.customer_ids), np.int64), []
        while old:
            parts.append(_earlier_baskets(old, shard, plan, codes, counts))
            if old.customer_ids[-1].as_py() > shard.customer_ids[-1].as_py():
                break
            old = next(waiting, None)
        yield _spliced(shard, plan, parts, counts)


def _earlier_baskets(old: Shard, shard: Shard, plan: ShardPlan, codes: Int32s, counts: Int64s) -> _Baskets:
    """Those that stay, of the customers that both have. Enters how many each has in `counts`."""
    found = pc.index_in(old.customer_ids, shard.customer_ids)
    first, places = int(is_present(found).argmax()), from_arrow(found.drop_null(), np.int64)
    before, now = old.histories, shard.histories
    starts = before.basket_starts[first : first + len(places) + 1]
    item_starts, times = before.item_starts[starts[0] : starts[-1] + 1], before.times[starts[0] : starts[-1]]
    since, has_baskets = np.full(len(counts), UNBOUNDED), np.diff(now.basket_starts) > 0
    since[has_baskets] = now.times[now.basket_starts[:-1][has_baskets]]
    stays, sizes = times < np.repeat(since[places], np.diff(starts)), np.diff(item_starts)
    counts[places] = np.diff(starts_of(stays)[starts - starts[0]])
    entries = slice(item_starts[0], item_starts[-1])
    entry_stays = slice(None) if stays.all() else np.repeat(stays, sizes)
    items = codes.take(before.items[entries][entry_stays])
    amounts = {
        name: np.zeros(len(items)) if (own := getattr(old, name)) is None else own[entries][entry_stays]
        for name in plan.amounts
    }
    return _Baskets(times=times[stays], sizes=sizes[stays], items=items, amounts=amounts)


def _spliced(shard: Shard, plan: ShardPlan, parts: list[_Baskets], counts: Int64s) -> Shard:
    now = shard.histories
    lengths = np.column_stack([counts, np.diff(now.basket_starts)])
    is_earlier = np.repeat(np.tile([True, False], len(counts)), lengths.ravel())
    sizes = _merged(is_earlier, [part.sizes for part in parts], np.diff(now.item_starts))
    entry_is_earlier = np.repeat(is_earlier, sizes)
    histories = Histories(
        basket_starts=starts_of(lengths.sum(axis=1)),
        item_starts=starts_of(sizes),
        items=_merged(entry_is_earlier, [part.items for part in parts], now.items),
        times=_merged(is_earlier, [part.times for part in parts], now.times),
        weights=now.weights,
    )
    amounts: dict[str, Any] = {
        name: _merged(entry_is_earlier, [part.amounts[name] for part in parts], getattr(shard, name))
        for name in plan.amounts
    }
    return replace(shard, histories=histories, **amounts)


def _merged(is_earlier: Bools, earlier: list[Array], later: Array) -> Array:
    merged = np.empty(len(is_earlier), later.dtype)
    merged[is_earlier] = earlier[0] if len(earlier) == 1 else np.concatenate([later[:0], *earlier])
    merged[~is_earlier] = later
    return merged
