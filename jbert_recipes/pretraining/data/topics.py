"""Topic vectors of a corpus's documents, from latent semantic analysis (LSA).

A short run of masked language modelling learns which words come next to each other, but not what a
passage is about. So [CLS] also learns to predict the topic vector of the passage's document.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from jbert_recipes.storage.arrays import Ints, ranges, starts_of
from jbert_recipes.storage.cache import cached
from jbert_recipes.text.topics import TopicModel
from jbert_recipes.tokens.stream import TokenStream

Segments = Sequence[tuple[Ints, Ints]]

_MOST_DIMENSIONS = 256
_SECTION_TOKENS = 2048  # a longer document is cut into sections, because a book has many topics
_SAMPLE_TOKENS, _BLOCK_SECTIONS = 10_000_000, 2048


@dataclass(frozen=True)
class Topics:
    """The topics of a stream.

    Attributes:
        starts: Where each section starts in the stream's tokens. Most documents are one section.
        sections: A unit vector for each section.
        tokens: For each token of the vocabulary, the mean vector of the sections that it is in.
    """

    starts: Ints
    sections: NDArray[np.float16]
    tokens: NDArray[np.float32]

    def targets(
        self, ids: Ints, is_text: NDArray[np.bool_], segments: Segments
    ) -> NDArray[np.float32]:
        """Return the vector that each instance is to predict.

        Half of it is the topic of the sections that the instance is from. The other half is that of
        its tokens, which is easier to learn because it is in plain sight.

        Args:
            ids: The instances' tokens before masking, as (instance, position).
            is_text: False at special tokens and padding.
            segments: For each of an instance's segments, its start in the stream and its length.
        """
        of_tokens = _counts(ids[is_text], is_text.sum(1), len(self.tokens)) @ self.tokens
        of_sections = sum(self.at(starts) * lengths[:, None] for starts, lengths in segments)
        return np.asarray(_unit(of_tokens) + _unit(of_sections), np.float32)

    def at(self, positions: Ints) -> NDArray[np.float32]:
        """Return the vectors of the sections that hold the tokens at these `positions`."""
        return self.sections[self.starts.searchsorted(positions, "right") - 1].astype(np.float32)


def count_sections(stream: TokenStream) -> Ints:
    """Return into how many sections each document of `stream` is cut."""
    return -(-stream.document_tokens // _SECTION_TOKENS)


def find_topics(stream: TokenStream, vocab_size: int, hidden_size: int, key: str) -> Topics:
    """Return the topics of a stream's documents, which are kept in the cache.

    Args:
        stream: The training tokens.
        vocab_size: The tokens in the vocabulary.
        hidden_size: The model's. The vectors are shorter, which leaves room for NSP.
        key: A hash of the run's tokens.
    """
    dimensions, lengths = min(_MOST_DIMENSIONS, hidden_size * 7 // 8), stream.document_tokens
    counts = count_sections(stream)
    numbers = ranges(np.zeros_like(counts), counts)
    starts = stream.sentence_starts[stream.document_starts[:-1]].repeat(counts)
    starts += numbers * lengths.repeat(counts) // counts.repeat(counts)
    sizes = np.diff(starts, append=starts[0] + lengths.sum())

    def count_tokens(sections: Ints) -> sparse.csr_array:
        ids = stream.tokens[ranges(starts[sections], sizes[sections])]
        return _counts(ids, sizes[sections], vocab_size)

    def build(folder: Path) -> None:
        sample = np.arange(0, len(starts), -(-sizes.sum() // _SAMPLE_TOKENS))
        model = TopicModel(count_tokens(sample), dimensions)
        np.save(folder / "tokens.npy", model.terms.astype(np.float32))
        shape = (len(starts), dimensions)
        vectors = np.lib.format.open_memmap(folder / "sections.npy", "w+", np.float16, shape)
        for first in range(0, len(starts), _BLOCK_SECTIONS):
            block = np.arange(first, min(first + _BLOCK_SECTIONS, len(starts)))
            vectors[block] = model.documents(count_tokens(block))
        vectors.flush()

    folder = cached("topics", (key, len(starts), dimensions, _SECTION_TOKENS), build)
    return Topics(starts, np.load(folder / "sections.npy", "r"), np.load(folder / "tokens.npy"))


def _counts(ids: NDArray[Any], sizes: Ints, vocab_size: int) -> sparse.csr_array:
    """Return how often each text has each token. The texts' `ids` are end to end."""
    values = (np.ones(len(ids), np.float32), ids, starts_of(sizes))
    return sparse.csr_array(values, (len(sizes), vocab_size))


def _unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
