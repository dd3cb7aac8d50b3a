"""Integer-coded sequences: what mining, analysis and prediction all read."""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.kernels.arrays import Array, Bools, Floats, Int32s, Int64s, to_arrow, to_lists, to_texts
from seqmine.progress import with_progress
from seqmine.settings import Gaps
from seqmine.settings.values import parse_duration

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS = 1_000_000
DAY_SECONDS = 86_400
UNBOUNDED = 2**62
"""A gap or span, in ticks, that rules nothing out. Compare it with differences of times."""
FEWEST_SHOWN = 5
"""A report is passed on, and what fewer customers did may identify them. Only the user may set a lower threshold."""


class Histories(NamedTuple):
    """Customers' baskets in time order. All arrays are writable and contiguous.

    As read, no basket is empty. Leaving items out may empty one, which stays where `--max-skip` must count it.
    """

    basket_starts: Int64s
    """(customers + 1) Customer c has baskets `basket_starts[c]` up to `basket_starts[c + 1]`."""
    item_starts: Int64s
    """(baskets + 1) Basket b holds `items[item_starts[b]:item_starts[b + 1]]`."""
    items: Int32s
    """(entries) Item codes, strictly ascending within a basket."""
    times: Int64s
    """(baskets) Ticks of the `Clock`, strictly ascending within a customer."""
    weights: Int64s
    """(customers) How many customers each stands for: 1 without `--weight`."""


class Returns(NamedTuple):
    """What each customer brought back, in time order."""

    starts: Int64s
    """(customers + 1) Customer c has returns `starts[c]` up to `starts[c + 1]`."""
    times: Int64s
    """(returns) Ticks of the `Clock`."""
    items: Int32s
    """(returns) Item codes, or -1 for an item that was never sold."""

    def of_customers(self, start: int, stop: int) -> "Returns":
        starts = self.starts[start : stop + 1]
        own = slice(starts[0], starts[-1])
        return Returns(starts=starts - starts[0], times=self.times[own], items=self.items[own])


@dataclass(frozen=True)
class Shard:
    """Some of the customers, each whole, in memory."""

    histories: Histories
    customer_ids: pa.Array
    """(customers) Text."""
    segments: Int32s | None = None
    """(customers) Indexes into `Sequences.segments`."""
    values: Floats | None = None
    """(entries) What was spent on each item of each basket, net of returns. An unknown amount is -0.0, which
    adds nothing to a sum and is told apart by `known_values`."""
    refunds: Floats | None = None
    """(entries) What later returns took off `values`. None without values or without returns."""
    returns: Returns | None = None
    """None if the data has none."""
    attributes: pa.Table | None = None
    """(customers) A text column for each of `Sequences.attributes`, null where it is unknown."""

    def known_values(self) -> Floats | None:
        """`values` with NaN for those that are unknown, or None if none is."""
        if self.values is None or not (is_unknown := (self.values == 0) & np.signbit(self.values)).any():
            return None
        return np.where(is_unknown, np.nan, self.values)

    def load(self) -> "Shard":
        return self


class ShardSource(Protocol):
    """A shard, or a small picklable handle on a stored one."""

    def load(self) -> Shard: ...


class GapTicks(NamedTuple):
    """Inclusive bounds on a pattern's occurrence. Times are in ticks."""

    min_gap: int = 0
    max_gap: int = UNBOUNDED
    max_span: int = UNBOUNDED
    max_skip: int = UNBOUNDED
    """The most baskets between two consecutive steps."""

    @property
    def limits_steps(self) -> bool:
        """Whether consecutive steps must be near each other, so that `a > b > c` no longer implies `a > c`."""
        return min(self.max_gap, self.max_skip) < UNBOUNDED

    @property
    def is_bounded(self) -> bool:
        """Whether a step can come too late, so that a prefix's earliest occurrence may not be its best."""
        return self.limits_steps or self.max_span < UNBOUNDED


