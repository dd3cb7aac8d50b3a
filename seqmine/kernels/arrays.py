"""Array types, and the few operations on ragged arrays that every part needs.

A ragged array is a flat array and its `starts`: group `g` is `flat[starts[g]:starts[g + 1]]`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Indexes = NDArray[np.uint32]
"""Unsigned, so that kernels index with them without testing for a negative."""
Shorts = NDArray[np.uint16]
Words = NDArray[np.uint64]

PATTERN = pa.list_(pa.list_(pa.string()))
"""The Arrow type of a pattern: baskets of item ids."""
_POOLED_BYTES = range(1 << 17, 1 << 26)


def allocate(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`, but arrays of middling size come from Arrow's pool, which reuses memory and has huge pages.

    That spares page faults, and holds more memory. Where a virtual machine's host takes free pages back, a fresh
    huge page costs more than the faults do, so level-wise mining gains nothing by it.
    """
    size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, pa.allocate_buffer(size) if size in _POOLED_BYTES else None)


def starts_of(lengths: Array) -> Int64s:
    """The starts of groups with these lengths, and the end of the last.

    >>> starts_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def groups_of(starts: Int64s) -> Int32s:
    """The group of each flat element.

    >>> groups_of(np.array([0, 2, 2, 5])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def begins_run(*columns: Array) -> Bools:
    """Whether each row differs from the row before. There must be at least one.

    >>> begins_run(np.array([1, 1, 1, 2]), np.array([0, 0, 5, 5])).tolist()
    [True, False, True, True]
    """
    return np.append(True, np.logical_or.reduce([column[1:] != column[:-1] for column in columns]))


def spans(firsts: Array, stops: Array) -> tuple[Int64s, Int64s]:
    """Ranges as one ragged array.

    >>> [part.tolist() for part in spans(np.array([5, 1]), np.array([7, 2]))]
    [[0, 2, 3], [5, 6, 1]]
    """
    lengths = stops - firsts
    starts = starts_of(lengths)
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


def take_groups(starts: Int64s, groups: Array) -> tuple[Int64s, Int64s]:
    """The starts of a ragged array of just these groups, and where its elements are in the old one."""
    return spans(starts[:-1][groups], starts[1:][groups])


def transpose(
    groups: Array, members: Array, count: int, parts: int = 1, run: Callable[..., Iterable[object]] = map
) -> tuple[Int64s, Array]:
    """From (group, member) pairs in order of group: each of `count` members' groups, as a ragged array.

    The pairs are taken in `parts`, through `run`, which may be a `map` on threads.

    >>> [part.tolist() for part in transpose(np.array([7, 7, 9]), np.array([0, 2, 0]), 3)]
    [[0, 2, 2, 3], [7, 9, 7]]
    """
    from seqmine.kernels.counting_sort import count_keys, place_values

    keys, values = (
        np.array_split(np.ascontiguousarray(each, np.uint32), parts) for each in (members, groups)
    )
    counts, placed = np.zeros((parts, count), np.int64), np.empty(len(members), np.uint32)
    list(run(lambda part: count_keys(keys[part], counts[part]), range(parts)))
    starts = starts_of(counts.sum(axis=0))
    cursors = starts[:-1] + np.cumsum(counts, axis=0) - counts
    list(run(lambda part: place_values(keys[part], values[part], cursors[part], placed), range(parts)))
    return starts, placed if groups.dtype == np.uint32 else placed.view(np.int32)


def to_arrow(values: Array) -> pa.Array:
    """Numbers or flags as Arrow, without the copy or the import of pandas that `pa.array` brings."""
    if values.dtype == np.bool_:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def to_texts(values: Sequence[str]) -> pa.Array:
    """Text as Arrow, without the import of pandas that `pa.array` brings."""
    encoded = [value.encode() for value in values]
    starts = starts_of(np.array([len(value) for value in encoded], np.int64)).astype(np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(starts), pa.py_buffer(b"".join(encoded)))


def to_lists(starts: Array, members: pa.Array) -> pa.Array:
    """A ragged array as an Arrow list for each group."""
    return pa.ListArray.from_arrays(to_arrow(starts).cast(pa.int32()), members)


def to_large_lists(starts: Int64s, members: Array | pa.Array) -> pa.Array:
    """The same for any number of members, which may be plain numbers."""
    flat = to_arrow(members) if isinstance(members, np.ndarray) else members
    return pa.LargeListArray.from_arrays(to_arrow(starts), flat)


def masked(values: Array, valid: Bools) -> pa.Array:
    """Numbers as Arrow, null where they are not valid.

    >>> masked(np.array([4, 5]), np.array([False, True])).to_pylist()
    [None, 5]
    """
    array = to_arrow(values)
    if valid.all():
        return array
    bitmap = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [bitmap, array.buffers()[1]])


def with_nulls(column: pa.Array, missing: Bools) -> pa.Array:
    """
    >>> with_nulls(to_texts(["a", "b"]), np.array([True, False])).to_pylist()
    [None, 'b']
    """
    import pyarrow.compute as pc

    return pc.if_else(to_arrow(missing), pa.nulls(1, column.type)[0], column) if missing.any() else column


def to_column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Numbers, flags, text or lists of them, without nulls, as Arrow. This too spares the import of pandas.

    >>> to_column([["a", "b"], []], pa.list_(pa.string())).to_pylist()
    [['a', 'b'], []]
    """
    if pa.types.is_list(kind):
        starts = starts_of(np.array([len(value) for value in values], np.int64))
        return to_lists(starts, to_column([member for value in values for member in value], kind.value_type))
    if pa.types.is_string(kind):
        return to_texts(values)
    return to_arrow(np.array(values, np.float64 if pa.types.is_floating(kind) else np.int64)).cast(kind)


def from_arrow(column: pa.Array | pa.ChunkedArray, dtype: type[np.generic]) -> Array:
    """Numbers or flags, without nulls, as a writable array: numba compiles anew for read-only ones."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    parts = [np.from_dlpack(chunk) for chunk in chunks if len(chunk)]
    return np.concatenate(parts, dtype=dtype, casting="unsafe") if parts else np.empty(0, dtype)


def as_bytes(starts: Int64s, flat: Int32s) -> pa.Array:
    """Each group as one string of bytes, which Arrow can hash and sort."""
    buffers = [None, pa.py_buffer(starts * 4), pa.py_buffer(np.ascontiguousarray(flat, np.int32))]
    return pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)


def letters_of(texts: pa.Array) -> Bytes:
    """The UTF-8 of an array of `pa.string()`, end to end and not copied."""
    if not len(texts):
        return np.empty(0, np.uint8)
    _, starts, letters = texts.buffers()
    first, stop = np.frombuffer(starts, np.int32, texts.offset + len(texts) + 1)[[texts.offset, -1]]
    return np.frombuffer(letters or b"", np.uint8)[first:stop]
