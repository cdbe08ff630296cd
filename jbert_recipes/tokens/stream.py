"""A run's corpora as one memory-mapped array of ids: training, then validation, then test."""

import hashlib
import mmap
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.storage.arrays import starts_of, unnest
from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.shards import Shards
from jbert_recipes.tokens.selection import Selection
from jbert_recipes.tokens.statistics import flag_long_sentences
from jbert_recipes.tokens.vocabulary import SpecialIds

_BLOCK = 2_000_000


@dataclass(frozen=True)
class TokenStream:
    """A range of consecutive documents in the run's ids. No document or sentence is empty.

    Attributes:
        tokens: The ids of the whole run, including those outside this range.
        sentence_starts: Where each sentence starts in `tokens`, and then the end.
        document_starts: Where each document of this range starts in `sentence_starts`, and then the
            end.
        corpora: The number of each document's corpus.
        word_starts: For each of `tokens`, 1 if it begins a word.
    """

    tokens: NDArray[np.int32]
    sentence_starts: NDArray[np.int64]
    document_starts: NDArray[np.int64]
    corpora: NDArray[np.int64]
    word_starts: NDArray[np.int32] | None = None

    @property
    def token_ids(self) -> NDArray[np.int32]:
        """The ids of this range's documents, without special tokens."""
        first, last = self.sentence_starts[self.document_starts[[0, -1]]]
        return self.tokens[first:last]

    @property
    def document_tokens(self) -> NDArray[np.int64]:
        """The number of tokens in each document."""
        return np.diff(self.sentence_starts[self.document_starts])

    @property
    def corpus_tokens(self) -> NDArray[np.int64]:
        """The number of tokens from each corpus."""
        return np.bincount(self.corpora, self.document_tokens).astype(np.int64)

    def part(self, first: int, end: int) -> TokenStream:
        """Return the documents from `first` up to, but not including, `end`."""
        starts, corpora = self.document_starts[first : end + 1], self.corpora[first:end]
        return replace(self, document_starts=starts, corpora=corpora)

    def of_corpus(self, corpus: int) -> TokenStream:
        """Return the documents of one `corpus`. The stream must hold only one split."""
        return self.part(*self.corpora.searchsorted([corpus, corpus + 1]))

    def frequencies(self, size: int) -> NDArray[np.int64]:
        """Count how often each id occurs, for a vocabulary of `size` tokens."""
        counts = np.zeros(size, np.int64)
        ids = self.token_ids
        for start in range(0, len(ids), _BLOCK):
            counts += np.bincount(ids[start : start + _BLOCK], minlength=size)
            _release_pages(ids)
        return counts

    def count_long_sentences(self) -> dict[str, int]:
        """Count the sentences of over 128 tokens, and of over 512."""
        first, end = self.document_starts[[0, -1]]
        lengths = np.diff(self.sentence_starts[first : end + 1])
        return {name: int(is_long.sum()) for name, is_long in flag_long_sentences(lengths).items()}

    def statistics(self, special: SpecialIds) -> dict[str, float]:
        """Count documents, sentences and tokens, and the fraction that is `[UNK]` in `special`."""
        return {
            "documents": len(self.document_starts) - 1,
            "sentences": int(self.document_starts[-1] - self.document_starts[0]),
            "tokens": len(self.token_ids),
            "unknown_rate": float(
                self.frequencies(special.size)[special.unk] / len(self.token_ids)
            ),
        }


@dataclass(frozen=True)
class Streams:
    """The splits of a run, as views of one array of ids."""

    train: TokenStream  # the whole training side, validation included
    train_without_validation: TokenStream
    validation: TokenStream
    test: TokenStream
    sha256: str  # of the ids and of how they are divided


def to_streams(ids: Shards, selection: Selection, word_starts: Shards | None = None) -> Streams:
    """Write the ids to the cache in order of split, and return memory-mapped streams of them.

    Args:
        ids: The token ids, from `to_ids`.
        selection: The split of each passage. A passage becomes a document of the stream.
        word_starts: The flags from `to_word_starts`, for whole word masking.
    """
    folder = _write_stream(ids, selection)
    whole = TokenStream(
        _map_tokens(folder),
        np.asarray(np.memmap(folder / "sentences", np.int64, "r")),
        np.load(folder / "documents.npy"),
        np.load(folder / "corpora.npy"),
        _map_tokens(_write_stream(word_starts, selection)) if word_starts else None,
    )
    _, validation, test, end = np.load(folder / "splits.npy")
    return Streams(
        whole.part(0, test),
        whole.part(0, validation),
        whole.part(validation, test),
        whole.part(test, end),
        (folder / "sha256").read_text(),
    )


def _map_tokens(folder: Path) -> NDArray[np.int32]:
    path = folder / "tokens"
    return np.asarray(np.memmap(path, np.int32, "r") if path.stat().st_size else [], np.int32)


def _release_pages(values: object) -> None:
    """Release the pages of a mapped file, which count as this process's memory once read."""
    while isinstance(values, np.ndarray):
        values = values.base
    if isinstance(values, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        values.madvise(mmap.MADV_DONTNEED)


def _write_stream(ids: Shards, selection: Selection) -> Path:
    def build(folder: Path) -> None:
        passage_sizes, corpora, written, digest = [], [], 0, hashlib.sha256()
        with (folder / "tokens").open("wb") as tokens, (folder / "sentences").open("wb") as starts:
            starts.write(np.int64(0).tobytes())
            for split in (Split.TRAIN, Split.VALIDATION, Split.TEST):
                sizes, first_sentence = np.zeros(len(selection.splits), np.int64), 0
                for table in ids:
                    sentences, _ = unnest(table["input_ids"])
                    values, offsets = unnest(sentences)
                    lengths = np.diff(offsets)
                    passage = selection.passages_of(first_sentence, len(sentences))
                    first_sentence += len(sentences)
                    kept = (selection.splits[passage] == split) & (lengths > 0)
                    tokens.write(data := values.to_numpy()[kept.repeat(lengths)].tobytes())
                    digest.update(data)
                    starts.write((written + lengths[kept].cumsum()).tobytes())
                    written += int(lengths[kept].sum())
                    np.add.at(sizes, passage[kept], 1)
                passage_sizes.append(sizes[sizes > 0])
                corpora.append(selection.corpora[sizes > 0])
                digest.update(passage_sizes[-1].tobytes())
        np.save(folder / "documents.npy", starts_of(np.concatenate(passage_sizes)))
        np.save(folder / "corpora.npy", np.concatenate(corpora))
        np.save(folder / "splits.npy", starts_of([len(sizes) for sizes in passage_sizes]))
        (folder / "sha256").write_text(digest.hexdigest())

    return cached("stream", (ids.key, selection.key), build)
