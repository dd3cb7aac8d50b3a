"""Exact values: of the best policy, and of any given one. Time limits play no part here."""

import math
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from seqmine.errors import BudgetError, InputError
from seqmine.kernels.arrays import Bools, Floats, Int32s, groups_of
from seqmine.learning.environments.environment import AT_RANDOM, END, Dynamics, Environment, greedy_actions

FEW_STATES = 1000
"""Up to here, equations are solved by elimination, which works at any discount."""
_NEARLY_ONE = 1 - 1e-9
"""A discount so near 1 that its best policy is the best for total and for average reward."""
_SWEEPS_PER_CHECK, _MAX_CHECKS = 8, 200
_ROUNDING = 1e-13
_LEAST_GAIN = 4
"""A round of iteration that doesn't divide the error by this gives way to elimination."""
_MAX_MEMORYLESS_POLICIES = 4096


class Solver:
    """One environment at one discount."""

    def __init__(self, dynamics: Dynamics, discount: float, *, is_game: bool = False) -> None:
        self.dynamics, self.discount, self.is_game = dynamics, discount, is_game
        choices, goes_on = groups_of(dynamics.outcome_starts), dynamics.next_states != END
        self.rewards: Floats = np.bincount(choices, dynamics.probabilities * dynamics.rewards).astype(float)
        """(choices) The expected reward."""
        self._may_end = np.bincount(choices, ~goes_on) > 0
        self._moves = sparse.csr_array(
            (dynamics.probabilities[goes_on], (choices[goes_on], dynamics.next_states[goes_on])),
            shape=(len(self.rewards), len(dynamics.start)),
        )
        self._choice_states = groups_of(dynamics.choice_starts)

    @property
    def is_endless(self) -> bool:
        return not self._may_end.any()

    @property
    def hides_state(self) -> bool:
        return bool(self.dynamics.observations.max() + 1 < len(self.dynamics.observations))

    @cached_property
    def optimal_policy(self) -> Int32s:
        action_indexes = self._best_policy(self.discount)
        if not math.isfinite(self.start_value(action_indexes)):
            raise InputError(
                "At --discount 1 the best total reward has no limit, since an episode can go on for ever. "
                "Give a discount below 1."
            )
        return action_indexes

    def best_average_reward(self) -> float:
        return self.average_reward(self._best_policy(1.0))

    def choice_values(self, state_values: Floats, discount: float | None = None) -> Floats:
        """(choices) The value of each, where `state_values` follow."""
        signed_discount = (self.discount if discount is None else discount) * (-1 if self.is_game else 1)
        return np.asarray(self.rewards + signed_discount * (self._moves @ state_values))

    def start_value(self, action_indexes: Int32s, discount: float | None = None) -> float:
        """The mean of `state_values` over the start states."""
        begins = self.dynamics.start > 0
        with np.errstate(invalid="ignore"):
            return float(
                np.sum(self.dynamics.start[begins] * self.state_values(action_indexes, discount)[begins])
            )

    def state_values(self, action_indexes: Int32s, discount: float | None = None) -> Floats:
        """(states) A policy's expected return; in a game, against the opponent who best exploits it.

        At discount 1 it is infinite where the policy may collect rewards or costs for ever.
        """
        discount = self.discount if discount is None else discount
        policy = self._as_matrix(action_indexes)
        if self.is_game:
            return self._against_best_reply(policy, discount)
        moves, rewards = policy @ self._moves, policy @ self.rewards
        if discount < 1:
            return _discounted_sums(moves, rewards, discount)
        return _total_rewards(moves, rewards, policy @ self._may_end > 0)

    def average_reward(self, action_indexes: Int32s) -> float:
        """A policy's long-run reward a step, in an endless environment."""
        policy = self._as_matrix(action_indexes)
        return _average_reward(policy @ self._moves, policy @ self.rewards, self.dynamics.start)

    def myopic_policy(self) -> Int32s:
        """The policy that is best for the next reward alone."""
        return self._best_policy(0.0)

    def _best_policy(self, discount: float) -> Int32s:
        """Value iteration and exact evaluation in turn, until no state can do better."""
        if not self.is_game:
            discount = min(discount, _NEARLY_ONE)
        if self.hides_state:
            return self._best_memoryless_policy(discount)
        if self.is_game:
            return greedy_actions(
                self.choice_values(self._against_best_reply(None, discount), discount),
                self.dynamics.choice_starts,
            )
        values = np.zeros(len(self.dynamics.start))
        action_indexes = self._iterated(np.zeros(len(values), np.int32), values, discount)
        tried = set()  # Rounding could make two equally good policies each seem the better.
        while hash(action_indexes.tobytes()) not in tried:
            tried.add(hash(action_indexes.tobytes()))
            action_indexes = self._iterated(
                action_indexes, self.state_values(action_indexes, discount), discount
            )
        return action_indexes

    def _iterated(self, action_indexes: Int32s, values: Floats, discount: float) -> Int32s:
        """The policy after value iteration from `values`, for as long as it keeps improving it."""
        starts = self.dynamics.choice_starts
        for _ in range(_MAX_CHECKS):
            action_values = self.choice_values(values, discount)
            values, current = self._greatest(action_values), action_values[starts[:-1] + action_indexes]
            improves = values - current > _ROUNDING * np.abs(current)
            if not improves.any():
                break
            action_indexes = np.where(improves, greedy_actions(action_values, starts), action_indexes)
            for _ in range(_SWEEPS_PER_CHECK - 1):
                values = self._greatest(self.choice_values(values, discount))
        return action_indexes

    def _best_memoryless_policy(self, discount: float) -> Int32s:
        """Where states look alike, no recursion holds: try every way to act on what is seen."""
        examples = np.unique(self.dynamics.observations, return_index=True)[1]
        counts = np.diff(self.dynamics.choice_starts)[examples].tolist()
        if math.prod(counts) > _MAX_MEMORYLESS_POLICIES:
            raise BudgetError(
                f"With hidden state, at most {_MAX_MEMORYLESS_POLICIES:,} policies can be compared."
            )
        policies = (np.array(action_indexes, np.int32) for action_indexes in product(*map(range, counts)))
        return max(policies, key=lambda action_indexes: self.start_value(action_indexes, discount))

    def _against_best_reply(self, policy: sparse.csr_array | None, discount: float) -> Floats:
        """Without a policy, both players play their best."""
        own: Floats = np.zeros(len(self.dynamics.start))
        while True:
            action_values = self.choice_values(self._greatest(self.choice_values(own, discount)), discount)
            previous, own = (
                own,
                self._greatest(action_values) if policy is None else np.asarray(policy @ action_values),
            )
            if np.array_equal(previous, own):
                return own

    def _greatest(self, choice_values: Floats) -> Floats:
        greatest: Floats = np.maximum.reduceat(choice_values, self.dynamics.choice_starts[:-1])
        return greatest

    def _as_matrix(self, action_indexes: Int32s) -> sparse.csr_array:
        """(states, choices) The chance of each choice."""
        starts, states = self.dynamics.choice_starts, self._choice_states
        chosen = np.asarray(action_indexes)[self.dynamics.observations][states]
        taken = np.flatnonzero((chosen == AT_RANDOM) | (starts[states] + chosen == np.arange(len(states))))
        chances = 1 / np.bincount(states[taken])[states[taken]]
        return sparse.csr_array((chances, (states[taken], taken)), shape=(len(starts) - 1, len(states)))


