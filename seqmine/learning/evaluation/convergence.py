"""How much of the way from the baseline to the optimum a policy has won."""

import math
from functools import cached_property

from seqmine.kernels.arrays import Int32s
from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation.solver import Solver

CONVERGED = 0.99
"""The share from which a policy counts as learned."""
NO_DIFFERENCE = 1e-9


class GainScale:
    """The baseline is the environment's first, such as never offering, or else acting at random."""

    def __init__(self, environment: Environment, solver: Solver) -> None:
        self.baseline_name, self._baseline = next(iter(environment.baseline_policies.items()))
        self._solver = solver

    @cached_property
    def _ends(self) -> tuple[float, float]:
        solver = self._solver
        return solver.start_value(self._baseline), solver.start_value(solver.optimal_policy)

    def share(self, value: float) -> float:
        """0 at the baseline and 1 at the optimum. Where the way is none or endless, 1 if optimal and otherwise 0."""
        baseline, optimum = self._ends
        rounding = NO_DIFFERENCE * abs(optimum)
        if optimum - value <= rounding:
            return 1.0
        return (value - baseline) / (optimum - baseline) if rounding < optimum - baseline < math.inf else 0.0

    def has_converged(self, policy: Int32s) -> bool:
        return self.share(self._solver.start_value(policy)) >= CONVERGED
