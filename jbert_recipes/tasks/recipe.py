"""The keys of a classification recipe. docs/recipes.md describes each."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from jbert_recipes.training.recipes import Auto, Dropout, Recipe, Section, Seed

_HeldOut = Annotated[float, Field(gt=0, le=0.4)]


class Splitting(Section):
    validation: _HeldOut = 0.1
    test: _HeldOut = 0.1
    seed: Seed = 0


class ClassifyRecipe(Recipe):
    task: Literal["classify"] = "classify"
    model: str | None = None
    split: Splitting = Splitting()
    length: int = Field(default=512, ge=8)
    batch_size: PositiveInt = 16
    epochs: Auto | PositiveInt = "auto"
    optimizer: Auto | Literal["muon", "adamw"] = "auto"
    learning_rates: Auto | Annotated[list[PositiveFloat], Field(min_length=1)] = "auto"
    embedding_factor: Auto | PositiveFloat = "auto"
    warmup: float = Field(default=0.1, gt=0, lt=1)
    weight_decay: float = Field(default=0.01, ge=0)
    dropout: Dropout = 0.1
    attention_dropout: Dropout = 0.0

    @field_validator("learning_rates", mode="before")
    @classmethod
    def _one_rate_is_a_list(cls, value: Any) -> Any:
        return value if value == "auto" or isinstance(value, list | tuple) else [value]
