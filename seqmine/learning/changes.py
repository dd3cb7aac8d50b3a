"""What changed between two learning runs: the states in which the published policy now acts differently."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from seqmine.learning.report.text import value_text
from seqmine.store.published import PublishedRun
from seqmine.text.words import plural


@dataclass(frozen=True)
class PolicyChanges:
    table: pa.Table
    """`state`, `action_before` and `action_after`, null where that run lacks the state. The most visited come first."""
    headline: str
    alerts: tuple[str, ...]
    """The options that differ."""

    def summary(self) -> dict[str, Any]:
        return {"headline": self.headline, "alerts": list(self.alerts), "changed_states": len(self.table)}


@dataclass(frozen=True)
class PolicyDiff:
    before: PublishedRun
    after: PublishedRun
    changes: PolicyChanges


def compare_policies(before: PublishedRun, after: PublishedRun) -> PolicyChanges:
    old, new = _chosen_actions(before), _chosen_actions(after)
    states = [state for state in new | old if old.get(state) != new.get(state)]
    columns = {
        "state": states,
        "action_before": [*map(old.get, states)],
        "action_after": [*map(new.get, states)],
    }
    then, now = (value_text(_best_value(run)) for run in (before, after))
    options = before.manifest["settings"], after.manifest["settings"]
    return PolicyChanges(
        pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()}),
        f"The policy differs in {len(states):,} of {plural(len(new | old), 'state')}. "
        f"It was worth {then}, and is worth {now}.",
        tuple(
            f"The option {name} was {options[0][name]}, and is {value}."
            for name, value in options[1].items()
            if options[0].get(name, value) != value
        ),
    )


def _chosen_actions(run: PublishedRun) -> dict[str, str]:
    table = run.table("policy")
    table = table.filter(table["chosen"]).sort_by([("state_visits", "descending")])
    return dict(zip(table["state"].to_pylist(), table["action"].to_pylist(), strict=True))


def _best_value(run: PublishedRun) -> float | None:
    return max((value for value in run.manifest["policy_values"] if value is not None), default=None)
