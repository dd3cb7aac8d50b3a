"""Sharp changes in the data between two runs."""

from seqmine.sequences.model import Ledger, Sequences
from seqmine.text.words import percent, plural

_SHARP_FALL, _SHARP_RISE = 0.1, 0.25
_SHARP_SHARE, _SHARP_SHARE_OF_ADDED = 0.05, 0.25
_SHARP_PACE = 5
_FEW_ROWS = 20
_ROUTINE = {"outside the period", "repeated in another file"}
"""Reasons that grow every night under a moving `--since`, or with exports that overlap."""


def data_alerts(before: Sequences, after: Sequences) -> list[str]:
    """Sentences, or none. One bad night barely moves a year's totals, so added rows are judged apart too."""
    alerts = [
        *(
            _total_alert("Rows read", before.ledger.read, after.ledger.read)
            or _total_alert("Rows accepted", before.ledger.accepted, after.ledger.accepted)
        ),
        *_total_alert("Customers", before.customers, after.customers),
        *_pace_alert(before, after),
    ]
    for reason in sorted({*before.ledger.set_aside, *after.ledger.set_aside} - _ROUTINE):
        alerts += _set_aside_alert(reason, before.ledger, after.ledger)
    return alerts


def _total_alert(what: str, before: int, after: int) -> list[str]:
    change = after / before - 1
    if -_SHARP_FALL < change < _SHARP_RISE:
        return []
    return [
        f"{what} {'rose' if change > 0 else 'fell'} by {percent(abs(change))}, from {before:,} to {after:,}."
    ]


def _pace_alert(before: Sequences, after: Sequences) -> list[str]:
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
    if max(usual, added) < _SHARP_PACE * _FEW_ROWS or usual / _SHARP_PACE <= added <= usual * _SHARP_PACE:
        return []
    return [f"The added period brought {plural(added, 'row')}, where about {usual:,.0f} is usual."]


def _set_aside_alert(reason: str, before: Ledger, after: Ledger) -> list[str]:
    old, new = before.set_aside.get(reason, 0), after.set_aside.get(reason, 0)
    old_share, new_share, added = old / before.read, new / after.read, after.read - before.read
    if abs(new_share - old_share) >= _SHARP_SHARE:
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
