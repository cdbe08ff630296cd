"""Which stretches of the stream make up an instance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jbert_recipes.pretraining.data.rng import Floats, below
from jbert_recipes.storage.arrays import Ints

CONSECUTIVE, RANDOM = 0, 1


class Pairs(NamedTuple):
    """Places and sizes in tokens. A single segment has a `second` of zero and no NSP label."""

    first_start: Ints
    first: Ints
    second_start: Ints
    second: Ints
    label: Ints


@dataclass
class Pairing(ABC):
    """An endless sequence of pairs that passes over some documents again and again."""

    sentences: Ints  # where each starts in the stream
    opening: Ints  # each document's first sentence
    closing: Ints  # and the one after its last
    room: int  # tokens for both segments
    seed: int
    negatives: str | None  # other_document or same_document; None for no NSP

    @property
    @abstractmethod
    def per_epoch(self) -> int: ...

    @abstractmethod
    def __getitem__(self, positions: Ints) -> Pairs: ...

    @property
    def has_negatives(self) -> bool:
        return self.negatives == "same_document" or bool(self.negatives and len(self.opening) > 1)

    def elsewhere_in(
        self, documents: Ints, first: Ints, cut: Ints, random: Floats
    ) -> tuple[Ints, Ints]:
        """Where in the same document a negative starts, and the sentence that it must end before.

        It neither overlaps the first segment, sentences `first` to `cut`, nor follows it. Where
        the document has no such place, the two are equal.
        """
        opening, closing = self.opening[documents], self.closing[documents]
        before, after = first - opening, np.maximum(0, closing - cut - 1)
        chosen = below(random, before + after)
        start = np.where(chosen < before, opening + chosen, cut + 1 + chosen - before)
        return np.minimum(start, closing), np.where(chosen < before, first, closing)
