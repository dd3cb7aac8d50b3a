"""The advice of a retail run in sentences and tables, for the terminal and the page alike."""

from seqmine.learning.report.text import Summary, Table
from seqmine.settings.base import flag
from seqmine.text.words import number, percent, plural

_MEANINGS = {
    "lift": ("an offer makes the step this much likelier", percent),
    "offer_cost": ("each offer costs this, taken or not", number),
    "margin": ("this share of spend is profit", percent),
}


def offer_headlines(retail: Summary) -> list[str]:
    """The recommendation first."""
    source = f"The customers are fitted from {retail['source']}, in periods of {retail['period']}."
    if not retail["steps"]:
        return ["No offer is recommended: the data has no proven journey or follow-up to offer.", source]
    assumed = ", ".join(
        f"{flag(name)} {value} ({origin})" for name, _, origin, value in assumption_table(retail)[1]
    )
    said = [_recommendation(retail), f"What an offer does is assumed, not measured: {assumed}."]
    if experiment := retail["experiment"]:
        size = "is big enough" if experiment["is_feasible"] else "is too small"
        said += [
            f"The offers break even at a lift of {percent(retail['break_even_lift'])}.",
            f"This shop {size} to measure the assumed lift: an experiment needs "
            f"{plural(experiment['offers'], 'offer')}, "
            f"those withheld from the control group included, which would take {experiment['takes']}.",
        ]
    return [*said, source]


def _recommendation(retail: Summary) -> str:
    verdicts = [step["verdict"] for step in retail["steps"]]
    if "recommended" in verdicts:
        return (
            f"{plural(verdicts.count('recommended'), 'offer is', 'offers are')} recommended. "
            f"Over {retail['gain_period']} "
            f"like those in the data, that would add {number(retail['gain'])} in profit to never offering "
            f"(95% interval: {_interval(retail)})."
        )
    if "too thin" in verdicts:
        return (
            "No offer is recommended: the data is too thin to show a gain on customers left out of the fit."
        )
    return "No offer is recommended: on these assumptions none pays."


def recommended_table(retail: Summary) -> Table:
    """The greatest gain comes first."""
    steps = sorted((step for step in retail["steps"] if step["periods"]), key=lambda step: -step["gain"])
    headers = [
        "after",
        "offer",
        "in period",
        "offers made",
        "added profit",
        "95% interval",
        "customers due now",
    ]
    return headers, [
        [
            step["progress"],
            step["step"],
            ", ".join(map(str, step["periods"])),
            number(round(step["offers"])),
            number(step["gain"]),
            _interval(step),
            number(step["customers"]),
        ]
        for step in steps
    ]


def rejected_table(retail: Summary) -> Table:
    return ["after", "offer", "why not", "would pay at a cost below"], [
        [
            step["progress"],
            step["step"],
            "data too thin" if step["verdict"] == "too thin" else step["verdict"],
            "" if step["break_even_cost"] is None else number(step["break_even_cost"]),
        ]
        for step in retail["steps"]
        if not step["periods"]
    ]


def state_table(retail: Summary) -> Table:
    headers = ["after", "offer", "in period", "take it anyway", "profit from one offer", "break-even lift"]
    return headers, [
        [
            row["progress"],
            row["step"],
            str(row["waited"] + 1),
            percent(row["step_rate"]),
            number(row["gain"]),
            "none pays" if row["break_even_lift"] is None else percent(row["break_even_lift"]),
        ]
        for row in retail["offers"]
    ]


def check_table(retail: Summary) -> Table:
    return ["after", "step", "takers predicted", "actual"], [
        [check["progress"], check["step"], number(round(check["predicted"])), number(check["actual"])]
        for check in retail["checks"]
    ]


def assumption_table(retail: Summary) -> Table:
    return ["option", "meaning", "source", "assumed"], [
        [
            name,
            _MEANINGS[name][0],
            "stated" if given["stated"] else "placeholder",
            _MEANINGS[name][1](given["value"]),
        ]
        for name, given in retail["assumptions"].items()
    ]


def _interval(gain: Summary) -> str:
    return f"{number(gain['low'])} to {number(gain['high'])}"
