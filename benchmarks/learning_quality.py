"""How near the optimum each learner comes, over 20 seeds.

python -m benchmarks.learning_quality
"""

import tempfile

import numpy as np

from seqmine import learn
from seqmine.learning.report.text import converged_seeds

GYMNASIUM = ("FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1")
CASES = [
    *((name, {}) for name in (*GYMNASIUM, "stimulus", "retail")),
    *(("nim", {"rows": rows, "episodes": 20_000}) for rows in ("1,3,5,7", "3,4,5")),
    ("nim", {"algorithm": "state-values", "episodes": 20_000}),
    ("FrozenLake8x8-v1", {"learning_rate": 0.1, "epsilon": 0.1, "until_converged": False}),
    *((name, {"algorithm": "sarsa"}) for name in (*GYMNASIUM, "stimulus", "nim")),
]


def main() -> None:
    for name, options in CASES:
        with tempfile.TemporaryDirectory() as empty:
            summary = learn(name, seeds=20, rollouts=100, workspace=empty, **options).summary()
        values = summary["policy_values"]
        print(
            f"{name} {options}: optimum {summary['optimal_value']:.7f}, "
            f"{converged_seeds(summary)} of 20 converged, "
            f"the worst with {min(summary['gain_shares']):.2%}, "
            f"in at most {max(summary['steps']):,} steps, "
            f"values {min(values):.4f} to {max(values):.4f} (median {np.median(values):.4f}), "
            f"{np.mean(summary['training_rewards']):.4g} an episode in training, "
            f"{summary['comparisons'][0]['rollout_steps']:.1f} steps when frozen",
            flush=True,
        )
        if "winning_moves" in summary:
            print(
                f"  winning moves: at least {min(summary['winning_moves'])} of {summary['winning_positions']}"
            )
        if name == "stimulus":
            print(f"  reward a step: at least {min(summary['average_rewards']):.7f}")


if __name__ == "__main__":
    main()
