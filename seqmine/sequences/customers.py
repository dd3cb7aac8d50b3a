"""Choosing some of the customers, and putting their histories together."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import Array, Bytes, Floats, Int64s, Words, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.kernels.random import INCREMENT, mix
from seqmine.sequences.model import Histories


def hash_ids(ids: pa.Array) -> Words:
    """A random word for each id, the same in every run."""
    ids = ids.cast(pa.large_string())
    (_, starts, letters), hashes = ids.buffers(), np.zeros(len(ids), np.uint64)
    _hash_texts(
        np.frombuffer(starts, np.int64, len(ids) + 1, 8 * ids.offset).copy(),
        np.frombuffer(letters or b"", np.uint8).copy(),
        hashes,
    )
    return hashes


def draw(seeds: Words, counters: Array | int) -> Words:
    """A random word for each seed and counter. Unlike a generator's, it stays the same when others come or go."""
    words = np.broadcast_to(counters, len(seeds)).astype(np.uint64)
    _draw(seeds, words)
    return words


def as_uniform(words: Words) -> Floats:
    """From 0 up to 1."""
    return (words >> np.uint64(11)) / 2.0**53


def take_customers(histories: Histories, customers: Array) -> Histories:
    return known_at(histories, customers, histories.basket_starts[customers + 1])


def known_at(histories: Histories, customers: Array, stops: Int64s) -> Histories:
    """These customers' histories, each cut before its `stops` basket. Some may be left with no basket."""
    firsts = histories.basket_starts[customers]
    basket_starts = starts_of(stops - firsts)
    taken = Histories(
        basket_starts=basket_starts,
        item_starts=np.zeros(basket_starts[-1] + 1, np.int64),
        items=np.empty((histories.item_starts[stops] - histories.item_starts[firsts]).sum(), np.int32),
        times=np.empty(basket_starts[-1], np.int64),
        weights=histories.weights[customers],
    )
    _copy_baskets(histories, firsts, taken)
    return taken


def join_histories(parts: Sequence[Histories]) -> Histories:
    return Histories(
        basket_starts=starts_of(np.concatenate([np.diff(part.basket_starts) for part in parts])),
        item_starts=starts_of(np.concatenate([np.diff(part.item_starts) for part in parts])),
        items=np.concatenate([part.items for part in parts]),
        times=np.concatenate([part.times for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
    )


@lean_kernel
def _hash_texts(starts: Int64s, letters: Bytes, hashes: Words) -> None:
    for text in range(len(hashes)):
        for at in range(starts[text], starts[text + 1]):
            hashes[text] = mix(hashes[text] + INCREMENT + np.uint64(letters[at]))


@lean_kernel
def _draw(seeds: Words, counters: Words) -> None:
    for index in range(len(seeds)):
        counters[index] = mix(seeds[index] + counters[index] * INCREMENT)


@lean_kernel
def _copy_baskets(histories: Histories, firsts: Int64s, taken: Histories) -> None:
    """Fill `taken`, whose `basket_starts` say how many baskets to copy from each of the `firsts` on."""
    for customer in range(len(firsts)):
        first, start, stop = (
            firsts[customer],
            taken.basket_starts[customer],
            taken.basket_starts[customer + 1],
        )
        source, target = histories.item_starts[first], taken.item_starts[start]
        for basket in range(stop - start):
            taken.times[start + basket] = histories.times[first + basket]
            taken.item_starts[start + basket + 1] = (
                histories.item_starts[first + basket + 1] - source + target
            )
        for entry in range(taken.item_starts[stop] - target):
            taken.items[np.uint64(target + entry)] = histories.items[np.uint64(source + entry)]
