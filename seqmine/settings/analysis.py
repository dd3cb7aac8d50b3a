"""What is measured about the patterns found."""

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.mining import Gaps


class Analysis(Options):
    measures: bool = Field(
        False, description="Add each pattern's funnel, timing and value. `run` and --segment always do."
    )
    measure_limit: int = Field(
        100_000, ge=1, le=2**62, description="Measure only this many of the commonest patterns."
    )


class MeasureSettings(Analysis, Gaps):
    """All that the measures of given patterns depend on."""
