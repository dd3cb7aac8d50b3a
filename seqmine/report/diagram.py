"""The flow diagram of the main journeys."""

from collections.abc import Sequence
from typing import NamedTuple

from seqmine.report import charts
from seqmine.report.rows import Row, step_text
from seqmine.text.words import number, plural

Path = tuple[tuple[str, ...], ...]
"""Baskets of ids: two items may share a label."""

_MOST_JOURNEYS = 10
_LINE = 16
"""Pixels for a line of a label."""


class DiagramNode(NamedTuple):
    """The end of a path. Journeys that begin alike share steps, so the steps form trees and no bands cross."""

    before: Path
    text: str
    customers: int
    is_exact: bool
    """Otherwise at least these customers got here, since they went further."""


def journey_diagram(rows: Sequence[Row], *, narrow: bool = False) -> charts.Chart:
    """Bands from each step to the next, as wide as the customers who got that far.

    The last column holds all of a journey's remaining steps. The narrow form, for phones and paper, has two.
    """
    steps = _steps(rows[:_MOST_JOURNEYS], 2 if narrow else 4)
    order = {path: place for place, path in enumerate(steps)}
    paths = sorted(
        steps, key=lambda path: [order[path[:end]] for end in range(len(path) + 1) if path[:end] in order]
    )
    starts: list[Path] = [path for path in paths if len(path) == 1]
    colours = {path: charts.PALETTE[starts.index(path[:1]) % len(charts.PALETTE)] for path in paths}
    bands = [path for path in paths if len(path) > 1]
    width = 18 if narrow else (50, 26, 19)[min(max(map(len, paths)), 4) - 2]
    labels = [_label(steps[path], width) for path in paths]
    room = _LINE * max(text.count("<br>") + 1 for text in labels)
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "textfont": {"size": 12 if narrow else 13, "color": charts.INK, "shadow": "none"},
        "node": {
            "label": labels,
            "color": list(colours.values()),
            "align": "left",
            "sort": "input",
            "pad": room,
            "thickness": 10,
            "line": {"width": 0},
            "hoverinfo": "none",
        },
        "link": {
            "source": [paths.index(steps[path].before) for path in bands],
            "target": [paths.index(path) for path in bands],
            "value": [steps[path].customers for path in bands],
            "color": [charts.translucent(colours[path], 0.22) for path in bands],
            "customdata": [_hover(steps[steps[path].before], steps[path]) for path in bands],
            "hovertemplate": "%{customdata}<extra></extra>",
        },
    }
    ends = len(steps.keys() - {step.before for step in steps.values()})
    margin = {"l": 0, "r": 0, "t": room // 2, "b": room // 2}
    return charts.chart([trace], ends * (room + 30) + room, margin=margin)


def _steps(rows: Sequence[Row], columns: int) -> dict[Path, DiagramNode]:
    steps: dict[Path, DiagramNode] = {}
    for row in rows:
        path = tuple(map(tuple, row["pattern"]))
        start = 0
        for end in [*range(1, min(columns, len(path))), len(path)]:
            text = " → ".join(map(step_text, row["steps"][start:end]))
            customers = row["funnel"][end - 1] if row.get("funnel") else row["count"]
            step = DiagramNode(path[:start], text, customers, end == len(path) or bool(row.get("funnel")))
            steps[path[:end]] = max(steps.get(path[:end], step), step)
            start = end
    return steps


def _label(step: DiagramNode, width: int) -> str:
    name = charts.wrapped_label(step.text, width, 3)
    if not step.is_exact:
        return name
    count = f"({number(step.customers)})"
    fits = len(name.rpartition("<br>")[2]) + len(count) < width
    return f"{name}{' ' if fits else '<br>'}<b>{count}</b>"


def _hover(source: DiagramNode, target: DiagramNode) -> str:
    path = charts.wrapped_label(f"{source.text} → {target.text}", 36, 8)
    return f"{path}<br><b>{'' if target.is_exact else 'at least '}{plural(target.customers, 'customer')}</b>"
