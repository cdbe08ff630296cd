"""The keys of a pretraining recipe. docs/recipes.md describes each."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from jbert_recipes.config.base import Auto, CorpusRecord, Dropout, Recipe, Section, Seed

Size = Literal["tiny", "mini", "small", "base"]
Fraction = Annotated[float, Field(gt=0, lt=1)]

# Layers and hidden size. Every size has 64 dimensions to a head.
SIZES: dict[str, tuple[int, int]] = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (4, 512),
    "base": (12, 768),
}
HEAD_SIZE = 64
MAX_LENGTH = 512


class CorpusSplit(Section):
    test: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    seed: Seed = 0


class VocabularyConfig(Section):
    size: int = Field(default=32_000, ge=100, le=1_000_000)
    min_groups: int = Field(default=3, ge=1, le=100)
    transfer: Literal["none", "extend", "replace"] = "none"
    sha256: str | None = None
    given: bool = False


class Model(Section):
    attention: Literal["neighbour", "random"] = "neighbour"
    embeddings: Literal["cooccurrence", "random"] = "cooccurrence"
    dropout: Auto | Dropout = "auto"
    attention_dropout: Dropout = 0.0


class Optimizer(Section):
    name: Literal["muon", "adamw", "lamb"] = "muon"
    learning_rate: Auto | PositiveFloat = "auto"
    embedding_factor: Auto | PositiveFloat = 1.5
    weight_decay: Auto | Annotated[float, Field(ge=0)] = "auto"
    beta2: Fraction = 0.98
    schedule: Literal["linear", "square_root"] = "linear"
    warmup: Fraction = 0.05
    decay: float = Field(default=0.5, gt=0, le=1)


class Phase(Section):
    length: Auto | Annotated[int, Field(ge=8)]
    share: Annotated[float, Field(gt=0, le=1)]
    batch_size: Auto | PositiveInt = "auto"
    steps: Auto | Annotated[int, Field(ge=0)] = "auto"
    learning_rate: PositiveFloat | None = None
    warmup: Fraction | None = None
    candidates: Auto | Literal["all"] | Annotated[int, Field(ge=100)] = "auto"
    max_masks: PositiveInt | None = None
    tests_along: int = Field(default=0, ge=0)
    # Where the clock changed the plan: the step, and the steps that were planned until then.
    pace: list[tuple[PositiveInt, PositiveInt]] = Field(default_factory=list)


class PretrainRecipe(Recipe):
    task: Literal["pretrain"] = "pretrain"
    init: str | None = None
    size: Auto | Size = "auto"
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    weights: list[PositiveFloat] | None = None
    deduplicate: bool = True
    drop_near_duplicates: bool = False
    exclude: list[CorpusRecord] = Field(default_factory=list)
    fraction: float = Field(default=1.0, gt=0, le=1)
    split: CorpusSplit = CorpusSplit()
    vocabulary: VocabularyConfig = VocabularyConfig()
    model: Model = Model()
    mask_rate: Fraction = 0.3
    whole_words: bool = False
    instances: Literal["windows", "packed", "sentence_pairs"] = "windows"
    nsp: Auto | bool = True
    nsp_weight: PositiveFloat = 1.0
    negatives: Literal["other_document", "same_document"] = "other_document"
    optimizer: Optimizer = Optimizer()
    phases: list[Phase] = Field(
        default=[Phase(length=128, share=0.9), Phase(length=512, share=0.1)], min_length=1
    )
    keep_best: Auto | bool = "auto"
    test_tokens: PositiveInt = 250_000
    score_train: bool = False
    snapshots: int = Field(default=0, ge=0, le=100)
    compile: Auto | bool = "auto"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(budget is not None for budget in (self.minutes, self.steps, self.epochs)) > 1:
            raise ValueError("give only one of minutes, steps and epochs")
        if abs(sum(phase.share for phase in self.phases) - 1) > 1e-6:
            raise ValueError("the phases' shares must add up to 1")
        if len({phase.steps == "auto" for phase in self.phases}) > 1:
            raise ValueError("give steps for every phase or for none")
        if all(phase.steps == 0 for phase in self.phases):
            raise ValueError("no phase has any steps")
        if self.optimizer.schedule == "linear" and any(phase.warmup for phase in self.phases):
            raise ValueError("a phase has a warmup of its own only under the square_root schedule")
        for key in ("learning_rate", "warmup"):
            changed = getattr(self.optimizer, key) != getattr(Optimizer(), key)
            if changed and all(getattr(phase, key) for phase in self.phases):
                raise ValueError(f"each phase has its own {key}, so set phases.0.{key} and so on")
        return self

    @property
    def is_planned(self) -> bool:
        """Whether the steps are already fixed, as they are in a finished run's recipe.yaml."""
        return self.phases[0].steps != "auto"
