"""Frozen policies at play, on common random numbers: episode n draws the same numbers under every policy."""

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
from seqmine.learning.training.python_stepped import roll_out_stepped

RETURN, REWARD, STEPS = range(3)
"""What is measured of an episode: its discounted and its plain sum of rewards, and its length."""
_STEPS_A_CALL = 5_000_000


class RolloutOptions(NamedTuple):
    """What is the same for every policy."""

    episodes: int
    time_limit: int
    discount: float
    key: int


def roll_out(
    environment: Environment,
    policies: Sequence[Int32s],
    opponent: Int32s | None,
    options: RolloutOptions,
    resources: Resources,
) -> Floats:
    """(policies, episodes, 3) In a game, `opponent` makes every second move."""
    distinct = {action_indexes.tobytes(): action_indexes for action_indexes in policies}
    results = {name: np.zeros((options.episodes, 3)) for name in distinct}
    if environment.dynamics is None:
        for name, action_indexes in distinct.items():
            roll_out_stepped(
                environment, action_indexes, options.discount, options.time_limit, options.key, results[name]
            )
    else:
        simulator, batch = simulator_of(environment.dynamics), max(1, _STEPS_A_CALL // options.time_limit)

        def play(job: tuple[bytes, int]) -> None:
            name, first = job
            players = np.array([distinct[name], *([] if opponent is None else [opponent])], np.int32)
            _play(simulator, players, options, first, results[name][first : first + batch])

        resources.map(play, product(distinct, range(0, options.episodes, batch)))
    return np.array([results[action_indexes.tobytes()] for action_indexes in policies])


@lean_kernel
def _play(
    simulator: Simulator, players: Int32s, options: RolloutOptions, first_episode: int, results: Floats
) -> None:
    """`players` has one policy, or those of two players who alternate. The second's gain is the first's loss."""
    for row in range(len(results)):
        key = episode_key(options.key, first_episode + row, 0)
        state, weight, steps = draw_start(simulator, key, 0), 1.0, 0
        while state != END and steps < options.time_limit:
            player = steps & (len(players) - 1)
            action_index = signed(players[player, simulator.observations[state]])
            if action_index == AT_RANDOM:
                count = signed(simulator.choice_starts[state + 1]) - signed(simulator.choice_starts[state])
                action_index = random_below(count, key, steps, FOR_ACTION)
            state, reward = outcome_at(simulator, draw_place(simulator, state, action_index, key, steps))
            reward = -reward if player else reward
            results[row, RETURN] += weight * reward
            results[row, REWARD] += reward
            weight, steps = weight * options.discount, steps + 1
        results[row, STEPS] = steps
