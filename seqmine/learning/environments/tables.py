"""An environment from a user's table of probabilities, or from a log of what happened."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import BudgetError, InputError, first_few
from seqmine.ingest.text_columns import Columns
from seqmine.kernels.arrays import Array, Floats, Int64s, from_arrow, groups_of, to_arrow, to_column, to_texts
from seqmine.learning.environments.environment import (
    END,
    MAX_OUTCOMES,
    ActionSpace,
    Environment,
    Transitions,
    tabulate,
)

_ROLES = {
    "state": ["observation", "obs"],
    "action": [],
    "next_state": ["nextstate", "next_observation", "next_obs", "next"],
    "reward": [],
    "probability": ["prob", "p"],
    "count": ["weight"],
    "terminated": ["done", "terminal", "ends", "end"],
    "start": [],
    "episode": [],
}
_SLACK = 0.0101
"""How far probabilities may be from 1 in sum: three of 0.33 pass."""
_FEW_SAMPLES = 5


def from_table(source: Any) -> Environment:
    """With a `probability` column the rows are the model. Without one they are a log, and are counted."""
    columns = Columns(source, _ROLES)
    columns.require("state", "action", "next_state", "reward")
    if len(columns.table) > MAX_OUTCOMES:
        raise BudgetError(f"{columns.origin} has over {MAX_OUTCOMES:,} rows. Merge equal ones, with a count.")
    state_names, states = _code(columns.text("state"))
    action_names, actions = _code(columns.text("action"))
    rewards, notes = columns.numbers("reward"), list[str]()
    next_states = _next_states(columns, state_names, notes)
    weights = _weights(columns, states * len(action_names) + actions, notes)
    # A state that only ever leads to itself, for nothing, is an ending by another name.
    is_eventful = ((next_states != states) | (rewards != 0)) & (weights > 0)
    is_final = np.bincount(states, is_eventful) == 0
    next_states[is_final[next_states]] = END
    start = _start(columns, states, is_final, notes)
    space, dynamics = tabulate(
        Transitions(states, actions, next_states, rewards, weights), start, state_names, action_names
    )
    space = replace(space, numbered=all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in action_names))
    name = Path(source).stem if isinstance(source, str | Path) else "table"
    return Environment(name, space, dynamics, defaults={"random_starts": True}, notes=tuple(notes))


def initial_values(source: Any, space: ActionSpace) -> Floats:
    """(entries) From a table with state, action and value, such as a saved policy. What it lacks is 0."""
    columns = Columns(source, {"state": [], "action": [], "value": ["q"]})
    columns.require("state", "action", "value")
    states, actions = _find(columns.text("state"), space.states), _find(columns.text("action"), space.actions)
    columns.check("state", states != END, f"one of the environment's, such as {space.states[0]!r}")
    width = len(space.actions)
    known = groups_of(space.starts).astype(np.int64) * width + space.entries
    entries = np.minimum(np.searchsorted(known, states * width + actions), len(known) - 1)
    columns.check(
        "action", (actions != END) & (known[entries] == states * width + actions), "open in its state"
    )
    # A training.parquet lists each entry once for each seed.
    rows = np.maximum(np.bincount(entries, minlength=len(known)), 1)
    return np.bincount(entries, columns.numbers("value"), len(known)) / rows


def _next_states(columns: Columns, state_names: list[str], notes: list[str]) -> Int64s:
    names = columns.text("next_state", may_be_blank=True)
    next_states = _find(names, state_names)
    ends = columns.switches("terminated") if "terminated" in columns else np.zeros(len(names), bool)
    if unknown := sorted(
        set(pc.unique(names.filter(to_arrow((next_states == END) & ~ends))).to_pylist()) - {""}
    ):
        listed = first_few([*map(repr, unknown)], 5)
        notes.append(f"No row leads on from {listed}, so reaching one ends the episode.")
    return np.where(ends, END, next_states)


def _weights(columns: Columns, pairs: Int64s, notes: list[str]) -> Floats:
    choices = from_arrow(to_arrow(pairs).dictionary_encode().indices, np.int32)
    if "probability" in columns:
        weights = columns.numbers("probability")
        columns.check("probability", (weights >= 0) & (weights <= 1), "from 0 to 1")
        totals = np.bincount(choices, weights)[choices]
        if abs(totals[row := int(np.abs(totals - 1).argmax())] - 1) > _SLACK:
            state, action = (columns.text(role)[row].as_py() for role in ("state", "action"))
            raise InputError(
                f"{columns.origin}, row {row + 1:,}: the probabilities of action {action!r} in state "
                f"{state!r} add up to {totals[row]:g}, and should to 1."
            )
        if abs(totals[row] - 1) > 1e-6:
            notes.append("Probabilities that were rounded were scaled to add up to 1.")
        return weights
    weights = columns.numbers("count") if "count" in columns else np.ones(len(pairs))
    if "count" in columns:
        columns.check("count", weights > 0, "above 0")
    samples = np.bincount(choices, weights)
    notes.append(
        "There is no probability column, so the rows are a log: values are exact for the frequencies in it, "
        f"and only actions that it shows are open. {(samples < _FEW_SAMPLES).sum():,} of its {len(samples):,} "
        f"pairs of a state and an action were seen fewer than {_FEW_SAMPLES} times."
    )
    return weights


def _start(columns: Columns, states: Int64s, is_final: Array, notes: list[str]) -> Array:
    if "start" in columns:
        if not (marked := columns.switches("start")).any():
            raise InputError(
                f"{columns.origin}: no row's {columns.names['start']} is true, so no episode begins."
            )
        counts = np.bincount(states[marked], minlength=len(is_final))
        return counts > 0 if "probability" in columns else counts
    if "episode" in columns:
        first_rows = np.unique(_code(columns.text("episode"))[1], return_index=True)[1]
        return np.bincount(states[first_rows], minlength=len(is_final))
    notes.append("There is no start or episode column, so an episode is as likely to begin in any state.")
    return np.ones(len(is_final))


def _code(column: pa.ChunkedArray) -> tuple[list[str], Int64s]:
    """The distinct names, in an order that the rows' order doesn't change, and each row's."""
    names = sorted(
        column.unique().to_pylist(), key=lambda name: (len(name) if name.isdecimal() else 99, name)
    )
    return names, _find(column, names)


def _find(column: pa.ChunkedArray, names: Sequence[str]) -> Int64s:
    """`END` for an unknown name."""
    return from_arrow(
        pc.coalesce(pc.index_in(column, to_texts(names)), to_column([END], pa.int32())[0]), np.int64
    )
