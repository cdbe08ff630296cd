"""Choosing the probability from which each label is given, for the best micro F1.

A validation split has few examples of most labels, so the thresholds that do best on it are mostly
noise. A threshold therefore moves only for a gain that chance does not explain.
"""

import numpy as np
from numpy.typing import NDArray

DEFAULT = 0.5
_CANDIDATES = sorted([0.01, 0.02, *(n / 20 for n in range(1, 20))], key=lambda t: abs(t - DEFAULT))
_MIN_STANDARD_ERRORS = 2

Floats = NDArray[np.float64]


def choose_thresholds(probabilities: Floats, is_true: NDArray[np.bool_]) -> Floats:
    """Return each label's threshold: one for all of them first, which each may then leave.

    Args:
        probabilities: What the model gives, as (document, label).
        is_true: Whether each document has each label.
    """
    shared = _best(probabilities.reshape(-1, 1), is_true.reshape(-1, 1), DEFAULT)
    return _best(probabilities, is_true, shared.item())


def _best(probabilities: Floats, is_true: NDArray[np.bool_], start: float) -> Floats:
    """Return for each column the threshold that gains most over `start`, or else `start`."""
    before = probabilities >= start
    right, total = int((before & is_true).sum()), int(before.sum() + is_true.sum())
    # A change raises F1 just if it raises the sum of this over the labels that are given.
    worth = is_true - right / max(1, total)
    best, most = np.full(is_true.shape[1], start), np.zeros(is_true.shape[1])
    for threshold in _CANDIDATES:
        changes = worth * ((probabilities >= threshold).astype(int) - before)
        is_sure = changes.sum(0) > _MIN_STANDARD_ERRORS * np.sqrt((changes**2).sum(0))
        given = (probabilities >= threshold).sum(0) - before.sum(0)
        gain = changes.sum(0) / np.maximum(1, total + given)  # which is half the gain in F1
        is_better = is_sure & (gain > most)
        best[is_better], most[is_better] = threshold, gain[is_better]
    return best
