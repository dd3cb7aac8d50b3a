"""Which findings are tested, and what counts as proof."""

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.mining import Filtering, Gaps
from seqmine.settings.values import ShareText, Texts, parse_duration

_MOST_WINDOWS = 8


class Proof(Options):
    findings_floor: int | None = Field(
        None,
        ge=2,
        le=2**62,
        description="Fewest customers in a finding. Default: 0.5% (0.1% for drivers), and at least 20.",
    )
    false_discovery_rate: ShareText = Field("5%", description="Largest q-value of a proven finding.")


class Finding(Proof):
    windows: Texts = Field(
        [], description="Most times between a finding's steps to test. Default: 7d 14d 30d."
    )

    @field_validator("windows")
    @classmethod
    def _are_durations(cls, given: list[str]) -> list[str]:
        windows = [window.strip() for text in given for window in text.split(",")]
        for window in windows:
            parse_duration(window)
        if len(windows) > _MOST_WINDOWS:
            raise ValueError(f"give at most {_MOST_WINDOWS} durations")
        return windows


class FindingSettings(Finding, Gaps, Filtering):
    """Every option that can change a finding."""
