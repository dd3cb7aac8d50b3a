"""The look of every chart, and the kinds that pages share.

A chart is Plotly's figure as a plain dictionary: a page embeds it as JSON, and `figure` makes it an object
for a notebook. Plotly reads tags in its labels, so users' text goes through `label`.
"""

import html
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Chart = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
INK, GREY, GRID = "#1c2733", "#8794a1", "#e4e8ec"

_FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif'
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_AXIS = {"gridcolor": GRID, "zeroline": False, "fixedrange": True, "automargin": True, "ticklabelstandoff": 4}
_LOOK = {
    "font": {"family": _FONT, "size": 13, "color": INK},
    "colorway": list(PALETTE),
    "paper_bgcolor": "#fff",
    "plot_bgcolor": "#fff",
    "margin": {"l": 4, "r": 12, "t": 8, "b": 8},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
    "showlegend": False,
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hoverlabel": {"bgcolor": "#fff", "bordercolor": GREY, "font": {"color": INK}},
    "dragmode": False,
}

_BAR_ROW = 42
"""Pixels for one bar and its caption."""
_BAR_TEMPLATE = {
    "data": {
        "bar": [{"orientation": "h", "width": 0.3, "error_x": {"color": INK, "thickness": 1.3, "width": 4}}],
        "scatter": [{"mode": "text", "y0": -0.44, "textposition": "middle right", "cliponaxis": False}],
    },
    "layout": _LOOK
    | {
        "xaxis": {"visible": False, "fixedrange": True, "autorangeoptions": {"minallowed": 0}},
        "yaxis": {"visible": False, "fixedrange": True},
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "hovermode": False,
    },
}


class Line(NamedTuple):
    name: str
    x: Sequence[Any]
    y: Sequence[float | None]
    low: Sequence[float] = ()
    """With `high`, a band around the line."""
    high: Sequence[float] = ()


class Bar(NamedTuple):
    name: str
    value: float
    note: str
    """The value in words, such as "41%"."""


def label(text: str, most: int | None = None) -> str:
    """Text that Plotly shows as written, cut to `most` characters. A notebook would read `$` as maths.

    >>> label("<b>$5 lamp", 7)
    '&lt;b&gt;&#36;5…'
    """
    if most is not None and len(text) > most:
        text = text[: most - 1].rstrip() + "…"
    if _RIGHT_TO_LEFT.search(text):
        # Left-to-right marks keep the steps in order, and the figure after the name.
        text = text.replace("→", "\u200e→") + "\u200e"
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def wrapped_label(text: str, width: int, lines: int) -> str:
    """`width` is in Latin letters, of which an East Asian character takes two."""
    wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in text)
    letters = width * max(len(text), 1) // max(len(text) + wide, 1)
    return "<br>".join(map(label, textwrap.wrap(text, letters, max_lines=lines, placeholder="…")))


def translucent(colour: str, opacity: float) -> str:
    """
    >>> translucent("#0072b2", 0.5)
    'rgba(0,114,178,0.5)'
    """
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def chart(traces: Sequence[Mapping[str, Any]], height: int = 300, **layout: Any) -> Chart:
    """Any Plotly traces and layout, in the reports' look."""
    return {"data": list(traces), "layout": {"template": {"layout": _LOOK}, "height": height} | layout}


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": label(title), "standoff": 8, "font": {"size": 12}}, **options}


def lines(
    series: Sequence[Line],
    x_title: str,
    y_title: str,
    levels: Mapping[str, float] | None = None,
    *,
    log_x: bool = False,
) -> Chart:
    """Lines that differ in dash as well as colour. `levels` are named flat lines, such as an optimum."""
    traces: list[dict[str, Any]] = []
    for place, line in enumerate(series):
        colour = PALETTE[place % len(PALETTE)]
        if len(line.low):
            outline = {"x": [*line.x, *reversed(line.x)], "y": [*line.high, *reversed(line.low)]}
            fill = {"fill": "toself", "fillcolor": translucent(colour, 0.18), "hoverinfo": "skip"}
            traces.append({"type": "scatter", "mode": "none", "showlegend": False} | outline | fill)
        traces.append(_line(line, colour, _DASHES[place % len(_DASHES)], 2))
    places = [x for line in series for x in line.x]
    for place, (name, level) in enumerate((levels or {}).items()):
        flat = Line(name, [min(places), max(places)], [level, level])
        traces.append(_line(flat, GREY if place else INK, _DASHES[1 + place % (len(_DASHES) - 1)], 1.2))
    named = len(series) + len(levels or {}) > 1
    scale = {"type": "log", "dtick": 1} if log_x else {}
    return chart(traces, 340, xaxis=axis(x_title, **scale), yaxis=axis(y_title), showlegend=named)


def _line(line: Line, colour: str, dash: str, width: float) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(line.name),
        "x": list(line.x),
        "y": list(line.y),
        "line": {"color": colour, "dash": dash, "width": width},
    }


def bars(
    rows: Sequence[Bar],
    *,
    ranges: Sequence[tuple[float, float]] = (),
    highlight: Sequence[bool] = (),
) -> Chart:
    """Horizontal bars, each under its name and a note such as "41%", so that they fit a phone.

    `ranges` are drawn as whiskers. With `highlight`, the other bars are grey.
    """
    values = [row.value for row in rows]
    bar: dict[str, Any] = {"type": "bar", "x": values}
    if ranges:
        bar["error_x"] = {
            "array": [high - value for value, (_, high) in zip(values, ranges, strict=True)],
            "arrayminus": [value - low for value, (low, _) in zip(values, ranges, strict=True)],
        }
    if highlight:
        bar["marker"] = {"color": [BLUE if chosen else GREY for chosen in highlight]}
    captions = [f"{label(name)}  <b>{label(note)}</b>" for name, _, note in rows]
    size = {"height": _BAR_ROW * len(values) + 10, "yaxis": {"range": [len(values) - 0.7, -0.75]}}
    return {
        "data": [bar, {"type": "scatter", "x": [0] * len(values), "text": captions}],
        "layout": {"template": _BAR_TEMPLATE} | size,
    }


def figure(drawn: Chart) -> Any:
    """The chart as a `plotly.graph_objects.Figure`."""
    from plotly.graph_objects import Figure

    return Figure(drawn)
