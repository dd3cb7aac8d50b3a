"""A learning run's summary in sentences and tables, for the terminal and the page alike."""

import math
from collections.abc import Mapping
from typing import Any

from seqmine.learning.evaluation.convergence import CONVERGED
from seqmine.text.words import number, plural

Summary = Mapping[str, Any]
Table = tuple[list[str], list[list[str]]]

ALGORITHMS = {"q-learning": "Q-learning", "sarsa": "SARSA", "state-values": "Learning from final results"}
_BASELINES = {"random": "acting at random", "never offer": "never offering"}
_ROUNDING = 1e-12


def value_text(value: float | None, digits: int = 6) -> str:
    """
    >>> value_text(0.54202593), value_text(1234567.8), value_text(-1.776e-18), value_text(None)
    ('0.542026', '1,234,568', '0', 'minus infinity')
    """
    if value is None:
        return "minus infinity"
    return (
        f"{value:,.0f}"
        if abs(value) >= 10 ** (digits - 1)
        else f"{value * (abs(value) > _ROUNDING) + 0.0:,.{digits}g}"
    )


def estimate_text(estimate: Mapping[str, Any], digits: int = 4) -> str:
    """To the second digit of the margin, if there is one.

    >>> estimate_text({"mean": -0.000001, "high": 0.000419}), estimate_text({"mean": 2.5})
    ('0.00000 ± 0.00042', '2.5')
    """
    mean = estimate["mean"]
    if estimate.get("high") is None or (margin := estimate["high"] - mean) <= _ROUNDING * max(abs(mean), 1):
        return value_text(mean, digits)
    places = max(0, 1 - math.floor(math.log10(margin)))
    return f"{mean:z,.{places}f} ± {margin:,.{places}f}"


def converged_seeds(summary: Summary) -> int:
    return sum(share is not None and share >= CONVERGED for share in summary["gain_shares"])


def share_text(share: float | None) -> str:
    """Rounded down, so that 99% means converged.

    >>> share_text(0.98996), share_text(-2.5)
    ('98.9%', '-250.0%')
    """
    return "none" if share is None else f"{math.floor(share * 1000) / 10:,.1f}%"


def headlines(summary: Summary) -> list[str]:
    """What was trained, the verdict, and then whatever the environment adds."""
    seeds, learned = len(summary["seeds"]), estimate_text(summary["mean_value"], 6)
    said = [
        f"{ALGORITHMS[summary['algorithm']]} on {summary['environment']} at a discount of "
        f"{summary['discount']:g}: {plural(seeds, 'seed')}, each trained for about "
        f"{plural(sum(summary['steps']) // seeds, 'step')} in {plural(sum(summary['episodes']) // seeds, 'episode')}."
    ]
    values = {row["policy"]: value_text(row.get("value")) for row in summary["comparisons"]}
    if summary["exact"]:
        said += [
            _verdict(summary),
            f"The learned policy is worth {learned}, {_BASELINES[summary['baseline']]} "
            f"{values[summary['baseline']]}, and the optimum {values['optimal']}.",
        ]
    else:
        at_random = estimate_text(summary["comparisons"][-1]["rollout_return"])
        said += [
            f"The learned policy is worth about {learned}, and acting at random {at_random}, "
            f"by {plural(summary['rollouts'], 'rollout')}.",
            "No optimum is known, so neither is whether training has converged. Compare a run with more --steps.",
        ]
    if "average_rewards" in summary:
        said.append(
            f"In the long run it earns {value_text(sum(summary['average_rewards']) / seeds)} a step, "
            f"where the best is {value_text(summary['optimal_average_reward'])}."
        )
    if "winning_moves" in summary:
        fewest, positions = min(summary["winning_moves"]), summary["winning_positions"]
        found = "all" if fewest == positions else f"at least {fewest:,} of the"
        said.append(f"Every seed has a winning move in {found} {plural(positions, 'winning position')}.")
    return said


def _verdict(summary: Summary) -> str:
    baseline, seeds = _BASELINES[summary["baseline"]], plural(len(summary["seeds"]), "seed")
    values = {row["policy"]: row.get("value") for row in summary["comparisons"]}
    if summary["converged"] and values[summary["baseline"]] == values["optimal"]:
        return f"There was nothing to learn: no policy does better than {baseline}."
    shares = [-math.inf if share is None else share for share in summary["gain_shares"]]
    way = f"of the way from {baseline} to the optimum"
    if summary["converged"]:
        return f"Training has converged: every seed won at least {share_text(min(shares))} {way}."
    if sum(shares) <= 0:
        return (
            f"The policy has not learned: on average it is no better than {baseline}. {_what_to_do(summary)}"
        )
    worst = f"won {share_text(min(shares))}" if min(shares) > 0 else "is no better than that baseline"
    return (
        f"Training has not converged, so the policy has not learned all it can: {converged_seeds(summary)} of {seeds} "
        f"won 99% {way}, and the worst {worst}. {_what_to_do(summary)}"
    )


def _what_to_do(summary: Summary) -> str:
    training = summary["training"]
    if not training["until_converged"]:
        return "Train for longer: with no --steps or --episodes, training goes on until it converges."
    if summary["algorithm"] == "sarsa":
        return (
            "Longer training didn't help. SARSA learns to act well while exploring: lower --min-exploration."
        )
    if training["random_starts"] or "winning_moves" in summary:
        return "Give more --steps, or leave the learning rate and exploration to their defaults."
    return "Give more --steps, or --random-starts where rewards are far from the start."


def comparison_table(summary: Summary) -> Table:
    headers = ["policy", "exact value", "rollout return", "learned policy's lead", "total reward", "steps"]
    rows = [
        [
            row["policy"],
            value_text(row.get("value")),
            estimate_text(row["rollout_return"]),
            estimate_text(row["behind_learned"]) if place else "",
            value_text(row["rollout_reward"], 4),
            number(row["rollout_steps"]),
        ]
        for place, row in enumerate(summary["comparisons"])
    ]
    shown = [column for column in range(len(headers)) if column != 1 or summary["exact"]]
    return [headers[column] for column in shown], [[row[column] for column in shown] for row in rows]
