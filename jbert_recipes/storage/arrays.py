"""Helpers for ragged arrays, and a shuffled order of examples."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]

IGNORE = -100  # the label of a position that the loss ignores


class ShuffledEpochs:
    """An endless order of `count` examples, shuffled anew for each epoch from `seed`.

    Index it with positions in that order to get the examples' numbers.
    """

    def __init__(self, count: int, seed: int) -> None:
        self._count, self._seed = count, seed
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, positions: Ints) -> Ints:
        epochs, offsets = np.divmod(positions, self._count)
        examples = np.empty_like(positions)
        for epoch in np.unique(epochs).tolist():
            if self._epoch != epoch:
                self._epoch = epoch
                self._order = np.random.default_rng([self._seed, epoch]).permutation(self._count)
            examples[epochs == epoch] = self._order[offsets[epochs == epoch]]
        return examples


def unnest(lists: pa.Array | pa.ChunkedArray) -> tuple[Any, NDArray[np.int64]]:
    """Return the values of all `lists` as one array, and the offset at which each list starts."""
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    return lists.flatten(), starts_of(pc.list_value_length(lists).to_numpy())


def starts_of(sizes: Any) -> NDArray[np.int64]:
    """Return the offset of each of several runs with these `sizes`, and then their total size."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: Any, sizes: Any) -> NDArray[np.int64]:
    """Concatenate `arange(start, start + size)` for each pair of `starts` and `sizes`."""
    before = starts_of(sizes)
    return np.asarray(np.repeat(starts - before[:-1], sizes) + np.arange(before[-1]), np.int64)


def log_softmax[T: np.floating](logits: NDArray[T]) -> NDArray[T]:
    """Return the log-probabilities for each row of `logits`. The light install has no SciPy."""
    shifted: NDArray[T] = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def nest(values: pa.Array, *starts: NDArray[np.int64]) -> pa.Array:
    """Group `values` into lists, once for each array of offsets in `starts`, innermost first."""
    for level in starts:
        values = pa.ListArray.from_arrays(pa.array(level, pa.int32()), values)
    return values
