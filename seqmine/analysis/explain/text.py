"""An explanation as plain text."""

from collections.abc import Iterator
from datetime import datetime, time
from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from seqmine.analysis.significance import FALSE_DISCOVERY_RATE
from seqmine.sequences.model import UNBOUNDED, Clock
from seqmine.text.words import duration_in_words, number, percent, plural

if TYPE_CHECKING:
    from seqmine.analysis.explain.explanation import Explanation, Timeline, Timing

_OTHER_ITEMS = 3


def describe(explanation: "Explanation") -> str:
    parts = [_overview(explanation), _funnel(explanation), _segments(explanation), _examples(explanation)]
    return "\n\n".join(filter(None, ["\n".join(part) for part in parts] + ["\n".join(explanation.notes)]))


def _overview(explanation: "Explanation") -> Iterator[str]:
    everyone, clock = explanation.sequences.customers, explanation.sequences.clock
    count, value = explanation.count, explanation.value
    yield " > ".join(step.name for step in explanation.steps)
    yield f"{count:,} of {plural(everyone, 'customer')} ({percent(explanation.support)}) completed it."
    if len(explanation.steps) > 1:
        bounds = zip(
            ("at least {} between steps", "at most {} between steps", "at most {} in all"),
            explanation.gaps[:3],
            (0, UNBOUNDED, UNBOUNDED),
            strict=True,
        )
        limits = [
            text.format(duration_in_words(ticks / clock.ticks_per_unit, clock))
            for text, ticks, unset in bounds
            if ticks != unset
        ]
        yield f"Other purchases may lie between the steps{', with ' if limits else ''}{' and '.join(limits)}."
    if count and explanation.confidence is not None and explanation.lift is not None:
        yield (
            f"Confidence {percent(explanation.confidence)}, lift {number(explanation.lift)}: "
            f"{percent(explanation.confidence / explanation.lift)} of all customers ever take the last step."
        )
    if explanation.span:
        yield f"From first step to last: median {_timing(explanation.span, clock)}."
    if count and value is not None:
        yield f"Value of the matching purchases: {value:,.2f}, or {value / count:,.2f} a customer."


def _funnel(explanation: "Explanation") -> Iterator[str]:
    rows, before = [], explanation.sequences.customers
    for place, step in enumerate(explanation.steps, 1):
        gap = _timing(step.gap, explanation.sequences.clock) if step.gap else ""
        rows.append(
            [
                f"{place}. {step.name}",
                f"{step.customers:,}",
                percent(step.customers / before) if before else "",
                gap,
            ]
        )
        before = step.customers
    yield _table(["Step", "Customers", "Of those before", "Median wait" if explanation.span else ""], rows)


def _segments(explanation: "Explanation") -> Iterator[str]:
    if explanation.segment_p_value is None or not explanation.count:
        return
    rows = [
        [
            segment.name,
            f"{segment.customers:,}",
            f"{segment.count:,}",
            percent(segment.count / segment.customers),
        ]
        for segment in sorted(explanation.segments, key=lambda segment: -segment.count / segment.customers)
    ]
    yield _table(["Segment", "Customers", "Completed", "Support"], rows)
    more = "more" if explanation.segment_p_value <= FALSE_DISCOVERY_RATE else "no more"
    yield f"The segments differ by {more} than chance (p = {explanation.segment_p_value:.2g})."


def _examples(explanation: "Explanation") -> Iterator[str]:
    for timeline in explanation.examples:
        yield f"Example: customer {timeline.customer}"
        yield from _timeline(timeline, [step.name for step in explanation.steps])


def _timeline(timeline: "Timeline", names: list[str]) -> Iterator[str]:
    for name, visit in zip(names, timeline.visits, strict=True):
        if visit.baskets_skipped:
            yield f"    ({plural(visit.baskets_skipped, 'other basket')})"
        others = visit.other_items[:_OTHER_ITEMS]
        if len(visit.other_items) > len(others):
            others.append(f"{len(visit.other_items) - len(others):,} more")
        yield f"  {_moment(visit.time)}  {name}" + (f"  (with {'; '.join(others)})" if others else "")


def _moment(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        return f"{moment:.15g}"
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M}"


def _timing(timing: "Timing", clock: Clock) -> str:
    q1, median, q3 = (duration_in_words(amount, clock) for amount in (timing.q1, timing.median, timing.q3))
    return median if q1 == q3 else f"{median} (middle half: {q1} to {q3})"


def _table(headers: list[str], rows: list[list[str]]) -> str:
    table = Table(*headers, box=None, pad_edge=False)
    for column in table.columns[1:3]:
        column.justify = "right"
    for row in rows:
        table.add_row(*row)
    text = StringIO()
    Console(file=text, width=10_000, markup=False, emoji=False, color_system=None, force_jupyter=False).print(
        table
    )
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
