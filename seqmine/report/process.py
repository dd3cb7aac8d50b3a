"""The sections of a process or site: its variants, its direct steps and their shifts."""

from collections.abc import Iterator
from itertools import chain, pairwise

import pyarrow as pa

from seqmine.kernels.arrays import to_column
from seqmine.report import columns
from seqmine.report.model import Report
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import Headline, Section
from seqmine.text.words import Name, duration_in_words, number, path_in_words, percent, range_in_words

_USUAL_SHARE = 0.2
"""Of all histories, that the commonest of several steps needs to be called the usual path."""
_SLOW_SHARE = 0.05
"""Of the customers of the commonest step, that a step needs to be named as the slowest."""
_LONGEST_TOLD = 12


def usual_path(report: Report) -> list[list[str]]:
    row = _commonest_variant(report)
    return list(row["pattern"]) if row and row["share"] >= _USUAL_SHARE else []


def slowest_step(report: Report) -> Row | None:
    if not _has_durations(report):
        return None
    steps = named_rows(report.views.steps, report.sequences.items)
    common = [row for row in steps if row["count"] >= _SLOW_SHARE * steps[0]["count"] and row["gap_median"]]
    return max(common, key=lambda row: row["gap_median"], default=None)


def variants_section(report: Report) -> Section:
    table, nouns, clock = report.views.variants, report.nouns, report.sequences.clock
    lasting = columns.waits(
        "Typical duration", table["span_median"], clock, "the median time from first step to last."
    )
    is_usual = bool(usual_path(report))
    return Section(
        id="variants",
        title="Variants",
        headline_title="The usual path" if is_usual else "No usual path",
        lead="A variant is a whole history, with nothing between its steps.",
        columns=[
            columns.patterns("Variant", table["pattern"], report.sequences.items),
            columns.counts(nouns.customer.many.capitalize(), table["count"]),
            columns.shares("Share", table["share"]),
            *[lasting] * _has_durations(report),
        ],
        total=len(table),
        headlines=list(_variant_headlines(report, is_usual=is_usual)),
        none=f"No whole history is shared by {nouns.customer.counted(report.least)}.",
        notes=[f"Variants of fewer than {nouns.customer.counted(report.least)} are not listed."]
        * (report.least > 1),
    )


def steps_section(report: Report) -> Section:
    table, nouns, clock = report.views.steps, report.nouns, report.sequences.clock
    quartiles = zip(table["gap_q1"].to_pylist(), table["gap_q3"].to_pylist(), strict=True)
    timing = [
        columns.waits("Typical wait", table["gap_median"], clock, "the median time between the two."),
        columns.texts("Middle half", [range_in_words(*each, clock) for each in quartiles]),
    ]
    return Section(
        id="steps",
        title="Direct steps",
        headline_title="Drop-off, loops and waits",
        lead=f"A direct step is one {nouns.item.one} and then the very next.",
        columns=[
            columns.patterns("Step", table["pattern"], report.sequences.items),
            columns.counts(
                nouns.customer.many.capitalize(), table["count"], "those that take the step at least once."
            ),
            columns.counts("Times", table["times"]),
            columns.shares(
                "Share", table["share"], "of all the times of the first, those that this one follows."
            ),
            *timing * _has_durations(report),
        ],
        total=len(table),
        headlines=[*_drop_off(report), *_loop(report), *_slowest(report)],
        none=f"No direct step is shared by {nouns.customer.counted(report.least)}.",
    )


def _has_durations(report: Report) -> bool:
    """Times that are numbers may be mere positions."""
    waits = report.views.steps["gap_median"].to_pylist()
    return report.sequences.clock.kind == "timestamp" or len(set(waits)) > 1


def _commonest_variant(report: Report) -> Row | None:
    rows = named_rows(report.views.variants, report.sequences.items)
    return next((row for row in rows if len(row["steps"]) > 1), None)


