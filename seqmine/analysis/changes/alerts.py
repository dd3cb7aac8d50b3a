"""Changes in the data between two runs that usually mean a broken export. Growth and repairs are not among them."""

from collections.abc import Iterator

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.sequences.model import Ledger, Sequences, Shard
from seqmine.sequences.sharding import sum_shards
from seqmine.text.words import percent, plural

_SHARP_FALL, _SHARP_RISE = 0.1, 0.25
_SHARP_SHARE, _SHARP_SHARE_OF_ADDED = 0.05, 0.25
_SHARP_PACE = 5
_FEW_ROWS = 20
_ROUTINE = {"outside the period", "repeated in another file"}
"""Reasons that grow every night under a moving `--since`, or with exports that overlap."""


def data_alerts(before: Sequences, after: Sequences, since: str, workers: Workers) -> list[str]:
    """Sentences, or none. `since` names the earlier run.

    One bad night barely moves a year's totals, so added rows are judged apart too.
    """
    old, new = before.ledger, after.ledger
    alerts = [
        *(_fall("Rows read", old.read, new.read) or _fall("Rows accepted", old.accepted, new.accepted)),
        *_fall("Customers", before.customers, after.customers),
        *_false_growth(before, after, workers),
        *_slow_pace(before, after),
    ]
    for reason in sorted(new.set_aside.keys() - _ROUTINE):
        alerts += _more_set_aside(reason, old, new)
    return [f"Since {since}, {alerts[0][0].lower()}{alerts[0][1:]}", *alerts[1:]] if alerts else []


def growth_note(before: Sequences, after: Sequences) -> list[str]:
    old, new = before.ledger.accepted, after.ledger.accepted
    if new < (1 + _SHARP_RISE) * old:
        return []
    return [f"The data grew by {percent(new / old - 1)}, from {old:,} rows to {new:,}."]


def _fall(what: str, before: int, after: int) -> list[str]:
    if after > (1 - _SHARP_FALL) * before:
        return []
    return [f"{what} fell by {percent(1 - after / before)}, from {before:,} to {after:,}."]


def _false_growth(before: Sequences, after: Sequences, workers: Workers) -> Iterator[str]:
    """Real growth brings purchases, and each new customer brings a row."""
    old, new = before.ledger.accepted, after.ledger.accepted
    added = after.customers - before.customers
    if added >= _SHARP_RISE * before.customers and added > new - old and "weight" not in after.ledger.columns:
        yield (
            f"Customers rose by {percent(added / before.customers)}, from {before.customers:,} to "
            f"{after.customers:,}, without the rows to match. Their ids may have changed."
        )
    if new >= (1 + _SHARP_RISE) * old:
        purchases = [sum_shards(_count_purchases, each, workers) for each in (before, after)]
        if new / old >= (1 + _SHARP_RISE) * purchases[1] / purchases[0]:
            yield (
                f"Rows rose by {percent(new / old - 1)}, from {old:,} to {new:,}, without the purchases to match. "
                "The export may hold rows twice."
            )


def _count_purchases(shard: Shard, resources: Resources) -> int:
    return len(shard.histories.items)


def _slow_pace(before: Sequences, after: Sequences) -> list[str]:
    """Where the period grew at its end, the added rows against the earlier rows for as long a time."""
    (first, last), added = before.period, after.ledger.accepted - before.ledger.accepted
    if (
        before.clock != after.clock
        or after.period[0] != first
        or not first < last < after.period[1]
        or added < 0
    ):
        return []
    usual = before.ledger.accepted * (after.period[1] - last) / (last - first)
    if usual < _SHARP_PACE * max(_FEW_ROWS, added):
        return []
    return [f"The added period brought {plural(added, 'row')}, where about {usual:,.0f} is usual."]


def _more_set_aside(reason: str, before: Ledger, after: Ledger) -> list[str]:
    old, new = before.set_aside.get(reason, 0), after.set_aside[reason]
    old_share, new_share, added = old / before.read, new / after.read, after.read - before.read
    if new_share - old_share >= _SHARP_SHARE:
        return [
            f"Rows set aside ({reason}) went from {old:,} to {new:,}: "
            f"from {percent(old_share)} to {percent(new_share)} of those read."
        ]
    if _FEW_ROWS <= new - old <= added and (new - old) / added >= old_share + _SHARP_SHARE_OF_ADDED:
        return [
            f"{percent((new - old) / added)} of the {added:,} added rows were set aside ({reason}), "
            f"against {percent(old_share)} before."
        ]
    return []
