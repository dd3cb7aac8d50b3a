"""What a report says first: its warnings, the data, and the few things most worth knowing."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from seqmine.report.listing import lies_within
from seqmine.report.model import Report
from seqmine.report.section import Headline, Section
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import FEWEST_SHOWN
from seqmine.settings.base import flag
from seqmine.settings.mining import Filtering
from seqmine.text.words import number, percent, plural, setting_in_words, time_in_words

_HEADLINES = 7
_ENOUGH_FINDINGS = 3
_FILLERS = (("patterns", "Commonest patterns", 3), ("repeats", "Repeat cycles", 2))
"""What is merely common, for a shop with few findings: a section, its title here, and how many of its rows."""
_MOST_OF_A_KIND = {"followups": 5, "progressions": 2, "drivers": 3, "shifts": 2, "changes": 2}
_MUCH_SET_ASIDE = 0.05


class HeadlineGroup(NamedTuple):
    section: Section
    title: str
    headlines: list[Headline]


class Overview(NamedTuple):
    data: str
    alerts: list[str]
    """What to know before trusting or forwarding the report."""
    checks: list[str]
    """What was set aside or noticed in the input, and the filters in force."""
    groups: list[HeadlineGroup]
    absent: list[str]
    """Why a kind of finding has none, or why there is no pattern."""

    @property
    def has_findings(self) -> bool:
        return any(group.section.is_finding for group in self.groups)


def overview(report: Report, sections: Sequence[Section]) -> Overview:
    absent = [section.none for section in sections if section.none and not section.rows]
    if not len(report.views.patterns):
        absent = [*map(report.nouns.reword, report.notes), *absent]
    alerts = _alerts(report)
    absent = [reason for reason in dict.fromkeys(absent) if reason not in alerts]
    return Overview(_data(report), alerts, _checks(report), _groups(report, sections), absent)


def _data(report: Report) -> str:
    sequences, nouns = report.sequences, report.nouns
    size = (
        plural(sequences.ledger.accepted, "event")
        if nouns.is_process
        else plural(sequences.baskets, "basket")
    )
    kinds = plural(len(sequences.items), f"different {nouns.item.one}", f"different {nouns.item.many}")
    if nouns.item.one == "event":
        kinds = plural(len(sequences.items), "kind of event", "kinds of event")
    totals = f"{nouns.customer.counted(sequences.customers)}, {size} and {kinds}"
    if sequences.clock.kind == "number" or not sequences.baskets:
        return f"{totals}."
    first, last = (time_in_words(ticks, sequences.clock) for ticks in sequences.period)
    return f"{totals}, on {first}." if first == last else f"{totals}, from {first} to {last}."


def _alerts(report: Report) -> list[str]:
    alerts = [
        *report.alerts,
        *(report.changes.alerts if report.changes else ()),
        *Filters.of(report.sequences.items, report.settings).notes,
    ]
    if report.least < FEWEST_SHOWN:
        shown = (
            "one customer's own history" if report.least == 1 else f"what only {report.least} customers did"
        )
        alerts.append(
            f"The threshold was set so low that this report may show {shown}. Take care with whom you share it."
        )
    return list(map(report.nouns.reword, alerts))


def _checks(report: Report) -> list[str]:
    ledger, checks = report.sequences.ledger, []
    if filters := Filtering.select(report.settings).model_dump(exclude_defaults=True):
        given = "; ".join(f"{flag(name)} {setting_in_words(value)}" for name, value in filters.items())
        checks.append(f"Patterns and findings are filtered: {given}.")
    if (aside := ledger.read - ledger.accepted) > _MUCH_SET_ASIDE * ledger.read:
        reasons = sorted(ledger.set_aside.items(), key=lambda reason: -reason[1])
        why = ", ".join(f"{report.nouns.reword(reason)} ({number(rows)})" for reason, rows in reasons if rows)
        checks.append(
            f"Set aside {number(aside)} of {plural(ledger.read, 'row')} ({percent(aside / ledger.read)}): {why}."
        )
    return [*checks, *map(report.nouns.reword, ledger.notes)]


def _groups(report: Report, sections: Sequence[Section]) -> list[HeadlineGroup]:
    """The sections take turns, so that each kind that the data has is on the first screen."""
    by_id = {section.id: section for section in sections}
    leading = [section for section in sections if section.leads]
    journeys = by_id["journeys"].headlines[:_HEADLINES] if "journeys" in by_id else ()
    best = [_best(section, journeys, _most_headlines(section, report)) for section in leading]
    turns = [headline for turn in zip_longest(*best) for headline in turn if headline][:_HEADLINES]
    groups = [
        HeadlineGroup(
            section,
            section.headline_title or section.title,
            [headline for headline in headlines if headline in turns],
        )
        for section, headlines in zip(leading, best, strict=True)
    ]
    if len(turns) < (1 if report.nouns.is_process else _ENOUGH_FINDINGS):
        groups += [
            HeadlineGroup(by_id[name], title, list(by_id[name].headlines[:most]))
            for name, title, most in _FILLERS
            if name in by_id
        ]
    return [group for group in groups if group.headlines or group.section.id == "changes"]


def _most_headlines(section: Section, report: Report) -> int:
    is_unasked = section.id == "drivers" and not report.settings.outcome
    return 1 if is_unasked else _MOST_OF_A_KIND.get(section.id, _HEADLINES)


def _best(section: Section, journeys: Sequence[Headline], most: int) -> list[Headline]:
    """Findings about different items, and no pair that a journey holds."""
    chosen: list[Headline] = []
    told: set[str] = set()
    longer = [list(map(frozenset, journey.pattern)) for journey in journeys]
    for headline in section.headlines:
        if len(chosen) == most:
            break
        steps = list(map(frozenset, headline.pattern))
        items = frozenset[str]().union(*steps)
        is_pair = section.id in ("followups", "progressions")
        if is_pair and any(lies_within(steps, journey) for journey in longer):
            continue
        if (is_pair or section.id == "journeys") and 2 * len(items & told) >= len(items):
            continue
        told |= items
        chosen.append(headline)
    return chosen
