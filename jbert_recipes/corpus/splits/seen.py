"""Which documents share text with a labelled set, judged from hashes of the documents alone.

A model keeps these hashes of its training documents, and `--exclude` applies the same test to a
corpus. So what `--exclude` leaves in is never counted as seen.
"""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus.splits.fingerprints import RUN, SHORTEST, plain_sentences
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import Hashes, hash_text
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.normalising import nfkc

if TYPE_CHECKING:
    from scipy.sparse import csr_array


_STEP = 8  # a document keeps the run that starts at every eighth character
_LONG_PASSAGE = 48  # characters; less than this is shared by documents that follow one form
_MOST_OF_A_DOCUMENT = 0.8
_DOCUMENTS_AT_ONCE = 500  # every document can share a set phrase with every text
_SENTENCE, _LINE, _PHRASE = (
    re.compile(f"[^。.!?{marks}]{{{SHORTEST},}}") for marks in ("", r"\n", r'\s:>「」『』【】\[\]"')
)
_SCHEMA = pa.schema({"hashes": pa.list_(pa.uint64()), "length": pa.int64()})


def texts_of(document: Mapping[str, Any]) -> list[str]:
    """A document's text, or each text of a pair, whether or not `text` has both."""
    text, pair = document["text"], document.get("text_pair")
    return [text.removesuffix(f"\n{pair}"), pair] if pair else [text]


def to_hashes(documents: Shards, workers: int | None) -> Shards:
    """Shards of each document's `length`, and the `hashes` of its sentences and runs."""
    return documents.map("hashes", None, _hashes, workers)


def _hashes(documents: pa.Table) -> pa.Table:
    texts = documents["text"].to_pylist()
    runs, counts = shingles_of(texts, RUN)
    hashes, lengths = [], []
    for text, start, count in zip(texts, counts.cumsum() - counts, counts, strict=True):
        # A line is a sentence in some texts, and a part of one in others. A sentence can also
        # follow a heading or a speaker's name, or stand in quotation marks.
        lines = "\n".join(map("".join, map(str.split, (text := nfkc(text)).splitlines())))
        whole = lines.replace("\n", "")
        parts = {whole, *_SENTENCE.findall(whole), *_LINE.findall(lines), *_PHRASE.findall(text)}
        keys = np.array(list(map(hash_text, parts)), np.uint64)
        hashes.append(np.union1d(keys, runs[start : start + count : _STEP]))
        lengths.append(len(whole))
    return pa.table([hashes, lengths], schema=_SCHEMA)


class TextIndex:
    """Texts to look for in hashed documents. Width, spaces and line breaks make no difference."""

    def __init__(self, texts: Sequence[str]) -> None:
        keys, owners, sizes, lengths = [], [], [], []
        for number, text in enumerate(texts):
            whole, sentences = plain_sentences(text)
            lengths.append(len(whole))
            for part in {whole, *sentences}:
                keys.append(hash_text(part))
                owners.append(number)
                sizes.append(len(part))
        self._lengths = np.array(lengths, np.int64)
        self._sentences = _Postings(np.array(keys, np.uint64), owners, len(texts), sizes)
        runs = shingles_of(texts, RUN)
        self._runs = _Postings(runs.hashes, runs.owners, len(texts))

    def matches(self, documents: pa.Table) -> tuple[Ints, Ints]:
        """The rows of `documents` (from `to_hashes`) that match a text, and the texts that do.

        A pair matches if the document holds over half of the text, or the text most of it.
        """
        rows, texts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            batch = documents.slice(start, _DOCUMENTS_AT_ONCE).combine_chunks()
            sizes = batch["length"].to_numpy()
            sentences = self._sentences.shared_with(batch["hashes"])
            runs = self._runs.shared_with(batch["hashes"])
            # A passage that starts or ends inside a sentence is found by its runs. Two in a row
            # cover this much, and fewer than a step at each end are covered by none.
            covered = np.where(runs.data > 1, _STEP * (runs.data - 1) + RUN, 0)
            length = self._lengths[runs.col]
            passage = np.minimum(length - 2 * (_STEP - 1), np.maximum(_LONG_PASSAGE, length / 2))
            for pairs, shared, enough in (
                (sentences, sentences.data, self._lengths[sentences.col] // 2 + 1),
                (runs, covered, passage),
            ):
                least = np.minimum(enough, _MOST_OF_A_DOCUMENT * sizes[pairs.row])
                found = (shared > 0) & (shared >= least)
                rows.append(start + np.unique(pairs.row[found]))
                texts.append(np.unique(pairs.col[found]))
        return np.concatenate(rows), np.unique(np.concatenate(texts))


class _Postings:
    """For each hash, the texts that have it. Each counts for its weight, or else once."""

    def __init__(self, hashes: Hashes, owners: Any, texts: int, weights: Any = None) -> None:
        self._hashes, numbers = np.unique(hashes, return_inverse=True)
        values = np.ones(len(hashes), bool) if weights is None else weights
        self._texts = _matrix(values, numbers, owners, (len(self._hashes), texts))

    def shared_with(self, documents: pa.ChunkedArray) -> Any:
        """A sparse matrix of the weight that each document shares with each text."""
        hashes = pc.list_flatten(documents).to_numpy()
        places = self._hashes.searchsorted(hashes)
        known = places < len(self._hashes)
        known[known] = self._hashes[places[known]] == hashes[known]
        rows = pc.list_parent_indices(documents).to_numpy()[known]
        shape = (len(documents), len(self._hashes))
        return (_matrix(np.ones(len(rows), bool), rows, places[known], shape) @ self._texts).tocoo()


def _matrix(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape).astype(np.int32)
