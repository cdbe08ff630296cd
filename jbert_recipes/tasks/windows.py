"""Documents as ids, and the overlapping windows in which a model reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints, ranges, starts_of, unnest
from jbert_recipes.tokens.vocabulary import SpecialIds


@dataclass(frozen=True)
class EncodedTexts:
    """Tokens end to end. The last three are as `places_of` gives them, or else empty."""

    ids: NDArray[np.int32]
    opens_sentence: NDArray[np.bool_]
    bounds: Ints  # where each document starts, and then where the last one ends
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    in_word: NDArray[np.bool_]

    @classmethod
    def of(cls, tables: Iterable[pa.Table]) -> EncodedTexts:
        """From the tables of `to_ids` or `to_places`."""
        parts: list[Any] = []
        for table in tables:
            sentences, sentence_starts = unnest(table["input_ids"])
            tokens, token_starts = unnest(sentences)
            opens = np.zeros(len(tokens) + 1, bool)
            opens[token_starts] = True
            places: list[Any] = [
                unnest(table[name])[0].to_numpy(False) if name in table.schema.names else _NONE
                for name in ("starts", "ends", "in_word")
            ]
            parts.append(
                (tokens.to_numpy(), opens[:-1], np.diff(token_starts[sentence_starts]), *places)
            )
        ids, opens, lengths, *places = (np.concatenate(own) for own in zip(*parts, strict=True))
        return cls(ids, opens, starts_of(lengths), *places)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def take(self, rows: Ints) -> EncodedTexts:
        lengths = self.lengths[rows]
        own = ranges(self.bounds[rows], lengths)
        places: list[Any] = [self.starts, self.ends, self.in_word]
        places = [each[own] if len(each) else each for each in places]
        return EncodedTexts(self.ids[own], self.opens_sentence[own], starts_of(lengths), *places)


_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class Windows:
    """Runs of tokens. Each token is `own` to the window in which it is furthest from a cut."""

    starts: Ints
    ends: Ints
    core_starts: Ints
    core_ends: Ints
    counts: Ints  # for each stretch of text

    @classmethod
    def over(cls, starts: Ints, lengths: Ints, length: int, overlap: float) -> Windows:
        """As few as cover each stretch, all of one size. `length` counts [CLS] and [SEP]."""
        shared = int(overlap * (length - 2))
        counts = np.maximum(1, -(-(lengths - shared) // (length - 2 - shared)))
        sizes = -(-(lengths + (counts - 1) * shared) // counts)
        number = ranges(np.zeros_like(counts), counts)
        base, total, size, count = (
            each.repeat(counts) for each in (starts, lengths, sizes, counts)
        )
        first = base + number * (total - size) // np.maximum(1, count - 1)
        core_ends = np.where(
            number == count - 1, base + total, (first + size + np.roll(first, -1)) // 2
        )
        core_starts = np.where(number == 0, base, np.roll(core_ends, 1))
        return cls(first, first + size, core_starts, core_ends, counts)

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def blocks(self, tokens: int) -> Iterator[Windows]:
        """Consecutive windows, in groups that own about this many tokens. `counts` is left out."""
        cuts = np.flatnonzero(np.diff(self.core_starts // tokens)) + 1
        columns = (self.starts, self.ends, self.core_starts, self.core_ends)
        for starts, ends, core_starts, core_ends in zip(
            *(np.split(column, cuts) for column in columns), strict=True
        ):
            if len(starts):
                yield Windows(starts, ends, core_starts, core_ends, self.counts[:0])

    def inputs(self, chosen: Ints, text: EncodedTexts, special: SpecialIds) -> dict[str, Ints]:
        """A row of [CLS], tokens and [SEP] for each chosen window."""
        sizes = self.ends[chosen] - self.starts[chosen]
        longest = int(sizes.max()) + 2
        places = np.arange(longest)
        ids = np.full((len(chosen), longest), special.pad, np.int64)
        ids[(places > 0) & (places <= sizes[:, None])] = text.ids[
            ranges(self.starts[chosen], sizes)
        ]
        ids[:, 0], ids[np.arange(len(chosen)), sizes + 1] = special.cls, special.sep
        return {"input_ids": ids, "attention_mask": (places < sizes[:, None] + 2).astype(np.int64)}

    def core_places(self, chosen: Ints) -> tuple[tuple[Ints, Ints], Ints]:
        """The chosen windows' own tokens: where they are in `inputs`, and in the text."""
        starts, sizes = self.core_starts[chosen], self.core_ends[chosen] - self.core_starts[chosen]
        columns = ranges(starts - self.starts[chosen] + 1, sizes)
        return (np.arange(len(chosen)).repeat(sizes), columns), ranges(starts, sizes)
