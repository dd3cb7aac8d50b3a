"""What can be decided only from all the files together: how times are read, and whether enough of the rows are."""

import re
import shlex
from collections import Counter
from typing import NamedTuple

from seqmine.errors import InputError
from seqmine.ingest.clean_rows import CleanTable
from seqmine.ingest.columns import CLOCK, NEEDED, OPTIONAL, likeliest, matching
from seqmine.ingest.formats.table import MOST_SHOWN, describe_unreadable, unreadable_error
from seqmine.ingest.joins.joining import NO_PARTNER
from seqmine.ingest.values.numbered_dates import PLAIN
from seqmine.ingest.values.text import plain_name
from seqmine.sequences.model import MICROSECONDS, Clock, Ledger
from seqmine.settings.baskets import SequenceSettings

UNREADABLE = "unreadable"
_MOST_UNREADABLE_PERCENT = 1
_FEW_UNREADABLE = 4
"""More than these, and more than a file's readable rows, would be a period gone missing."""
_MOST_DECIMALS = 9
_FEWEST_SWAPPED = 6
"""So many days that all fall before the 13th are no accident."""


class TimeReading(NamedTuple):
    clock: Clock
    month_first: bool = False
    date_format: str = ""
    """What `--date-format` would give this reading without the evidence."""
    notes: tuple[str, ...] = ()


def reconcile_times(tables: list[CleanTable], settings: SequenceSettings) -> TimeReading:
    timed = [table for table in tables if table.facts.times.kind]
    kinds = {table.facts.times.kind: table for table in timed}
    if PLAIN in kinds:
        if "dates" in kinds:
            raise InputError(
                f"The times are dates in one place and plain numbers in another: "
                f"{_example(kinds['dates'], 'any')} and {_example(kinds[PLAIN], 'any')}. "
                "If the numbers stand for dates, give --date-format unix or --date-format excel."
            )
        return TimeReading(Clock("number", _ticks_per_unit(timed)), date_format="number")
    _check_years(timed)
    for table in timed:
        _check_swapped(table)
    month_first, date_format, notes = _day_order(timed)
    notes += [
        f"Times are read as {kind}. If they are plain numbers, give --date-format number."
        for kind in sorted(kinds.keys() - {"dates"})
        if not settings.date_format
    ]
    if kinds.keys() != {"dates"}:
        date_format = next(
            (name for name in ("unix", "excel") if all(name in kind.lower() for kind in kinds)), ""
        )
    zoned, unzoned, has_clock = (
        any(getattr(table.facts.times, fact) for table in timed) for fact in ("zoned", "unzoned", "has_clock")
    )
    if zoned and unzoned:
        notes.append(f"Only some times have an offset. The others are taken to be in {settings.timezone}.")
    uses_days = settings.has_calendar_buckets or settings.since or settings.until
    if zoned and uses_days and settings.timezone == "UTC":
        notes.append("Days begin at midnight UTC. For local days, give --timezone.")
    # Plain dates stay on the wall clock, where every day has 24 hours.
    on_wall_clock = not zoned and (not has_clock or settings.has_calendar_buckets)
    clock = Clock("timestamp", MICROSECONDS, "UTC" if on_wall_clock else settings.timezone)
    return TimeReading(clock, month_first, date_format, tuple(notes))


def open_ledger(tables: list[CleanTable], notes: tuple[str, ...]) -> Ledger:
    """The ledger of the reading alone. Stops if too many rows are unreadable."""
    set_aside = sum((Counter(table.facts.set_aside) for table in tables), Counter[str]())
    unreadable = set_aside[UNREADABLE] = sum(len(table.unreadable) for table in tables)
    clean = sum(table.facts.rows for table in tables)
    read = clean + set_aside.total()
    places = (
        (f"{table.name}, {table.facts.place} {row.line}", row)
        for table in tables
        for row in table.unreadable[:MOST_SHOWN]
    )
    shown = list(places)[:MOST_SHOWN]
    if 100 * unreadable > _MOST_UNREADABLE_PERCENT * read:
        summary = f"{unreadable:,} of {read:,} rows are unreadable, which is over {_MOST_UNREADABLE_PERCENT}%"
        raise InputError(describe_unreadable(summary, shown))
    _check_decimal_marks(tables)
    found = [note for table in tables for note in table.facts.notes]
    if shown:
        found.append(f"The first unreadable row is at {shown[0][0]}.")
    for table in tables:
        if len(table.unreadable) > max(table.facts.rows, _FEW_UNREADABLE):
            raise unreadable_error(
                f"Most rows of {table.name} are unreadable", table.facts.place, table.unreadable
            )
    columns, column_notes = _columns([table for table in tables if table.facts.rows] or tables)
    no_partner = sum((Counter(table.no_partner) for table in tables), Counter[str]())
    for name, rows in no_partner.items():
        if (
            rows + sum(count for reason, count in set_aside.items() if reason.startswith(NO_PARTNER))
            >= read - unreadable
        ):
            raise InputError(
                f"No row finds a partner in {name}. Check that the keys are written alike in both tables."
            )
    notes = tuple(dict.fromkeys([*notes, *found, *column_notes]))
    return Ledger(read, clean, dict(+set_aside), columns, notes, dict(no_partner))


def all_have(tables: list[CleanTable], name: str) -> bool:
    """The name may be that of a date and a time of day, joined by a plus."""
    return all(
        matching(header, name) or all(matching(header, part) for part in name.split("+"))
        for header in (table.facts.header for table in tables)
    )


def unused_column(tables: list[CleanTable], role: str) -> str | None:
    """The one column of every table that is named as if it had this role, and has no role yet."""
    header, used = tables[0].facts.header, tables[0].facts.columns.values()
    places = likeliest(header, role, [place for name in used for place in matching(header, name)])
    return header[places[0]] if len(places) == 1 and all_have(tables, header[places[0]]) else None