def _variant_headlines(report: Report, *, is_usual: bool) -> Iterator[Headline]:
    if row := _commonest_variant(report):
        who = f"{number(row['count'])} of the {report.nouns.customer.counted(report.sequences.customers)}"
        lasting = f", typically in {duration_in_words(row['span_median'], report.sequences.clock)}"
        opening = (
            f"{who} ({percent(row['share'])}) take exactly this path"
            if is_usual
            else (f"The commonest history of several steps has only {who} ({percent(row['share'])})")
        )
        path = path_in_words(row["steps"][:_LONGEST_TOLD], " → ")
        rest = (
            f", and {len(row['steps']) - _LONGEST_TOLD} more steps." if row["steps"][_LONGEST_TOLD:] else "."
        )
        yield Headline([opening + lasting * _has_durations(report), ": ", *path, rest], row["pattern"])


def _drop_off(report: Report) -> Iterator[Headline]:
    """Steps may come in another order, so a history that ends on the usual path drops off only if it lacks some."""
    items = {row["item"]: row for row in report.views.ends.to_pylist()}
    customers, noun = report.sequences.customers, report.nouns.customer
    usual = [items[step[0]] for step in usual_path(report)]
    if not usual:
        last = max(items.values(), key=lambda row: row["ends"], default=None)
        if last and last["ends"] >= report.least:
            ending = (
                f": {number(last['ends'])}, or {percent(last['drop_off'])} of the times that it is reached."
            )
            yield Headline([f"More {noun.many} end at ", Name(last["text"]), " than anywhere else", ending])
    elif (short := customers - usual[-1]["count"]) >= report.least:
        sentence = [
            f"{noun.counted(short)} ({percent(short / customers)}) have not reached ",
            Name(usual[-1]["text"]),
            ".",
        ]
        worst, _ = max(
            pairwise(usual), key=lambda pair: min(pair[0]["ends"], pair[0]["count"] - pair[1]["count"])
        )
        if worst["ends"] >= report.least and worst is not usual[-1]:
            sentence += [
                " The largest drop-off is at ",
                Name(worst["text"]),
                f", where {number(worst['ends'])} end.",
            ]
        yield Headline(sentence)


def _loop(report: Report) -> Iterator[Headline]:
    row = max(report.views.items.to_pylist(), key=lambda row: row["again"], default=None)
    if row and row["again"] >= report.least:
        items = report.sequences.items
        name = items.names[items.find(row["item"])[0]].as_py()
        again = f"{number(row['again'])} of its {report.nouns.customer.counted(row['count'])}"
        share = percent(row["again"] / row["count"])
        yield Headline(
            [
                f"The commonest loop is back to {_noun_before(name, report)}",
                Name(name),
                f": {again} ({share}) have it more than once.",
            ]
        )


def _slowest(report: Report) -> Iterator[Headline]:
    if row := slowest_step(report):
        clock = report.sequences.clock
        typical, slow = (duration_in_words(row[name], clock) for name in ("gap_median", "gap_q3"))
        tail = f", and at least {slow} one time in four" * (slow != typical)
        sentence = [
            f"The slowest common step is from {_noun_before(row['steps'][0][0], report)}",
            *path_in_words(row["steps"], " to "),
            f": typically {typical}{tail} ({report.nouns.customer.counted(row['count'])}).",
        ]
        yield Headline(sentence, row["pattern"])


def _noun_before(name: str, report: Report) -> str:
    """A bare number would read as a figure."""
    return f"{report.nouns.item.one} " * name.isdigit()


def off_path(table: pa.Table, path: list[list[str]]) -> pa.Table:
    """The rows whose pattern has at most one of the path's items."""
    usual = {item for step in path for item in step}
    patterns = table["pattern"].to_pylist()
    return table.filter(
        to_column([len(usual.intersection(chain(*steps))) < 2 for steps in patterns], pa.bool_())
    )
