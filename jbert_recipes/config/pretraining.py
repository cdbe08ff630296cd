"""The keys of a pretraining recipe, as they are read and once they are resolved."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from jbert_recipes.config.base import Auto, CorpusRecord, Dropout, Recipe, Section, Seed

Size = Literal["tiny", "mini", "small", "base"]
Fraction = Annotated[float, Field(gt=0, lt=1)]
CandidateCount = Literal["all"] | Annotated[int, Field(ge=100)]

# The number of layers and the hidden size. In every size, an attention head has 64 dimensions.
SIZES: dict[str, tuple[int, int]] = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (4, 512),
    "base": (12, 768),
}
HEAD_SIZE = 64
MAX_LENGTH = 512


class CorpusSplit(Section):
    """The `split.*` keys: how much of the corpus is held out."""

    test: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    """The fraction of the corpus that is held out for the final scores."""
    seed: Seed = 0
    """The random seed for the splits."""


class VocabularyConfig(Section):
    """The `vocabulary.*` keys: how the vocabulary is learnt."""

    size: int = Field(default=32_000, ge=100, le=1_000_000)
    """The most tokens to learn, or to add to the starting model's vocabulary."""
    min_groups: int = Field(default=3, ge=1, le=100)
    """Merges are learnt from a word only if it occurs in this many groups of documents."""
    transfer: Literal["none", "extend", "replace"] = "none"
    """With `init`: keep the model's vocabulary (`none`), `extend` it or `replace` it."""
    sha256: str | None = None
    """Written by the run: the vocabulary's hash."""
    given: bool = False
    """Written by the run: whether the vocabulary came from `--vocab`."""


class ModelConfig(Section):
    """The `model.*` keys: the initial weights, and dropout."""

    attention: Literal["neighbour", "random"] = "neighbour"
    """The initial attention weights. With `neighbour`, a token first attends to those near it."""
    embeddings: Literal["cooccurrence", "random"] = "cooccurrence"
    """The initial word embeddings and output bias. `cooccurrence` counts them from the corpus."""
    dropout: Auto | Dropout = "auto"
    """Dropout on hidden states. `auto` is 0, or 0.1 in a run of over 12 epochs, or 0.2 over 60."""
    attention_dropout: Dropout = 0.0
    """Dropout on attention probabilities. The saved config has BERT's 0.1 for both kinds of
    dropout, for fine-tuning with other tools."""


class OptimizerConfig(Section):
    """The `optimizer.*` keys: the optimiser, and the schedule of its learning rate."""

    name: Literal["muon", "adamw", "lamb"] = "muon"
    """The optimiser. `muon` uses Muon for the hidden matrices, and AdamW for all other weights."""
    learning_rate: Auto | PositiveFloat = "auto"
    """The peak learning rate. `auto` is 1.6e-3 for size mini, lower for wider models, and 2e-3 for
    LAMB. Past 1,000 steps, it falls with the fourth root of the number of steps."""
    embedding_factor: Auto | PositiveFloat = 1.5
    """The word embeddings' learning rate, as a multiple of the other weights'. `auto` is 1, unless
    the vocabulary is transferred."""
    weight_decay: Auto | Annotated[float, Field(ge=0)] = "auto"
    """The weight decay. `auto` makes an update fade over about 20 epochs, and is between 0.01 and
    0.5."""
    beta2: Fraction = 0.98
    """The decay of the gradients' second moment, as in Adam."""
    schedule: Literal["linear", "square_root"] = "linear"
    """The learning rate's schedule. `linear` is one schedule over the whole run. `square_root` is
    NVIDIA's, and starts again in each phase."""
    warmup: Fraction = 0.05
    """The first fraction of the run, over which the learning rate rises."""
    decay: float = Field(default=0.5, gt=0, le=1)
    """Under `linear`, the last fraction of the run, over which the learning rate falls to zero."""


class Phase(Section):
    """The `phases.N.*` keys: a part of the run that has one sequence length."""

    length: Auto | Annotated[int, Field(ge=8)]
    """The most tokens in an instance. `auto` is the model's limit, but at most 1,024."""
    share: Annotated[float, Field(gt=0, le=1)]
    """The phase's fraction of the budget. The fractions must add up to 1."""
    batch_size: Auto | PositiveInt = "auto"
    """The instances in a step, over all processes. `auto` gives 2,048 tokens for a run of 2
    million, and grows with the square root of the run. It is at least 8 times the hidden size, or
    8,192 tokens on a GPU."""
    steps: Auto | Annotated[int, Field(ge=0)] = "auto"
    """The phase's steps, given for every phase or for none. `auto` takes them from the budget."""
    learning_rate: PositiveFloat | None = None
    """The phase's peak learning rate, in place of `optimizer.learning_rate`."""
    warmup: Fraction | None = None
    """Under `square_root`, the phase's warm-up, as a fraction of its steps."""
    candidates: Auto | CandidateCount = "auto"
    """How many tokens a [sampled softmax](pretraining.md#the-sampled-softmax) scores in a step.
    `all` is the full softmax."""
    max_masks: PositiveInt | None = None
    """The most masked tokens in an instance."""
    tests_along: int = Field(default=0, ge=0)
    """How many times the test split is scored inside the phase, at even intervals."""
    pace: list[tuple[PositiveInt, PositiveInt]] = Field(default_factory=list)
    """Written by the run: each step at which the clock or a callback changed the plan, with the
    number of steps that were planned until then."""


