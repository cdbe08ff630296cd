"""What every vocabulary does, whether learnt here or taken from a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.text.handling import Handling

ROLES = ("pad", "unk", "cls", "sep", "mask")


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    unk: int
    cls: int  # whatever the tokenizer puts before a text
    sep: int  # and after it
    mask: int
    size: int
    others: tuple[int, ...] = ()

    @property
    def every(self) -> set[int]:
        return {self.pad, self.unk, self.cls, self.sep, self.mask, *self.others}

    @cached_property
    def ordinary(self) -> NDArray[np.int64]:
        return np.setdiff1d(np.arange(self.size), list(self.every))


@dataclass(frozen=True)
class ModelLimits:
    """The model that a vocabulary is saved beside."""

    max_length: int
    segment_ids: bool = True
    respects_tokenizer_class: bool = True  # for some types, `AutoTokenizer` picks a class itself

    @property
    def input_names(self) -> list[str]:
        """A tokenizer gives sentence pairs their segment ids only if these are saved with it."""
        segment_ids = ["token_type_ids"] if self.segment_ids else []
        return ["input_ids", *segment_ids, "attention_mask"]


class Token(NamedTuple):
    """A subword, and the characters that it stands for."""

    id: int
    start: int
    end: int


class Vocabulary(ABC):
    """Turns units of text into ids.

    A unit is a word found by `handling`, or a raw sentence if the tokenizer needs no analyser.
    """

    handling: Handling | None
    special: SpecialIds
    sha256: str

    @abstractmethod
    def encode(self, units: list[str]) -> list[list[int]]:
        """Ids without special tokens. A literal `[MASK]` is ordinary text."""

    @abstractmethod
    def locate(self, units: list[str]) -> list[list[Token]]:
        """The same ids, with their places in each unit."""

    @abstractmethod
    def word_pieces(self) -> list[str] | None:
        """The entries in order of id, if `##` marks those that continue a word."""

    @abstractmethod
    def save(self, folder: Path, host: ModelLimits) -> None:
        """Write the files from which stock `AutoTokenizer` gives the same ids, or none at all."""

    @abstractmethod
    def with_handling(self, handling: Handling | None) -> Vocabulary:
        """The same entries, matched against other words."""

    def word_starts(self, units: list[str]) -> list[list[int]]:
        """For each id, 1 if it begins a word. Without an analyser, the words are MeCab's."""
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
