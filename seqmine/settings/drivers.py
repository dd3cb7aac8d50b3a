"""Which outcome is explained, and from how much of each history."""

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.findings import Proof
from seqmine.settings.horizon import Horizon
from seqmine.settings.mining import Filtering, Gaps
from seqmine.settings.values import DurationText, Text


class Outcomes(Options):
    outcome: Text | None = Field(
        None,
        description="What to explain: an item or step, repeat, lapse, return, spend, or COLUMN=VALUE. "
        "Default: repeat, where customers come back.",
    )
    first: DurationText | None = Field(
        None, description="Look for drivers only in this much of the start of each history, such as 30d."
    )


class Scoring(Outcomes):
    scores: Text | None = Field(
        None, description="Write each customer's chance of the outcome to this .parquet, .csv or .jsonl file."
    )


class DriverOptions(Proof, Horizon, Scoring):
    """Those that `seqmine drivers` lists under one heading."""


class DriverSettings(Outcomes, Horizon, Proof, Gaps, Filtering):
    """Every option that can change a driver or a score."""
