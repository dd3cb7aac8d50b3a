"""The flow diagram of a few journeys, for a notebook."""

from collections.abc import Sequence

from seqmine.report import charts
from seqmine.report.rows import Row, step_text
from seqmine.sequences.model import Clock
from seqmine.text.words import number, window_in_words

_LABEL_WIDTH, _LABEL_LINES = 28, 2
_PIXELS_A_BRANCH = 64


def journey_diagram(rows: Sequence[Row], clock: Clock) -> charts.Chart:
    """Each journey has bands of its own, since each has its own window.

    All who reach a step flow on to the next or stop, so every node is as tall as its number.
    """
    labels: list[str] = []
    colours: list[str] = []
    links: list[tuple[int, int, int]] = []

    def add_node(name: str, count: int, colour: str, source: int | None) -> int:
        labels.append(f"{charts.wrapped_label(name, _LABEL_WIDTH, _LABEL_LINES)} <b>({number(count)})</b>")
        colours.append(colour)
        if source is not None:
            links.append((source, len(labels) - 1, count))
        return len(labels) - 1

    for place, row in enumerate(rows):
        colour, funnel = charts.PALETTE[place % len(charts.PALETTE)], row["funnel"]
        window = row.get("window", "any")
        stopped = "no further" if window == "any" else f"no further within {window_in_words(window, clock)}"
        node = add_node(step_text(row["steps"][0]), funnel[0], colour, None)
        for step, before, count in zip(row["steps"][1:], funnel, funnel[1:], strict=False):
            source, node = node, add_node(step_text(step), count, colour, node)
            if count < before:
                add_node(stopped, before - count, charts.GREY, source)
    sources, targets, counts = map(list, zip(*links, strict=True))
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "textfont": {"color": charts.INK, "shadow": "none"},
        "node": {
            "label": labels,
            "color": colours,
            "align": "left",
            "sort": "input",
            "pad": 30,
            "line": {"width": 0},
        },
        "link": {
            "source": sources,
            "target": targets,
            "value": counts,
            "color": [charts.translucent(colours[target], 0.22) for target in targets],
        },
    }
    return charts.chart([trace], 2 * len(rows) * _PIXELS_A_BRANCH)
