"""The windows in which a model reads pairs of texts."""

from dataclasses import dataclass
from typing import override

import numpy as np

from jbert_recipes.storage.arrays import Ints, ranges, starts_of
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds

# Each piece of the longer text is read beside at most this many of the shorter, so that time grows
# only linearly with the length of a pair.
_MAX_PARTNERS = 4


@dataclass(frozen=True)
class PairWindows(Windows):
    """Windows that hold a piece of each text. The inherited fields are those of the first text."""

    second_starts: Ints
    second_ends: Ints
    between: int  # the number of special tokens between the two

    @classmethod
    def of(
        cls, texts: EncodedTexts, length: int, between: int, overlap: float | None
    ) -> PairWindows:
        """Cover each pair with windows. A pair that fits is one window.

        Otherwise the shorter text gets up to half of each window, and the longer gets the rest.

        Args:
            texts: The pairs.
            length: The most tokens in a window, with the special ones.
            between: The number of special tokens between the texts.
            overlap: The fraction of a piece that the next one repeats, or None to read only the
                start of each text, as `truncation=True` does in transformers.
        """
        room, firsts = length - 2 - between, texts.first_lengths
        starts = np.stack([texts.bounds[:-1], texts.bounds[:-1] + firsts])
        lengths = np.stack([firsts, texts.lengths - firsts])
        shorter = np.minimum(lengths.min(0), room // 2)
        rooms = np.where(np.arange(2)[:, None] == lengths.argmin(0), shorter, room - shorter)
        if overlap is None:
            lengths = np.minimum(lengths, rooms)
        first, second = (
            Windows.over(*side, overlap or 0)
            for side in zip(starts, lengths, np.maximum(1, rooms) + 2, strict=True)
        )
        a, b, counts = _partners(first.counts, second.counts)
        pieces = (first.starts[a], first.ends[a])
        return cls(*pieces, *pieces, counts, second.starts[b], second.ends[b], between)

    @property
    @override
    def sizes(self) -> Ints:
        return self.ends - self.starts + self.between + self.second_ends - self.second_starts

    @override
    def inputs(self, chosen: Ints, texts: EncodedTexts, special: SpecialIds) -> dict[str, Ints]:
        layout = special.pair
        assert layout
        starts, second_starts = self.starts[chosen], self.second_starts[chosen]
        firsts, seconds = self.ends[chosen] - starts, self.second_ends[chosen] - second_starts
        # A row is made of runs: [CLS], a text, each token between, a text, [SEP] and padding.
        sizes = np.ones((len(chosen), self.between + 5), np.int64)
        sizes[:, 1], sizes[:, -3] = firsts, seconds
        sizes[:, -1] = (firsts + seconds).max() - (firsts + seconds)
        numbers = np.tile(np.arange(sizes.shape[1]), len(chosen))
        runs = numbers.repeat(sizes.ravel()).reshape(len(chosen), -1)

        ids = np.array([special.cls, 0, *layout.between, 0, special.sep, special.pad])[runs]
        ids[runs == 1] = texts.ids[ranges(starts, firsts)]
        ids[runs == self.between + 2] = texts.ids[ranges(second_starts, seconds)]
        return {
            "input_ids": ids,
            "attention_mask": (runs < self.between + 4).astype(np.int64),
            "token_type_ids": np.array([0, 0, *layout.types, 0])[runs],
        }


def _partners(firsts: Ints, seconds: Ints) -> tuple[Ints, Ints, Ints]:
    """Choose the pieces that are read together, given how many each text of each pair has.

    Returns:
        Each window's piece of the first texts and of the second, and each pair's count of windows.
    """
    more, fewer = np.maximum(firsts, seconds), np.minimum(firsts, seconds)
    partners = np.minimum(fewer, _MAX_PARTNERS)
    counts = more * partners
    pair = np.arange(len(counts)).repeat(counts)
    of_more, step = np.divmod(ranges(np.zeros_like(counts), counts), partners[pair])
    # The partners are those at about the same relative place in their text.
    of_fewer = step + of_more * (fewer - partners)[pair] // np.maximum(1, more - 1)[pair]
    a, b = np.where((firsts >= seconds)[pair], (of_more, of_fewer), (of_fewer, of_more))
    return starts_of(firsts)[pair] + a, starts_of(seconds)[pair] + b, counts
