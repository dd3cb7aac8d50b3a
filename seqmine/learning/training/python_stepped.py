"""Learning and rollouts in a Gymnasium environment that has no table, so that Python must step it."""

import math
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.learning.environments.environment import AT_RANDOM, END, Environment
from seqmine.learning.environments.simulator import episode_key
from seqmine.learning.policy import state_name
from seqmine.learning.training.learners import Progress, Rule, respond
from seqmine.learning.training.q_table import Memory


class _Player:
    """Gymnasium's environment in the codes of the menu."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._gym = environment, environment.simulator
        self._first_action = int(environment.menu.actions[0])

    def reset(self, seed: int) -> int:
        return self._code(self._gym.reset(seed=seed)[0])

    def step(self, pick: int) -> tuple[int, float, bool]:
        """The observation or `END`, the reward, and whether the episode was cut off."""
        state, reward, ends, is_cut_off, _ = self._gym.step(self._first_action + pick)
        if not math.isfinite(reward):
            raise InputError(
                f"{self._environment.name} gave the reward {reward}, which is not a finite number."
            )
        return END if ends else self._code(state), float(reward), bool(is_cut_off)

    def _code(self, state: Any) -> int:
        try:
            return self._environment.menu.codes[state_name(state)]
        except KeyError:
            raise InputError(
                f"{self._environment.name} showed {state}, outside its observation space."
            ) from None


def play_live(
    environment: Environment, memory: Memory, rule: Rule, seed_key: int, begun: Progress, bound: Progress
) -> tuple[int, int, float]:
    """As `play_episodes`, with the same compiled choice and update at each turn."""
    turn, episode = begun
    player, earned = _Player(environment), 0.0
    while turn < bound.turn and episode < bound.episode:
        key = episode_key(seed_key, episode, turn)
        observation, cut_off = player.reset(seed_key + episode), turn + rule.time_limit
        pick = respond(memory, rule, END, 0, 0.0, observation, key, turn)
        is_over = False
        while not is_over:
            previous, turn = observation, turn + 1
            observation, reward, is_cut_off = player.step(pick)
            pick = respond(memory, rule, previous, pick, reward, observation, key, turn)
            earned += reward
            is_over = observation == END or is_cut_off or turn == cut_off
        episode += 1
    return turn, episode, earned


def roll_out_live(
    environment: Environment, picks: Int32s, discount: float, time_limit: int, key: int, results: Floats
) -> None:
    """Fills `results` as `seqmine.learning.evaluation.rollouts` does."""
    player, random = _Player(environment), np.random.default_rng(key)
    for episode, result in enumerate(results):
        observation = player.reset(key + episode)
        for turn in range(time_limit):
            pick = picks[observation]
            pick = random.integers(len(environment.menu.actions)) if pick == AT_RANDOM else pick
            observation, reward, is_cut_off = player.step(int(pick))
            result += (reward * discount**turn, reward, 1)
            if observation == END or is_cut_off:
                break
