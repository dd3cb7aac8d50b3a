"""Which patterns the user wants: the limits on their size, and the items that they must or must not have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqmine.errors import did_you_mean
from seqmine.kernels.arrays import Array, Bools, groups_of, starts_of
from seqmine.sequences.model import UNBOUNDED, Histories, Items
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings.base import flag
from seqmine.settings.mining import Filtering


@dataclass(frozen=True)
class Filters:
    """Each mask has a flag for every item."""

    min_length: int
    max_length: int
    max_items: int
    mined: Bools
    contains: tuple[Bools, ...]
    """One mask for each name given: a label may stand for several items."""
    starts_with: Bools | None
    ends_with: Bools | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, items: Items, settings: Filtering) -> Self:
        notes = []

        def mask(option: str, names: list[str]) -> Bools:
            flags = np.zeros(len(items), np.bool_)
            for name in names:
                codes = _codes(items, name)
                flags[codes] = True
                if not codes:
                    hint = did_you_mean(name, {*items.ids.to_pylist(), *items.names.to_pylist()})
                    notes.append(f"{flag(option)}: the data has no item {name!r}.{hint}")
            return flags

        included = mask("include", settings.include) if settings.include else True
        return cls(
            min_length=settings.min_length,
            max_length=settings.max_length or UNBOUNDED,
            max_items=settings.max_items or UNBOUNDED,
            mined=included & ~mask("exclude", settings.exclude),
            contains=tuple(
                mask("contains", [part]) for name in settings.contains for part in _parts(items, name)
            ),
            starts_with=mask("starts_with", settings.starts_with) if settings.starts_with else None,
            ends_with=mask("ends_with", settings.ends_with) if settings.ends_with else None,
            notes=tuple(notes),
        )

    @property
    def on_patterns(self) -> bool:
        return bool(self.contains) or self.starts_with is not None or self.ends_with is not None

    def passing(self, patterns: Array, holding: Callable[[Bools], Bools]) -> Bools:
        """Which patterns are long enough, and have the items that they must start with, end with and contain.

        `patterns` is (patterns, length), with a number for each step. `holding(mask)` says, by that number, which
        steps have any of the mask's items. A search stops at the upper limits and takes only `mined` items.
        """
        passes = np.full(len(patterns), patterns.shape[1] >= self.min_length)
        if self.starts_with is not None:
            passes &= holding(self.starts_with)[patterns[:, 0]]
        if self.ends_with is not None:
            passes &= holding(self.ends_with)[patterns[:, -1]]
        for items in self.contains:
            passes &= holding(items)[patterns].any(axis=1)
        return passes

    def passing_patterns(self, patterns: CodedPatterns) -> Bools:
        """`passing`, for patterns of any lengths."""
        lengths, steps = np.diff(patterns.basket_starts), groups_of(patterns.item_starts)

        def holding(mask: Bools) -> Bools:
            return np.bincount(steps[mask[patterns.items]], minlength=len(patterns.item_starts)) > 0

        passes = np.empty(len(lengths), np.bool_)
        for length in np.unique(lengths):
            rows = lengths == length
            passes[rows] = self.passing(patterns.basket_starts[:-1][rows, None] + np.arange(length), holding)
        return passes

    def is_within_limits(self, steps: Sequence[Sequence[int]]) -> bool:
        return len(steps) <= self.max_length and sum(map(len, steps)) <= self.max_items

    def passes(self, steps: Sequence[Sequence[int]]) -> bool:
        """Whether one pattern, given as the item codes of each step, passes every limit and filter."""

        def holding(mask: Bools) -> Bools:
            return np.array([mask[list(step)].any() for step in steps])

        is_mined = not holding(~self.mined).any()
        return (
            is_mined
            and self.is_within_limits(steps)
            and bool(self.passing(np.arange(len(steps))[None], holding)[0])
        )


def only_items(histories: Histories, wanted: Bools) -> Histories:
    """Baskets that are left empty stay, since they still lie between others."""
    if wanted.all():
        return histories
    kept = wanted[histories.items]
    return histories._replace(item_starts=starts_of(kept)[histories.item_starts], items=histories.items[kept])


def _parts(items: Items, name: str) -> list[str]:
    """`a,b` means two items, unless one has that very name."""
    parts = name.split(",")
    return parts if not items.find(name) and all(map(items.find, parts)) else [name]


def _codes(items: Items, name: str) -> list[int]:
    return [code for part in _parts(items, name) for code in items.find(part)]
