"""A shard's rows, in any order, to its customers' baskets."""

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, from_arrow, starts_of
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.sequences.model import Histories


def sort_rows(
    batches: list[pa.RecordBatch], first: int, weights: Int64s, amounts: tuple[str, ...], resources: Resources
) -> tuple[Histories, Floats]:
    """And (amounts, entries) the sums. `number` counts from the `first` customer. Empties `batches`, to free them."""
    sizes = np.zeros(len(weights), np.int64)
    for batch in batches:
        _count_rows(from_arrow(batch["number"], np.int32), first, sizes)
    starts = starts_of(sizes)
    cursors, rows = starts[:-1].copy(), starts[-1]
    times, codes, sums = np.empty(rows, np.int64), np.empty(rows, np.int32), np.empty((len(amounts), rows))
    batches.reverse()
    while batches:
        batch = batches.pop()
        own = np.array([from_arrow(batch[name], np.float64) for name in amounts]).reshape(
            len(amounts), len(batch)
        )
        numbers, own_codes = (from_arrow(batch[name], np.int32) for name in ("number", "code"))
        _place_rows(
            numbers, from_arrow(batch["time"], np.int64), own_codes, own, first, cursors, times, codes, sums
        )
    resources.map_ranges(
        lambda low, high: _sort_customers(starts[low : high + 1], times, codes, sums), len(weights)
    )
    item_starts = np.empty(rows + 1, np.int64)
    baskets, entries = _merge_rows(starts, item_starts, times, codes, sums)

    def trimmed(values: Array, size: int) -> Array:
        return values[..., :size] if 8 * size > 7 * rows else values[..., :size].copy()

    histories = Histories(
        basket_starts=starts,
        item_starts=trimmed(item_starts, baskets + 1),
        items=trimmed(codes, entries),
        times=trimmed(times, baskets),
        weights=weights,
    )
    return histories, sums[:, :entries]


@lean_kernel
def _count_rows(numbers: Int32s, first: int, sizes: Int64s) -> None:
    for number in numbers:
        sizes[np.uint64(number - first)] += 1


@lean_kernel
def _place_rows(
    numbers: Int32s,
    own_times: Int64s,
    own_codes: Int32s,
    own_amounts: Floats,
    first: int,
    cursors: Int64s,
    times: Int64s,
    codes: Int32s,
    amounts: Floats,
) -> None:
    for row in range(len(numbers)):
        customer = np.uint64(numbers[row] - first)
        place = np.uint64(cursors[customer])
        times[place], codes[place], cursors[customer] = own_times[row], own_codes[row], cursors[customer] + 1
        for amount in range(len(amounts)):
            amounts[amount, place] = own_amounts[amount, row]


@lean_kernel
def _sort_customers(starts: Int64s, times: Int64s, codes: Int32s, amounts: Floats) -> None:
    """By time, and then each basket by item."""
    for customer in range(len(starts) - 1):
        start, stop = starts[customer], starts[customer + 1]
        for row in range(start + 1, stop):
            if times[row] < times[row - 1]:
                _sort(times, codes, amounts, start, stop)
                break
        is_sorted = True
        for row in range(start + 1, stop + 1):
            if row < stop and times[row] == times[start]:
                is_sorted &= codes[row - 1] <= codes[row]
                continue
            if not is_sorted:
                _sort(codes, times, amounts, start, row)
            start, is_sorted = row, True


@lean_step
def _sort(keys: Array, others: Array, amounts: Floats, start: int, stop: int) -> None:
    """Shellsort: it needs no memory, and compiles in a tenth of the time that numpy's sorts do."""
    gap = stop - start
    while gap > 1:
        gap = (3 * gap) >> 3 | 1
        for last in range(start + gap, stop):
            high, low = np.uint64(last), np.uint64(last - gap)
            while keys[high] < keys[low]:
                keys[low], keys[high] = keys[high], keys[low]
                others[low], others[high] = others[high], others[low]
                for amount in range(len(amounts)):
                    amounts[amount, low], amounts[amount, high] = amounts[amount, high], amounts[amount, low]
                if np.int64(low) < start + gap:
                    break
                high, low = low, low - np.uint64(gap)


@lean_kernel
def _merge_rows(
    starts: Int64s, item_starts: Int64s, times: Int64s, codes: Int32s, amounts: Floats
) -> tuple[int, int]:
    """In place, rows become baskets and entries, and `starts` comes to count baskets. Returns how many there are."""
    baskets = entries = row = 0
    for customer in range(len(starts) - 1):
        stop, starts[customer] = starts[customer + 1], baskets
        while row < stop:
            time, code, end = times[row], codes[row], row + 1
            while end < stop and times[end] == time and codes[end] == code:
                end += 1
            if baskets == starts[customer] or times[baskets - 1] != time:
                times[baskets], item_starts[baskets], baskets = time, entries, baskets + 1
            for amount in range(len(amounts)):
                # Amounts are sorted, so that their sum doesn't depend on the order of the rows.
                _sort(amounts[amount], codes, amounts[:0], row, end)
                total = amounts[amount, row]
                for other in range(row + 1, end):
                    total += amounts[amount, other]
                amounts[amount, entries] = total
            codes[entries], entries, row = code, entries + 1, end
    starts[-1], item_starts[baskets] = baskets, entries
    return baskets, entries
