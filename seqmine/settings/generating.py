"""Which synthetic customers are made."""

from typing import Literal, Self

from pydantic import Field, model_validator

from seqmine.settings.base import Options, flag

_ONLY_FOR = {"pattern_length": "quest", "itemset_size": "quest", "products": "quest", "journeys": "shop"}


class Generating(Options):
    model: Literal["shop", "quest"] = Field(
        "shop", description="A shop with named products, or Agrawal and Srikant's 1995 generator."
    )
    customers: int = Field(1000, ge=1, le=10**10, description="Number of customers.")
    seed: int = Field(0, ge=0, description="The same seed and options give the same rows.")
    baskets: float = Field(10, ge=1, le=5000, description="Mean baskets of a customer (the paper's C).")
    basket_size: float = Field(2.5, ge=1, le=200, description="Mean items in a basket (T).")
    pattern_length: float = Field(4, ge=1, le=50, description="Quest: mean baskets in a hidden pattern (S).")
    itemset_size: float = Field(1.25, ge=1, le=50, description="Quest: mean items in such a basket (I).")
    products: int = Field(10_000, ge=1, le=10**9, description="Quest: number of items (N).")
    journeys: bool = Field(True, description="Shop: plant journeys, such as tent > stove, fuel.")

    @model_validator(mode="after")
    def _options_fit_the_model(self) -> Self:
        for name, model in _ONLY_FOR.items():
            if name in self.model_fields_set and self.model != model:
                raise ValueError(f"{flag(name)} applies only with --model {model}")
        return self
