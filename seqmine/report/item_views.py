"""Each common item's own view: what comes before, with and after it, and its repeat cycle."""

from collections import defaultdict

from seqmine.report.model import Report
from seqmine.report.rows import Row
from seqmine.text.words import duration_in_words, number, percent

_DIRECT_STEPS = 10


def item_views(report: Report) -> list[Row]:
    """The commonest item first. A list holds another item's id, its customers, and those in words."""
    views, nouns, clock = report.views, report.nouns, report.sequences.clock
    lists: defaultdict[str, defaultdict[str, list[tuple[str, int, str]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for pair in views.item_pairs.to_pylist():
        lists[pair["item"]][pair["relation"]].append((pair["other"], pair["count"], ""))
    for step in views.steps.to_pylist():
        (first,), (second,) = step["pattern"]
        wait = f", {duration_in_words(step['gap_median'], clock)} apart" * (clock.kind == "timestamp")
        lists[first]["next"].append((second, step["count"], wait))
        lists[second]["previous"].append((first, step["count"], wait))
    cycles = {row["pattern"][0][0]: row["gap_median"] for row in report.findings.repeats.to_pylist()}

    def view(row: Row) -> Row:
        item, count, again = row["item"], row["count"], row["again"]
        figures = [
            (number(count), f"{nouns.customer.many}, {percent(count / report.sequences.customers)} of all"),
            (percent(again / count), f"had it again ({number(again)})")
            if again >= report.least or not again
            else (f"under {report.least}", "had it again"),
        ]
        if item in cycles:
            figures.append((duration_in_words(cycles[item], clock), "typical interval"))
        return {
            "item": item,
            "figures": figures,
            "lists": {
                name: [
                    (other, both, f"{number(both)} ({percent(both / count)}){wait}")
                    for other, both, wait in sorted(others, key=lambda other: -other[1])[:_DIRECT_STEPS]
                ]
                for name, others in lists[item].items()
            },
        }

    return list(map(view, views.items.to_pylist()))
