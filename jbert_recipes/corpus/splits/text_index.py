"""Which documents share text with a labelled set, judged from hashes of the documents alone.

A model keeps these hashes of its training documents, and `--exclude` applies the same test to a
corpus. So what `--exclude` leaves in is never counted as seen.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus.splits.fingerprints import NGRAM, NGRAM_STEP, is_among, plain_sentences
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import Hashes, hash_text

_LONG_PASSAGE = 48  # characters; less than this is shared by documents that follow one form
_MOST_OF_A_DOCUMENT = 0.8
_DOCUMENTS_AT_ONCE = 500  # every document can share a set phrase with every text


class TextIndex:
    """Texts to look for in hashed documents. Width, spaces and line breaks make no difference."""

    def __init__(self, texts: Sequence[str]) -> None:
        hashes, owners, sizes, lengths = [], [], [], []
        for number, text in enumerate(texts):
            whole, sentences = plain_sentences(text)
            lengths.append(len(whole))
            for part in {whole, *sentences}:
                hashes.append(hash_text(part))
                owners.append(number)
                sizes.append(len(part))
        self._lengths = np.array(lengths, np.int64)
        self._sentences = InvertedIndex(np.array(hashes, np.uint64), owners, len(texts), sizes)
        ngrams = shingles_of(texts, NGRAM)
        self._ngrams = InvertedIndex(ngrams.hashes, ngrams.owners, len(texts))

    def matches(self, documents: pa.Table) -> tuple[Ints, Ints]:
        """Return the rows of `documents` that match a text, and the numbers of the texts that do.

        The table comes from `hash_documents`. A pair matches if the document holds over half of
        the text, or the text holds most of the document.
        """
        rows, texts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            batch = documents.slice(start, _DOCUMENTS_AT_ONCE).combine_chunks()
            sizes = batch["length"].to_numpy()
            hashes = pc.list_flatten(batch["hashes"]).to_numpy()
            owners = pc.list_parent_indices(batch["hashes"]).to_numpy()
            sentences = self._sentences.shared_with(hashes, owners, len(batch))
            ngrams = self._ngrams.shared_with(hashes, owners, len(batch))
            # A passage that starts or ends inside a sentence is found by its n-grams. Two in a row
            # cover this much, and fewer than a step at each end are covered by none.
            covered = np.where(ngrams.data > 1, NGRAM_STEP * (ngrams.data - 1) + NGRAM, 0)
            length = self._lengths[ngrams.col]
            coverable = length - 2 * (NGRAM_STEP - 1)
            for pairs, shared, enough in (
                (sentences, sentences.data, self._lengths[sentences.col] // 2 + 1),
                (ngrams, covered, np.minimum(coverable, np.maximum(_LONG_PASSAGE, length / 2))),
            ):
                least = np.minimum(enough, _MOST_OF_A_DOCUMENT * sizes[pairs.row])
                found = (shared > 0) & (shared >= least)
                rows.append(start + np.unique(pairs.row[found]))
                texts.append(np.unique(pairs.col[found]))
        return np.concatenate(rows), np.unique(np.concatenate(texts))


class InvertedIndex:
    """For each hash, the texts that have it.

    Args:
        hashes: The hashes of all the texts, end to end.
        owners: For each hash, the number of its text.
        count: How many texts there are.
        weights: What each hash counts for. By default each counts once.
    """

    def __init__(self, hashes: Hashes, owners: Any, count: int, weights: Any = None) -> None:
        self._hashes, numbers = np.unique(hashes, return_inverse=True)
        values = np.ones(len(hashes), bool) if weights is None else weights
        self._texts = _matrix(values, numbers, owners, (len(self._hashes), count))

    def shared_with(self, hashes: Hashes, owners: Ints, count: int) -> Any:
        """Return a sparse matrix of the weight that each document shares with each text.

        Args:
            hashes: The hashes of all the documents.
            owners: For each hash, the number of its document.
            count: How many documents there are.
        """
        found = is_among(hashes, self._hashes)
        columns = self._hashes.searchsorted(hashes[found])
        has = np.ones(len(columns), bool)
        documents = _matrix(has, owners[found], columns, (count, len(self._hashes)))
        return (documents @ self._texts).tocoo()


def _matrix(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape).astype(np.int32)