@dataclass(frozen=True)
class Clock:
    """What a tick means."""

    kind: Literal["timestamp", "number"] = "number"
    ticks_per_unit: int = 1
    """Ticks in a second for timestamps, which count from 1970 in UTC; ticks in 1 for numbers."""
    timezone: str = "UTC"
    """The zone in which to show a timestamp."""

    def ticks(self, duration: str, option: str, *, round_up: bool = False) -> int:
        """A duration as the user typed it for `option`, in ticks."""
        amount, has_unit = parse_duration(duration)
        if self.kind == "timestamp" and not has_unit and amount:
            raise InputError(f"{option} {duration} needs a unit, since times are dates: {duration}d, say.")
        if self.kind == "number" and has_unit:
            raise InputError(f"{option} {duration} must be a plain number, since times are numbers.")
        return min((math.ceil if round_up else math.floor)(amount * self.ticks_per_unit), UNBOUNDED)

    def to_arrow(self, ticks: Int64s) -> pa.Array:
        """Times as a result table shows them: timestamps in the zone, or plain numbers."""
        if self.kind == "number":
            return to_arrow(ticks if self.ticks_per_unit == 1 else ticks / self.ticks_per_unit)
        return to_arrow(ticks * (MICROSECONDS // self.ticks_per_unit)).view(pa.timestamp("us", self.timezone))

    def to_datetime(self, tick: int) -> datetime:
        """A timestamp's tick, in the zone."""
        elapsed = timedelta(microseconds=int(tick) * MICROSECONDS // self.ticks_per_unit)
        return (EPOCH + elapsed).astimezone(ZoneInfo(self.timezone))

    def gaps(self, settings: Gaps) -> GapTicks:
        return GapTicks(
            self.ticks(settings.min_gap, "--min-gap", round_up=True) if settings.min_gap else 0,
            self.ticks(settings.max_gap, "--max-gap") if settings.max_gap else UNBOUNDED,
            self.ticks(settings.max_span, "--max-span") if settings.max_span else UNBOUNDED,
            UNBOUNDED if settings.max_skip is None else settings.max_skip,
        )


@dataclass(frozen=True)
class Items:
    """The items, by code. Codes follow the ids' order by code point, so sorted codes are sorted ids."""

    ids: pa.Array
    """(items) Text, of type `pa.string()`."""
    labels: pa.Array | None = None
    """(items) Display names, without nulls."""
    ancestors: Int32s = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """(pairs, 2) An item, and a value of a catalogue level above that always accompanies it."""
    other_labels: pa.Array | None = None
    """(items) Lists of the other names that each item has in the input."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> pa.Array:
        """What to show for each item."""
        return self.ids if self.labels is None else self.labels

    def find(self, name: str) -> list[int]:
        """The code of the item with this id, or else the codes of those with this label, now or formerly."""
        return self._codes_by_name.get(unicodedata.normalize("NFC", name.strip()), [])

    def extended(self, ids: pa.Array, names: pa.Array) -> "Items":
        """With more items after the last, so that every code stays. The ids are then no longer in order."""
        labels, others = self.labels, self.other_labels
        if labels is not None:
            labels = pa.concat_arrays([labels, names.cast(labels.type)])
        if others is not None:
            none = to_lists(np.zeros(len(ids) + 1, np.int64), to_texts([]))
            others = pa.concat_arrays([others, none.cast(others.type)])
        return Items(pa.concat_arrays([self.ids, ids]), labels, self.ancestors, others)

    def are_related(self, firsts: Array, seconds: Array) -> Bools:
        """For pairs of codes, whether either is a catalogue value that always accompanies the other."""
        related = np.concatenate([self.ancestors, self.ancestors[:, ::-1]]).astype(np.int64)
        return np.isin(firsts.astype(np.int64) * len(self) + seconds, related @ [len(self), 1])

    @cached_property
    def _codes_by_name(self) -> dict[str, list[int]]:
        codes: dict[str, list[int]] = {}
        for code, label in enumerate(self.names.to_pylist()):
            codes.setdefault(label, []).append(code)
        others: dict[str, list[int]] = {}
        for code, labels in enumerate([] if self.other_labels is None else self.other_labels.to_pylist()):
            for label in labels:
                others.setdefault(label, []).append(code)
        return others | codes | {item: [code] for code, item in enumerate(self.ids.to_pylist())}


@dataclass(frozen=True)
class Ledger:
    """What became of the input: `read` = `accepted` + all that was set aside."""

    read: int
    accepted: int
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows by reason."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that each option named or found."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, fit for a shared report: no customer ids, no absolute paths."""
    no_partner: Mapping[str, int] = field(default_factory=dict)
    """For each joined table, the rows that found no partner in it and were not set aside for that."""

    def summary(self) -> dict[str, Any]:
        """All but the notes, as values that JSON can hold."""
        return {
            "read": self.read,
            "accepted": self.accepted,
            "set_aside": dict(self.set_aside),
            "columns": dict(self.columns),
        } | ({"no_partner": dict(self.no_partner)} if self.no_partner else {})


@dataclass(frozen=True)
class Sequences:
    """Every customer's history. Small data is one shard; no result may depend on how it is split."""

    parts: tuple[ShardSource, ...]
    items: Items
    clock: Clock
    customers: int
    """The sum of the weights: what a support divides by."""
    baskets: int
    period: tuple[int, int]
    """The first and last basket's time, in ticks."""
    ledger: Ledger
    segments: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    """The names of the columns that describe each customer."""
    id_type: pa.DataType | None = None
    """The type of the customer ids in the caller's frame, if they are numbers."""

    def sizes(self) -> dict[str, int]:
        """As every summary gives them."""
        return {"customers": self.customers, "baskets": self.baskets, "items": len(self.items)}

    def callers_ids(self, ids: pa.Array) -> pa.Array:
        """Customer ids for a result, so that it merges back onto the caller's frame."""
        try:
            return ids if self.id_type is None else ids.cast(self.id_type)
        except pa.ArrowInvalid:
            raise InputError("The table's customer ids are numbers, and one that was given is not.") from None

    def shards(self) -> Iterator[Shard]:
        """Load one shard at a time."""
        return with_progress((part.load() for part in self.parts), len(self.parts))
