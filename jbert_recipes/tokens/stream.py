"""A run's corpora as one memory-mapped run of ids: training, then validation, then test."""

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
    """Some consecutive documents of the run. None of them is empty, and neither is any sentence."""

    tokens: NDArray[np.int32]
    sentence_starts: NDArray[np.int64]  # in `tokens`, and then the end
    document_starts: NDArray[np.int64]  # in `sentence_starts`, and then the end
    corpora: NDArray[np.int64]  # each document's
    word_starts: NDArray[np.int32] | None = None  # for each of `tokens`, 1 if it begins a word

    @property
    def plain_tokens(self) -> NDArray[np.int32]:
        first, last = self.sentence_starts[self.document_starts[[0, -1]]]
        return self.tokens[first:last]

    @property
    def document_tokens(self) -> NDArray[np.int64]:
        return np.diff(self.sentence_starts[self.document_starts])

    @property
    def corpus_tokens(self) -> NDArray[np.int64]:
        return np.bincount(self.corpora, self.document_tokens).astype(np.int64)

    def part(self, first: int, end: int) -> TokenStream:
        starts, corpora = self.document_starts[first : end + 1], self.corpora[first:end]
        return replace(self, document_starts=starts, corpora=corpora)

    def of_corpus(self, corpus: int) -> TokenStream:
        """For a single split, in which the corpora follow one another."""
        return self.part(*self.corpora.searchsorted([corpus, corpus + 1]))

    def frequencies(self, size: int) -> NDArray[np.int64]:
        counts = np.zeros(size, np.int64)
        own = self.plain_tokens
        for start in range(0, len(own), _BLOCK):
            counts += np.bincount(own[start : start + _BLOCK], minlength=size)
            _release_pages(own)
        return counts

    def count_long_sentences(self) -> dict[str, int]:
        first, end = self.document_starts[[0, -1]]
        lengths = np.diff(self.sentence_starts[first : end + 1])
        return {name: int(own.sum()) for name, own in flag_long_sentences(lengths).items()}

    def statistics(self, special: SpecialIds) -> dict[str, float]:
        return {
            "documents": len(self.document_starts) - 1,
            "sentences": int(self.document_starts[-1] - self.document_starts[0]),
            "tokens": len(self.plain_tokens),
            "unknown_rate": float(
                self.frequencies(special.size)[special.unk] / len(self.plain_tokens)
            ),
        }


@dataclass(frozen=True)
class Streams:
    train: TokenStream  # the whole training side, validation included
    train_less_validation: TokenStream
    validation: TokenStream
    test: TokenStream
    sha256: str  # of the ids and of how they are divided


def to_streams(ids: Shards, selection: Selection, word_starts: Shards | None = None) -> Streams:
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
    """Pages of a mapped file that have been read otherwise count as this process's memory."""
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
                    tokens.write(own := values.to_numpy()[kept.repeat(lengths)].tobytes())
                    digest.update(own)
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
