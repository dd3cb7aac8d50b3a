"""Our environments behind Gymnasium's interface, for other libraries' learners."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from seqmine.learning.environments.environment import END, Dynamics, Environment
from seqmine.learning.training.options import TIME_LIMIT


class TableEnv(gymnasium.Env[np.int64, np.int64]):
    """Observations and actions are indexes into the space's names; one more observation follows an ending.

    `info["action_mask"]` marks the actions that are open. Any other is taken as the first open one.
    In a game the caller moves for both players in turn, and a reward is the mover's.
    """

    def __init__(self, environment: Environment, dynamics: Dynamics) -> None:
        self._space, self._dynamics = environment.space, dynamics
        self._time_limit = environment.defaults.get("time_limit", TIME_LIMIT)
        self._state, self._steps = END, 0
        self.observation_space = spaces.Discrete(len(self._space.states) + 1)
        self.action_space = spaces.Discrete(len(self._space.actions))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.int64, dict[str, Any]]:
        super().reset(seed=seed)
        start = self._dynamics.start
        self._state, self._steps = int(self.np_random.choice(len(start), p=start)), 0
        return self._observe()

    def step(self, action: np.int64) -> tuple[np.int64, float, bool, bool, dict[str, Any]]:
        if self._state == END:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
        dynamics = self._dynamics
        choice = dynamics.choice_starts[self._state] + np.argmax(self._open_actions() == action)
        first, stop = dynamics.outcome_starts[choice : choice + 2]
        outcome = first + self.np_random.choice(stop - first, p=dynamics.probabilities[first:stop])
        self._state, self._steps = int(dynamics.next_states[outcome]), self._steps + 1
        observation, info = self._observe()
        ends = self._state == END
        return (
            observation,
            float(dynamics.rewards[outcome]),
            ends,
            not ends and self._steps >= self._time_limit,
            info,
        )

    def _observe(self) -> tuple[np.int64, dict[str, Any]]:
        mask = np.zeros(len(self._space.actions), np.int8)
        if self._state == END:
            return np.int64(len(self._space.states)), {"action_mask": mask}
        mask[self._open_actions()] = 1
        return np.int64(self._dynamics.observations[self._state]), {"action_mask": mask}

    def _open_actions(self) -> Any:
        observation = self._dynamics.observations[self._state]
        return self._space.entries[self._space.starts[observation] : self._space.starts[observation + 1]]


def as_gymnasium(environment: Environment) -> gymnasium.Env[Any, Any]:
    if environment.dynamics is None:
        played: gymnasium.Env[Any, Any] = environment.simulator
        return played
    return TableEnv(environment, environment.dynamics)
