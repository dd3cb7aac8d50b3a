"""What every generator gives: purchases in order, and their text in an SPMF file."""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Array, Bools, Int64s, begins_run, to_arrow, to_large_lists, to_texts


class Purchases(NamedTuple):
    """Distinct rows, sorted by customer, time and item."""

    customers: Int64s
    times: Int64s
    items: Int64s


class CustomerModel(Protocol):
    @property
    def item_names(self) -> list[str]:
        """The names of items 1, 2, ..., if they have any."""

    def draw(self, first: int, count: int, random: np.random.Generator) -> tuple[Purchases, pa.Table]:
        """`count` customers numbered from `first`, in numbers and as an export would show them."""


def draw_sizes(mean: float, count: int, random: np.random.Generator) -> Int64s:
    """Poisson, shifted so that none is zero and the mean holds."""
    return 1 + random.poisson(mean - 1, count)


def ordered_purchases(customers: Array, times: Array, items: Array) -> Purchases:
    """Sort rows of non-negative numbers, and drop repeats. The three ranges must fit 63 bits together."""
    first = int(customers.min())
    item_bits, time_bits = int(items.max()).bit_length(), int(times.max()).bit_length()
    keys = (((customers.astype(np.int64) - first) << time_bits | times) << item_bits) | items
    keys.sort()
    keys = keys[begins_run(keys)]
    baskets = keys >> item_bits
    return Purchases(
        (baskets >> time_bits) + first, baskets & ((1 << time_bits) - 1), keys & ((1 << item_bits) - 1)
    )


def spmf_lines(purchases: Purchases) -> bytes:
    """
    >>> spmf_lines(Purchases(np.array([1, 1, 1, 2]), np.array([0, 0, 5, 0]), np.array([3, 4, 3, 9])))
    b'3 4 -1 3 -1 -2\\n9 -1 -2\\n'
    """
    new_customer, new_basket = (
        begins_run(purchases.customers),
        begins_run(purchases.customers, purchases.times),
    )
    baskets = _join(to_arrow(purchases.items).cast(pa.large_string()), new_basket, " ")
    lines = _join(baskets, new_customer[new_basket], " -1 ")
    text = _join(lines, np.arange(len(lines)) == 0, " -1 -2\n")
    return bytes(text[0].as_buffer()) + b" -1 -2\n"


def _join(texts: pa.Array, begins_group: Bools, separator: str) -> pa.Array:
    starts = np.append(np.flatnonzero(begins_group), len(texts))
    return pc.binary_join(to_large_lists(starts, texts), to_texts([separator]).cast(texts.type)[0])
