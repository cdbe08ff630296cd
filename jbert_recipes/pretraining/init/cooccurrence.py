"""Word vectors from counts of neighbours, with which the embeddings start."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import ortho_group
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from jbert_recipes.tokens.stream import TokenStream

_DISTANCES = (1, 2)
_ENOUGH_TOKENS = 16_000_000
_STRETCH = 10_000


def cooccurrence_vectors(
    stream: TokenStream, size: int, dimensions: int, seed: int
) -> NDArray[np.float32]:
    """Return a unit vector for each token, from the SVD of positive pointwise mutual information.

    Args:
        stream: The text to count in. A token that it lacks gets a vector of zeros.
        size: The tokens in the vocabulary.
        dimensions: The length of a vector.
        seed: The seed for the SVD and for a random rotation.
    """
    tokens = _sample(stream.token_ids)
    counts = np.bincount(tokens, minlength=size)
    seen = np.flatnonzero(counts)
    vectors = np.zeros((size, dimensions), np.float32)
    if len(tokens) <= max(_DISTANCES):
        return vectors
    tokens = ((counts > 0).cumsum() - 1).astype(np.int32)[tokens]
    counts = counts[seen]

    # Frequent words weigh more in the factorisation, since their rows are the reliable ones.
    weights = sparse.diags_array(counts.astype(np.float32) ** 0.25)
    matrix = weights @ normalize(_information(tokens, counts))
    left, singular, _ = randomized_svd(
        matrix, min(dimensions, len(seen)), n_iter=2, random_state=seed
    )
    found = normalize(left * np.sqrt(singular))
    found = normalize(found - found.mean(0))
    # A random rotation evens out the dimensions, as LayerNorm and Adam expect.
    vectors[seen] = found @ ortho_group.rvs(dimensions, random_state=seed)[: found.shape[1]]
    return vectors


def _sample(tokens: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return evenly spaced parts of a large corpus, so that time and memory are bounded."""
    if len(tokens) <= _ENOUGH_TOKENS:
        return tokens
    starts = np.linspace(0, len(tokens) - _STRETCH, _ENOUGH_TOKENS // _STRETCH, dtype=np.int64)
    return np.concatenate([tokens[start : start + _STRETCH] for start in starts])


def _information(tokens: NDArray[np.int32], counts: NDArray[np.int64]) -> sparse.csr_array:
    """Return positive PMI, with a row for each token and columns for each side and distance."""
    shape = (len(counts), len(counts))
    smoothed = counts**0.75 / (counts**0.75).sum()
    blocks = []
    for distance in _DISTANCES:
        ones = np.ones(len(tokens) - distance, np.float32)
        pairs = sparse.csr_array((ones, (tokens[:-distance], tokens[distance:])), shape).tocoo()
        for word, context in (pairs.coords, pairs.coords[::-1]):
            information = np.log(pairs.data / counts[word] / smoothed[context]).clip(min=0)
            # Pairs seen once or twice are mostly chance.
            values = information * pairs.data / (pairs.data + 2) / np.sqrt(distance)
            blocks.append(sparse.csr_array((values.astype(np.float32), (word, context)), shape))
    return sparse.hstack(blocks, format="csr")
