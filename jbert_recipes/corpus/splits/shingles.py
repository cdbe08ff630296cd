"""Hashes of every character n-gram in many texts, with no Python object for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.hashing import Hashes, mix
from jbert_recipes.text.normalising import nfkc

_BASE = np.uint64(0x100000001B3)


class Shingles(NamedTuple):
    """The hashed n-grams of several texts.

    Attributes:
        hashes: Those of all the texts, end to end.
        counts: How many each text has. A text that is shorter than an n-gram counts as one.
    """

    hashes: Hashes
    counts: NDArray[np.int64]

    @property
    def owners(self) -> NDArray[np.int64]:
        """For each hash, the number of its text."""
        return np.arange(len(self.counts)).repeat(self.counts)


def shingles_of(texts: Sequence[str], width: int) -> Shingles:
    """Hash each n-gram of `width` characters in `texts`, under NFKC and with no whitespace."""
    plain = ["".join(nfkc(text).split()) for text in texts]
    lengths = np.array([max(width, len(text)) if text else 0 for text in plain], np.int64)
    joined = "".join(text.ljust(width, "\0") for text in plain if text)
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    hashes = np.zeros(max(0, len(codes) - width + 1), np.uint64)
    for offset in range(width):
        hashes *= _BASE
        hashes += codes[offset : offset + len(hashes)]
    counts = np.maximum(0, lengths - width + 1)
    inside = np.array([True, False] * len(plain)).repeat(
        np.stack([counts, lengths - counts], 1).flat
    )
    return Shingles(mix(hashes[inside[: len(hashes)].astype(bool)]), counts)
