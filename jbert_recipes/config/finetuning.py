"""The recipe keys that every fine-tuning task has. A task's further keys are in its own file."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from jbert_recipes.config.base import Auto, Dropout, Recipe, Section, Seed

_HeldOut = Annotated[float, Field(gt=0, le=0.4)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Overlap = Annotated[float, Field(ge=0, le=0.5)]


class LabelledSplit(Section):
    """How labelled documents are split, where the data does not give its splits."""

    validation: _HeldOut = 0.1
    """The fraction of the documents on which the learning rate and the epoch are chosen."""
    test: _HeldOut = 0.1
    """The fraction of the documents that is held out for the final scores."""
    seed: Seed = 0
    """The seed of the splits, so that `seed` can change while the splits stay the same."""
    method: Literal["stable", "exact"] = "stable"
    """`stable` keeps each document in its split when data is added. `exact` gives exact fractions
    of each class. See [splits](labels.md#splits)."""


class FineTuningRecipe(Recipe):
    """A fine-tuning recipe as it is read, in which keys may be `auto`."""

    model: str | None = None
    """Written by the run: the starting model's Hub id, or the hash of its weights."""
    split: LabelledSplit = LabelledSplit()
    """How the labelled documents are split."""
    seeds: int = Field(default=1, ge=1, le=100)
    """How many times to train, each with the next seed. The best on validation is kept. See
    [few labels](fine-tuning.md#few-labels)."""
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    """The number of folds for cross-validation. Without it there is one split."""
    length: int = Field(default=128, ge=8)
    """The number of tokens in a window. The model's limit is used if it is lower."""
    windows: str = "document"
    """What the windows run over. Each task has its choices."""
    overlap: Overlap = 0.125
    """The fraction of a window that the next one repeats."""
    batch_size: Auto | PositiveInt = "auto"
    """The number of examples in a step, over all processes: documents, or for NER windows. Here and
    below, `auto` follows [the task and the model](fine-tuning.md#defaults)."""
    epochs: Auto | PositiveInt = "auto"
    """The number of epochs. With `auto`, small data gets more."""
    optimizer: Auto | Literal["muon", "adamw"] = "auto"
    """The optimiser. `auto` is `muon` for a model that was pretrained with it, or else `adamw`. If
    you name one, `frozen_layers` and `head_factor` default to plain fine-tuning, 0 and 1."""
    learning_rates: Auto | Annotated[list[PositiveFloat], Field(min_length=1)] = "auto"
    """One learning rate, or a list to try. `auto` is higher for a narrower model."""
    frozen_layers: Auto | NonNegativeInt = "auto"
    """How many of the lowest layers are not trained. With any, the embeddings are not either."""
    head_factor: Auto | PositiveFloat = "auto"
    """The learning rate of the task's output layer, as a multiple of the others'."""
    embedding_factor: Auto | PositiveFloat = "auto"
    """The word embeddings' learning rate, as a multiple of the others'. `auto` is 10 with Muon and
    1 with AdamW."""
    minutes: PositiveFloat = 10.0
    """With `--corpus`, the most time for [learning from it](fine-tuning.md#unlabelled-text), for
    each seed and fold."""
    corpus_tokens: Auto | PositiveInt = "auto"
    """With `--corpus`, the most unlabelled tokens to train on. `auto` is what `minutes` allows."""
    warmup: float = Field(default=0.1, gt=0, lt=1)
    """The fraction of the steps over which the learning rate rises. It then falls linearly."""
    weight_decay: float = Field(default=0.01, ge=0)
    """The weight decay. Word embeddings have none, so that words which the labelled data lacks stay
    as they were."""
    dropout: Dropout = 0.1
    """The dropout of hidden states, in BERT, RoBERTa, LUKE and DeBERTa. Other encoders keep the
    value in their config."""
    attention_dropout: Dropout = 0.0
    """The dropout of attention weights, in the same four architectures."""

    @field_validator("learning_rates", mode="before")
    @classmethod
    def _one_rate_is_a_list(cls, value: Any) -> Any:
        return value if value == "auto" or isinstance(value, list | tuple) else [value]


class ResolvedFineTuningRecipe(FineTuningRecipe):
    """A recipe whose `auto` keys have values. It also carries the keys of its task."""

    model_config = ConfigDict(extra="allow")

    precision: Literal["bf16", "fp16", "fp32"]
    batch_size: PositiveInt
    epochs: PositiveInt
    optimizer: Literal["muon", "adamw"]
    learning_rates: list[PositiveFloat]
    frozen_layers: NonNegativeInt
    head_factor: PositiveFloat
    embedding_factor: PositiveFloat
