"""The flow diagram of the main journeys."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from seqmine.report import charts
from seqmine.report.rows import Row, step_text
from seqmine.report.words import plural

_MOST_LINKS = 12
_MOST_COLUMNS = 4
_ROW = 54
"""Pixels for each step of the fullest column."""


class Node(NamedTuple):
    column: int
    basket: tuple[str, ...]
    """Ids: two items may share a label."""
    text: str


Links = dict[tuple[Node, Node], int]


def journey_diagram(rows: Sequence[Row], *, narrow: bool = False) -> charts.Chart:
    """Bands from each step to the next, as wide as the customers who got that far.

    The narrow form, for phones and paper, puts every band between the same two columns.
    """
    links = _links(rows, narrow)
    nodes = list(dict.fromkeys(node for link in links for node in link))
    origins = {node: node for node in nodes}
    for source, target in sorted(links, key=lambda link: (link[0].column, links[link])):
        origins[target] = origins[source]
    starts = list(dict.fromkeys(origins.values()))
    colours = {node: charts.PALETTE[starts.index(origins[node]) % len(charts.PALETTE)] for node in nodes}
    columns = [node.column for node in nodes]
    width = 18 if narrow else 62 // max([2, *columns])
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "textfont": {"size": 12 if narrow else 13, "color": charts.INK, "shadow": "none"},
        "node": {
            "label": [charts.wrapped_label(node.text, width, 2) for node in nodes],
            "color": [colours[node] for node in nodes],
            "align": "left",
            "pad": 28,
            "thickness": 10,
            "line": {"width": 0},
            "hoverinfo": "none",
        },
        "link": {
            "source": [nodes.index(source) for source, _ in links],
            "target": [nodes.index(target) for _, target in links],
            "value": list(links.values()),
            "color": [charts.translucent(colours[source], 0.22) for source, _ in links],
            "customdata": [_hover(*link, count) for link, count in links.items()],
            "hovertemplate": "%{customdata}<extra></extra>",
        },
    }
    fullest = max(map(columns.count, columns), default=1)
    height = _ROW * max(fullest, len(links) // 2) + 30
    return charts.chart([trace], height, margin={"l": 0, "r": 0, "t": 14, "b": 14})


def _links(rows: Sequence[Row], narrow: bool) -> Links:
    """The steps of the first rows. Journeys that share a step share customers, so the largest count stands."""
    links: Links = {}
    for row in rows:
        steps = list(zip(map(tuple, row["pattern"]), map(step_text, row["steps"]), strict=True))[
            :_MOST_COLUMNS
        ]
        reached = row.get("funnel") or [row["count"]] * len(steps)
        added = {}
        for place, (before, after) in enumerate(pairwise(steps)):
            column = 0 if narrow else place
            link = Node(column, *before), Node(column + 1, *after)
            added[link] = max(links.get(link, 0), reached[place + 1])
        if len(links | added) > _MOST_LINKS:
            break
        links |= added
    return links


def _hover(source: Node, target: Node, count: int) -> str:
    path = charts.wrapped_label(f"{source.text} → {target.text}", 36, 6)
    return f"{path}<br><b>{plural(count, 'customer')}</b>"
