"""An explanation as plain text."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import TYPE_CHECKING

from seqmine.analysis.significance import FALSE_DISCOVERY_RATE
from seqmine.kernels.arrays import to_arrow
from seqmine.sequences.model import UNBOUNDED, Clock
from seqmine.sequences.notation import step_text
from seqmine.text.nouns import Nouns, nouns_of
from seqmine.text.plain_table import plain_table
from seqmine.text.words import duration_in_words, limit_in_words, number, percent, plural

if TYPE_CHECKING:
    from seqmine.analysis.explain.explanation import Explanation, Timeline, Timing

_ITEMS_NAMED = 3


def describe(explanation: "Explanation") -> str:
    parts = [_overview(explanation), _funnel(explanation), _segments(explanation), _examples(explanation)]
    return "\n\n".join(filter(None, ["\n".join(part) for part in parts] + ["\n".join(explanation.notes)]))


def _overview(explanation: "Explanation") -> Iterator[str]:
    everyone, clock = explanation.sequences.customers, explanation.sequences.clock
    count, value, nouns = explanation.count, explanation.value, nouns_of(explanation.sequences)
    yield explanation.text
    yield f"{count:,} of {nouns.customer.counted(everyone)} ({percent(explanation.support)}) completed it."
    yield from map(nouns.reword, _limits(explanation))
    if explanation.confidence is not None and explanation.lift is not None and explanation.expected:
        usual = explanation.expected / explanation.steps[-2].customers
        yield nouns.reword(
            f"Confidence {percent(explanation.confidence)}, lift {number(explanation.lift)}: by chance, "
            f"{percent(usual)} would take the last step, with as many purchases in the time allowed."
        )
    if explanation.waiting:
        yield nouns.reword(
            f"Waiting: {plural(explanation.waiting, 'customer')} {nouns.who} began it, "
            "never had the next step's items, and could still go on."
        )
    if explanation.finished:
        is_last = to_arrow(explanation.written.last_steps.max(axis=0))
        names = explanation.sequences.items.names.filter(is_last).to_pylist()
        yield (
            f"Finished without it: {nouns.customer.counted(explanation.finished)} reached "
            f"{'a' if names[1:] else 'the'} usual last step ({_first_few(names)})."
        )
    if explanation.span:
        yield f"From first step to last: median {_timing(explanation.span, clock)}."
    if count and value is not None:
        yield nouns.reword(
            f"Value of the matching purchases: {value:,.2f}, or {value / count:,.2f} a customer."
        )


def _limits(explanation: "Explanation") -> Iterator[str]:
    gaps, clock = explanation.written.gaps, explanation.sequences.clock

    def duration(ticks: int) -> str:
        return limit_in_words(ticks / clock.ticks_per_unit, clock)

    bounds = (
        ("at least {} between steps", gaps.min_gap),
        ("at most {} between steps", gaps.max_gap),
        ("at most {} in all", gaps.max_span),
    )
    limits = [
        text.format(duration(ticks))
        for text, ticks in bounds
        if ticks < UNBOUNDED and (ticks or "most" in text)
    ]
    if len(explanation.written.wanted) > 1:
        between = (
            "Other purchases may lie between the steps"
            if gaps.max_skip == UNBOUNDED
            else f"At most {plural(gaps.max_skip, 'basket')} may lie between two steps"
            if gaps.max_skip
            else "Each step is in the very next basket"
        )
        yield f"{between}{', with ' if limits else ''}{' and '.join(limits)}."
    if explanation.written.steps[-1].negated:
        reach = (
            "to the end of the data"
            if gaps.max_gap == UNBOUNDED
            else f"for {duration(gaps.max_gap)}, or to the end of the data"
        )
        yield f"The last `not` holds {reach}."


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
    yield _table(
        ["Step", _customers(explanation), "Of those before", "Median wait" if explanation.span else ""], rows
    )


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
    yield _table(["Segment", _customers(explanation), "Completed", "Support"], rows)
    more = "more" if explanation.segment_p_value <= FALSE_DISCOVERY_RATE else "no more"
    yield f"The segments differ by {more} than chance (p = {explanation.segment_p_value:.2g})."


def _examples(explanation: "Explanation") -> Iterator[str]:
    names = [step_text(step, explanation.sequences.items) for step in explanation.written.wanted]
    nouns = nouns_of(explanation.sequences)
    for timeline in explanation.examples:
        yield f"Example: {nouns.customer.named(timeline.customer)}"
        yield from _timeline(timeline, names, nouns)


def _timeline(timeline: "Timeline", names: list[str], nouns: Nouns) -> Iterator[str]:
    for name, visit in zip(names, timeline.visits, strict=True):
        if visit.baskets_skipped:
            yield nouns.reword(f"    ({plural(visit.baskets_skipped, 'other basket')})")
        others = _first_few(visit.other_items)
        yield f"  {_moment(visit.time)}  {name}" + (f"  (with {others})" if others else "")


def _first_few(names: list[str]) -> str:
    more = len(names) - _ITEMS_NAMED
    return "; ".join(names[:_ITEMS_NAMED] + [f"{more:,} more"] * (more > 0))


def _moment(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        return f"{moment:.15g}"
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M}"


def _timing(timing: "Timing", clock: Clock) -> str:
    q1, median, q3 = (duration_in_words(amount, clock) for amount in (timing.q1, timing.median, timing.q3))
    return median if q1 == q3 else f"{median} (middle half: {q1} to {q3})"


def _customers(explanation: "Explanation") -> str:
    return nouns_of(explanation.sequences).customer.many.capitalize()


def _table(headers: list[str], rows: list[list[str]]) -> str:
    return plain_table(headers, rows, range(1, 3))
