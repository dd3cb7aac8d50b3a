"""Gymnasium environments with discrete states and actions."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from seqmine.errors import BudgetError, InputError, did_you_mean
from seqmine.learning.environments.environment import (
    END,
    MAX_OUTCOMES,
    ActionSpace,
    Environment,
    tabulate,
    transitions_of,
)
from seqmine.learning.policy import state_name

Gym = gymnasium.Env[Any, Any]

_HARMLESS_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_CHECKED_STEPS = 3000
_SAMPLED_STARTS = 5000


def make_gym(name: str, options: Sequence[str] = (), other_names: Sequence[str] = ()) -> Gym:
    """`options` are `KEY=VALUE`. `other_names` may be suggested in place of an unknown one."""
    keywords = dict(map(_keyword, options))
    try:
        return gymnasium.make(name, **keywords)
    except gymnasium.error.NameNotFound:
        raise InputError(
            f"Unknown environment {name!r}.{did_you_mean(name, [*other_names, *gymnasium.registry])} Give "
            f"{', '.join(other_names)}, a Gymnasium id such as Taxi-v4, or a file of transitions."
        ) from None
    except (gymnasium.error.Error, ImportError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def from_gym(gym: Gym) -> Environment:
    """As a table where the environment has one that it really follows; otherwise to be played."""
    name = gym.spec.id if gym.spec else type(gym.unwrapped).__name__
    if not isinstance(gym.action_space, spaces.Discrete):
        raise InputError(f"{name} has actions in {gym.action_space}. Only discrete actions can be learned.")
    ranges = _ranges(gym.observation_space, name)
    (actions,) = _ranges(gym.action_space, name)
    if math.prod(map(len, ranges)) * len(actions) > MAX_OUTCOMES:
        raise BudgetError(f"{name} has over {MAX_OUTCOMES:,} pairs of a state and an action.")
    states = tuple(map(state_name, product(*ranges)))
    entries = np.tile(np.arange(len(actions), dtype=np.int32), len(states))
    space = ActionSpace(
        states, tuple(map(str, actions)), np.arange(len(states) + 1) * len(actions), entries, True
    )
    layers = _wrappers(gym)
    limits = [layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)]
    environment = Environment(name, space, None, defaults={"time_limit": min(limits)} if limits else {})
    table = getattr(gym.unwrapped, "P", None)
    is_plain = isinstance(gym.observation_space, spaces.Discrete) and ranges[0].start == actions.start == 0
    is_bare = all(isinstance(layer, _HARMLESS_WRAPPERS) for layer in layers)
    if is_plain and is_bare and table is not None and _follows(gym, table):
        return _with_table(environment, gym, table)
    note = f"{name} has no transition table that it follows: values are estimates, and no optimum is known."
    return replace(environment, simulator=gym, notes=(note,))


def _with_table(environment: Environment, gym: Gym, table: Any) -> Environment:
    space, notes = environment.space, []
    rows = [
        (state, action, END if ends else int(next_state), float(reward), float(probability))
        for state, action in product(range(len(space.states)), range(len(space.actions)))
        for probability, next_state, reward, ends in _outcomes(table, state, action) or [(1, 0, 0, True)]
    ]
    start = getattr(gym.unwrapped, "initial_state_distrib", None)
    if start is None:
        seen = Counter(int(gym.reset(seed=seed)[0]) for seed in range(_SAMPLED_STARTS))
        start = np.array([seen[state] for state in range(len(space.states))])
        if len(seen) > 1:
            notes.append(f"The chance of each start state is estimated from {_SAMPLED_STARTS:,} resets.")
    dynamics = tabulate(transitions_of(rows), start, space.states, space.actions)[1]
    return replace(environment, dynamics=dynamics, details=_map_of(gym.unwrapped), notes=tuple(notes))


def _follows(gym: Gym, table: Any) -> bool:
    """Whether random play meets only what the table lists. Taxi's fickle passenger, for one, does not."""
    random = np.random.default_rng(0)
    state = gym.reset(seed=0)[0]
    for action in random.integers(getattr(gym.action_space, "n", 1), size=_CHECKED_STEPS).tolist():
        listed = [tuple(outcome[1:]) for outcome in _outcomes(table, state, action)]
        state, reward, ends, is_cut_off, _ = gym.step(action)
        if (state, reward, ends) not in listed:
            return False
        if ends or is_cut_off:
            state = gym.reset()[0]
    return True


def _outcomes(table: Any, state: int, action: int) -> list[Any]:
    """Nothing where the table has no such row, or `P` is something else altogether."""
    try:
        return [outcome for outcome in table[state][action] if len(outcome) == 4]
    except (LookupError, TypeError):
        return []


def _map_of(gym: Any) -> dict[str, Any]:
    """The ground of Gymnasium's own grid worlds, and what their numbers mean."""
    kind = type(gym).__name__
    if kind == "FrozenLakeEnv":
        is_slippery = any(0 < outcome[0] < 1 for moves in gym.P.values() for outcome in moves[0])
        ice = (
            "is slippery: a move may go sideways, so the best arrow often points away from a hole"
            if is_slippery
            else "is firm"
        )
        rules = f"Cross a frozen lake to the goal without falling into a hole. The ice {ice}."
        return {"map": [b"".join(row).decode() for row in gym.desc], "actions": list("←↓→↑"), "rules": rules}
    if kind == "CliffWalkingEnv":
        height, width = gym.shape
        rules = "Each step to the goal costs 1. A fall from the cliff costs 100, and leads back to the start."
        ground = ["F" * width] * (height - 1) + [f"S{'H' * (width - 2)}G"]
        return {"map": ground, "actions": list("↑→↓←"), "rules": rules}
    if kind == "TaxiEnv":
        places, parts = [*"RGYB", "aboard"], map(gym.decode, range(gym.observation_space.n))
        states = [
            f"at {row},{column}; {places[rider]} to {places[goal]}" for row, column, rider, goal in parts
        ]
        return {
            "states": states,
            "actions": ["south", "north", "east", "west", "pick up", "drop off"],
        }
    return {}


def _ranges(space: spaces.Space[Any], name: str) -> list[range]:
    """The values that each part of an observation takes."""
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start + space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        return [range(low, low + size) for low, size in zip(space.start.flat, space.nvec.flat, strict=True)]
    if isinstance(space, spaces.Tuple):
        return [values for part in space.spaces for values in _ranges(part, name)]
    raise InputError(f"{name} has states in a {type(space).__name__}. Only discrete states can be learned.")


def _wrappers(gym: Gym) -> list[Gym]:
    return [gym, *_wrappers(gym.env)] if isinstance(gym, gymnasium.Wrapper) else []


def _keyword(option: str) -> tuple[str, Any]:
    key, equals, text = option.partition("=")
    if not equals:
        raise InputError(f"--gymnasium-options {option!r} should be KEY=VALUE, such as is_slippery=false.")
    try:
        return key, json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return key, text
