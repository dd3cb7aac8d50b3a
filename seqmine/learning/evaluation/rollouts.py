"""Frozen policies at play, on common random numbers: episode n brings every policy the same luck."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.learning.environments.environment import AT_RANDOM, END, Environment
from seqmine.learning.environments.simulator import (
    FOR_ACTION,
    Simulator,
    draw_place,
    draw_start,
    episode_key,
    outcome_at,
    random_below,
    signed,
    simulator_of,
)
from seqmine.learning.training.python_stepped import roll_out_live

RETURN, REWARD, STEPS = range(3)
"""What is measured of an episode: its discounted and its plain sum of rewards, and its length."""
_STEPS_A_CALL = 5_000_000


class Trial(NamedTuple):
    """What is the same for every policy."""

    episodes: int
    time_limit: int
    discount: float
    key: int


def roll_out(
    environment: Environment,
    policies: Sequence[Int32s],
    opponent: Int32s | None,
    trial: Trial,
    resources: Resources,
) -> Floats:
    """(policies, episodes, 3) In a game, `opponent` makes every second move."""
    distinct = {picks.tobytes(): picks for picks in policies}
    results = {name: np.zeros((trial.episodes, 3)) for name in distinct}
    if environment.dynamics is None:
        for name, picks in distinct.items():
            roll_out_live(environment, picks, trial.discount, trial.time_limit, trial.key, results[name])
    else:
        simulator, batch = simulator_of(environment.dynamics), max(1, _STEPS_A_CALL // trial.time_limit)

        def play(job: tuple[bytes, int]) -> None:
            name, first = job
            players = np.array([distinct[name], *([] if opponent is None else [opponent])], np.int32)
            _play(simulator, players, trial, first, results[name][first : first + batch])

        resources.map(play, product(distinct, range(0, trial.episodes, batch)))
    return np.array([results[picks.tobytes()] for picks in policies])


@lean_kernel
def _play(simulator: Simulator, players: Int32s, trial: Trial, first_episode: int, results: Floats) -> None:
    """`players` has the picks of one player, or of two who alternate. The second's gain is the first's loss."""
    for row in range(len(results)):
        key = episode_key(trial.key, first_episode + row, 0)
        state, weight, steps = draw_start(simulator, key, 0), 1.0, 0
        while state != END and steps < trial.time_limit:
            player = steps & (len(players) - 1)
            pick = signed(players[player, simulator.observations[state]])
            if pick == AT_RANDOM:
                count = signed(simulator.choice_starts[state + 1]) - signed(simulator.choice_starts[state])
                pick = random_below(count, key, steps, FOR_ACTION)
            state, reward = outcome_at(simulator, draw_place(simulator, state, pick, key, steps))
            reward = -reward if player else reward
            results[row, RETURN] += weight * reward
            results[row, REWARD] += reward
            weight, steps = weight * trial.discount, steps + 1
        results[row, STEPS] = steps
