"""The interface of a vocabulary, whether it was learnt here or comes from a checkpoint."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.text.handling import Handling

ROLES = ("pad", "unk", "cls", "sep", "mask")


class PairLayout(NamedTuple):
    """How a tokenizer joins two texts. The start token and the first text have token type 0."""

    between: tuple[int, ...]  # the special ids between the texts
    types: tuple[int, ...]  # the token types of each of those, of the second text, and of the end

    @classmethod
    def of_bert(cls, sep: int) -> PairLayout:
        """Return the layout `[CLS] a [SEP] b [SEP]`, given the id of `sep`."""
        return cls((sep,), (0, 1, 1))


@dataclass(frozen=True)
class SpecialIds:
    """The ids of a vocabulary's special tokens, and its size."""

    pad: int
    unk: int
    cls: int  # whatever the tokenizer puts before a text
    sep: int  # and after it
    mask: int
    size: int  # the number of tokens in the vocabulary
    others: tuple[int, ...] = ()  # any more special ids
    pair: PairLayout | None = None  # None if a pair does not begin and end as one text does

    @property
    def all_ids(self) -> set[int]:
        """All the special ids."""
        return {self.pad, self.unk, self.cls, self.sep, self.mask, *self.others}

    @cached_property
    def ordinary(self) -> NDArray[np.int64]:
        """All the ids that are not special, in order."""
        return np.setdiff1d(np.arange(self.size), list(self.all_ids))


@dataclass(frozen=True)
class ModelLimits:
    """What a saved tokenizer must know about its model.

    Attributes:
        max_length: The most tokens that the model takes.
        segment_ids: Whether the model takes `token_type_ids`.
        respects_tokenizer_class: Whether `AutoTokenizer` uses the saved `tokenizer_class`. For some
            model types it picks a class itself.
    """

    max_length: int
    segment_ids: bool = True
    respects_tokenizer_class: bool = True

    @property
    def input_names(self) -> list[str]:
        """The `model_input_names` to save. Without them, sentence pairs get no segment ids."""
        segment_ids = ["token_type_ids"] if self.segment_ids else []
        return ["input_ids", *segment_ids, "attention_mask"]


class Token(NamedTuple):
    """A token's id, and the span of characters that it stands for."""

    id: int
    start: int
    end: int


class Vocabulary(ABC):
    """Turns units of text into token ids.

    A unit is a word found by `handling`, or a raw sentence if `handling` is None.

    Attributes:
        handling: What normalises sentences and splits them into words.
        special: The special ids, and the size of the vocabulary.
        sha256: A hash of the tokens and their settings, without the handling.
    """

    handling: Handling | None
    special: SpecialIds
    sha256: str

    @abstractmethod
    def encode(self, units: list[str]) -> list[list[int]]:
        """Return the ids of each of `units`, adding no special tokens.

        A literal `[MASK]` is encoded as ordinary text.
        """

    @abstractmethod
    def locate(self, units: list[str]) -> list[list[Token]]:
        """Return the same ids as `encode`, with their spans in each of `units`."""

    @abstractmethod
    def word_pieces(self) -> list[str] | None:
        """Return the tokens in order of id, or None if the vocabulary is not WordPiece."""

    @abstractmethod
    def save(self, folder: Path, limits: ModelLimits) -> None:
        """Write the tokenizer's files into `folder`, for a model with these `limits`.

        `AutoTokenizer` then either gives the same ids, or refuses to load.
        """

    @abstractmethod
    def with_handling(self, handling: Handling | None) -> Vocabulary:
        """Return a vocabulary with the same tokens, whose words are found by `handling`."""

    def untrained_tokens(self) -> dict[int, int]:
        """Return the ids that the model never saw, each with a trained id that means the same."""
        return {}

    def word_starts(self, units: list[str]) -> list[list[int]]:
        """Return, for each token of each of `units`, 1 if it begins a word and 0 if not.

        If the vocabulary has no analyser, the words are MeCab's.
        """
        if self.handling:
            return [[int(n == 0) for n in range(len(ids))] for ids in self.encode(units)]
        flags = []
        for sentence, tokens in zip(units, self.locate(units), strict=True):
            words = Handling().words(sentence)
            inside = {n for _, spans in words for n in range(spans[0][0] + 1, spans[-1][1])}
            # Tokens that share a character, as its bytes or a bare `▁` do, stay together.
            flags.append(
                [
                    int(n == 0 or (token.start not in inside and token.start > tokens[n - 1].start))
                    for n, token in enumerate(tokens)
                ]
            )
        return flags
