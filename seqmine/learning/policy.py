"""A frozen policy: what to do in each state, and the values behind it."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.errors import InputError, did_you_mean
from seqmine.export import write_table
from seqmine.kernels.arrays import (
    Floats,
    Int32s,
    Int64s,
    from_arrow,
    groups_of,
    starts_of,
    to_arrow,
    to_texts,
)
from seqmine.learning.environments.environment import ActionSpace, greedy_actions

FORMAT = 1
_KEY = b"seqmine.policy"


@dataclass(frozen=True, eq=False)
class Policy:
    """One seed's learning: enough to act, and to train further as if there had been no pause."""

    space: ActionSpace = field(repr=False)
    values: Floats = field(repr=False)
    """(entries) Q."""
    updates: Int64s = field(repr=False)
    """(entries) How often each value was updated."""
    visits: Int64s = field(repr=False)
    """(observations)"""
    environment: str
    seed: int
    steps: int = 0
    episodes: int = 0
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The training options that were in force."""

    @cached_property
    def greedy_actions(self) -> Int32s:
        """(observations) The index of the action with the greatest value. The first wins a tie."""
        return greedy_actions(self.values, self.space.starts)

    @cached_property
    def greedy_entries(self) -> Int64s:
        """(observations) The entry of that action."""
        return self.space.starts[:-1] + self.greedy_actions

    def act(self, state: Any) -> str | int:
        """The best action's name; for a Gymnasium environment, its number.

        `state` is a name, or its parts as a tuple, or a Gymnasium observation.
        """
        return self._action(self.greedy_entries[self._find(state)])

    def action_values(self, state: Any) -> dict[str | int, float]:
        observation = self._find(state)
        entries = range(self.space.starts[observation], self.space.starts[observation + 1])
        return {self._action(entry): float(self.values[entry]) for entry in entries}

    def to_arrow(self) -> pa.Table:
        """A row for each state and action. `chosen` marks the action that `act` gives."""
        observations = groups_of(self.space.starts)
        chosen = self.greedy_entries[observations]
        columns = {
            "state": to_texts(self.space.states).take(to_arrow(observations)),
            "action": to_texts(self.space.actions).take(to_arrow(self.space.entries)),
            "value": to_arrow(self.values),
            "chosen": to_arrow(chosen == np.arange(len(chosen))),
            "updates": to_arrow(self.updates),
            "state_visits": to_arrow(self.visits[observations]),
            "seed": to_arrow(np.full(len(chosen), self.seed)),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def save(self, path: str | Path) -> None:
        save_policies([self], path)

    def _action(self, entry: int) -> str | int:
        name = self.space.actions[self.space.entries[entry]]
        return int(name) if self.space.numbered else name

    def _find(self, state: Any) -> int:
        name = state_name(state)
        if name not in self.space.codes:
            hint = did_you_mean(name, self.space.states[:10_000]) or f" One is {self.space.states[0]!r}."
            raise InputError(f"The policy for {self.environment} has no state {name!r}.{hint}")
        return self.space.codes[name]


def state_name(state: Any) -> str:
    """
    >>> state_name((14, 3, True)), state_name(np.array([1, 0, 5]))
    ('14,3,1', '1,0,5')
    """
    if isinstance(state, np.ndarray | np.generic):
        state = state.tolist()
    if isinstance(state, tuple | list):
        return ",".join(map(state_name, state))
    if isinstance(state, int) or (isinstance(state, float) and state.is_integer()):
        return str(int(state))
    return unicodedata.normalize("NFC", str(state).strip())


def save_policies(policies: Sequence[Policy], path: str | Path) -> None:
    """Policies of one training, as one Parquet table."""
    first = policies[0]
    about = {
        "format": FORMAT,
        "environment": first.environment,
        "actions": first.space.actions,
        "numbered": first.space.numbered,
        "rows_a_seed": len(first.values),
        "options": dict(first.options),
        "seeds": [{"seed": each.seed, "steps": each.steps, "episodes": each.episodes} for each in policies],
    }
    table = pa.concat_tables(policy.to_arrow() for policy in policies)
    write_table(table.replace_schema_metadata({_KEY: json.dumps(about)}), path, (".parquet",))


def load_policies(path: str | Path) -> list[Policy]:
    try:
        table = pq.ParquetFile(Path(path).expanduser()).read()
        about = json.loads((table.schema.metadata or {})[_KEY])
    except OSError as error:
        raise InputError(f"Cannot read the policy {path}: {error}") from None
    except (pa.ArrowInvalid, KeyError):
        raise InputError(f"{path} is not a policy that `seqmine learn` saved.") from None
    if about["format"] != FORMAT:
        raise InputError(f"{path} is in policy format {about['format']}; this version reads {FORMAT}.")
    size = about["rows_a_seed"]
    if not _is_as_saved(table, size, [progress["seed"] for progress in about["seeds"]]):
        raise InputError(
            f"{path} has had rows or columns moved or removed. Give it as --initial-q to use its values."
        )
    states = table["state"].slice(0, size).combine_chunks().dictionary_encode()
    starts = starts_of(np.bincount(from_arrow(states.indices, np.int64)))
    entries = from_arrow(pc.index_in(table["action"].slice(0, size), to_texts(about["actions"])), np.int32)
    space = ActionSpace(
        tuple(states.dictionary.to_pylist()), tuple(about["actions"]), starts, entries, about["numbered"]
    )
    parts = (table.slice(index * size, size) for index in range(len(about["seeds"])))
    return [
        Policy(
            space,
            from_arrow(part["value"], np.float64),
            from_arrow(part["updates"], np.int64),
            from_arrow(part["state_visits"], np.int64)[starts[:-1]],
            about["environment"],
            options=about["options"],
            **progress,
        )
        for part, progress in zip(parts, about["seeds"], strict=True)
    ]


def load_policy(path: str | Path, seed: int | None = None) -> Policy:
    """The policy in a policy.parquet, or one seed's (by default the first's) in a training.parquet."""
    policies = load_policies(path)
    for policy in policies:
        if seed in (None, policy.seed):
            return policy
    raise InputError(f"{path} has no seed {seed}. It has {', '.join(str(each.seed) for each in policies)}.")


def _is_as_saved(table: pa.Table, size: int, seeds: list[int]) -> bool:
    """Whether each seed has all its rows, and each state's are together."""
    if not {"state", "action", "value", "updates", "state_visits", "seed"} <= set(table.column_names):
        return False
    states = from_arrow(table["state"].slice(0, size).combine_chunks().dictionary_encode().indices, np.int64)
    return (
        np.array_equal(from_arrow(table["seed"], np.int64), np.repeat(seeds, size))
        and min(np.diff(states), default=0) >= 0
    )
