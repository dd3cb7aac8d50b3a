"""What is measured about the patterns found, and what is asked about paths."""

from typing import Self

from pydantic import Field, model_validator

from seqmine.settings.base import Options
from seqmine.settings.mining import Gaps
from seqmine.settings.values import Text, Texts


class Analysis(Options):
    measures: bool = Field(
        False, description="Add each pattern's funnel, timing and value. `run` and --segment always do."
    )
    measure_limit: int = Field(
        100_000, ge=1, le=2**62, description="Measure only this many of the commonest patterns."
    )


class MeasureSettings(Analysis, Gaps):
    """All that the measures of given patterns depend on."""


class PathSettings(Options):
    """One question about paths. It is asked anew each time, so seqmine.toml doesn't hold it."""

    after: Text | None = Field(None, description="Show what comes after this item.")
    before: Text | None = Field(None, description="Show what comes before this item.")
    steps: int | None = Field(
        None, ge=1, le=1000, description="Baskets to go from that item. Default: 1, or 3 with --variants."
    )
    variants: bool = Field(False, description="List whole histories, or whole paths from that item.")
    min_count: int = Field(1, ge=1, le=2**62, description="Least number of customers.")
    include: Texts = Field([], description="Pass over all but these items.")
    exclude: Texts = Field([], description="Pass over these items.")

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        anchors = (self.after is not None) + (self.before is not None)
        if self.steps and not anchors:
            raise ValueError("--steps counts from an item: give --after or --before too")
        if self.variants and anchors == 2:
            raise ValueError("With --variants, give either --after or --before")
        return self
