"""What classification and NER each have to say for themselves."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds

# Has a `label` or `entities`, whether it is a document with its labels or a prediction.
Prediction = dict[str, Any]
# Gives batches of the windows' numbers, with the model's logits for them.
Reader = Callable[[EncodedTexts, Windows], Iterator[tuple[Ints, NDArray[np.float32]]]]

_MOST_EPOCHS = 40


@dataclass(frozen=True)
class Examples:
    sizes: Ints  # in tokens
    make_batch: Callable[[Ints], Mapping[str, Ints]]


@dataclass(frozen=True)
class Task(ABC):
    classes: list[str]
    keys: FineTuningRecipe
    special: SpecialIds

    SCORE: ClassVar[str]  # by which weights are chosen
    EPOCHS: ClassVar[int]
    # Small data gets more epochs, since a few dozen steps are too few for the new head to settle.
    LEAST_STEPS: ClassVar[int]

    @classmethod
    def epochs_for(cls, keys: FineTuningRecipe, examples: int) -> int:
        wanted = math.ceil(cls.LEAST_STEPS * keys.batch_size / examples)
        return min(_MOST_EPOCHS, max(cls.EPOCHS, wanted)) if keys.epochs == "auto" else keys.epochs

    @property
    @abstractmethod
    def outputs(self) -> list[str]:
        """The names of the head's outputs."""

    @abstractmethod
    def examples(self, text: EncodedTexts, gold: Sequence[Prediction]) -> Examples: ...

    @abstractmethod
    def answers(self, text: EncodedTexts, read: Reader) -> list[Prediction]: ...
