"""Classification of pairs of texts, which the model reads together."""

from typing import Literal, override

import pyarrow as pa
from pydantic import Field

from jbert_recipes.corpus.documents import TEXT_COLUMNS
from jbert_recipes.errors import JbertError
from jbert_recipes.tasks.classification import Classification, DocumentRecipe
from jbert_recipes.tasks.multi_label import MultiLabel, ThresholdKeys
from jbert_recipes.tasks.pair_windows import PairWindows
from jbert_recipes.tasks.windows import EncodedTexts, Windows


class PairKeys(DocumentRecipe):
    """The keys of the tasks that read pairs."""

    length: int = Field(default=512, ge=8)
    """The number of tokens in a window, for both texts. The model's limit is used if it is lower.
    See [long pairs](multi-label-and-pairs.md#long-pairs)."""


class PairsRecipe(PairKeys):
    """The recipe of `jbert classify`, for a pair of texts with one class."""

    task: Literal["classify-pairs"] = "classify-pairs"


class MultiLabelPairsRecipe(PairKeys, ThresholdKeys):
    """The recipe of `jbert classify`, for a pair of texts with any number of labels."""

    task: Literal["classify-multi-label-pairs"] = "classify-multi-label-pairs"


class Pairs(Classification):
    """A pair is laid out as the model's tokenizer lays it out, with token types if it has them."""

    Recipe, TEXTS = PairsRecipe, TEXT_COLUMNS
    BASELINE = "word and character TF-IDF of both texts"

    @classmethod
    @override
    def is_task_of(cls, documents: pa.Table) -> bool:
        return bool(documents["text_pair"].null_count < len(documents))

    @override
    def count_long(self, texts: EncodedTexts) -> int:
        return int((texts.lengths + self._between > self.recipe.length - 2).sum())

    @override
    def _windows(self, texts: EncodedTexts) -> Windows:
        overlap = None if self.recipe.windows == "first" else self.recipe.overlap
        return PairWindows.of(texts, self.recipe.length, self._between, overlap)

    @property
    def _between(self) -> int:
        if self.special.pair is None:
            raise JbertError(
                "this model's tokenizer does not put its start and end tokens around a pair of "
                "texts; choose another model, or join the two texts in one column"
            )
        return len(self.special.pair.between)


class MultiLabelPairs(Pairs, MultiLabel):
    """Any number of labels for a pair of texts."""

    Recipe = MultiLabelPairsRecipe  # type: ignore[assignment]

    @classmethod
    @override
    def is_task_of(cls, documents: pa.Table) -> bool:
        return Pairs.is_task_of(documents) and MultiLabel.is_task_of(documents)
