"""Choosing the two segments of the token stream that make up an instance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jbert_recipes.pretraining.data.rng import Floats, below
from jbert_recipes.storage.arrays import Ints

CONSECUTIVE, RANDOM = 0, 1  # the labels of next sentence prediction (NSP)


class Pairs(NamedTuple):
    """The two segments of each of some instances.

    Attributes:
        first_start: Where the first segment starts in the stream.
        first: Its number of tokens.
        second_start: Where the second segment starts.
        second: Its number of tokens, which is zero if the instance is a single segment.
        label: The NSP label, or `IGNORE` for a single segment.
    """

    first_start: Ints
    first: Ints
    second_start: Ints
    second: Ints
    label: Ints


@dataclass
class Pairing(ABC):
    """An endless sequence of pairs that covers some documents once in each epoch."""

    sentences: Ints  # where each starts in the stream
    opening: Ints  # each document's first sentence
    closing: Ints  # and the one after its last
    room: int  # tokens for both segments
    seed: int
    negatives: str | None  # other_document or same_document; None for no NSP

    @property
    @abstractmethod
    def per_epoch(self) -> int:
        """The number of pairs in an epoch."""

    @abstractmethod
    def __getitem__(self, positions: Ints) -> Pairs: ...

    @property
    def has_negatives(self) -> bool:
        """Whether NSP is on, and there is somewhere to take a negative's second segment from."""
        return self.negatives == "same_document" or bool(self.negatives and len(self.opening) > 1)

    def elsewhere_in(
        self, documents: Ints, first: Ints, cut: Ints, random: Floats
    ) -> tuple[Ints, Ints]:
        """Place each negative in its own document, neither overlapping nor right after segment one.

        Args:
            documents: The document of each pair.
            first: The first sentence of each first segment.
            cut: The sentence after its last.
            random: A random number in [0, 1) for each pair.

        Returns:
            The sentence at which each negative starts, and the one that it must end before. They
            are equal if the document has no such place.
        """
        opening, closing = self.opening[documents], self.closing[documents]
        before, after = first - opening, np.maximum(0, closing - cut - 1)
        chosen = below(random, before + after)
        start = np.where(chosen < before, opening + chosen, cut + 1 + chosen - before)
        return np.minimum(start, closing), np.where(chosen < before, first, closing)
