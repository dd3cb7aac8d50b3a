"""Columns that say whether a row happened: a payment's status, and an activity's lifecycle."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.columns import likeliest
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import as_text, distinct, is_present, masked, plain_name
from seqmine.kernels.arrays import Bools, from_arrow, to_arrow

FAILED = "failed or cancelled"
_FAILURE = re.compile(
    "(wc|payment|order|card)?"
    "(fail(ed.*|ure)?|declined.*|denied|rejected|unsuccessful|void(ed)?|cancell?ed.*|storniert|fehlgeschlagen)"
)
_TRANSITIONS = (
    "completed?|end(ed)?|finish(ed)?",
    "start(ed)?|begin",
    "schedule",
    "assign",
    "resume",
    "suspend",
    "reassign",
)
"""Those of the XES standard that come in pairs with others. Of a case's activity, the first that it has counts."""


def status_columns(columns: list[str], chosen: dict[str, int], filtered: Collection[int]) -> dict[str, int]:
    """Those that have no other role, by the roles "transition" and "status N".

    In an event log, a failure is an event like any other. A status that `--where` names is the user's to judge.
    """
    taken = list(chosen.values())
    is_log = likelihood(columns[chosen["item"]], "activity") > 0
    lifecycles = [
        place
        for place in likeliest(columns, "lifecycle", taken)
        if is_log or likelihood(columns[place], "lifecycle") > 1
    ]
    found = {"transition": lifecycles[0]} if lifecycles else {}
    is_sales = any(likeliest(columns, role) for role in ("item", "value", "price", "quantity", "order"))
    statuses = [
        place
        for place, name in enumerate(columns)
        if likelihood(name, "status") and place not in (*taken, *filtered)
    ]
    return found | {f"status {place}": place for place in statuses if is_sales and not is_log}


def have_failed(statuses: pa.Array, orders: pa.Array | None) -> Bools:
    """Some exports give an order's status on its first line alone."""
    statuses = as_text(statuses)
    words, rows = distinct(statuses)
    failed = np.array([_FAILURE.fullmatch(plain_name(word or "")) is not None for word in words], np.bool_)[
        rows
    ]
    if orders is not None and statuses.null_count and failed.any():
        of_failed = pc.is_in(orders, orders.filter(to_arrow(failed)), skip_nulls=True)
        failed |= from_arrow(of_failed, np.bool_) & ~is_present(statuses)
    return failed


def transition_ranks(transitions: pa.Array) -> pa.Array:
    """0 for complete, 1 for start, and so on. Any other word is null.

    >>> transition_ranks(pa.array(["START", "complete", "In Progress"])).to_pylist()
    [1, 0, None]
    """
    words, rows = distinct(as_text(transitions))
    ranks = np.array([_rank(plain_name(word or "")) for word in words], np.int8)[rows]
    return masked(ranks, ranks >= 0)


def _rank(word: str) -> int:
    return next((rank for rank, pattern in enumerate(_TRANSITIONS) if re.fullmatch(pattern, word)), -1)
