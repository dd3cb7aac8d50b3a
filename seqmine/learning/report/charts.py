"""Learning curves, and the picture of a policy."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from seqmine.kernels.arrays import groups_of
from seqmine.report.charts import BLUE, INK, ORANGE, Chart, Line, axis, chart, label, lines, translucent

if TYPE_CHECKING:
    from seqmine.learning.evaluation.comparison import Estimate
    from seqmine.learning.result import Learned

_MOST_ROWS, _MOST_ACROSS = 40, 12
_MOST_CELLS = 2500
_MOST_LABELLED = 600
_SHADES = [[0, "#f3f5f8"], [1, translucent(BLUE, 0.6)]]
_GROUND = {"H": "✕", "G": "★"}


def learning_charts(learned: "Learned") -> dict[str, Chart]:
    """`value` where there are exact values, `reward` but in a game, and `policy`."""
    curve, charts = learned.evaluation.curve, {}
    optimum = learned.optimal_value
    if optimum is not None and (points := [(point.steps, point.value) for point in curve if point.value]):
        charts["value"] = lines(
            [_line("learned", points)], "steps", "exact value", {"optimum": optimum}, log_x=True
        )
    points = [(point.steps, point.reward) for point in curve if point.reward]
    if points and not learned.environment.is_game:
        charts["reward"] = lines([_line("while training", points)], "steps", "reward an episode", log_x=True)
    return charts | {"policy": picture_of(learned)[0]}


def picture_of(learned: "Learned") -> tuple[Chart, str]:
    """With a sentence on how to read it."""
    details, states = learned.environment.details, len(learned.environment.space.states)
    if "map" in details and states <= _MOST_CELLS:
        return _on_map(
            learned
        ), "Arrows are actions, and darker squares are worth more. ✕ is a fall, ★ the goal, and S the start."
    if "rows" in details and states <= _MOST_LABELLED:
        return _on_board(learned), (
            "Each square is a position. 3−2 means: from row 3, take 2. "
            "Pale squares are those that the policy believes lost."
        )
    if learned.advice and learned.advice["offers"]:
        return _by_journey(learned, learned.advice["offers"]), (
            "Where the learned policy offers the next step. Darker squares gain more from an offer; "
            "blank ones are too rare to judge."
        )
    shown = f"The {_MOST_ROWS} most visited states. " if states > _MOST_ROWS else ""
    return _by_action(
        learned
    ), f"{shown}● marks the action taken; darker ones are worth more than others in their row."


def _line(name: str, points: Sequence[tuple[float, "Estimate"]]) -> Line:
    steps, means = [steps for steps, _ in points], [point.mean for _, point in points]
    bands = [
        (point.low, point.high) for _, point in points if point.low is not None and point.high is not None
    ]
    return Line(name, steps, means, *zip(*bands, strict=True))


def _on_map(learned: "Learned") -> Chart:
    details, policy = learned.environment.details, learned.policy
    ground = "".join(details["map"])
    values = policy.values[policy.greedy_entries]
    cells = [
        (None, _GROUND[square])
        if square in _GROUND
        else (value, "S" * (square == "S") + details["actions"][action_index])
        for square, value, action_index in zip(ground, values.tolist(), policy.greedy_actions, strict=True)
    ]
    hidden = {"visible": False, "fixedrange": True, "constrain": "domain"}
    width, height = len(details["map"][0]), len(details["map"])
    drawn = _squares(
        cells, width, _mistakes(learned, [s for s, on in enumerate(ground) if on not in _GROUND]), 18
    )
    side = hidden | {"autorange": "reversed", "scaleanchor": "x"}
    return chart(drawn, min(60 * height, 480), xaxis=hidden, yaxis=side)


def _on_board(learned: "Learned") -> Chart:
    """The last rows' sizes go across, as far as they fit a phone, and the others' down."""
    rows, policy = learned.environment.details["rows"], learned.policy
    chosen = policy.greedy_entries
    moves = [f"{row}−{taken}" for row, size in enumerate(rows, 1) for taken in range(1, size + 1)]
    texts = [moves[action] for action in policy.space.entries[chosen]]
    cells = [(None, ""), *zip(policy.values[chosen].tolist(), texts, strict=True)]
    down = next(n for n in range(len(rows) + 1) if math.prod(size + 1 for size in rows[n:]) <= _MOST_ACROSS)
    side, top = (
        [",".join(map(str, sizes)) for sizes in product(*(range(size + 1) for size in part))]
        for part in (rows[:down], rows[down:])
    )
    drawn = _squares(cells, len(top), [state + 1 for state in learned.evaluation.mistakes], 11)
    return chart(
        drawn, 70 + 18 * len(side), **_axes(top, side, "left in the last rows", "left in the first rows")
    )


def _by_journey(learned: "Learned", offers: Sequence[Mapping[str, Any]]) -> Chart:
    stages = list(dict.fromkeys(row["step"] for row in offers))
    periods = [str(waited + 1) for waited in range(max(row["waited"] for row in offers) + 1)]
    cells: list[tuple[float | None, str]] = [(None, "")] * (len(stages) * len(periods))
    wrong = []
    for row in offers:
        place = stages.index(row["step"]) * len(periods) + row["waited"]
        cells[place] = (row["gain"], "offer" if row["learned_offer"] else "none")
        wrong += [place] if row["learned_offer"] != row["offer"] else []
    axes = _axes(periods, stages, "period of the wait", "offer")
    return chart(_squares(cells, len(periods), wrong, 12), 70 + 30 * len(stages), **axes)


def _by_action(learned: "Learned") -> Chart:
    policy, space = learned.policy, learned.environment.space
    states = np.sort(np.argsort(-policy.visits, kind="stable")[:_MOST_ROWS]).tolist()
    chosen = space.entries[policy.greedy_entries]
    open_actions = space.entries[np.isin(groups_of(space.starts), states)]
    actions = sorted(list(dict.fromkeys([*chosen[states].tolist(), *open_actions.tolist()]))[:_MOST_ROWS])
    cells: list[tuple[float | None, str]] = []
    for state in states:
        entries = slice(space.starts[state], space.starts[state + 1])
        values = policy.values[entries]
        shades = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.ones(len(values))
        by_action = dict(zip(space.entries[entries].tolist(), shades.tolist(), strict=True))
        cells += [(by_action.get(action), "●" if action == chosen[state] else "") for action in actions]
    wrong = [states.index(s) * len(actions) + actions.index(chosen[s]) for s in _mistakes(learned, states)]
    details = learned.environment.details
    across, down = details.get("actions", space.actions), details.get("states", space.states)
    axes = _axes([across[action] for action in actions], [down[state] for state in states], "action", "state")
    return chart(_squares(cells, len(actions), wrong, 12, hover=False), 90 + 20 * len(states), **axes)


def _mistakes(learned: "Learned", among: Sequence[int]) -> list[int]:
    return sorted(set(learned.evaluation.mistakes) & set(among))


def _squares(
    cells: Sequence[tuple[float | None, str]],
    width: int,
    wrong: Sequence[int],
    size: int,
    *,
    hover: bool = True,
) -> list[dict[str, Any]]:
    """Shaded squares row by row, each with its text. The `wrong` ones' text is orange."""
    shades = [[shade for shade, _ in cells[first : first + width]] for first in range(0, len(cells), width)]
    tips = (
        {"hovertemplate": "value %{z:.4g}<extra></extra>", "hoverongaps": False}
        if hover
        else {"hoverinfo": "skip"}
    )
    traces = [
        {"type": "heatmap", "z": shades, "colorscale": _SHADES, "showscale": False, "xgap": 2, "ygap": 2}
        | tips
    ]
    marked = [cell for cell, (_, text) in enumerate(cells) if text]
    for colour, weight, places in ((INK, 400, sorted(set(marked) - set(wrong))), (ORANGE, 800, wrong)):
        traces.append(
            {
                "type": "scatter",
                "mode": "text",
                "x": [place % width for place in places],
                "y": [place // width for place in places],
                "text": [cells[place][1] for place in places],
                "textfont": {
                    "color": colour,
                    "weight": weight,
                    "size": size if len(marked) < _MOST_LABELLED else 8,
                },
                "hoverinfo": "skip",
            }
        )
    return traces


def _axes(across: Sequence[str], down: Sequence[str], across_title: str, down_title: str) -> dict[str, Any]:
    def ticks(title: str, names: Sequence[str], ends: list[float], **more: Any) -> dict[str, Any]:
        texts = [label(name, 28) for name in names]
        places = list(range(len(names)))
        return axis(
            title, tickvals=places, ticktext=texts, range=ends, showgrid=False, tickfont={"size": 11}, **more
        )

    return {
        "xaxis": ticks(across_title, across, [-0.5, len(across) - 0.5], side="top"),
        "yaxis": ticks(down_title, down, [len(down) - 0.5, -0.5]),
    }
