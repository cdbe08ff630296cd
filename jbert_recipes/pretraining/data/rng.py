"""Random numbers that depend on the seed, a purpose and a position, and on nothing drawn before."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import mix

Floats = NDArray[np.float64]


class Purpose(IntEnum):
    PAIRING = 0
    MASKING = 1
    REPLACING = 2
    PACKING = 2**50
    TARGETS = 2**51


def uniform(seed: int, purpose: Purpose, positions: Ints, count: int) -> Floats:
    """`count` numbers in [0, 1) for each position."""
    key = mix(np.array([seed * 3 + purpose], np.uint64))
    state = mix(key + positions.astype(np.uint64))
    bits = mix(np.add.outer(state, np.arange(count, dtype=np.uint64)))
    return (bits >> 11).astype(np.float64) * 2.0**-53


def below(random: Floats, count: Ints | int) -> Ints:
    """Whole numbers from 0 to `count` less one."""
    return (random * count).astype(np.int64)
