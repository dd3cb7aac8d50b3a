"""All the columns that cleaning reads: those of the options, and those that it finds unasked."""

import numpy as np
import pyarrow as pa

from seqmine.errors import MissingColumnError
from seqmine.ingest.column_checks import event_column
from seqmine.ingest.columns import (
    CLOCK,
    EVENT,
    NEEDED,
    OPTIONAL,
    choose_columns,
    holds_events,
    likeliest,
    matching,
    named_column,
    roles_named,
)
from seqmine.ingest.formats.table import (
    Request,
    Table,
    sample,
)
from seqmine.ingest.layouts.list_cells import split_items
from seqmine.ingest.statuses import status_columns
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.amounts import AmountReader
from seqmine.ingest.values.numbered_dates import PLAIN
from seqmine.ingest.values.text import (
    as_text,
    matches,
)
from seqmine.ingest.values.times import TimeReader
from seqmine.sequences.storage import ATTRIBUTE
from seqmine.settings import Parsing

EVENT_KINDS = "event kinds"
SIGN = "sign"
"""Amounts that nobody asked for, which tell returns where there are no quantities."""
AMOUNTS = ("quantity", "value", "price", "weight", "step")


def assign_roles(table: Table, settings: Parsing) -> tuple[Table, dict[str, int]]:
    """The table after `--split` and `--where`, and the place of the column in each role."""
    if table.if_unnamed and not roles_named(table.columns, settings):
        raise MissingColumnError(f"no column is plainly the customer, time or item. {table.if_unnamed}")
    chosen = choose_columns(table.columns, table.example, settings, table.minor)
    if "value" in chosen:
        chosen.pop("price", None)
    if settings.time and CLOCK in chosen and _breaks_ties(table, chosen, settings):
        chosen["step"] = chosen.pop(CLOCK)
    if "basket" not in chosen and (order := _order_column(table, chosen)) is not None:
        chosen["order"] = order
    table, filtering = split_items(table, settings.split), list[int]()
    if settings.where:
        from seqmine.ingest.where import filtered

        table, filtering = filtered(
            table, chosen["item"], chosen.get("basket", chosen.get("order")), settings
        )
    return table, chosen | _unasked_columns(table, chosen, settings, filtering)


def _breaks_ties(table: Table, chosen: dict[str, int], settings: Parsing) -> bool:
    """Whether the second column of `--time` orders rows of equal time, and is not their time of day."""
    first, second = sample(table, [chosen["time"], chosen[CLOCK]])
    if pa.types.is_temporal(second.type) or matches(as_text(second), ":").any():
        return False
    times = TimeReader(table.columns[chosen["time"]], settings.date_format, AmountReader(None, True))
    times.read(first, None, np.arange(len(first)), np.ones(len(first), np.bool_))
    is_named_so = likelihood(table.columns[chosen[CLOCK]], "step") > 0
    return is_named_so or (
        second.null_count < len(second) and (times.facts.has_clock or times.facts.kind == PLAIN)
    )


def _order_column(table: Table, chosen: dict[str, int]) -> int | None:
    """The events of one cart or order are a sequence, so a log has none. Shopify calls an order's number `Name`."""
    if holds_events(table.columns, chosen):
        return None
    orders = likeliest(table.columns, "order", [*chosen.values(), *_nested(table)])
    if table.columns[chosen["item"]].startswith("Lineitem "):
        orders = [
            place for place in matching(table.columns, "Name") if place not in chosen.values()
        ] or orders
    return max(orders, key=lambda place: likelihood(table.columns[place], "order"), default=None)


def _nested(table: Table) -> list[int]:
    return [place for place, cell in enumerate(table.example) if isinstance(cell, list | dict)]


def _unasked_columns(
    table: Table, chosen: dict[str, int], settings: Parsing, filtering: list[int]
) -> dict[str, int]:
    """The columns that are read besides those with an option of their own."""
    found = {
        f"{ATTRIBUTE}{name}": named_column(table.columns, name, "--attributes")
        for name in settings.attributes
        if matching(table.columns, name)
    }
    nested = _nested(table)
    if (events := event_column(table, chosen, settings)) is not None and events not in nested:
        found[EVENT_KINDS] = events
    if not chosen.keys() & {"quantity", "value", "price"} and tells_returns_by_sign(table, chosen, settings):
        taken = [*chosen.values(), *nested]
        amounts = likeliest(table.columns, "value", taken) or likeliest(table.columns, "price", taken)
        found |= {SIGN: amounts[0]} if amounts else {}
    return found | status_columns(table.columns, chosen | found, filtering + nested)


def tells_returns_by_sign(table: Table, chosen: dict[str, int], settings: Parsing) -> bool:
    """Whether a negative amount may be a return: in sales without quantities, unless `--quantity none` is given."""
    return "quantity" not in chosen and not settings.quantity and not holds_events(table.columns, chosen)


def is_unasked(role: str) -> bool:
    return role in ("order", "transition", EVENT_KINDS, SIGN) or role.startswith("status")


def shown_names(names: dict[str, str]) -> dict[str, str]:
    """The columns as the ledger has them, spelled so that the options take them."""
    shown = {
        role: name
        for role, name in names.items()
        if role in (*NEEDED, *OPTIONAL, CLOCK, "order") or role.startswith(ATTRIBUTE)
    }
    if EVENT in names:
        shown["item"] = f"{names[EVENT]}+{names['item']}"
    if "step" in names:
        shown["time"] += f"+{names['step']}"
    return shown


def request_for(chosen: dict[str, int]) -> Request:
    places = {role: place for place, role in enumerate(chosen)}
    needed = ("basket", "item") if "basket" in chosen else NEEDED
    return Request(
        columns=list(chosen.values()),
        least_fields=max(chosen[role] for role in needed) + 1,
        item=places["item"],
        amounts=tuple(places[role] for role in (*AMOUNTS, SIGN) if role in places),
        value=places.get("value", places.get("price")),
        ids=tuple(places[role] for role in ("customer", "item", "basket") if role in places),
    )
