"""Latent semantic analysis (LSA): what documents, and the terms in them, are about."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

_MIN_DOCUMENTS = 3  # that a term must occur in
_PRIOR_DOCUMENTS = 5  # a term in fewer than this says little about the topic


class TopicModel:
    """The topics of some documents.

    Args:
        counts: How often each term is in each document, as (document, term).
        dimensions: The length of a topic vector. With few documents, its last numbers are zero.

    Attributes:
        terms: For each term, the mean topic vector of its documents. It is near zero for a term
            that is rare, or that is used with every topic.
    """

    def __init__(self, counts: sparse.csr_array, dimensions: int) -> None:
        frequencies = _damped(counts)
        found_in = np.bincount(frequencies.indices, minlength=counts.shape[1])
        idf = 1 + np.log((1 + frequencies.shape[0]) / (1 + found_in))
        self._idf = sparse.diags_array((idf * (found_in >= _MIN_DOCUMENTS)).astype(np.float32))
        tfidf, kept = normalize(frequencies @ self._idf), np.flatnonzero(found_in >= _MIN_DOCUMENTS)
        self._basis = np.zeros((counts.shape[1], dimensions), np.float32)
        if rank := min(dimensions, len(kept), tfidf.shape[0]):
            _, singular, basis = randomized_svd(tfidf[:, kept], rank, n_iter=3, random_state=0)
            # This keeps the few largest topics from hiding the others.
            self._basis[kept, :rank] = basis.T / np.sqrt(singular + 1e-3)
        self._mean = (tfidf @ self._basis).mean(0)
        vectors = self.documents(counts)
        vectors -= np.average(vectors, 0, frequencies.sum(1) + 1e-6)
        weights = frequencies.sum(0)[:, None] + _PRIOR_DOCUMENTS
        self.terms: NDArray[np.float32] = (frequencies.T @ vectors) / weights

    def documents(self, counts: sparse.csr_array) -> NDArray[np.float32]:
        """Return a unit vector for each document, from its row of `counts`."""
        tfidf = normalize(_damped(counts) @ self._idf)
        return np.asarray(normalize(tfidf @ self._basis - self._mean), np.float32)


def _damped(counts: sparse.csr_array) -> sparse.csr_array:
    frequencies = counts.astype(np.float32)
    frequencies.sum_duplicates()
    frequencies.data = 1 + np.log(frequencies.data)
    return frequencies
