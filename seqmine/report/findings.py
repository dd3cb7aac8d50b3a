"""Follow-ups, progressions, journeys, shifts and repeat cycles, as sections of a report."""

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.findings import Findings
from seqmine.report import columns
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import MOST_ROWS, Headline, Section
from seqmine.sequences.model import Clock, Sequences
from seqmine.text.nouns import Nouns, nouns_of
from seqmine.text.words import (
    date_in_words,
    duration_in_words,
    listed,
    number,
    path_in_words,
    percent,
    range_in_words,
    window_in_words,
)

_ORDERS = {"matters": "matters", "either": "either way", "unclear": "unclear"}


def finding_sections(findings: Findings, sequences: Sequences) -> list[Section]:
    """Those that passed a test."""
    kinds = followups_section, progressions_section, journeys_section, shifts_section
    return [kind(findings, sequences) for kind in kinds]


def followups_section(findings: Findings, sequences: Sequences) -> Section:
    nouns, clock, (table, total) = nouns_of(sequences), sequences.clock, _proven(findings.followups)
    who, item = nouns.customer.many, nouns.item.one
    worth = columns.counts(
        "Extra value", table["extra_value"], "about what those beyond the expected first spent on it."
    )
    return Section(
        id="followups",
        title="Follow-ups",
        lead=f"After first having one {item}, {who} take up another more than activity and season explain.",
        columns=[
            columns.patterns("Follow-up", table["pattern"], sequences.items),
            _windows(table, clock, "the time allowed after first having the first."),
            columns.counts(
                who.capitalize(), table["customers"], "those who had the first, and not yet the second."
            ),
            columns.counts("Took it up", table["count"]),
            columns.amounts(
                "Expected", table["expected"], f"how many would, if they chose as other {who} did then."
            ),
            columns.times_expected(
                table["ratio"], "a cautious estimate, since the best of many pairs owe something to luck."
            ),
            *([worth] if any(worth.values) else []),
            columns.waits("Typical wait", table["gap_median"], clock, "the median time between the two."),
            columns.texts(
                "Order",
                map(_ORDERS.get, table["order"].to_pylist()),
                "whether the reverse is rarer. With “either way”, each leads to the other.",
            ),
        ],
        total=total,
        file="followups.parquet",
        headlines=[
            _followup(row, nouns, clock) for row in _sure_and_large(named_rows(table, sequences.items))
        ],
        is_finding=True,
        none=nouns.reword(findings.why_none("followups") or ""),
    )


def progressions_section(findings: Findings, sequences: Sequences) -> Section:
    nouns, clock, (table, total) = nouns_of(sequences), sequences.clock, _proven(findings.progressions)
    who = nouns.customer.many
    return Section(
        id="progressions",
        title="Progressions",
        lead=f"{who.capitalize()} move on from one {nouns.item.one} to another, however slowly, in any season.",
        columns=[
            columns.patterns("Progression", table["pattern"], sequences.items),
            columns.counts(who.capitalize(), table["customers"], "those who had both."),
            columns.counts(
                "In this order", table["count"], "those whose dates for the second are the later."
            ),
            columns.counts("In reverse", table["reverse_count"]),
            columns.waits("Typical wait", table["gap_median"], clock, "the median time between the two."),
            columns.q_values(table["q_value"]),
        ],
        total=total,
        file="progressions.parquet",
        headlines=[_progression(row, nouns, clock) for row in named_rows(table, sequences.items)],
        is_finding=True,
        none=nouns.reword(findings.why_none("progressions") or ""),
    )


def journeys_section(findings: Findings, sequences: Sequences) -> Section:
    nouns, clock, (table, total) = nouns_of(sequences), sequences.clock, proven_journeys(findings)
    who = nouns.customer.many
    return Section(
        id="journeys",
        title="Journeys",
        lead=f"Steps that {who} take in this order more often than their own habits and the season explain.",
        columns=[
            columns.patterns("Journey", table["pattern"], sequences.items),
            _windows(table, clock, "the most time allowed between one step and the next."),
            columns.counts(who.capitalize(), table["count"]),
            columns.amounts(
                "Expected", table["expected"], "how many would, if each one's history were shuffled."
            ),
            columns.times_expected(
                table["order_lift"], "it shows a link, not that one step causes the next."
            ),
            columns.counts(
                "In reverse", table["reverse_count"], "those who took the steps the other way round."
            ),
            columns.waits("Last wait", table["gap_median"], clock, "the median time before the last step."),
            columns.q_values(table["q_value"]),
        ],
        total=total,
        file="findings.parquet",
        headlines=[_journey(row, nouns, clock) for row in named_rows(table, sequences.items)],
        is_finding=True,
        none=nouns.reword(findings.why_none("journeys") or ""),
    )


def shifts_section(findings: Findings, sequences: Sequences) -> Section:
    """One row for each event: when a step becomes commoner, the others from its item become rarer."""
    nouns, (table, total) = nouns_of(sequences), _proven(findings.shifts.filter(findings.shifts["leading"]))
    rows, who = named_rows(table, sequences.items), nouns.customer.many
    segments = columns.texts("Segment", table["segment"])
    return Section(
        id="shifts",
        title="Shifts",
        lead="For a while, a direct step was taken more or less often than usual.",
        columns=[
            columns.patterns("Step", table["pattern"], sequences.items),
            columns.texts("From", (date_in_words(row["since"]) for row in rows)),
            columns.texts("To", ("now" if row["ongoing"] else date_in_words(row["until"]) for row in rows)),
            *([segments] if any(segments.values) else []),
            columns.counts(who.capitalize(), table["customers"], "those at the first step in that time."),
            columns.shares("Went on", table["rate"], "the share of them who took the second directly."),
            columns.shares("Usually", table["usual_rate"], "the same share at other times."),
            columns.q_values(table["q_value"]),
        ],
        total=total,
        file="shifts.parquet",
        headlines=list(map(_shift, rows)),
        is_finding=True,
        none=nouns.reword(findings.why_none("shifts") or "") * nouns.is_process,
    )


