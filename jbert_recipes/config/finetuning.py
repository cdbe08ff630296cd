"""The keys of the fine-tuning recipes. docs/recipes.md describes each."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator

from jbert_recipes.config.base import Auto, Dropout, Recipe, Section, Seed
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.corpus.documents import Offsets

_HeldOut = Annotated[float, Field(gt=0, le=0.4)]
Several = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class LabelledSplit(Section):
    validation: _HeldOut = 0.1
    test: _HeldOut = 0.1
    seed: Seed = 0
    method: Literal["stable", "exact"] = "stable"


class FineTuningRecipe(Recipe):
    model: str | None = None
    split: LabelledSplit = LabelledSplit()
    seeds: int = Field(default=1, ge=1, le=100)
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    length: int = Field(default=128, ge=8)
    windows: str = ""
    overlap: float = Field(default=0.125, ge=0, le=0.5)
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


class ClassifyRecipe(FineTuningRecipe):
    task: Literal["classify"] = "classify"
    windows: Literal["document", "first"] = "document"


class NerRecipe(FineTuningRecipe):
    task: Literal["ner"] = "ner"
    windows: Auto | Literal["document", "sentence"] = "auto"
    overlap: float = Field(default=0.25, ge=0, le=0.5)
    word_cost: Auto | Annotated[float, Field(ge=0)] = "auto"
    attributes: Several = Field(default_factory=list)
    offsets: Offsets = "auto"


def load_stored(
    kind: type[FineTuningRecipe], path: Path, overrides: dict[str, Any]
) -> FineTuningRecipe:
    """A model folder's recipe. One that records no windows read the start of each document."""
    before = {} if re.search(rb"(?m)^windows:", path.read_bytes()) else {"windows": "first"}
    return load_recipe(kind, path, before | overrides)


def task_of(config: dict[str, Any]) -> str | None:
    """What a model was fine-tuned for, by its config.json."""
    names = str(config.get("architectures"))
    if "ForTokenClassification" in names:
        return "ner"
    return "classify" if "ForSequenceClassification" in names else None
