"""A learning run's summary in sentences and tables, for the terminal and the page alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from seqmine.text.words import number, percent, plural

Summary = Mapping[str, Any]
Table = tuple[list[str], list[list[str]]]

ALGORITHMS = {"q-learning": "Q-learning", "sarsa": "SARSA", "state-values": "Learning from final results"}
_CLOSE = 0.01


def value_text(value: float | None, digits: int = 6) -> str:
    """
    >>> value_text(0.54202593), value_text(1234567.8), value_text(-0.0), value_text(None)
    ('0.542026', '1,234,568', '0', 'unbounded')
    """
    if value is None:
        return "unbounded"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value + 0.0:,.{digits}g}"


def estimate_text(estimate: Mapping[str, Any], digits: int = 4) -> str:
    """To the second digit of the margin, if there is one.

    >>> estimate_text({"mean": -0.000001, "high": 0.000419}), estimate_text({"mean": 2.5})
    ('0.00000 ± 0.00042', '2.5')
    """
    mean = estimate["mean"]
    if estimate.get("high") is None or (margin := estimate["high"] - mean) <= 1e-12 * max(abs(mean), 1):
        return value_text(mean, digits)
    places = max(0, 1 - math.floor(math.log10(margin)))
    return f"{mean:z,.{places}f} ± {margin:,.{places}f}"


def close_seeds(summary: Summary) -> int:
    """How many are within 1% of the optimum."""
    most = _CLOSE * abs(summary["optimal_value"]) + 1e-12
    return sum(regret is not None and regret <= most for regret in summary["regrets"])


def headlines(summary: Summary) -> list[str]:
    """What was trained, the verdict, and then whatever the environment adds."""
    seeds, learned = len(summary["seeds"]), estimate_text(summary["mean_value"], 6)
    said = [
        f"{ALGORITHMS[summary['algorithm']]} on {summary['environment']} at a discount of "
        f"{summary['discount']:g}: {plural(seeds, 'seed')}, each trained for about "
        f"{plural(sum(summary['steps']) // seeds, 'step')} in {plural(sum(summary['episodes']) // seeds, 'episode')}."
    ]
    if summary["exact"]:
        said.append(
            f"The learned policy is worth {learned} and the optimum {value_text(summary['optimal_value'])}, "
            f"with {close_seeds(summary)} of {plural(seeds, 'seed')} within 1%."
        )
    else:
        said.append(
            f"The learned policy is worth about {learned}, by {plural(summary['rollouts'], 'rollout')}."
        )
    if summary["exact"] and close_seeds(summary) < seeds:
        said.append(_why_short(summary))
    if "average_rewards" in summary and "retail" not in summary:
        said.append(
            f"In the long run it earns {value_text(sum(summary['average_rewards']) / seeds)} a step, "
            f"where the best is {value_text(summary['optimal_average_reward'])}."
        )
    if "winning_moves" in summary:
        fewest, positions = min(summary["winning_moves"]), summary["winning_positions"]
        found = "all" if fewest == positions else f"at least {fewest:,} of the"
        said.append(f"Every seed has a winning move in {found} {plural(positions, 'winning position')}.")
    return said + (_about_offers(summary) if "retail" in summary else [])


def comparison_table(summary: Summary) -> Table:
    headers = ["policy", "exact value", "rollout return", "learned less this", "total reward", "steps"]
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


def offer_table(offers: Sequence[Mapping[str, Any]]) -> Table:
    """The greatest gain, over all the customers now in the state, comes first."""
    headers = [
        "after",
        "idle periods",
        "offer",
        "customers",
        "take it anyway",
        "gain an offer",
        "break-even lift",
    ]
    return headers, [
        [
            row["progress"],
            row["idle"],
            row["step"],
            number(row["customers"]),
            percent(row["step_rate"]),
            number(row["gain"]),
            "none pays" if row["break_even_lift"] is None else percent(row["break_even_lift"]),
        ]
        for row in by_total_gain(offers)
    ]


def by_total_gain(offers: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted(offers, key=lambda row: (-row["gain"] * row["customers"], -row["gain"]))


def assumption_table(summary: Summary) -> Table:
    meanings = {
        "lift": ("an offer makes the step this much likelier", percent),
        "offer_cost": ("each offer costs this, taken or not", number),
        "margin": ("this share of spend is profit", percent),
    }
    return ["option", "meaning", "source", "assumed"], [
        [
            name,
            meanings[name][0],
            "stated" if given["stated"] else "placeholder",
            meanings[name][1](given["value"]),
        ]
        for name, given in summary["retail"]["assumptions"].items()
    ]


def _why_short(summary: Summary) -> str:
    if summary["algorithm"] == "sarsa":
        return "SARSA seeks the best way to act while still exploring, which may not be the optimum."
    if summary["training"]["random_starts"] or "winning_moves" in summary:
        return "More --steps may bring it closer."
    return (
        "More --steps may bring it closer, and so may --random-starts where rewards are far from the start."
    )


def _about_offers(summary: Summary) -> list[str]:
    retail, values = summary["retail"], {row["policy"]: row["value"] for row in summary["comparisons"]}
    assumed = ", ".join(
        f"--{name.replace('_', '-')} {value} ({source})"
        for name, _, source, value in assumption_table(summary)[1]
    )
    said = [
        f"The customers are fitted from {retail['source']}, in periods of {retail['period']}.",
        f"What an offer does is assumed, not measured: {assumed}.",
    ]
    if retail["break_even_lift"] is None:
        lifts = [row["break_even_lift"] for row in retail["offers"] if row["break_even_lift"] is not None]
        first = f" The first would at a lift of {percent(min(lifts))}." if lifts else ""
        return [*said, f"On those assumptions no offer pays.{first}"]
    states = plural(sum(row["offer"] for row in retail["offers"]), "state")
    gain, learned = (values[policy] - values["never offer"] for policy in ("optimal", "learned"))
    return [
        *said,
        f"On those assumptions, offers in {states} add {number(gain)} a customer to the "
        f"{number(values['never offer'])} of never offering; the learned policies add {number(learned)}.",
        f"Those offers break even at a lift of {percent(retail['break_even_lift'])}: test that in an experiment.",
    ]
