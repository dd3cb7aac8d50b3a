"""Frozen policies at play, on common random numbers: episode n brings every policy the same luck."""

from collections.abc import Sequence

import numpy as np

from seqmine.arrays import Floats, Int32s
from seqmine.compiled import lean_kernel
from seqmine.learning.environment import AT_RANDOM, END, Environment
from seqmine.learning.live import roll_out_live
from seqmine.learning.simulator import (
    FOR_ACTION,
    Simulator,
    draw_outcome,
    draw_start,
    random_below,
    signed,
    simulator_of,
)
from seqmine.resources import Resources

RETURN, REWARD, STEPS = range(3)
"""What is measured of an episode: its discounted and its plain sum of rewards, and its length."""
_STEPS_A_CALL = 5_000_000


def roll_out(
    environment: Environment,
    policies: Sequence[Int32s],
    opponent: Int32s | None,
    *,
    discount: float,
    time_limit: int,
    episodes: int,
    key: int,
    resources: Resources,
) -> Floats:
    """(policies, episodes, 3) In a game, `opponent` makes every second move."""
    distinct, places = np.unique(np.array(policies, np.int32), axis=0, return_inverse=True)
    results = np.zeros((len(distinct), episodes, 3))
    if environment.dynamics is None:
        for picks, rows in zip(distinct, results, strict=True):
            roll_out_live(environment, picks, discount, time_limit, key, rows)
        return results[places]
    simulator, batch = simulator_of(environment.dynamics), max(1, _STEPS_A_CALL // time_limit)
    sign = 1.0 if opponent is None else -1.0

    def play(job: tuple[int, int]) -> None:
        policy, first = job
        players = np.array([distinct[policy], distinct[policy] if opponent is None else opponent], np.int32)
        _play(
            simulator, players, sign, discount, time_limit, key, first, results[policy, first : first + batch]
        )

    resources.map(play, [(policy, n) for policy in range(len(distinct)) for n in range(0, episodes, batch)])
    return results[places]


@lean_kernel
def _play(
    simulator: Simulator,
    players: Int32s,
    sign: float,
    discount: float,
    time_limit: int,
    key: int,
    first_episode: int,
    results: Floats,
) -> None:
    """`players` has the picks for even and for odd turns; an odd turn's reward counts times `sign`."""
    for row in range(len(results)):
        first_turn = (first_episode + row) * time_limit
        state, weight, steps = draw_start(simulator, key, first_turn), 1.0, 0
        while state != END and steps < time_limit:
            pick = signed(players[steps & 1, simulator.observations[state]])
            if pick == AT_RANDOM:
                count = signed(simulator.choice_starts[state + 1]) - signed(simulator.choice_starts[state])
                pick = random_below(count, key, first_turn + steps, FOR_ACTION)
            outcome = draw_outcome(simulator, state, pick, key, first_turn + steps)
            reward = simulator.rewards[outcome] * (sign if steps & 1 else 1.0)
            results[row, RETURN] += weight * reward
            results[row, REWARD] += reward
            state, weight, steps = signed(simulator.next_states[outcome]), weight * discount, steps + 1
        results[row, STEPS] = steps
