"""What `seqmine.learn` returns, and what the flow publishes."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation.comparison import Evaluation
from seqmine.learning.policy import Policy, save_policies
from seqmine.learning.training.trainer import Trained

SUMMARY = "summary.json"


@dataclass(frozen=True, repr=False, eq=False)
class Learned:
    environment: Environment
    trained: Trained
    evaluation: Evaluation

    @property
    def policies(self) -> tuple[Policy, ...]:
        """One for each seed."""
        return self.trained.policies

    @property
    def policy(self) -> Policy:
        """The policy of the seed with the greatest value."""
        return next(policy for policy in self.policies if policy.seed == self.evaluation.best_seed)

    @property
    def optimal_value(self) -> float | None:
        return self.evaluation.optimal_value

    @property
    def policy_values(self) -> list[float]:
        return self.evaluation.policy_values

    @cached_property
    def advice(self) -> dict[str, Any] | None:
        """For `retail`: the assumptions, the offers with their gains, and the check of the fit."""
        if (advice := self.environment.details.get("advice")) is None:
            return None
        states, offered = self.environment.space.states, self.policy.greedy_actions
        offers = [
            row | {"state": states[row["state"]], "learned_offer": bool(offered[row["state"]])}
            for row in advice["offers"]
        ]
        return {**advice, "offers": offers}

    def summary(self) -> dict[str, Any]:
        """What `seqmine learn --json` prints. JSON has no infinity, so minus infinity is `None`."""
        training, space = self.trained.training, self.environment.space
        judged = self.evaluation.model_dump(
            exclude={"curve", "optimal_policy", "mistakes"}, exclude_none=True
        )
        summary = {
            "environment": self.environment.name,
            "algorithm": training.algorithm,
            "discount": training.discount,
            "states": len(space.states),
            "actions": len(space.actions),
            "exact": self.environment.dynamics is not None,
            "optimal_value": self.optimal_value,
            "gain_shares": None,
            "converged": None,
            **judged,
            "seeds": [policy.seed for policy in self.policies],
            "steps": [policy.steps for policy in self.policies],
            "episodes": [policy.episodes for policy in self.policies],
            "training": dict(self.policy.options),
            "notes": list(self.environment.notes),
        }
        return dict(_finite(summary | ({"retail": self.advice} if self.advice else {})))

    def save(self, path: str | Path) -> None:
        """Every seed's policy as Parquet, for `load_policy` and `resume`."""
        save_policies(self.policies, path)

    def charts(self) -> dict[str, Any]:
        """The report's charts as Plotly figures, by name."""
        from seqmine.learning.report.charts import learning_charts
        from seqmine.report.charts import figure

        return {name: figure(chart) for name, chart in learning_charts(self).items()}

    def __repr__(self) -> str:
        from seqmine.learning.report.offers import offer_headlines
        from seqmine.learning.report.text import headlines

        return "\n".join([*headlines(self.summary()), *(offer_headlines(self.advice) if self.advice else ())])


def read_summary(folder: Path) -> dict[str, Any]:
    """Of a published run."""
    return dict(json.loads((folder / SUMMARY).read_text()))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
