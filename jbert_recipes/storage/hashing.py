"""64-bit hashes that are the same in every process and release."""

import hashlib

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def hash_text(text: str) -> int:
    """Return a 64-bit hash of `text` that is the same in every process and release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def mix(state: Hashes) -> Hashes:
    """Hash each number of `state` with SplitMix64.

    This gives random numbers that depend only on a key, and not on how many were drawn before.
    """
    state = (state + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31), np.uint64)
