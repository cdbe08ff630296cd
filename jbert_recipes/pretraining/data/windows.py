"""Pairs cut from windows that are always full, unless their document is short."""

from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np

from jbert_recipes.pretraining.data.nsp_pairs import CONSECUTIVE, RANDOM, Pairing, Pairs
from jbert_recipes.pretraining.data.rng import Floats, Purpose, below, uniform
from jbert_recipes.storage.arrays import IGNORE, Ints, ShuffledEpochs


class _Windows(NamedTuple):
    """Stretches of the stream, each inside one document."""

    start: Ints
    cut: Ints  # a sentence boundary inside the window, or else the last one up to `start`
    document: Ints
    document_end: Ints


@dataclass
class WindowPairing(Pairing):
    """Windows cover each document, move in each epoch, and start at a sentence if one is near.

    A window is cut in two at a sentence boundary, and half the time its second part comes from
    elsewhere. A window with no boundary inside it is a single segment.
    """

    def __post_init__(self) -> None:
        self._begin, self._end = self.sentences[self.opening], self.sentences[self.closing]
        per_document = -((self._begin - self._end) // self.room)
        self._first_window = np.concatenate([[0], per_document.cumsum()])
        self._order = ShuffledEpochs(self.per_epoch, self.seed)

    @property
    @override
    def per_epoch(self) -> int:
        return int(self._first_window[-1])

    def __getitem__(self, positions: Ints) -> Pairs:
        randoms = uniform(self.seed, Purpose.PAIRING, positions, 6).T
        window = self._windows(self._order[positions], randoms[0], randoms[1])
        if self.negatives == "same_document":
            first, cut = self.sentences.searchsorted([window.start, window.cut], "right") - 1
            place = self.elsewhere_in(window.document, first, cut, randoms[2])
            other_start, other_end = self.sentences[np.stack(place)]
        else:
            other = self._windows(
                self._elsewhere(window.document, randoms[2]), randoms[3], randoms[4]
            )
            other_start, other_end = other.cut, other.document_end
        paired = (window.cut > window.start) & (other_end > other_start) & self.has_negatives
        swapped = paired & (randoms[5] < 0.5)

        first = np.where(paired, window.cut, window.document_end) - window.start
        first = np.minimum(first, self.room + 1)
        # Both kinds of second segment start at a boundary and end by the same rule, so that their
        # shape does not reveal the label.
        second_start = np.where(swapped, other_start, window.cut)
        second_end = np.where(swapped, other_end, window.document_end)
        second = np.where(paired, np.minimum(second_end - second_start, self.room - first), 0)
        label = np.where(paired, np.where(swapped, RANDOM, CONSECUTIVE), IGNORE)
        return Pairs(window.start, first, second_start, second, label)

    def _elsewhere(self, documents: Ints, random: Floats) -> Ints:
        """Return, for each document, a random window of any other document."""
        after = self._first_window[documents + 1]
        others = self.per_epoch - (after - self._first_window[documents])
        return np.asarray((after + below(random, others)) % self.per_epoch)

    def _windows(self, windows: Ints, shift: Floats, choice: Floats) -> _Windows:
        sentences = self.sentences
        document = self._first_window.searchsorted(windows, "right") - 1
        begin, end = self._begin[document], self._end[document]
        index = windows - self._first_window[document]
        stride = (end - begin) / (self._first_window[document + 1] - self._first_window[document])
        start = begin + ((index + shift - 0.5) * stride * (index > 0)).astype(np.int64)

        following = sentences.searchsorted(start, "right")
        behind, ahead = sentences[following - 1], sentences[following]
        nearest = np.where((ahead - start < start - behind) & (ahead < end), ahead, behind)
        # Far from any boundary the window stays put, or long sentences would lose their middles.
        start = np.where(abs(nearest - start) <= self.room // 2, nearest, start)

        low = sentences.searchsorted(start, "right")
        high = sentences.searchsorted(np.minimum(start + self.room, end), "left")
        cut = sentences[low + below(choice, high - low)]
        return _Windows(start, np.where(high > low, cut, sentences[low - 1]), document, end)
