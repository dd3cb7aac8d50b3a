"""Learning and rollouts in a Gymnasium environment that has no table, so that Python must step it."""

import math
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.learning.environments.environment import AT_RANDOM, END, Environment
from seqmine.learning.environments.simulator import episode_key
from seqmine.learning.policy import state_name
from seqmine.learning.training.learners import TrainingTime, UpdateRule, act_and_learn
from seqmine.learning.training.q_table import QTable


class _CodedEnvironment:
    """Gymnasium's environment in the codes of its `ActionSpace`."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._gym = environment, environment.simulator
        self._first_action = int(environment.space.actions[0])

    def reset(self, seed: int) -> int:
        """Many environments hand the seed to `np.random.seed`, which takes 32 bits."""
        return self._code(self._gym.reset(seed=seed % 2**32)[0])

    def step(self, action_index: int) -> tuple[int, float, bool]:
        """The observation or `END`, the reward, and whether the episode was cut off."""
        state, reward, ends, is_cut_off, _ = self._gym.step(self._first_action + action_index)
        if not math.isfinite(reward):
            raise InputError(
                f"{self._environment.name} gave the reward {reward}, which is not a finite number."
            )
        return END if ends else self._code(state), float(reward), bool(is_cut_off)

    def _code(self, state: Any) -> int:
        try:
            return self._environment.space.codes[state_name(state)]
        except KeyError:
            raise InputError(
                f"{self._environment.name} showed {state}, outside its observation space."
            ) from None


def play_stepped(
    environment: Environment,
    q_table: QTable,
    rule: UpdateRule,
    seed_key: int,
    begun: TrainingTime,
    bound: TrainingTime,
) -> tuple[int, int, float]:
    """As `play_episodes`, with the same compiled choice and update at each turn."""
    turn, episode = begun
    player, earned = _CodedEnvironment(environment), 0.0
    while turn < bound.turn and episode < bound.episode:
        key = episode_key(seed_key, episode, turn)
        observation, cut_off = player.reset(seed_key + episode), turn + rule.time_limit
        action_index = act_and_learn(q_table, rule, END, 0, 0.0, observation, key, turn)
        is_over = False
        while not is_over:
            previous, turn = observation, turn + 1
            observation, reward, is_cut_off = player.step(action_index)
            action_index = act_and_learn(
                q_table, rule, previous, action_index, reward, observation, key, turn
            )
            earned += reward
            is_over = observation == END or is_cut_off or turn == cut_off
        episode += 1
    return turn, episode, earned


def roll_out_stepped(
    environment: Environment,
    action_indexes: Int32s,
    discount: float,
    time_limit: int,
    key: int,
    results: Floats,
) -> None:
    """Fills `results` as `seqmine.learning.evaluation.rollouts` does."""
    player, random = _CodedEnvironment(environment), np.random.default_rng(key)
    for episode, result in enumerate(results):
        observation = player.reset(key + episode)
        for turn in range(time_limit):
            action_index = action_indexes[observation]
            action_index = (
                random.integers(len(environment.space.actions)) if action_index == AT_RANDOM else action_index
            )
            observation, reward, is_cut_off = player.step(int(action_index))
            result += (reward * discount**turn, reward, 1)
            if observation == END or is_cut_off:
                break
