"""Which journeys are tested, and what counts as proof."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from seqmine.settings.base import Options
from seqmine.settings.values import DurationText, ShareText, _as_list


class Finding(Options):
    findings_floor: int | None = Field(
        None, ge=2, le=2**62, description="Fewest customers in a finding. Default: 0.5%, and at least 20."
    )
    windows: Annotated[list[DurationText], BeforeValidator(_as_list)] = Field(
        [], max_length=8, description="Most times between a journey's steps to test. Default: 7d 14d 30d."
    )
    false_discovery_rate: ShareText = Field("5%", description="Largest q-value of a proven journey.")
