"""The base class of tasks. docs/development.md says how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.config.base import Text
from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.defaults import TrainingDefaults
from jbert_recipes.tasks.error_analysis import Mistake
from jbert_recipes.tasks.scores import Example, Prediction, Scores
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds, Vocabulary

if TYPE_CHECKING:
    from jbert_recipes.modeling.task_heads import TaskNetwork

# Runs a model over windows. It yields batches of the windows' indices, each with their logits.
RunModel = Callable[[EncodedTexts, Windows], Iterator[tuple[Ints, NDArray[np.float32]]]]


@dataclass(frozen=True)
class TrainingExamples:
    """The examples of a training split."""

    sizes: Ints  # each one's number of tokens
    make_batch: Callable[[Ints], Mapping[str, Ints]]  # from their indices to inputs and `labels`


class Verdict(NamedTuple):
    """A warning about a model's scores, in both languages of the cards."""

    english: str
    japanese: str


@dataclass(frozen=True)
class Task(ABC):
    """All that differs between kinds of task.

    The class methods need no model. An instance belongs to one model, with its `classes`, its
    `recipe` and the ids of its `special` tokens. Only `network` may import torch.
    """

    classes: list[str]
    recipe: FineTuningRecipe
    special: SpecialIds

    Recipe: ClassVar[type[FineTuningRecipe]]  # the default of its key `task` is the task's name
    Scores: ClassVar[type[Scores]]
    SCORE: ClassVar[str]  # the score by which the best weights are chosen
    HEAD: ClassVar[str]  # what follows `AutoModelFor` in the name of transformers' class
    PROBLEM_TYPE: ClassVar[str | None] = None  # for the model's config
    OUTPUTS: ClassVar[str]  # what its head gives, to say when a model's does not
    PIPELINE: ClassVar[str]  # the Hub's pipeline tag
    CARD: ClassVar[str] = "finetuned"  # the template in model_cards/
    BASELINE: ClassVar[str]  # what `baseline` does; it is stored, so a new method needs a new name
    TEACHER: ClassVar[str | None] = None  # what `teacher` does, if it is not the baseline
    NEEDS_OFFSETS: ClassVar[bool] = False  # whether tokens need their places in the raw text
    TEXTS: ClassVar[tuple[str, ...]] = ("text",)  # the fields of a document that the model reads
    EPOCHS: ClassVar[int] = 3
    MIN_STEPS: ClassVar[int] = 200

    @classmethod
    def name(cls) -> str:
        """Return the task's name, as recipes give it."""
        return str(cls.Recipe.model_fields["task"].default)

    # Labels

    @classmethod
    def is_task_of(cls, documents: pa.Table) -> bool:
        """Return whether the labels of `documents` show this task, if the user names none."""
        return False

    @classmethod
    def is_asked_for(cls, keys: Mapping[str, Any]) -> bool:
        """Return whether the recipe `keys` that the user gave call for this task, on any data."""
        return False

    @classmethod
    def read_options(
        cls, recipe: FineTuningRecipe, options: ReadOptions, takes_words: bool
    ) -> ReadOptions:
        """Return the options with which labelled files are read.

        Args:
            recipe: The run's recipe.
            options: The user's options.
            takes_words: Whether the model takes text that has spaces between its words.
        """
        return replace(options, labelled=True)

    @classmethod
    @abstractmethod
    def select_examples(cls, documents: pa.Table) -> NDArray[np.bool_]:
        """Return which `documents` are examples. Raise an error if their labels do not suit."""

    @classmethod
    @abstractmethod
    def read_classes(cls, documents: pa.Table) -> list[str]:
        """Return the sorted names of the classes in `documents`."""

    @classmethod
    def strata(cls, examples: pa.Table) -> list[str] | None:
        """Return a name for each of the `examples`, if splits are to spread those names evenly."""
        return None

    @classmethod
    def label_counts(cls, gold: Sequence[Example]) -> dict[str, int]:
        """Return counts of what no model can get right in `gold`, to report beside the scores."""
        return {}

    # Training

    @classmethod
    def text_handling(cls, text: Text, vocabulary: Vocabulary) -> tuple[Text, Vocabulary]:
        """Return the recipe's `text` keys and the model's `vocabulary`, as the task trains with."""
        return text, text.apply_to(vocabulary)

    @classmethod
    def count_examples(cls, recipe: FineTuningRecipe, tokens: NDArray[np.float64]) -> int:
        """Estimate how many examples `recipe` makes of documents with these numbers of `tokens`."""
        return len(tokens)

    @classmethod
    def defaults(cls, examples: int, hidden_size: int) -> TrainingDefaults:
        """Return how to train a model of this `hidden_size` on this number of `examples`."""
        return TrainingDefaults(cls.EPOCHS, cls.MIN_STEPS)

    def resolve(self, texts: EncodedTexts, gold: Sequence[Example]) -> Self:
        """Return the task with its `auto` keys decided from the training `texts` and `gold`."""
        return self

    @property
    def outputs(self) -> list[str]:
        """The names of the head's outputs, for the config's `id2label`."""
        return self.classes

    @property
    def tool_labels(self) -> list[str]:
        """The labels that an annotation tool offers."""
        return self.classes

    @classmethod
    def classes_of(cls, hf_model: Any) -> list[str] | None:
        """Return the classes of a fine-tuned `hf_model`, or None if its head does not suit."""
        config = hf_model.config
        names = [config.id2label[number] for number in range(config.num_labels)]
        return names if config.problem_type in (None, cls.PROBLEM_TYPE) and names[1:] else None

    @classmethod
    @abstractmethod
    def network(cls, hf_model: Any) -> TaskNetwork:
        """Wrap `hf_model` in the module that computes this task's logits and loss."""

    def start_head(self, hf_model: Any) -> None:  # noqa: B027
        """Change the first weights of `hf_model`'s head, which is new."""

    def count_long(self, texts: EncodedTexts) -> int:
        """Count the `texts` that do not fit in one window."""
        return int((texts.lengths > self.recipe.length - 2).sum())

    def tune(
        self, gold: Sequence[Example], predict: Callable[[], list[Prediction]]
    ) -> dict[str, Any]:
        """Return values for the recipe's keys that are chosen on validation, after training.

        Args:
            gold: The validation split.
            predict: Runs the trained model on it.
        """
        return {}

    @abstractmethod
    def examples(self, texts: EncodedTexts, gold: Sequence[Example]) -> TrainingExamples:
        """Encode the training `texts` and their `gold` labels as examples."""

    # Predictions

    @abstractmethod
    def predict(self, texts: EncodedTexts, run_model: RunModel) -> list[Prediction]:
        """Return a prediction for each of the `texts`, decoded from the logits of `run_model`."""

    def predict_with_tokens(self, texts: EncodedTexts, run_model: RunModel) -> list[Prediction]:
        """Predict `texts` with `run_model`, and add each one's `TokenProbabilities` as `tokens`.

        Masking needs this of a task that has `NEEDS_OFFSETS`.
        """
        raise NotImplementedError

    def doubts(self, texts: EncodedTexts, run_model: RunModel) -> list[float]:
        """Return how unsure `run_model` is of each of the `texts`. The highest is labelled first.

        By default, this is how close the two highest `scores` of a prediction are.
        """
        ranked = (sorted(row["scores"].values()) for row in self.predict(texts, run_model))
        return [1 - scores[-1] + scores[-2] for scores in ranked]

    def confidence(self, prediction: Prediction) -> float:
        """Return the probability of the least certain part of a `prediction`."""
        return 1.0

    def output_row(self, text: str, prediction: Prediction) -> Prediction:
        """Return what the user gets for a document with this `text` and `prediction`."""
        return prediction

    def csv_columns(self) -> list[str]:
        """Return the names of the CSV columns that hold a prediction."""
        return [self.Scores.COLUMN]

    def csv_cells(self, row: Prediction) -> list[Any]:
        """Return an output `row`'s values for `csv_columns`. A list is written as JSON."""
        return [row[self.Scores.COLUMN]]

    def doccano_labels(self, row: Prediction) -> dict[str, Any]:
        """Return the keys in which doccano imports the labels of an output `row`."""
        return {"label": sorted(label for _, _, label in self.Scores.mentions(row))}

    @classmethod
    def compact(cls, prediction: Prediction) -> Prediction:
        """Return only what is scored of a `prediction`, and so none of the document's text."""
        return {cls.Scores.COLUMN: prediction[cls.Scores.COLUMN]}

    # Scores

    @classmethod
    def score(
        cls, gold: Sequence[Example], predicted: Sequence[Prediction], details: bool = False
    ) -> dict[str, Any]:
        """Score `predicted` against `gold`, through the task's `evaluate.Metric`.

        With `details`, the result also has intervals and each class's scores.
        """
        from jbert_recipes.tasks.metrics import DocumentMetric

        column = cls.Scores.COLUMN
        scores: dict[str, Any] = DocumentMetric(cls.Scores).compute(
            predictions=[row[column] for row in predicted],
            references=[row[column] for row in gold],
            groups=[row.get("group") for row in gold],
            details=details,
        )
        return scores

    def validation_loss(
        self, gold: Sequence[Example], predicted: Sequence[Prediction]
    ) -> float | None:
        """Return a loss of `predicted` against `gold`, if ties on validation should go by one."""
        return None

    def ideal(self, texts: EncodedTexts, gold: Sequence[Example]) -> list[Prediction] | None:
        """Return the best predictions that `texts` allow, or None if those are always `gold`."""
        return None

    def token_scores(
        self, ideal: Sequence[Prediction], predicted: Sequence[Prediction]
    ) -> dict[str, Any]:
        """Return further scores of `predicted`, in which `ideal` stands for the labels."""
        return {}

    @classmethod
    @abstractmethod
    def baseline(cls, train: Sequence[Example], test: Sequence[Example]) -> list[Prediction]:
        """Predict `test` with no neural model, after learning from `train`."""

    @classmethod
    def teacher(
        cls, train: Sequence[Example], test: Sequence[Example], corpus: Sequence[str]
    ) -> list[Prediction]:
        """Predict `test` with no neural model, from `train` and an unlabelled `corpus`."""
        return cls.baseline(train, test)

    @classmethod
    def not_learnt(cls, metrics: dict[str, Any]) -> Verdict | None:
        """Return a warning if a run's `metrics` show that its model has learnt nothing."""
        return None

    @classmethod
    def mistakes(cls, gold: Example, predicted: Prediction) -> Iterator[Mistake]:
        """Yield each way in which `predicted` differs from `gold`, for the page of errors."""
        true, found = cls.Scores.mentions(gold), cls.Scores.mentions(predicted)
        if true != found:
            yield Mistake.of_classes(gold, true, found)
