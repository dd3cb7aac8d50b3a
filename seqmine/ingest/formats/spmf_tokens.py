"""Splitting the lines of an SPMF file into items, baskets and customers, and numbering the items."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bytes, Indexes, Int32s, Words
from seqmine.kernels.bits import NONE, lowest_bit, read_word
from seqmine.kernels.compiling import lean_kernel, lean_step

PADDING = b"\n" * 9
"""Follows the text, so that its last line ends and a word can be read anywhere in it."""
DONE, FULL, NO_END, AFTER_END, NEGATIVE = range(5)

_NEWLINE, _RETURN, _SPACE, _MINUS, _ONE, _TWO, _HASH, _PERCENT, _AT = b"\n\r -12#%@"
_TOTAL_UTILITY = np.uint64(int.from_bytes(b"SUtility", "little"))
_BASKET_END = np.uint32(int.from_bytes(b" -1 ", "little"))
_EACH_BYTE = np.uint64(0x0101010101010101)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Names(NamedTuple):
    """The distinct items, numbered as they are met, in a hash table with linear probing."""

    slots: Indexes
    """A name's number plus one, or 0. Four times as long as the arrays below, and a power of two."""
    heads: Words
    """The first 8 bytes."""
    starts: Indexes
    lengths: Indexes
    """Where in the text it first stands."""
    baskets: Int32s
    """The last basket that held it."""


class Tally(NamedTuple):
    outcome: int
    stopped_at: int
    names: int
    repeats: int
    """Items that their basket had already."""
    items: int
    baskets: int
    customers: int
    notes: int


class Tokens(NamedTuple):
    items: Indexes
    """Twice the number of each name, without repeats in a basket. The last of a basket has 1 more."""
    positions: Indexes
    """Of each basket on its line, from 1."""
    basket_ends: Indexes
    """Of each customer."""


@lean_kernel
def tokenize(
    text: Bytes, stop: int, names: Names, out: Tokens
) -> tuple[int, int, int, int, int, int, int, int]:
    """Gives the fields of a `Tally`."""
    at = known = repeats = items = baskets = customers = notes = position = earlier_baskets = 0
    begun = ended = False
    outcome = DONE
    while at < stop and outcome == DONE:
        first = text[np.uint64(at)]
        if first <= _SPACE:
            if first == _NEWLINE or first == _RETURN:  # noqa: SIM109 - a tuple compiles slowly
                outcome = NO_END if begun and not ended else DONE
                begun = ended = False
                position = 0
            at += outcome == DONE
        elif ended:
            if read_word(text, at) != _TOTAL_UTILITY:
                outcome = AFTER_END
            while outcome == DONE and text[at] > _SPACE:
                at += 1
        elif first == _MINUS:
            digit, after = text[np.uint64(at + 1)], text[np.uint64(at + 2)]
            outcome = DONE if _ONE <= digit <= _TWO and after <= _SPACE else NEGATIVE
            begun, ended = True, digit == _TWO
            position += 1
            if items and not out.items[np.uint64(items - 1)] & 1:
                out.items[np.uint64(items - 1)] |= 1
                out.positions[np.uint64(baskets)] = position
                baskets += 1
            if ended and baskets > earlier_baskets:
                out.basket_ends[np.uint64(customers)] = earlier_baskets = baskets
                customers += 1
            at += 2 + (after == _SPACE)
        elif not begun and (first == _HASH or first == _PERCENT or first == _AT):  # noqa: SIM109
            notes += 1
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += 1
        else:
            begun = True
            # This loop takes a run of items, and the -1 after each, without a branch on where baskets end.
            while True:
                name, length = _number(text, at, names, known)
                if name == known:
                    known += 1
                    if known == len(names.heads):
                        return FULL, at, known, repeats, items, baskets, customers, notes
                at += length
                following = np.uint32(read_word(text, at))
                if names.baskets[name] == baskets:
                    repeats += 1
                    break
                closes = int(following == _BASKET_END)
                names.baskets[name], out.items[np.uint64(items)] = baskets, 2 * name + closes
                out.positions[np.uint64(baskets)] = position + 1
                items, baskets, position = items + 1, baskets + closes, position + closes
                if np.uint8(following) != _SPACE:
                    break
                at += 1 + 3 * closes
                if text[np.uint64(at)] <= _MINUS:
                    break
    return outcome, at, known, repeats, items, baskets, customers, notes


@lean_step
def _letters(text: Bytes, at: Any) -> tuple[Any, Any]:
    """Up to 8 bytes of a token as a word, and how many. Finding its end without a loop spares a mispredicted branch."""
    word = read_word(text, at)
    blanks = (word - _EACH_BYTE * np.uint64(_SPACE + 1)) & ~word & _EACH_BYTE << np.uint64(7)
    return word & (((blanks & (NONE - blanks)) >> np.uint64(7)) - np.uint64(1)), lowest_bit(blanks) >> 3


@lean_step
def _number(text: Bytes, at: Any, names: Names, known: Any) -> tuple[Any, Any]:
    """The number of the token that starts here, which is `known` if it is new, and its length."""
    head, length = _letters(text, at)
    mixed, more = head * _MIXER, length
    while more == 8:
        word, more = _letters(text, at + length)
        mixed = (mixed ^ mixed >> np.uint64(32) ^ word) * _MIXER
        length += more
    slot, last = (mixed ^ mixed >> np.uint64(32)) * _MIXER >> np.uint64(32), np.uint64(len(names.slots) - 1)
    while names.slots[slot & last]:
        name = np.uint32(names.slots[slot & last] - 1)
        if names.heads[name] == head and (length < 8 or _same(text, at, length, names, name)):
            return name, length
        slot += np.uint64(1)
    names.slots[slot & last] = known + 1
    names.heads[known], names.starts[known], names.lengths[known], names.baskets[known] = head, at, length, -1
    return np.uint32(known), length


@lean_step
def _same(text: Bytes, at: Any, length: Any, names: Names, name: Any) -> bool:
    same, offset = names.lengths[name] == length, 8
    while same and offset < length:
        same = _letters(text, at + offset)[0] == _letters(text, names.starts[name] + offset)[0]
        offset += 8
    return bool(same)
