"""The map of a process or site: its commonest items in one column, and the direct steps between them as arrows."""

from collections import defaultdict
from typing import NamedTuple

from seqmine.report.model import Report
from seqmine.report.process import slowest_step, usual_path
from seqmine.report.rows import Row, named_rows
from seqmine.text.words import duration_in_words, number, percent

_MOST_NODES = 10
_MOST_LANES = 4
_LEAST_SHARE = 0.01
"""Of the customers of the commonest step. A rarer one would only clutter the map."""
_THINNEST, _THICKEST, _PORTS = 1.5, 8, 36
"""In pixels. The arrows on one side of a node spread over `_PORTS`."""


class MapNode(NamedTuple):
    name: str
    facts: list[str]
    is_usual: bool


class MapArrow(NamedTuple):
    source: int
    target: int
    lane: int
    """0 is straight down to the next node. Otherwise, how far beside the column it runs."""
    width: float
    label: str
    title: str
    is_slowest: bool
    top_offset: float = 0
    bottom_offset: float = 0
    """Pixels below the middle of the upper and of the lower node."""


class ProcessMap(NamedTuple):
    nodes: list[MapNode]
    arrows: list[MapArrow]
    left: int
    right: int
    """Lanes on each side."""
    note: str


def process_map(report: Report) -> ProcessMap | None:
    if not len(report.views.steps):
        return None
    steps = named_rows(report.views.steps, report.sequences.items)
    by_pair = {(row["pattern"][0][0], row["pattern"][1][0]): row for row in steps}
    usual = [item for step in usual_path(report) for item in step]
    places = {item: place for place, item in enumerate(_node_order(by_pair, usual))}
    names = {
        item: name for pair, row in by_pair.items() for item, (name,) in zip(pair, row["steps"], strict=True)
    }
    ends = {row["item"]: row for row in report.views.ends.to_pylist()}
    nodes = [
        MapNode(names[item], _facts(ends[item], by_pair.get((item, item)), report), item in usual)
        for item in places
    ]
    most, slowest = max(row["count"] for row in steps), slowest_step(report)
    arrows: list[MapArrow] = []
    drawn = sum(by_pair[item, item]["times"] for item in places if (item, item) in by_pair)
    for (first, second), row in sorted(by_pair.items(), key=lambda entry: -entry[1]["count"]):
        if first != second and {first, second} <= places.keys() and row["count"] >= _LEAST_SHARE * most:
            lane = _free_lane(places[first], places[second], arrows)
            if lane <= _MOST_LANES:
                is_slowest = slowest is not None and slowest["pattern"] == row["pattern"]
                arrows.append(_arrow(row, places[first], places[second], lane, most, is_slowest, report))
                drawn += row["times"]
    share = drawn / sum(row["times"] for row in steps)
    lanes = [
        max((each.lane for each in arrows if (each.source < each.target) == down), default=0)
        for down in (0, 1)
    ]
    note = (
        f"The arrows cover {percent(share)} of the times in the table of direct steps." if share < 1 else ""
    )
    return ProcessMap(nodes, _spread(arrows), lanes[0], lanes[1], note)


def _node_order(steps: dict[tuple[str, str], Row], usual: list[str]) -> list[str]:
    """The usual path. Then the items of the other steps, the busiest first."""
    busiest = sorted((pair for pair in steps if pair[0] != pair[1]), key=lambda pair: -steps[pair]["count"])
    least = _LEAST_SHARE * max(row["count"] for row in steps.values())
    busiest = [pair for pair in busiest if steps[pair]["count"] >= least] or list(steps)
    linked = {item for pair in busiest for item in pair}
    order = [item for item in dict.fromkeys(usual) if item in linked][:_MOST_NODES]
    while len(order) < _MOST_NODES and (waiting := [pair for pair in busiest if not set(pair) <= set(order)]):
        order.append(next(item for item in waiting[0] if item not in order))
    return order


def _facts(item: Row, loop: Row | None, report: Report) -> list[str]:
    counts = {
        "start": item["starts"],
        "end here": item["ends"],
        "repeat it at once": loop["count"] if loop else 0,
    }
    facts = [f"{number(count)} {what}" for what, count in counts.items() if count >= report.least]
    return [report.nouns.customer.counted(item["count"]), *facts]


def _free_lane(source: int, target: int, arrows: list[MapArrow]) -> int:
    if target == source + 1:
        return 0
    top, bottom = sorted((source, target))
    taken = {
        arrow.lane
        for arrow in arrows
        if (arrow.source < arrow.target) == (source < target)
        and min(arrow[:2]) < bottom
        and top < max(arrow[:2])
    }
    return min(set(range(1, len(taken) + 2)) - taken)


def _arrow(
    row: Row, source: int, target: int, lane: int, most: int, is_slowest: bool, report: Report
) -> MapArrow:
    clock, label = report.sequences.clock, number(row["count"])
    wait = f" · {duration_in_words(row['gap_median'], clock)}" if clock.kind == "timestamp" else ""
    title = (
        f"{row['steps'][0][0]} → {row['steps'][1][0]}: {report.nouns.customer.counted(row['count'])}{wait}"
    )
    if not lane or abs(source - target) > 1:
        label += wait + (", the slowest" if is_slowest and not lane else "")
    elif is_slowest:
        label += wait.replace(" · ", "\n")
    width = max(_THINNEST, _THICKEST * row["count"] / most)
    return MapArrow(source, target, lane, width, label, title, is_slowest)


def _spread(arrows: list[MapArrow]) -> list[MapArrow]:
    """Give each arrow its own place on a node's side, so that those of one node don't cross."""
    sides: defaultdict[tuple[int, bool], list[tuple[int, int, int, str]]] = defaultdict(list)
    for place, arrow in enumerate(arrows):
        if arrow.lane:
            is_down = arrow.source < arrow.target
            sides[max(arrow[:2]), is_down].append((0, arrow.lane, place, "bottom_offset"))
            sides[min(arrow[:2]), is_down].append((1, -arrow.lane, place, "top_offset"))
    for ports in sides.values():
        for rank, (*_, place, end) in enumerate(sorted(ports)):
            offset = _PORTS * ((rank + 0.5) / len(ports) - 0.5)
            arrows[place] = arrows[place]._replace(**{end: offset})  # type: ignore[arg-type]
    return arrows
