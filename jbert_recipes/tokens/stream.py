"""A pretraining corpus as one memory-mapped run of ids: training, then validation, then test."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.cache import cached
from jbert_recipes.corpus.shards import Shards
from jbert_recipes.corpus.splits import Split
from jbert_recipes.errors import JbertError
from jbert_recipes.tokens.selection import Selection
from jbert_recipes.tokens.tokenize import starts_of, unnest
from jbert_recipes.tokens.vocabulary import SpecialIds

_BLOCK = 2_000_000


@dataclass(frozen=True)
class TokenStream:
    """Some consecutive documents of the run. None of them is empty, and neither is any sentence."""

    tokens: NDArray[np.int32]
    sentence_starts: NDArray[np.int64]  # in `tokens`, and then the end
    document_starts: NDArray[np.int64]  # in `sentence_starts`, and then the end

    @property
    def own_tokens(self) -> NDArray[np.int32]:
        first, last = self.sentence_starts[self.document_starts[[0, -1]]]
        return self.tokens[first:last]

    def frequencies(self, size: int) -> NDArray[np.int64]:
        counts = np.zeros(size, np.int64)
        own = self.own_tokens
        for start in range(0, len(own), _BLOCK):
            counts += np.bincount(own[start : start + _BLOCK], minlength=size)
        return counts

    def statistics(self, special: SpecialIds) -> dict[str, float]:
        return {
            "documents": len(self.document_starts) - 1,
            "sentences": int(self.document_starts[-1] - self.document_starts[0]),
            "tokens": len(self.own_tokens),
            "unknown_rate": float(
                self.frequencies(special.size)[special.unk] / len(self.own_tokens)
            ),
        }


@dataclass(frozen=True)
class Streams:
    train: TokenStream  # the whole training side, validation included
    train_less_validation: TokenStream
    validation: TokenStream
    test: TokenStream


def to_streams(ids: Shards, selection: Selection) -> Streams:
    def build(folder: Path) -> None:
        passage_sizes, written = [], 0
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
                    tokens.write(values.to_numpy()[kept.repeat(lengths)].tobytes())
                    starts.write((written + lengths[kept].cumsum()).tobytes())
                    written += lengths[kept].sum()
                    np.add.at(sizes, passage[kept], 1)
                passage_sizes.append(sizes[sizes > 0])
        if not len(passage_sizes[Split.TRAIN]) or not len(passage_sizes[Split.TEST]):
            raise JbertError("the corpus has too little text for a training and a test split")
        np.save(folder / "documents.npy", starts_of(np.concatenate(passage_sizes)))
        np.save(folder / "splits.npy", starts_of([len(sizes) for sizes in passage_sizes]))

    folder = cached("stream", (ids.key, selection.key), build)
    whole = TokenStream(
        np.asarray(np.memmap(folder / "tokens", np.int32, "r")),
        np.asarray(np.memmap(folder / "sentences", np.int64, "r")),
        np.load(folder / "documents.npy"),
    )
    _, validation, test, end = np.load(folder / "splits.npy")
    spans = ((0, test), (0, validation), (validation, test), (test, end))
    return Streams(
        *(replace(whole, document_starts=whole.document_starts[a : b + 1]) for a, b in spans)
    )
