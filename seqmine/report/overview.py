"""What a report says first, in sentences: the data, its faults, and the findings most worth acting on."""

from typing import NamedTuple

import pyarrow.compute as pc

from seqmine.report.model import Report
from seqmine.report.rows import Row, named_rows
from seqmine.sequences.model import Clock
from seqmine.text.words import (
    Sentence,
    duration_in_words,
    listed,
    number,
    path_in_words,
    percent,
    plural,
    time_in_words,
    times,
    window_in_words,
)

HEADLINES = 5
_REPEATS = 3


class Overview(NamedTuple):
    data: str
    alerts: list[str]
    """What to know before trusting or forwarding the report."""
    checks: list[str]
    """What was set aside or noticed in the input."""
    found: str
    """How many patterns, and how common."""
    findings: list[Sentence]
    paths: list[Sentence]
    """Common paths, where there are no findings. They then lead, with `repeats`."""
    repeats: list[Sentence]


def overview(run: Report) -> Overview:
    items, clock = run.sequences.items, run.sequences.clock
    repeats = named_rows(run.findings.repeats, items, _REPEATS) if run.findings else []
    return Overview(
        _data(run),
        _alerts(run),
        _checks(run),
        _found(run),
        [_finding(row, clock) for row in run.journeys[:HEADLINES]],
        [_path(row, clock) for row in run.paths[:HEADLINES]],
        [_repeat(row, clock) for row in repeats],
    )


def _data(run: Report) -> str:
    sequences = run.sequences
    totals = (
        f"{plural(sequences.customers, 'customer')}, {plural(sequences.baskets, 'basket')} "
        f"and {plural(len(sequences.items), 'different item')}"
    )
    if sequences.clock.kind == "number" or not sequences.baskets:
        return f"{totals}."
    first, last = (time_in_words(ticks, sequences.clock) for ticks in sequences.period)
    return f"{totals}, on {first}." if first == last else f"{totals}, from {first} to {last}."


def _alerts(run: Report) -> list[str]:
    alerts = list(run.changes.alerts) if run.changes else []
    if pc.min(run.patterns["count"]).as_py() == 1:
        alerts.append(
            "The threshold was set to one customer. A pattern with a count of 1 is one customer's own "
            "history, so take care with whom you share this report."
        )
    return alerts


def _checks(run: Report) -> list[str]:
    ledger = run.sequences.ledger
    reasons = sorted(ledger.set_aside.items(), key=lambda reason: -reason[1])
    aside = ledger.read - ledger.accepted
    if not aside:
        return [f"All {plural(ledger.read, 'row')} could be used.", *ledger.notes]
    why = ", ".join(f"{reason} ({number(rows)})" for reason, rows in reasons if rows)
    return [
        f"Set aside {number(aside)} of {plural(ledger.read, 'row')} ({percent(aside / ledger.read)}): {why}.",
        *ledger.notes,
    ]


def _found(run: Report) -> str:
    settings = run.settings
    limits = {
        "at least {} between steps": settings.min_gap,
        "at most {} between steps": settings.max_gap,
        "at most {} from first step to last": settings.max_span,
    }
    given = [
        text.format(window_in_words(limit, run.sequences.clock)) for text, limit in limits.items() if limit
    ]
    least = f"at least {plural(run.min_count, 'customer')}" + (
        f", with {''.join(listed(given))}" if given else ""
    )
    if not len(run.patterns):
        return f"No pattern passes the limits and filters and is shared by {least}."
    return f"{plural(len(run.patterns), 'pattern')} shared by {least}."


def _finding(row: Row, clock: Clock) -> Sentence:
    *before, last = row["steps"]
    reached, count = row["funnel"][-2:]
    timing = f", typically in {duration_in_words(row['gap_median'], clock)}"
    if row["window"] != "any":
        within = f"within {window_in_words(row['window'], clock)}"
        timing = f"{timing} (each step {within})" if before[1:] else f" {within}{timing}"
    return [
        f"{number(count)} of the {plural(reached, 'customer')} ({percent(count / reached)}) who had ",
        *path_in_words(before, " and then "),
        " went on to ",
        *listed(last),
        f"{timing}: {times(row['order_lift'])} times as many as expected.",
    ]


def _path(row: Row, clock: Clock) -> Sentence:
    timing = ""
    if waits := row.get("gap_median"):
        timing = (
            f", {'the last step ' if waits[1:] else ''}typically in {duration_in_words(waits[-1], clock)}"
        )
    return [
        f"{plural(row['count'], 'customer')} ({percent(row['support'])}) went from ",
        *path_in_words(row["steps"], " to "),
        f"{timing}.",
    ]


def _repeat(row: Row, clock: Clock) -> Sentence:
    return [
        f"{percent(row['repeat_rate'])} of the {plural(row['buyers'], 'customer')} who had ",
        *listed(row["steps"][0]),
        f" had it again, typically in {duration_in_words(row['gap_median'], clock)}.",
    ]
