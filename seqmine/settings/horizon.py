"""How far ahead to look. Predictions and outcomes share the option."""

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.values import DurationText, parse_duration


class Horizon(Options):
    within: DurationText | None = Field(
        None,
        description="How far ahead to look, such as 14d: for what each customer buys, or for an outcome.",
    )

    @field_validator("within")
    @classmethod
    def _within_is_some_time(cls, within: str | None) -> str | None:
        if within is not None and not parse_duration(within).amount:
            raise ValueError("give more than no time, such as 14d")
        return within
