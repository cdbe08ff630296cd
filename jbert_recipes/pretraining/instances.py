"""Sentence pairs and masks, made a batch at a time.

An instance is a function of the seed and its position alone, so it is the same at any batch size
and on any number of processes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.splits import mix
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.order import IGNORE, Ints, Shuffled

CONSECUTIVE, RANDOM = 0, 1
_PAIRING, _MASKING, _REPLACING = range(3)


class _Windows(NamedTuple):
    """Stretches of the stream, each inside one document."""

    start: Ints
    cut: Ints  # a sentence boundary inside the window, or else the last one up to `start`
    document: Ints
    document_end: Ints


@dataclass
class Instances:
    """An endless sequence of instances that passes over the stream again and again.

    Each document is covered by windows of `length` tokens that move from pass to pass and start
    at a sentence if one is near. A window is cut in two at a sentence boundary, and half the time
    its second part comes from another document. A window with no boundary inside it is a single
    segment with no NSP label.
    """

    stream: TokenStream
    special: SpecialIds
    length: int
    mask_rate: float
    seed: int
    nsp: bool = True

    def __post_init__(self) -> None:
        self._room = self.length - 3
        self._bounds = self.stream.sentence_starts[self.stream.document_starts]
        per_document = -(-np.diff(self._bounds) // self._room)
        self._first_window = np.concatenate([[0], per_document.cumsum()])
        self.per_pass = int(self._first_window[-1])
        self._order = Shuffled(self.per_pass, self.seed)

    def batch(self, positions: Ints) -> dict[str, Ints]:
        """The instances at these positions, as the padded batch that `BertForPreTraining` takes."""
        draws = self._uniform(_PAIRING, positions, 6).T
        own = self._windows(self._order[positions], draws[0], draws[1])
        other = self._windows(self._elsewhere(own.document, draws[2]), draws[3], draws[4])
        paired = (own.cut > own.start) & self.nsp & (len(self._bounds) > 2)
        swapped = paired & (draws[5] < 0.5)

        first = np.where(paired, own.cut, own.document_end) - own.start
        first = np.minimum(first, self._room + 1)
        # Both kinds of second segment start at a boundary and end by the same rule, so that their
        # shape does not give the label away.
        second_start = np.where(swapped, other.cut, own.cut)
        second_end = np.where(swapped, other.document_end, own.document_end)
        second = np.minimum(second_end - second_start, self._room - first) * paired

        lengths = (first + second + 2 + paired)[:, None]
        column = np.arange(min(self.length, -(-int(lengths.max()) // 8) * 8))
        separator = first[:, None] + 1
        real, in_second = column < lengths, column > separator
        source = np.where(in_second, second_start[:, None] - separator, own.start[:, None]) + column
        ids = self.stream.tokens.take(source - 1, mode="clip").astype(np.int64)
        is_separator = (column == separator) | (column == lengths - 1)
        ids[is_separator] = self.special.sep
        ids[~real] = self.special.pad
        ids[:, 0] = self.special.cls

        labels = self._mask(ids, real & ~is_separator & (column > 0), positions)
        return {
            "input_ids": ids,
            "attention_mask": real.astype(np.int64),
            "token_type_ids": (in_second & real).astype(np.int64),
            "labels": labels,
            "next_sentence_label": np.where(paired, np.where(swapped, RANDOM, CONSECUTIVE), IGNORE),
        }

    def _elsewhere(self, documents: Ints, draw: NDArray[np.float64]) -> Ints:
        """For each document, a random window of any other."""
        after = self._first_window[documents + 1]
        others = self.per_pass - (after - self._first_window[documents])
        return np.asarray((after + (draw * others).astype(np.int64)) % self.per_pass)

    def _windows(
        self, windows: Ints, shift: NDArray[np.float64], choice: NDArray[np.float64]
    ) -> _Windows:
        sentences = self.stream.sentence_starts
        document = self._first_window.searchsorted(windows, "right") - 1
        begin, end = self._bounds[document], self._bounds[document + 1]
        index = windows - self._first_window[document]
        stride = (end - begin) / (self._first_window[document + 1] - self._first_window[document])
        start = begin + ((index + shift - 0.5) * stride * (index > 0)).astype(np.int64)

        following = sentences.searchsorted(start, "right")
        behind, ahead = sentences[following - 1], sentences[following]
        nearest = np.where((ahead - start < start - behind) & (ahead < end), ahead, behind)
        # Far from any boundary the window stays put, or long sentences would lose their middles.
        start = np.where(abs(nearest - start) <= self._room // 2, nearest, start)

        low = sentences.searchsorted(start, "right")
        high = sentences.searchsorted(np.minimum(start + self._room, end), "left")
        cut = sentences[low + (choice * (high - low)).astype(np.int64)]
        return _Windows(start, np.where(high > low, cut, sentences[low - 1]), document, end)

    def _mask(self, ids: Ints, maskable: NDArray[np.bool_], positions: Ints) -> Ints:
        """Mask `ids` in place, 80/10/10, at least one in each row, and return the labels."""
        counts = np.maximum(1, np.rint(self.mask_rate * maskable.sum(1))).astype(np.int64)
        order = np.where(maskable, self._uniform(_MASKING, positions, ids.shape[1]), 2).argsort(1)
        row, rank = np.nonzero(np.arange(counts.max()) < counts[:, None])
        column = order[row, rank]
        labels = np.full_like(ids, IGNORE)
        labels[row, column] = original = ids[row, column]

        draw = self._uniform(_REPLACING, positions, int(counts.max()))[row, rank]
        ordinary = self.special.ordinary
        random = ordinary[(draw * 10 % 1 * len(ordinary)).astype(np.int64)]
        ids[row, column] = np.select(
            [draw < 0.8, draw < 0.9], [self.special.mask, random], original
        )
        return labels

    def _uniform(self, purpose: int, positions: Ints, count: int) -> NDArray[np.float64]:
        """`count` numbers in [0, 1) for each position."""
        key = mix(np.array([self.seed * 3 + purpose], np.uint64))
        state = mix(key + positions.astype(np.uint64))
        bits = mix(np.add.outer(state, np.arange(count, dtype=np.uint64)))
        return (bits >> 11).astype(np.float64) * 2.0**-53
