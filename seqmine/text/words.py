"""Numbers, times and durations as a reader would say them."""

import re
from collections.abc import Sequence
from datetime import datetime

from seqmine.sequences.model import DAY_SECONDS, Clock
from seqmine.settings.values import parse_duration

# A unit takes over at the given number of seconds, so 36 hours is not rounded to 2 days.
_UNITS = (("day", DAY_SECONDS, 2 * DAY_SECONDS), ("hour", 3600, 7200), ("minute", 60, 120))


class Name(str):
    """Users' text within a sentence, which pages and Markdown set in bold."""


Sentence = list[str]
"""Plain text and `Name`s, to be joined as they are."""


def number(value: float) -> str:
    """Three significant digits, but never fewer than the whole part has.

    >>> number(1234.5), number(2.345), number(7)
    ('1,234', '2.35', '7')
    """
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}"


def plural(count: float, noun: str, nouns: str = "") -> str:
    """
    >>> plural(1, "row"), plural(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number(count)} {noun if count == 1 else nouns or noun + 's'}"


def percent(share: float) -> str:
    """Never rounds some to none, or most to all.

    >>> percent(0.413), percent(0.0123), percent(0.00004), percent(0.999)
    ('41%', '1.2%', '<0.01%', '>99%')
    """
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{100 * share:,.0f}%" if abs(share) >= 0.0995 else f"{100 * share:.2g}%"


def times(ratio: float) -> str:
    """
    >>> times(1.04), times(6.49), times(37.2)
    ('1.04', '6.5', '37')
    """
    return f"{ratio:,.{2 if ratio < 1.1 else 1 if ratio < 9.95 else 0}f}"


def duration_in_words(amount: float, clock: Clock) -> str:
    """`amount` is in seconds where times are timestamps, and otherwise in the data's own unit.

    >>> duration_in_words(12.4 * 86400, Clock("timestamp")), duration_in_words(3, Clock())
    ('12 days', '3 time units')
    """
    if clock.kind == "number":
        return plural(amount, "time unit")
    unit, seconds = duration_unit(amount, clock)
    return plural(round(amount / seconds) if amount >= 1 else amount, unit)


def limit_in_words(amount: float, clock: Clock) -> str:
    """Like `duration_in_words`, for one that was chosen and not measured. It isn't rounded.

    >>> [limit_in_words(seconds, Clock("timestamp")) for seconds in (3 * 86400, 60 * 3600, 150, 1.5)]
    ['3 days', '60 hours', '150 seconds', '1.5 seconds']
    """
    whole = ((unit, size) for unit, size, _ in _UNITS if amount and not amount % size)
    unit, size = ("time unit", 1) if clock.kind == "number" else next(whole, ("second", 1))
    return f"{amount / size:,.15g} {unit}{'s' * (amount != size)}"


def range_in_words(low: float, high: float, clock: Clock) -> str:
    """
    >>> range_in_words(86400, 9 * 86400, Clock("timestamp")), range_in_words(30, 9 * 86400, Clock("timestamp"))
    ('1 to 9 days', '30 seconds to 9 days')
    """
    start, end = duration_in_words(low, clock), duration_in_words(high, clock)
    if start == end:
        return end
    same_unit = duration_unit(low, clock) == duration_unit(high, clock)
    return f"{start.split()[0] if same_unit else start} to {end}"


def duration_unit(amount: float, clock: Clock) -> tuple[str, int]:
    """The unit in which to say a duration, and its size."""
    if clock.kind == "number":
        return "time unit", 1
    for unit, seconds, least in _UNITS:
        if amount >= least or amount == seconds:
            return unit, seconds
    return "second", 1


def window_in_words(window: str, clock: Clock) -> str:
    """A finding's window: a duration as it is typed, or `any`."""
    return "any time" if window == "any" else limit_in_words(float(parse_duration(window).amount), clock)


def q_value_in_words(q_value: float) -> str:
    return "<0.001" if q_value < 0.001 else f"{q_value:.2g}"


def time_in_words(ticks: int, clock: Clock) -> str:
    """
    >>> time_in_words(86400, Clock("timestamp")), time_in_words(25, Clock("number", 10))
    ('2 Jan 1970', '2.5')
    """
    if clock.kind == "number":
        return f"{ticks / clock.ticks_per_unit:,.15g}"
    return date_in_words(clock.to_datetime(ticks))


def date_in_words(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def setting_in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or None
    return "not set" if value is None else str(value)


def listed(names: Sequence[str]) -> Sentence:
    """
    >>> "".join(listed(["fuel", "pot", "stove"]))
    'fuel, pot and stove'
    """
    sentence: Sentence = []
    for place, name in enumerate(names):
        if place:
            sentence.append(" and " if place == len(names) - 1 else ", ")
        sentence.append(Name(name))
    return sentence


def path_in_words(steps: Sequence[Sequence[str]], link: str = ", then ") -> Sentence:
    """
    >>> "".join(path_in_words([["tent"], ["fuel", "stove"]]))
    'tent, then fuel and stove'
    """
    return [part for step in steps for part in (link, *listed(step))][1:]


def markdown_text(text: str) -> str:
    """One line that Markdown shows as written: no links, markup, HTML or table cells."""
    line = re.sub(r"[\s\x00-\x1f]+", " ", text)
    return re.sub(r"[\\`*_\[\]<>#|~&$@!]|^[-+=]|[.:](?=[A-Za-z/])", r"\\\g<0>", line)
