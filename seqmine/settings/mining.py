"""Which patterns are sought."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from seqmine.settings.base import Options
from seqmine.settings.values import DurationText, ShareText, Texts, parse_duration

Count = Annotated[int, Field(ge=1, le=2**62)]
PatternKind = Literal["maximal", "closed", "all"]


class Gaps(Options):
    min_gap: DurationText | None = Field(None, description="Least time between consecutive steps.")
    max_gap: DurationText | None = Field(None, description="Most time between consecutive steps: 30d, 2h.")
    max_span: DurationText | None = Field(None, description="Most time from the first step to the last.")
    max_skip: Annotated[int, Field(ge=0, le=2**62)] | None = Field(
        None, description="Most baskets between consecutive steps, whatever the times: 0 is directly next."
    )

    @model_validator(mode="after")
    def _gaps_leave_room(self) -> Self:
        for name, most in (("--max-gap", self.max_gap), ("--max-span", self.max_span)):
            if self.min_gap and most:
                low, high = parse_duration(self.min_gap), parse_duration(most)
                if low.has_unit == high.has_unit and low.amount > high.amount:
                    raise ValueError(f"--min-gap {self.min_gap} is more than {name} {most}")
        return self


class Valuing(Options):
    alternatives: ClassVar[tuple[str, ...]] = ("min_value", "top_value")

    min_value: Annotated[float, Field(allow_inf_nan=False)] | None = Field(
        None, description="Mine by value: all patterns whose utility is at least this."
    )
    top_value: Count | None = Field(None, description="Mine by value: the k patterns of highest utility.")

    @property
    def by_value(self) -> bool:
        return self.min_value is not None or self.top_value is not None


class Threshold(Valuing):
    alternatives = ("min_support", "min_count", "top_k")

    min_support: ShareText | None = Field(None, description="Least share of customers: 2% or 0.02.")
    min_count: Count | None = Field(None, description="Least number of customers.")
    top_k: Count | None = Field(None, description="Set the threshold to the k-th highest count.")

    @model_validator(mode="after")
    def _one_ranking(self) -> Self:
        if self.top_k and self.by_value:
            raise ValueError("--top-k ranks by count. With --min-value or --top-value, use --min-count")
        return self


class Selecting(Options):
    patterns: PatternKind = Field("maximal", description="Which patterns to keep.")


class Filtering(Options):
    min_length: Count = Field(1, description="Fewest baskets in a pattern.")
    max_length: Count | None = Field(None, description="Most baskets in a pattern.")
    max_items: Count | None = Field(None, description="Most items in a whole pattern.")
    include: Texts = Field([], description="Mine only these items.")
    exclude: Texts = Field([], description="Leave these items out.")
    contains: Texts = Field([], description="Keep patterns with all of these items.")
    starts_with: Texts = Field([], description="Keep patterns with any of these in the first basket.")
    ends_with: Texts = Field([], description="Keep patterns with any of these in the last basket.")

    @model_validator(mode="after")
    def _lengths_leave_room(self) -> Self:
        for name, most in (("--max-length", self.max_length), ("--max-items", self.max_items)):
            if most is not None and self.min_length > most:
                raise ValueError(f"--min-length {self.min_length} is more than {name} {most}")
        return self


class PatternLimit(Options):
    max_patterns: Count = Field(20_000_000, description="Stop when more patterns than this would be kept.")


class Mining(PatternLimit, Filtering, Selecting, Threshold):
    """Every option that says which patterns are sought, apart from the time constraints."""


class QuerySettings(PatternLimit, Filtering, Gaps):
    """What decides which patterns are frequent, apart from the threshold."""


class SelectionSettings(PatternLimit, Selecting):
    """Which of the frequent patterns are kept, and how many may be."""


class MiningSettings(QuerySettings, SelectionSettings, Threshold):
    """All that mining reads."""
