"""The one form that an environment takes, for the simulator and the exact solver alike.

A *choice* is an action open in a state; each has its *outcomes*. The learner sees an *observation* of the
state, usually the state itself, and keeps a value for each *entry*: an action open at an observation.
A policy is an array of *action indexes*: for each observation, the place of its action among those open there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import (
    Array,
    Floats,
    Int32s,
    Int64s,
    begins_run,
    groups_of,
    starts_of,
    take_groups,
)

END = -1
"""The next state of an outcome that ends the episode. Nothing is earned after it."""
AT_RANDOM = -1
"""In place of an action index: every action of the state is equally likely."""
MAX_OUTCOMES = 20_000_000


class Dynamics(NamedTuple):
    choice_starts: Int64s
    """(states + 1) State s has choices `choice_starts[s]` up to `choice_starts[s + 1]`: at least one."""
    outcome_starts: Int64s
    """(choices + 1) Likewise, each choice's outcomes."""
    probabilities: Floats
    """(outcomes) Above 0, and 1 in sum for each choice."""
    next_states: Int32s
    """(outcomes) A state, or `END`."""
    rewards: Floats
    """(outcomes) For the player who chose."""
    start: Floats
    """(states) The chance that an episode begins in each."""
    observations: Int32s
    """(states) What the learner sees. States that look alike have the same actions."""


@dataclass(frozen=True)
class ActionSpace:
    """All that a learner is told: what it may see, and what it may do there."""

    states: tuple[str, ...]
    """The name of each observation."""
    actions: tuple[str, ...]
    starts: Int64s
    """(observations + 1) Observation o has entries `starts[o]` up to `starts[o + 1]`."""
    entries: Int32s
    """(entries) Indexes into `actions`, ascending within an observation."""
    numbered: bool = False
    """Whether actions are Gymnasium's numbers."""

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each observation, by name."""
        return {name: code for code, name in enumerate(self.states)}


@dataclass(frozen=True)
class Environment:
    name: str
    space: ActionSpace
    dynamics: Dynamics | None
    """`None` for a Gymnasium environment without a table, which can only be played."""
    is_game: bool = False
    """Whether two players alternate, one's gain being the other's loss. A game always ends."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Training options that suit it, such as its time limit; and `horizon`, how many steps a reward is passed back."""
    baselines: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The action indexes of policies to compare with, by name. Gains are measured from the first."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What a report shows about it, as plain JSON values."""
    notes: tuple[str, ...] = ()
    simulator: Any = None
    """The Gymnasium environment to play, where there is no table."""

    @property
    def baseline_policies(self) -> dict[str, Int32s]:
        """The `baselines`, and last `random`."""
        policies = {**self.baselines, "random": [AT_RANDOM] * len(self.space.states)}
        return {name: np.array(action_indexes, np.int32) for name, action_indexes in policies.items()}


class Transitions(NamedTuple):
    """Outcomes as rows in any order. Each array is (rows)."""

    states: Array
    actions: Array
    next_states: Array
    rewards: Array
    weights: Array
    """In proportion to the probability, among the rows of one state and action."""


def tabulate(
    transitions: Transitions,
    start: Array,
    states: Sequence[str],
    actions: Sequence[str],
    observations: Array | None = None,
) -> tuple[ActionSpace, Dynamics]:
    """Put rows into table form, merging equal ones. Every state needs a row with some weight.

    `states` names the observations. `start` is in proportion to the chance of beginning in each state.
    """
    # Weights are sorted too, so that their sums don't depend on the order of the rows.
    order = np.lexsort(transitions[::-1])
    order = order[transitions.weights[order] > 0]
    rows = Transitions(*(column[order] for column in transitions))
    outcomes = np.flatnonzero(begins_run(rows.states, rows.actions, rows.next_states, rows.rewards))
    weights = np.add.reduceat(rows.weights.astype(np.float64), outcomes)
    choices = np.flatnonzero(begins_run(rows.states[outcomes], rows.actions[outcomes]))
    outcome_starts = np.append(choices, len(outcomes))
    choice_rows = outcomes[choices]
    dynamics = Dynamics(
        choice_starts=starts_of(np.bincount(rows.states[choice_rows], minlength=len(start))),
        outcome_starts=outcome_starts,
        probabilities=weights / np.add.reduceat(weights, choices)[groups_of(outcome_starts)],
        next_states=rows.next_states[outcomes].astype(np.int32),
        rewards=rows.rewards[outcomes].astype(np.float64),
        start=np.asarray(start, np.float64) / np.sum(start),
        observations=np.array(np.arange(len(start)) if observations is None else observations, np.int32),
    )
    examples = np.unique(dynamics.observations, return_index=True)[1]
    space_starts, shown = take_groups(dynamics.choice_starts, examples)
    entries = rows.actions[choice_rows][shown].astype(np.int32)
    return ActionSpace(tuple(states), tuple(actions), space_starts, entries), dynamics


def transitions_of(rows: Sequence[tuple[int, int, int, float, float]]) -> Transitions:
    """From tuples in the order of `Transitions`' fields."""
    return Transitions(*(np.array(column) for column in zip(*rows, strict=True)))


def greedy_actions(values: Floats, starts: Int64s) -> Int32s:
    """Where in each group its greatest value is. The first wins a tie.

    >>> greedy_actions(np.array([1.0, 3.0, 3.0, 0.0]), np.array([0, 3, 4])).tolist()
    [1, 0]
    """
    is_best = values == np.maximum.reduceat(values, starts[:-1])[groups_of(starts)]
    first = np.minimum.reduceat(np.where(is_best, np.arange(len(values)), len(values)), starts[:-1])
    return np.array(first - starts[:-1], np.int32)
