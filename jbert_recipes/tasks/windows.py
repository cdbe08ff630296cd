"""Documents as ids, and the overlapping windows in which a model reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints, ranges, starts_of, unnest
from jbert_recipes.tokens.vocabulary import SpecialIds


@dataclass(frozen=True)
class EncodedTexts:
    """The tokens of many documents, end to end. The fields after `bounds` may be empty."""

    ids: NDArray[np.int32]
    opens_sentence: NDArray[np.bool_]
    bounds: Ints  # where each document starts, and then where the last one ends
    starts: NDArray[np.int32]  # each token's offsets in its document's raw text
    ends: NDArray[np.int32]
    in_word: NDArray[np.bool_]  # whether it continues a word
    first_lengths: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # in pairs of texts

    @classmethod
    def of(cls, tables: Iterable[pa.Table], texts: int = 1) -> EncodedTexts:
        """Join the `tables` that tokenizing gives, with or without offsets.

        They have a row for each of a document's `texts`: one, or two for pairs.
        """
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
        ids, opens, lengths, *places = map(np.concatenate, zip(*parts, strict=True))
        encoded = cls(ids, opens, starts_of(lengths)[::texts], *places)
        return replace(encoded, first_lengths=lengths[::texts]) if texts > 1 else encoded

    @property
    def lengths(self) -> Ints:
        """Each document's number of tokens."""
        return np.diff(self.bounds)

    def followed_by(self, other: EncodedTexts) -> EncodedTexts:
        """Return these documents and then the `other` ones."""
        joined: Any = {
            name: np.append(mine, vars(other)[name]) for name, mine in vars(self).items()
        }
        joined["bounds"] = starts_of(np.append(self.lengths, other.lengths))
        return EncodedTexts(**joined)

    def take(self, rows: Ints) -> EncodedTexts:
        """Return the documents with the indices `rows`."""
        lengths = self.lengths[rows]
        tokens = ranges(self.bounds[rows], lengths)
        places: list[Any] = [self.starts, self.ends, self.in_word]
        places = [values[tokens] if len(values) else values for values in places]
        places.append(self.first_lengths[rows] if len(self.first_lengths) else self.first_lengths)
        return EncodedTexts(
            self.ids[tokens], self.opens_sentence[tokens], starts_of(lengths), *places
        )


_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class Windows:
    """Runs of tokens. A token is in the core of the window where it is furthest from an edge."""

    starts: Ints
    ends: Ints
    core_starts: Ints
    core_ends: Ints
    counts: Ints  # for each stretch of text

    @classmethod
    def over(cls, starts: Ints, lengths: Ints, length: int | Ints, overlap: float) -> Windows:
        """Cover each stretch of tokens with as few windows as possible, all of one size.

        Args:
            starts: Where each stretch starts.
            lengths: Its number of tokens.
            length: The most tokens in a window, with [CLS] and [SEP]. It may differ by stretch.
            overlap: The fraction of a window that the next one repeats.
        """
        shared = np.asarray(overlap * (length - 2), np.int64)
        counts = np.maximum(1, -(-(lengths - shared) // (length - 2 - shared)))
        sizes = -(-(lengths + (counts - 1) * shared) // counts)
        number = ranges(np.zeros_like(counts), counts)
        base, total, size, count = (
            values.repeat(counts) for values in (starts, lengths, sizes, counts)
        )
        first = base + number * (total - size) // np.maximum(1, count - 1)
        core_ends = np.where(
            number == count - 1, base + total, (first + size + np.roll(first, -1)) // 2
        )
        core_starts = np.where(number == 0, base, np.roll(core_ends, 1))
        return cls(first, first + size, core_starts, core_ends, counts)

    @property
    def sizes(self) -> Ints:
        """Each window's number of tokens, without [CLS] and [SEP]."""
        return self.ends - self.starts

    def blocks(self, tokens: int) -> Iterator[Windows]:
        """Yield groups of windows whose cores have about this many `tokens`, without `counts`."""
        cuts = np.flatnonzero(np.diff(self.core_starts // tokens)) + 1
        columns = (self.starts, self.ends, self.core_starts, self.core_ends)
        for starts, ends, core_starts, core_ends in zip(
            *(np.split(column, cuts) for column in columns), strict=True
        ):
            if len(starts):
                yield Windows(starts, ends, core_starts, core_ends, self.counts[:0])

    def inputs(self, chosen: Ints, texts: EncodedTexts, special: SpecialIds) -> dict[str, Ints]:
        """Return the `chosen` windows of `texts` as a padded batch, with the `special` tokens."""
        sizes = self.ends[chosen] - self.starts[chosen]
        longest = int(sizes.max()) + 2
        places = np.arange(longest)
        ids = np.full((len(chosen), longest), special.pad, np.int64)
        ids[(places > 0) & (places <= sizes[:, None])] = texts.ids[
            ranges(self.starts[chosen], sizes)
        ]
        ids[:, 0], ids[np.arange(len(chosen)), sizes + 1] = special.cls, special.sep
        return {"input_ids": ids, "attention_mask": (places < sizes[:, None] + 2).astype(np.int64)}

    def core_places(self, chosen: Ints) -> tuple[tuple[Ints, Ints], Ints]:
        """Return where the `chosen` windows' cores are, in `inputs` and in the texts."""
        starts, sizes = self.core_starts[chosen], self.core_ends[chosen] - self.core_starts[chosen]
        columns = ranges(starts - self.starts[chosen] + 1, sizes)
        return (np.arange(len(chosen)).repeat(sizes), columns), ranges(starts, sizes)
