"""Which journeys are tested, and what counts as proof."""

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.values import DurationText, ShareText


class Finding(Options):
    findings_floor: int | None = Field(
        None,
        ge=2,
        le=2**62,
        description="Fewest customers in a finding. Default: 0.5% of them, or 20 if more.",
    )
    windows: list[DurationText] = Field(
        [],
        description="Most time between a journey's steps; each is tested. Default: 7d 14d 30d, or to scale.",
    )
    false_discovery_rate: ShareText = Field("5%", description="Largest q-value of a proven journey.")