def solver_of(environment: Environment, discount: float) -> Solver | None:
    dynamics = environment.dynamics
    return None if dynamics is None else Solver(dynamics, discount, is_game=environment.is_game)


def _discounted_sums(moves: sparse.csr_array, rewards: Floats, discount: float) -> Floats:
    """Solve `values = rewards + discount * moves @ values`.

    Iteration is quick on large tables that mix well, which are the ones that factorise slowly.
    """
    system = sparse.eye_array(len(rewards), format="csr") - discount * moves
    if len(rewards) > FEW_STATES:
        values, error, before = np.zeros(len(rewards)), rewards, math.inf
        with np.errstate(all="ignore"):
            while (size := np.abs(error).max()) * _LEAST_GAIN < before:
                if size <= _ROUNDING * np.abs(values).max():
                    return values
                values = values + size * linalg.bicgstab(system, error / size, rtol=1e-8, maxiter=150)[0]
                error, before = rewards - system @ values, size
    return np.atleast_1d(linalg.spsolve(system.tocsc(), rewards))


def _average_reward(moves: sparse.csr_array, rewards: Floats, start: Floats) -> float:
    time_spent = _discounted_sums(moves.T, start, _NEARLY_ONE)
    # Only the first eight or so digits are those of the limit.
    scale = np.abs(rewards).max() or 1.0
    return float(round(time_spent @ rewards / time_spent.sum() / scale, 8) * scale) + 0.0


def _total_rewards(moves: sparse.csr_array, rewards: Floats, may_end: Bools) -> Floats:
    """Undiscounted values. A closed class is a set of states that an episode never leaves or ends in."""
    count, component = csgraph.connected_components(moves, connection="strong")
    origins, targets = moves.nonzero()
    is_closed = np.ones(count, bool)
    is_closed[component[origins[component[origins] != component[targets]]]] = False
    is_closed[component[may_end]] = False
    closed = is_closed[component]
    within = sparse.diags_array(closed.astype(float)) @ moves
    drift = np.sign(_discounted_sums(within, rewards * closed, _NEARLY_ONE))
    values = _discounted_sums(moves - within, rewards * ~closed, 1.0)
    # Older SciPy's graphs take only 32-bit indexes.
    edges = targets.astype(np.int32), origins.astype(np.int32)
    backward = sparse.csr_array((np.ones(len(origins)), edges), shape=moves.shape)
    for sign in (1, -1):
        if (sources := np.flatnonzero(closed & (drift == sign))).size:
            reaches = np.isfinite(csgraph.dijkstra(backward, indices=sources, min_only=True))
            with np.errstate(invalid="ignore"):
                values[reaches] += sign * math.inf
    return values
