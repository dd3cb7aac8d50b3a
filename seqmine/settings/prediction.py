"""How next items are predicted and tested."""

from typing import Literal, Self

from pydantic import Field, model_validator

from seqmine.settings.base import Options, flag
from seqmine.settings.horizon import Horizon
from seqmine.settings.mining import Filtering, Gaps, MiningSettings
from seqmine.settings.values import ShareText, Text, Texts

DEFAULT_TOP = 10


class ListLength(Options):
    top: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Predictions for each customer, or customers for a --target. Default: 10 items, else all. "
        "A backtest lists at most a fifth of the items by default.",
    )


class Predicting(Horizon, ListLength):
    method: Literal["model", "patterns"] | None = Field(
        None,
        description="Rank next items with the fitted model, or apply the patterns as rules. "
        "Default: model, unless --prefix-length, --similarity, or --target without --within is given.",
    )
    prefix_length: int | None = Field(
        None,
        ge=1,
        le=2**31,
        description="Baskets of a pattern that must have occurred. Default: all but one.",
    )
    similarity: ShareText | None = Field(
        None, description="Share of a step's items that a basket must have, such as 0.8. Default: all."
    )
    target: Text | None = Field(None, description="List the customers heading toward this item.")
    new_only: bool = Field(False, description="Predict only items that the customer has never had.")
    for_customers: Texts = Field([], description="Predict for these customer ids only.")

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        for name in ("prefix_length", "similarity"):
            if self.method == "model" and getattr(self, name) is not None:
                raise ValueError(f"{flag(name)} applies to --method patterns, not to --method model")
        return self

    @property
    def applies_rule(self) -> bool:
        if self.method is not None:
            return self.method == "patterns"
        target = None if self.within else self.target
        return any(option is not None for option in (self.prefix_length, self.similarity, target))


class Backtesting(Horizon, ListLength):
    holdout: Literal["date", "every-step", "last-basket"] = Field(
        "date",
        description="What a backtest predicts: each customer's first basket after the cutoff, "
        "every basket after it, or each customer's last basket.",
    )
    cutoff: Text | None = Field(
        None,
        description="Last day that a backtest learns from, or a duration back from the end, such as 30d. "
        "Default: the last fifth of the baskets is held out, or the last --within.",
    )


class Prediction(Backtesting, Predicting):
    predict: bool = Field(False, description="Also write each customer's predictions, outside the report.")
    backtest: bool = Field(False, description="Also test the predictions, and show the result in the report.")


class ModelSettings(Horizon, Gaps, Filtering):
    """What a fitted model depends on, beside the sequences and their patterns."""


class PredictSettings(ModelSettings, Predicting):
    """What predictions depend on."""


class BacktestSettings(Backtesting, MiningSettings):
    """What a backtest depends on."""
