"""Training instances for BERT, made a batch at a time.

An instance is a function of the seed and its position alone, so it is the same at any batch size,
on any number of processes, and after a resume.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.pretraining.data.masking import Masks
from jbert_recipes.pretraining.data.nsp_pairs import Pairing, Pairs
from jbert_recipes.pretraining.data.packing import Packing
from jbert_recipes.pretraining.data.topics import Topics
from jbert_recipes.pretraining.data.windows import WindowPairing
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds

_SAMPLE = np.arange(256)


@dataclass
class Instances:
    """An endless sequence of masked instances, which covers the stream once in each epoch.

    The fields that are not listed here are the recipe keys of the same names.

    Attributes:
        stream: The tokens that the instances are cut from.
        special: The vocabulary's size and special tokens.
        negatives: The recipe key `negatives`, or None for no NSP.
        layout: The recipe key `instances`.
        topics: With these, a batch also has a topic vector for each instance.
    """

    stream: TokenStream
    special: SpecialIds
    length: int
    mask_rate: float
    seed: int
    negatives: str | None = "other_document"
    layout: str = "windows"
    max_masks: int | None = None
    whole_words: bool = False
    weights: Sequence[float] | None = None
    topics: Topics | None = None

    @classmethod
    def for_training(
        cls,
        recipe: PretrainRecipe,
        length: int,
        max_masks: int | None,
        stream: TokenStream,
        special: SpecialIds,
        seed: int,
    ) -> Instances:
        """Return the instances that one phase of a run trains on.

        Args:
            recipe: The run's recipe, with `nsp` resolved.
            length: The phase's most tokens in an instance.
            max_masks: The phase's most masks in an instance, or None for no limit.
            stream: The training tokens.
            special: The vocabulary's size and special tokens.
            seed: The seed for the order, the pairs and the masks.
        """
        return cls(
            stream,
            special,
            length,
            recipe.mask_rate,
            seed,
            recipe.negatives if recipe.nsp else None,
            recipe.instances,
            max_masks,
            recipe.whole_words,
            recipe.weights,
        )

    def __post_init__(self) -> None:
        self._masks = Masks(self.special, self.seed, self.mask_rate, self.max_masks)
        corpora = self.stream.corpora
        parts = [corpora == n for n in range(len(self.weights))] if self.weights else [corpora >= 0]
        self._pairings = [self._pairing(part, number) for number, part in enumerate(parts)]
        self.per_epoch = sum(pairing.per_epoch for pairing in self._pairings)
        # Weights are proportions of tokens, and a corpus of short documents has short instances.
        sizes = [
            (p.first + p.second).mean() for p in (pairing[_SAMPLE] for pairing in self._pairings)
        ]
        self._instance_weights = np.divide(self.weights or [1], sizes)

    @cached_property
    def longest(self) -> int:
        """An upper bound on the tokens in an instance."""
        segments = 2 if self.negatives else 1
        return min(self.length, segments * int(self.stream.document_tokens.max()) + 8)

    def mean_length(self) -> float:
        """Return the mean number of tokens in an instance, estimated from a sample."""
        return float(self.batch(_SAMPLE)["attention_mask"].sum(1).mean())

    def batch(self, positions: Ints) -> dict[str, Ints]:
        """Return the instances at `positions`, as the padded batch of `BertForPreTraining`."""
        table = np.empty((len(Pairs._fields), len(positions)), np.int64)
        for pairing, rows, places in self._divide(positions):
            table[:, rows] = pairing[places]
        pairs = Pairs(*table)

        lengths = (pairs.first + pairs.second + 2 + (pairs.second > 0))[:, None]
        column = np.arange(min(self.length, -(-int(lengths.max()) // 8) * 8))
        separator = pairs.first[:, None] + 1
        real, in_second = column < lengths, column > separator
        second_origin = pairs.second_start[:, None] - separator
        source = np.where(in_second, second_origin, pairs.first_start[:, None]) + column - 1
        ids = self.stream.tokens.take(source, mode="clip").astype(np.int64)
        is_separator = (column == separator) | (column == lengths - 1)
        ids[is_separator] = self.special.sep
        ids[~real] = self.special.pad
        ids[:, 0] = self.special.cls

        maskable, starts = real & ~is_separator & (column > 0), None
        if self.whole_words:
            assert self.stream.word_starts is not None
            starts = self.stream.word_starts.take(source, mode="clip") > 0
        # The original BERT counts [CLS] and [SEP] in the length that the mask rate applies to.
        counted = (maskable if self.layout == "windows" else real).sum(1)
        segments = [(pairs.first_start, pairs.first), (pairs.second_start, pairs.second)]
        topic = self.topics.targets(ids, maskable, segments) if self.topics else None
        labels = self._masks.apply(ids, maskable, counted, positions, starts)
        batch: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": real.astype(np.int64),
            "token_type_ids": (in_second & real).astype(np.int64),
            "labels": labels,
            "next_sentence_label": pairs.label,
        }
        if topic is not None:
            batch["topic"] = topic
            batch["topic_label"] = np.zeros_like(pairs.label)  # `IGNORE` in rows of padding
        return batch

    def _pairing(self, documents: np.ndarray, number: int) -> Pairing:
        stream, seed = self.stream, self.seed + number * 2**40
        opening, closing = stream.document_starts[:-1], stream.document_starts[1:]
        place = (stream.sentence_starts, opening[documents], closing[documents])
        if self.layout == "windows":
            return WindowPairing(*place, self.length - 3, seed, self.negatives)
        return Packing(*place, self.length - 3, seed, self.negatives, self.layout != "packed")

    def _divide(self, positions: Ints) -> Iterator[tuple[Pairing, Ints, Ints]]:
        """Spread positions evenly over the corpora. Yield each one's rows and its positions."""
        rows = np.arange(len(positions))
        for number, pairing in enumerate(self._pairings):
            fraction = self._instance_weights[number] / self._instance_weights[number:].sum()
            before = (positions * fraction).astype(np.int64)
            is_taken = ((positions + 1) * fraction).astype(np.int64) > before
            if is_taken.any():
                yield pairing, rows[is_taken], before[is_taken]
            rows, positions = rows[~is_taken], (positions - before)[~is_taken]
