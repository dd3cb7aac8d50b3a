"""Bit and vector operations for kernels. LLVM turns them into whatever the processor has.

A set of litemsets is held in 64-bit words: litemset x is bit `x % 64` of word `x // 64`. `Lanes` are 64
one-byte counters in registers, so a few instructions count a customer for all 64 litemsets of a word.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from seqmine.kernels.compiling import lean_step

WORD = 64
LANE_LIMIT = 248
"""How many words `Lanes` can take: whole octets."""
BLOCK = 16
"""Elements that `fill_block` and the operations that copy take at a time."""
OCTET = 8
"""Elements that `add_bits` and `places_having` take at a time."""
NONE = np.uint64(0)
ALL = np.uint64(2**64 - 1)

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_LANES, _COUNTS = ir.VectorType(_BYTE, WORD), ir.VectorType(_INT32, WORD)
_NUMBERS, _OCTET = ir.VectorType(_INT32, BLOCK), ir.VectorType(_INT32, OCTET)
SURE_BITS = 56
"""A word read at any byte has this many bits from any bit of that byte on."""


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LANES))


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a kernel-callable function of one that emits LLVM code. An array arrives as its address."""

    def define(emit: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(arguments, values, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        typed = result(*arguments), generate
        by_arity = (
            lambda _: typed,
            lambda _, a: typed,
            lambda _, a, b: typed,
            lambda _, a, b, c: typed,
            lambda _, a, b, c, d: typed,
        )
        return intrinsic(by_arity[len(arguments)])

    return define


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def _repeated(builder: Any, value: Any, copies: int) -> Any:
    nothing = ir.Constant(ir.VectorType(value.type, copies), None)
    one = builder.insert_element(nothing, value, ir.Constant(_INT32, 0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT32, copies), None))


@_operation(types.int64, types.uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.Constant(ir.IntType(1), 0))


@_operation(types.int64, types.uint64)
def bit_count(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_operation(_lanes)
def no_lanes(builder: Any) -> Any:
    return ir.Constant(_LANES, None)


def _flags(builder: Any, word: Any) -> Any:
    """The word's bits as a vector. Without AVX-512, a plain cast would take them one at a time."""
    octets = builder.bitcast(word, ir.VectorType(_BYTE, 8))
    spread = builder.shuffle_vector(octets, octets, ir.Constant(_COUNTS, [lane // 8 for lane in range(WORD)]))
    own_bit = builder.and_(spread, ir.Constant(_LANES, [1 << lane % 8 for lane in range(WORD)]))
    return builder.icmp_unsigned("!=", own_bit, ir.Constant(_LANES, None))


@_operation(_lanes, _lanes, types.uint64[::1], types.uint32[::1])
def add_bits(builder: Any, lanes: Any, words: Any, indexes: Any) -> Any:
    """Count the set bits of the words at the first `OCTET` indexes. Lane `8 * i + j` counts bit `8 * j + i`.

    Four shifted copies of a word put each of its bits at the bottom of a 4-bit counter, and all fit one register.
    """
    copies = ir.VectorType(_INT64, 4)
    nibbles = copies(None)
    for at in map(_INT64, range(OCTET)):
        index = builder.zext(builder.load(builder.gep(indexes, [at])), _INT64)
        word = _repeated(builder, builder.load(builder.gep(words, [index])), 4)
        shifted = builder.lshr(word, copies([0, 1, 2, 3]))
        nibbles = builder.add(nibbles, builder.and_(shifted, copies([0x1111111111111111] * 4)))
    both = builder.shuffle_vector(nibbles, builder.lshr(nibbles, copies([4] * 4)), _OCTET(list(range(8))))
    return builder.add(lanes, builder.and_(builder.bitcast(both, _LANES), _LANES([15] * WORD)))


@_operation(types.void, types.int32[::1], types.uint64, types.int32)
def add_weight(builder: Any, counts: Any, word: Any, weight: Any) -> None:
    """Add the weight to `counts[i]` for each bit i that is set."""
    added = builder.select(
        _flags(builder, word), _repeated(builder, weight, WORD), ir.Constant(_COUNTS, None)
    )
    _store(builder, counts, builder.add(_load(builder, counts, _COUNTS), added))


@_operation(types.void, types.int32[::1], _lanes)
def add_lanes(builder: Any, counts: Any, lanes: Any) -> None:
    """Add the count of each bit i to `counts[i]`."""
    by_bit = builder.shuffle_vector(lanes, lanes, _COUNTS([i % 8 * 8 + i // 8 for i in range(WORD)]))
    _store(builder, counts, builder.add(_load(builder, counts, _COUNTS), builder.zext(by_bit, _COUNTS)))


@_operation(types.void, types.int32[::1])
def clear_counts(builder: Any, counts: Any) -> None:
    """Zero the first 64 counts."""
    _store(builder, counts, ir.Constant(_COUNTS, None))


@_operation(types.uint64, types.int32[::1], types.int32)
def at_least(builder: Any, counts: Any, floor: Any) -> Any:
    """Bit i says whether `counts[i]` reaches the floor."""
    reached = builder.icmp_signed(">=", _load(builder, counts, _COUNTS), _repeated(builder, floor, WORD))
    return builder.bitcast(reached, _INT64)


def _set_places(builder: Any, octet: Any) -> Any:
    """The places of the byte's set bits, in order and then padded, as a vector. They come from a table."""
    name = "set_places"
    if name not in builder.module.globals:
        rows = [sorted(range(OCTET), key=lambda place: ~byte >> place & 1) for byte in range(256)]
        table = ir.GlobalVariable(builder.module, ir.ArrayType(_BYTE, 256 * OCTET * 4), name)
        table.linkage, table.global_constant, table.align = "internal", True, 64
        table.initializer = table.value_type(bytearray(np.array(rows, np.uint32).tobytes()))
    first = builder.bitcast(builder.module.globals[name], _OCTET.as_pointer())
    return builder.load(builder.gep(first, [octet]))


@_operation(types.int64, types.uint32[::1], types.uint32, types.uint32, types.uint32[::1])
def places_having(builder: Any, masks: Any, place: Any, first: Any, places: Any) -> Any:
    """Of the first `OCTET` masks, numbered from `first`, list those that have bit `place`, and give how many.

    Both arrays must have `OCTET` elements. LLVM's own `compress` is several times slower without AVX-512.
    """
    shifted = builder.shl(
        _load(builder, masks, _OCTET), _repeated(builder, builder.sub(_INT32(31), place), OCTET)
    )
    flags = builder.zext(builder.bitcast(builder.icmp_signed("<", shifted, _OCTET(None)), _BYTE), _INT64)
    _store(builder, places, builder.add(_set_places(builder, flags), _repeated(builder, first, OCTET)))
    return builder.ctpop(flags)


@_operation(types.void, types.uint32[::1], types.uint32, types.uint32)
def fill_block(builder: Any, target: Any, first: Any, stride: Any) -> None:
    """Set the first `BLOCK` values, which the array must have, to `first`, `first + stride`, and so on."""
    steps = builder.mul(_repeated(builder, stride, BLOCK), ir.Constant(_NUMBERS, list(range(BLOCK))))
    _store(builder, target, builder.add(_repeated(builder, first, BLOCK), steps))


@_operation(types.void, types.uint8[::1], types.uint8[::1])
def copy_block(builder: Any, target: Any, source: Any) -> None:
    """Copy the first `BLOCK` bytes, which both arrays must have."""
    _store(builder, target, _load(builder, source, ir.VectorType(_BYTE, BLOCK)))


@_operation(types.void, types.uint32[::1], types.uint32[::1])
def copy_numbers(builder: Any, target: Any, source: Any) -> None:
    """Copy the first `BLOCK` values, which both arrays must have."""
    _store(builder, target, _load(builder, source, _NUMBERS))


@_operation(types.void, types.uint32[::1], types.uint16[::1])
def copy_widened(builder: Any, target: Any, source: Any) -> None:
    """The same, from 16 bits to 32."""
    _store(
        builder, target, builder.zext(_load(builder, source, ir.VectorType(ir.IntType(16), BLOCK)), _NUMBERS)
    )


def _read_word(builder: Any, address: Any, start: Any) -> Any:
    """The 8 bytes from byte `start` on, which the array must have. The first is the lowest."""
    return _load(builder, builder.gep(builder.bitcast(address, _BYTE.as_pointer()), [start]), _INT64)


read_word = _operation(types.uint64, types.uint8[::1], types.int64)(_read_word)
_read_across = _operation(types.uint64, types.uint64[::1], types.int64)(_read_word)


def _prefetch(builder: Any, values: Any, index: Any) -> None:
    """Start loading `values[index]` into the cache. Any index is safe."""
    address = builder.bitcast(builder.gep(values, [index]), _BYTE.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    for_reading, keep, as_data = (ir.Constant(_INT32, flag) for flag in (0, 3, 1))
    builder.call(
        builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, for_reading, keep, as_data]
    )


prefetch = _operation(types.void, types.uint32[::1], types.int64)(_prefetch)
prefetch_short = _operation(types.void, types.uint16[::1], types.int64)(_prefetch)


@lean_step
def bit(index: Any) -> Any:
    """The bit that stands for `index` in its word."""
    return np.uint64(1) << np.uint64(index & 63)


@lean_step
def below(index: Any) -> Any:
    """The bits under that of `index` in its word."""
    return bit(index) - np.uint64(1)


@lean_step
def bit_at(bitmap: Any, index: Any) -> Any:
    """0 or 1."""
    return bitmap[np.uint64(index) >> np.uint64(6)] >> np.uint64(index & 63) & np.uint64(1)


@lean_step
def without_lowest(word: Any) -> Any:
    return word & (word - np.uint64(1))


@lean_step
def next_set(bitmap: Any, start: Any) -> Any:
    """The first set bit from `start` on. There must be one, and a spare word after it."""
    # Reading across the word's end makes a second turn rare, and so well predicted.
    at = np.uint64(start)
    while True:
        ahead = _read_across(bitmap, at >> np.uint64(3)) >> (at & np.uint64(7))
        if ahead:
            return np.int64(at) + lowest_bit(ahead)
        at += np.uint64(SURE_BITS)


def words_for(bits: int) -> int:
    return -(-bits // WORD)
