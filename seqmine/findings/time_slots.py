"""The period cut into slots, such as weeks, and each item's sales in them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import BatchedCustomers, CustomerBatch
from seqmine.findings.profile import DataProfile
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import DAY_SECONDS, UNBOUNDED, Sequences

_SLOTS = 52
_FEWEST_WEEKS, _MOST_WEEKS = 13, 260
_FIRST_MONDAY = 4 * DAY_SECONDS
_TABLES_IN_FITTING = 10


class TimeSlots(NamedTuple):
    """Time t lies in slot `(t - origin) // width`."""

    origin: int
    width: int
    total: int


def choose_slots(sequences: Sequences, profile: DataProfile) -> TimeSlots:
    """Weeks where the period has a fair number of them, and otherwise 52 equal slots."""
    (first, last), clock = sequences.period, sequences.clock
    week = 7 * DAY_SECONDS * clock.ticks_per_unit
    if clock.kind == "number" and profile.start_together:
        # Time counts from each customer's own start. To fit it would explain every journey away.
        origin, width = first, UNBOUNDED
    elif clock.kind == "timestamp" and last - first >= _FEWEST_WEEKS * week:
        origin = first - (first - _FIRST_MONDAY * clock.ticks_per_unit) % week
        width = week * ((last - first) // (week * _MOST_WEEKS) + 1)
    else:
        origin, width = first, (last - first) // _SLOTS + 1
    return TimeSlots(origin=origin, width=width, total=(last - origin) // width + 1)


def count_sales(batches: BatchedCustomers, slots: TimeSlots, item_rows: Int32s, rows: int) -> Floats:
    """(rows, slots) The purchases of the tested customers."""
    resources = batches.workers.resources
    size = rows * slots.total * 8 * (_TABLES_IN_FITTING + resources.threads)
    resources.require(size, "The calendar of sales", "Raise --findings-floor or --memory-limit.")
    return batches.sum(partial(_add_batch, slots, item_rows), (rows, slots.total))


@lean_kernel
def _add_batch(slots: TimeSlots, item_rows: Int32s, batch: CustomerBatch, sales: Floats) -> None:
    for customer in range(len(batch.tested)):
        for basket in range(batch.basket_starts[customer], batch.basket_starts[customer + 1]):
            slot = np.uint64((batch.times[basket] - slots.origin) // slots.width)
            for entry in range(batch.item_starts[basket], batch.item_starts[basket + 1]):
                row = item_rows[np.uint32(batch.items[np.uint64(entry)])]
                sales[np.uint32(row), slot] += batch.tested[customer]
