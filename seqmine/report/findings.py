"""Follow-ups, progressions, journeys and repeat cycles, as sections of a report."""

import pyarrow as pa

from seqmine.findings import Findings
from seqmine.report import columns
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import MOST_ROWS, Headline, Section
from seqmine.sequences.model import Clock, Sequences
from seqmine.text.nouns import Nouns, nouns_of
from seqmine.text.words import (
    duration_in_words,
    listed,
    number,
    path_in_words,
    percent,
    range_in_words,
    window_in_words,
)


def finding_sections(findings: Findings, sequences: Sequences) -> list[Section]:
    """Those that passed a test."""
    return [journeys_section(findings, sequences)]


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
        none=nouns.reword(next((note for note in findings.notes if note.startswith("No journey")), "")),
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
    """The best, and how many there are."""
    return _proven(findings.journeys)


def _proven(table: pa.Table) -> tuple[pa.Table, int]:
    proven = table.filter(table["proven"])
    return proven.slice(0, MOST_ROWS), len(proven)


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


def _repeat(row: Row, nouns: Nouns, clock: Clock) -> Headline:
    sentence = [
        f"{percent(row['repeat_rate'])} of the {nouns.customer.counted(row['buyers'])} who had ",
        *listed(row["steps"][0]),
        f" had it again, typically every {duration_in_words(row['gap_median'], clock).removeprefix('1 ')}.",
    ]
    return Headline(sentence, row["pattern"])
