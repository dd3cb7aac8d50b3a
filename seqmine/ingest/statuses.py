"""Columns that say whether a row happened: a payment's status, and an activity's lifecycle."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.columns import has_amounts, holds_events, likeliest
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import as_text, distinct, is_present, plain_name
from seqmine.kernels.arrays import Bools, from_arrow, masked, to_arrow

FAILED = "failed or cancelled"
_FAILURE = re.compile(
    "(wc|payment|order|card|transaction|charge)?"
    "(fail(ed.*|ure)?|declined.*|denied|re(ject|fus)ed|unsuccessful|error|abandoned|requirespaymentmethod"
    "|void(ed)?|cancell?ed.*|storniert|fehlgeschlagen|abgelehnt|annul[eé]e?|(cancel|anul|rechaz)ad[oa]|annullato)"
)
_WITHDRAWN = re.compile("void(ed)?|cancell?ed.*|storniert")
"""An insurer that denies a claim doesn't undo the treatment or the loss."""
_REFUNDED = re.compile("(wc|fully)?refunded")
_OF_A_SALE = re.compile("paid|shipped|delivered|fulfilled|invoiced|captured|settled|refunded")
_OF_ANOTHER_THING = re.compile(
    "(in)?active|paused|trial(ing)?|churned|(re)?solved|escalated|pass(ed)?|enrolled"
)
"""A subscription, a ticket or an exam."""
_OF_A_TICKET_OR_ORDER = re.compile("open|closed")
_PLAINLY = 5
"""The likelihood of a name that says whose status it is, such as `order_status`."""
_TRUE = re.compile("1|t(rue)?|y(es)?")
_FALSE = re.compile("f(alse)?|no?")
"""Not 0, which under `paid` may be an amount."""
_TRANSITIONS = (
    "completed?|end(ed)?|finish(ed)?|done",
    "start(ed)?|begin",
    "schedule",
    "assign",
    "resume",
    "suspend",
    "reassign",
)
"""Those of the XES standard that come in pairs with others. Of a case's activity, the first that it has counts."""
FIRST_INTERRUPTION = _TRANSITIONS.index("resume")
"""From this rank on, a transition follows its activity's start."""


def status_columns(columns: list[str], chosen: dict[str, int], filtered: Collection[int]) -> dict[str, int]:
    """Those that have no other role, by the roles "transition" and "status N".

    In an event log, a failure is an event like any other. A status that `--where` names is the user's to judge.
    """
    taken = list(chosen.values())
    is_log = holds_events(columns, chosen)
    lifecycles = [
        place
        for place in likeliest(columns, "lifecycle", taken)
        if is_log or likelihood(columns[place], "lifecycle") > 1
    ]
    found = {"transition": lifecycles[0]} if lifecycles else {}
    has_orders = any(likeliest(columns, role) for role in ("quantity", "order"))
    is_sales = has_orders or has_amounts(columns) or likeliest(columns, "item")
    is_claims = bool(likeliest(columns, "claim"))
    statuses = [
        place
        for place, name in enumerate(columns)
        if place not in (*taken, *filtered)
        and (
            likelihood(name, "status")
            or ((has_orders or has_amounts(columns)) and likelihood(name, "succeeded") and not is_claims)
            or (has_orders and likelihood(name, "cancelled"))
        )
    ]
    return found | {f"status {place}": place for place in statuses if is_sales and not is_log}


class StatusReader:
    """Reads one column, a batch after another. If it is called just `Status`, its words tell whose it is."""

    def __init__(self, name: str, columns: list[str]) -> None:
        is_flag = {_TRUE: likelihood(name, "cancelled"), _FALSE: likelihood(name, "succeeded")}
        usual = _WITHDRAWN if likeliest(columns, "claim") else _FAILURE
        self.failure = next((words for words, fits in is_flag.items() if fits), usual)
        self.is_of_sales = None if likelihood(name, "status") < _PLAINLY else True
        self.may_be_orders = has_amounts(columns) or bool(likeliest(columns, "order"))
        self.seen: set[re.Pattern[str]] = set()
        self.last_orders: dict[str, pa.Array] = {}
        """The order that the last batch ended with, if it failed, and if it was refunded."""
        self.opening_order: str | None = None
        """That of the very first row, if it has no status. A worker's share may begin within an order."""

    def read(self, statuses: pa.Array, orders: pa.Array | None) -> tuple[Bools, Bools]:
        """The rows that failed, and those that were refunded in full."""
        statuses = as_text(statuses)
        texts, rows = distinct(statuses)
        words = [plain_name(text or "") for text in texts]
        failed, refunded = (
            np.array([kind.fullmatch(word) is not None for word in words], np.bool_)[rows]
            for kind in (self.failure, _REFUNDED)
        )
        if self.is_of_sales is None:
            kinds = (_OF_A_SALE, _OF_ANOTHER_THING, _OF_A_TICKET_OR_ORDER)
            self.seen |= {kind for kind in kinds if any(map(kind.fullmatch, words))}
            if failed.any():
                self.is_of_sales = _OF_A_SALE in self.seen or not (
                    _OF_ANOTHER_THING in self.seen or (self.seen and not self.may_be_orders)
                )
        failed &= bool(self.is_of_sales)
        if orders is None or not len(orders):
            return failed, refunded
        orders = as_text(orders)
        if not self.last_orders and not statuses[0].is_valid:
            self.opening_order = orders[0].as_py()
        return (
            self._whole_orders("failed", failed, statuses, orders),
            self._whole_orders("refunded", refunded, statuses, orders),
        )

    def _whole_orders(self, kind: str, rows: Bools, statuses: pa.Array, orders: pa.Array) -> Bools:
        """Some exports give an order's status on its first line alone, which may be in the batch before."""
        before = self.last_orders.get(kind, orders[:0])
        if statuses.null_count and (len(before) or rows.any()):
            known = pa.concat_arrays([before, orders.filter(to_arrow(rows))])
            rows |= from_arrow(pc.is_in(orders, known, skip_nulls=True), np.bool_) & ~is_present(statuses)
        self.last_orders[kind] = orders[-1:].filter(to_arrow(rows[-1:]))
        return rows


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
