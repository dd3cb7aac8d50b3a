"""Questions that only the rows can raise, about columns that were chosen by their names."""

import re
from collections import Counter
from dataclasses import dataclass, field
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.columns import NEEDED, either, likeliest, rivals
from seqmine.ingest.formats.table import ReadLog, Request, Table
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import NULL_WORDS, as_text, is_among, plain_name
from seqmine.settings import Parsing

_MISSING = (*NULL_WORDS, "NA", "N/A", "None", "nan", "NaN")
_BROWSING = re.compile(
    "(product|item|page|detail)*(view|click|impression|search|wishlist)(ed|s)?(item|product|page|detail|list)*"
    "|.*(add(ed)?to|remove(d)?from).*|productadded|(add)?cart|pv|fav"
)
_MOST_KINDS = 100
_FULL = 0.75
"""The share of its rows in which a column must be filled to be offered in place of a mostly blank one."""


def event_column(table: Table, chosen: dict[str, int], settings: Parsing) -> int | None:
    """A column of kinds of event, beside a product that was taken for the item unasked."""
    if settings.item or likelihood(table.columns[chosen["item"]], "activity"):
        return None
    return next(iter(likeliest(table.columns, "event", chosen.values())), None)


@dataclass
class EventCheck:
    """Viewing a product, putting it in the cart and buying it would look like three purchases."""

    event: str
    item: str
    has_amounts: bool
    kinds: dict[str, None] = field(default_factory=dict)

    def add(self, events: pa.Array) -> None:
        """Among amounts, or under a name like `type`, the kinds may be concerts or sales and returns."""
        if len(self.kinds) < _MOST_KINDS:
            self.kinds |= dict.fromkeys(pc.unique(as_text(events).drop_null())[:_MOST_KINDS].to_pylist())
        is_named_so = likelihood(self.event, "event") > 1
        if len(self.kinds) > 1 and (
            any(_BROWSING.fullmatch(plain_name(kind)) for kind in self.kinds)
            or (is_named_so and (not self.has_amounts or all(map(str.isdigit, self.kinds))))
        ):
            one, other, *_ = (repr(kind[:40]) for kind in self.kinds)
            raise InputError(
                f"{self.event!r} has several kinds of event, such as {one} and {other}, so the item could be "
                f"the event, the product or both. Give --item {quote(self.event)}, --item {quote(self.item)} "
                f"or --item {quote(f'{self.event}+{self.item}')}. To keep one kind of event, give --where."
            )


class BlankCheck:
    """A column that is blank in most rows loses them, where another that could have its role would not."""

    def __init__(self, table: Table, chosen: dict[str, int], settings: Parsing) -> None:
        self.table, self.chosen = table, chosen
        # The rows of a named order take its customer and time.
        roles = ("item",) if settings.basket_column else NEEDED
        taken = [chosen[role] for role in NEEDED]
        found = {role: rivals(table.columns, role, taken) for role in roles if not getattr(settings, role)}
        self.rivals = {role: places for role, places in found.items() if places}
        self.blanks, self.rows = Counter[str](), 0

    def add(self, rows: pa.Table) -> None:
        self.rows += len(rows)
        for role in self.rivals:
            name = "number" if role == "time" and "number" in rows.column_names else role
            is_absent = name not in rows.column_names
            self.blanks[role] += len(rows) if is_absent else sum(map(_count_blanks, rows[name].chunks))

    def mostly_blank(self) -> list[str]:
        return [role for role in self.rivals if 2 * self.blanks[role] > self.rows]

    def finish(self) -> None:
        for role in self.mostly_blank():
            if full := [place for place in self.rivals[role] if self._is_full(place)]:
                columns = self.table.columns
                raise InputError(
                    f"the {role} column could be {columns[self.chosen[role]]!r}, which is blank in "
                    f"{self.blanks[role] / self.rows:.0%} of the rows, or {either(columns, full)}. "
                    f"Choose with --{role}."
                )

    def _is_full(self, place: int) -> bool:
        rows = blanks = 0
        for batch in self.table.read(Request([place], 1, item=0), ReadLog()):
            (column,) = batch.columns
            is_plain = pa.types.is_temporal(column.type) or pa.types.is_nested(column.type)
            rows, blanks = rows + len(column), blanks + _count_blanks(column if is_plain else as_text(column))
        return rows - blanks > _FULL * rows


def _count_blanks(column: pa.Array) -> int:
    return int(column.null_count + np.count_nonzero(is_among(column, _MISSING)))