class PretrainRecipe(Recipe):
    """A pretraining recipe as it is read, in which keys may still be `auto`."""

    task: Literal["pretrain"] = "pretrain"
    init: str | None = None
    """The model to start from, as `--init` gives it, or `required` if it must be given. A finished
    run records a Hub id, or the hash of a folder's weights."""
    size: Auto | Size = "auto"
    """The model's size. As layers/hidden size/heads, `tiny` is 2/128/2, `mini` 4/256/4, `small`
    4/512/8 and `base` 12/768/12. `auto` is tiny for a corpus of under 0.5 million tokens, and
    otherwise mini; on a GPU it is small from 5 million and base from 100 million."""
    minutes: PositiveFloat | None = None
    """The budget in minutes, over all phases. Give at most one of `minutes`, `steps` and `epochs`.
    A budget on the command line replaces the recipe's budget and its phases' steps."""
    steps: PositiveInt | None = None
    """The budget in optimiser steps, over all phases."""
    epochs: PositiveFloat | None = None
    """The budget in epochs, over all phases. A run with no budget takes 10 epochs."""
    weights: list[PositiveFloat] | None = None
    """Each corpus's proportion of the training tokens. Without it, the corpora are concatenated."""
    deduplicate: bool = True
    """Leave out repeated documents."""
    drop_near_duplicates: bool = False
    """Also keep only one document of each set of [near duplicates](corpora.md#duplicates)."""
    exclude: list[CorpusRecord] = Field(default_factory=list)
    """Written by the run: the hashes of the data that `--exclude` named."""
    fraction: float = Field(default=1.0, gt=0, le=1)
    """Train on whole documents that make up this fraction of the training sentences. A smaller
    fraction is a subset of a larger one, and the test split is the same."""
    split: CorpusSplit = CorpusSplit()
    vocabulary: VocabularyConfig = VocabularyConfig()
    model: ModelConfig = ModelConfig()
    mask_rate: Fraction = 0.3
    """The fraction of subwords that are masked in training. Held-out scores always use 0.15."""
    whole_words: bool = False
    """Mask all the subwords of a word together."""
    instances: Literal["windows", "packed", "sentence_pairs"] = "windows"
    """How text is cut into [training instances](pretraining.md#instances)."""
    nsp: Auto | bool = True
    """Train on pairs of segments, with next sentence prediction (NSP). With `auto`, a starting
    model does so only if it has a trained NSP head."""
    nsp_weight: PositiveFloat = 1.0
    """The weight with which NSP's mean loss is added to the masked language model's."""
    topic_weight: Auto | Annotated[float, Field(ge=0)] = "auto"
    """The weight of the [topic objective](pretraining.md#the-topic-objective)'s mean loss.
    `auto` is 4 with `fast`, and when its models are pretrained further. It is otherwise 0."""
    negatives: Literal["other_document", "same_document"] = "other_document"
    """Where the second segment of a negative NSP pair comes from."""
    optimizer: OptimizerConfig = OptimizerConfig()
    phases: list[Phase] = Field(
        default=[Phase(length=128, share=0.9), Phase(length=512, share=0.1)], min_length=1
    )
    keep_best: Auto | bool = "auto"
    """Keep the weights with the lowest validation loss. `auto` does so in a run of over 4
    epochs."""
    test_tokens: PositiveInt = 250_000
    """About the most held-out tokens that are scored at a time."""
    score_train: bool = False
    """At the end, also score as many tokens of the training text."""
    snapshots: int = Field(default=0, ge=0, le=100)
    """Save the model at this many evenly spaced points before the end, in `local/snapshots/`.
    `metrics.json` has their steps and times."""
    compile: Auto | bool = "auto"
    """Whether a phase runs under `torch.compile`. `auto` compiles
    [long phases on a GPU](long-runs.md#on-a-gpu)."""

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
            changed = getattr(self.optimizer, key) != getattr(OptimizerConfig(), key)
            if changed and all(getattr(phase, key) for phase in self.phases):
                raise ValueError(f"each phase has its own {key}, so set phases.0.{key} and so on")
        return self

    @property
    def is_planned(self) -> bool:
        """Whether the steps are already fixed, as they are in a finished run's recipe.yaml."""
        return self.phases[0].steps != "auto"


class ResolvedModelConfig(ModelConfig):
    """The `model.*` keys, with no `auto` left."""

    dropout: Dropout


class ResolvedOptimizerConfig(OptimizerConfig):
    """The `optimizer.*` keys. `learning_rate` stays `auto` only if every phase has its own."""

    embedding_factor: PositiveFloat
    weight_decay: float


class ResolvedPhase(Phase):
    """A phase's keys, with no `auto` left."""

    length: int
    batch_size: int
    steps: int
    # A run that began before this key existed has the full softmax.
    candidates: Annotated[
        CandidateCount, BeforeValidator(lambda value: "all" if value == "auto" else value)
    ] = "all"


class ResolvedPretrainRecipe(PretrainRecipe):
    """The recipe that a run trains by and stores, with a value in place of each `auto`.

    `compile` and `micro_batch_tokens` may stay `auto`, because each machine decides them for
    itself. So may `size`, if the run starts from a trained model, which has a size of its own.
    """

    precision: Literal["bf16", "fp16", "fp32"]
    model: ResolvedModelConfig
    nsp: bool
    topic_weight: float = 0.0  # as it was in runs that began before this key existed
    optimizer: ResolvedOptimizerConfig
    phases: list[ResolvedPhase]  # type: ignore[assignment]
    keep_best: bool