def label_advice(tables: list[CleanTable], settings: SequenceSettings) -> tuple[str, ...]:
    """Labels are not taken unasked, since free text may name a customer and reports show labels."""
    column = None if settings.label or settings.level else unused_column(tables, "label")
    return (f"To show items by name, give --label {shlex.quote(column)}.",) if column else ()


def _check_decimal_marks(tables: list[CleanTable]) -> None:
    """One file's amounts may speak against the reading that another's got by custom alone."""
    shown = {mark: (text, table.name) for table in tables for mark, text in table.facts.marks_shown.items()}
    for table in tables if "comma" in shown else ():
        if (text := table.facts.marks_assumed.get("point")) and not table.facts.marks_shown:
            raise InputError(
                f"The amount {text!r} in {table.name} has two readings, and {shown['comma'][0]!r} in "
                f"{shown['comma'][1]} has a decimal comma. Give --decimal comma if they all do."
            )


def _columns(tables: list[CleanTable]) -> tuple[dict[str, str], list[str]]:
    """The column in each role. Files may name it differently, but may not choose differently."""
    columns, notes = {}, []
    for role in (*NEEDED, *OPTIONAL):
        users = {plain_name(name): table for table in tables[::-1] if (name := table.facts.columns.get(role))}
        if not users:
            continue
        first = next(table for table in tables if role in table.facts.columns)
        columns[role] = name = first.facts.columns[role]
        if role == "time" and CLOCK in first.facts.columns:
            columns[role] += f"+{first.facts.columns[CLOCK]}"
        for table in users.values():
            other = table.facts.columns[role]
            if plain_name(other) == plain_name(name):
                continue
            both = f"The {role} column is {name!r} in {first.name} and {other!r} in {table.name}."
            if matching(table.facts.header, name) or matching(first.facts.header, other):
                raise InputError(f"{both} Choose with --{role}.")
            notes.append(both)
    return columns, notes


def _example(table: CleanTable, kind: str) -> str:
    line, text = table.facts.times.examples[kind]
    return f"{text!r} ({table.name}, {table.facts.place} {line})"


def _day_order(tables: list[CleanTable]) -> tuple[bool, str, list[str]]:
    """Whether the month comes first, the format that says so, and a note."""
    shows = {kind: table for table in tables[::-1] for kind in table.facts.times.examples}
    orders = [order for order in ("day first", "month first") if order in shows]
    if len(orders) == 2:
        raise InputError(
            f"The dates disagree: {_example(shows['day first'], 'day first')} has the day first, and "
            f"{_example(shows['month first'], 'month first')} the month. Export them in one order, or give "
            "--date-format if the odd ones are slips."
        )
    if not orders:
        if "either" not in shows:
            return False, "", []
        text = shows["either"].facts.times.examples["either"][1]
        raise InputError(
            f"Dates such as {_example(shows['either'], 'either')} could have the day or the month first, and "
            f"none settles it. Give --date-format {_format(text, False)} or --date-format {_format(text, True)}."
        )
    month_first, text = orders == ["month first"], shows[orders[0]].facts.times.examples[orders[0]][1]
    return month_first, _format(text, month_first), [f"Dates are read with the {orders[0]}."]


def _format(text: str, month_first: bool) -> str:
    match = re.search(r"\d+([-/.])\d+[-/.](\d+)", text)
    mark, year = (match[1], "%y" if len(match[2]) == 2 else "%Y") if match else ("/", "%Y")
    return mark.join(["%m", "%d", year] if month_first else ["%d", "%m", year])


def _check_years(tables: list[CleanTable]) -> None:
    """`24-01-31` is a date either way round. Take the year to be last, unless that scatters the years more.

    With dashes, it must scatter them less.
    """
    short = [table for table in tables if table.facts.times.short_years]
    if not short or any("month first" in table.facts.times.examples for table in tables):
        return
    least_first, most_first, least_last, most_last = zip(
        *(table.facts.times.short_years for table in short), strict=True
    )
    first, last = max(most_first) - min(least_first), max(most_last) - min(least_last)
    dashed = [table for table in short if "dashed" in table.facts.times.examples]
    if min(least_first) >= 0 and (last > first or (dashed and last == first)):
        example = _example(dashed[0], "dashed") if dashed else _example(short[0], "any")
        named = re.match(r"'\d\d-[^\W\d]", example)
        formats = "%y-%b-%d or %d-%b-%y" if named else "%y-%m-%d, %d-%m-%y or %m-%d-%y"
        raise InputError(
            f"Dates such as {example} could have the year first or last. Give --date-format {formats}."
        )


def _check_swapped(table: CleanTable) -> None:
    """A spreadsheet set to the other order swaps day and month where it can, and leaves the rest as text."""
    times = table.facts.times
    days, orders = times.days_among_others, times.examples.keys() & {"day first", "month first"}
    if (
        orders
        and "either" not in times.examples
        and len(days) >= _FEWEST_SWAPPED
        and max(day[8:] for day in days) <= "12"
    ):
        raise InputError(
            f"Dates after the 12th are text, such as {_example(table, min(orders))}, and all the others are "
            f"not, such as {days[-1]}. A spreadsheet has probably swapped their day and month. Use the file "
            "that it was made from, or give --date-format if they are right."
        )


def _ticks_per_unit(tables: list[CleanTable]) -> int:
    """As many decimals as a float of the largest time has."""
    if not any(table.facts.times.has_fractions for table in tables):
        return 1
    digits = len(str(max(table.facts.times.largest for table in tables)))
    return int(10 ** min(max(16 - digits, 0), _MOST_DECIMALS))