def repeats_section(findings: Findings, sequences: Sequences) -> Section:
    nouns, clock, table = nouns_of(sequences), sequences.clock, findings.repeats.slice(0, MOST_ROWS)
    rows = named_rows(table, sequences.items)
    once = pa.chunked_array([[row["pattern"][:1] for row in rows]], table["pattern"].type)
    return Section(
        id="repeats",
        title="Repeat cycles",
        lead=f"The {nouns.item.many} that most {nouns.customer.many} have more than once.",
        columns=[
            columns.patterns(nouns.item.one.capitalize(), once, sequences.items),
            columns.counts(nouns.customer.many.capitalize(), table["buyers"]),
            columns.shares("Had it again", table["repeat_rate"]),
            columns.waits(
                "Typical interval", table["gap_median"], clock, "the median gap between times of having it."
            ),
            columns.texts(
                "Middle half",
                [range_in_words(row["gap_q1"], row["gap_q3"], clock) for row in rows],
                "a quarter of the gaps are shorter than this, and a quarter longer.",
            ),
        ],
        total=len(findings.repeats),
        file="repeats.parquet",
        headlines=[_repeat(row, nouns, clock) for row in rows],
        leads=False,
    )


def proven_journeys(findings: Findings) -> tuple[pa.Table, int]:
    """The best, and how many there are. The usual path of a procedure is no discovery, and is left out."""
    return _proven(findings.journeys.filter(pc.invert(findings.journeys["usual"])))


def _proven(table: pa.Table) -> tuple[pa.Table, int]:
    proven = table.filter(table["proven"])
    return proven.slice(0, MOST_ROWS), len(proven)


def _sure_and_large(rows: list[Row]) -> list[Row]:
    """The rows come by what is at stake. A headline must also be believed, so the rank of its evidence is added."""
    by_evidence = sorted(range(len(rows)), key=lambda place: rows[place]["q_value"])
    return [rows[place] for _, place in sorted(enumerate(by_evidence), key=sum)]


def _windows(table: pa.Table, clock: Clock, meaning: str) -> columns.Column:
    return columns.texts(
        "Within", [window_in_words(each, clock) for each in table["window"].to_pylist()], meaning
    )


def _within(row: Row, clock: Clock) -> str:
    return "" if row["window"] == "any" else f" within {window_in_words(row['window'], clock)}"


def _expected(row: Row) -> str:
    return f"{row['expected']:,.{int(row['expected'] < 9.95)}f} expected"


def _against_expected(row: Row) -> list[tuple[float, str]]:
    return [(row["count"], f"{number(row['count'])} did"), (row["expected"], _expected(row))]


def _followup(row: Row, nouns: Nouns, clock: Clock) -> Headline:
    first, second = row["steps"]
    sentence = [
        "After first having ",
        *listed(first),
        f", {number(row['count'])} of {nouns.customer.counted(row['customers'])} "
        f"({percent(row['count'] / row['customers'])}) took up ",
        *listed(second),
        f"{_within(row, clock)}, against {_expected(row)}.",
        " It works both ways." if row["order"] == "either" else "",
    ]
    return Headline(sentence, row["pattern"], _against_expected(row))


def _progression(row: Row, nouns: Nouns, clock: Clock) -> Headline:
    sentence = [
        f"{number(row['count'])} of the {nouns.customer.counted(row['customers'])} who had both moved on from ",
        *path_in_words(row["steps"], " to "),
        f", typically over {duration_in_words(row['gap_median'], clock)}.",
    ]
    bars = [
        (row[name], f"{number(row[name])} {what}")
        for name, what in (("count", "did"), ("reverse_count", "in reverse"))
    ]
    return Headline(sentence, row["pattern"], bars)


def _journey(row: Row, nouns: Nouns, clock: Clock) -> Headline:
    *before, last = row["steps"]
    reached, count = row["funnel"][-2:]
    wait, within = duration_in_words(row["gap_median"], clock), _within(row, clock)
    timing = f"The last step typically took {wait}" if before[1:] else f"It typically took {wait}"
    sentence = [
        f"{number(count)} of the {nouns.customer.counted(reached)} ({percent(count / reached)}) who had ",
        *path_in_words(before, " and then "),
        " went on to ",
        *listed(last),
        f"{', each step' if within and before[1:] else ''}{within}, against {_expected(row)}. {timing}.",
    ]
    return Headline(sentence, row["pattern"], _against_expected(row))


def _shift(row: Row) -> Headline:
    path = path_in_words(row["steps"], " went on to ")
    before, _, after = row["sentence"].rpartition("".join(path))
    bars = [(row["rate"], percent(row["rate"])), (row["usual_rate"], f"{percent(row['usual_rate'])} usually")]
    return Headline([before, *path, after], row["pattern"], bars)


def _repeat(row: Row, nouns: Nouns, clock: Clock) -> Headline:
    sentence = [
        f"{percent(row['repeat_rate'])} of the {nouns.customer.counted(row['buyers'])} who had ",
        *listed(row["steps"][0]),
        f" had it again, typically every {duration_in_words(row['gap_median'], clock).removeprefix('1 ')}.",
    ]
    return Headline(sentence, row["pattern"])
