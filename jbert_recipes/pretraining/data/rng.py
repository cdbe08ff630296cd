"""Random numbers that depend on the seed, a purpose and a position, and on nothing drawn before."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import mix

Floats = NDArray[np.float64]


class Purpose(IntEnum):
    """What random numbers are for. Each purpose has its own sequence."""

    PAIRING = 0
    MASKING = 1
    REPLACING = 2
    PACKING = 2**50
    TARGETS = 2**51


def uniform(seed: int, purpose: Purpose, positions: Ints, count: int) -> Floats:
    """Return a row of random numbers in [0, 1) for each position.

    Args:
        seed: The seed of the whole sequence.
        purpose: What the numbers are for.
        positions: The positions in the sequence, such as those of a batch's instances.
        count: The numbers in a row.
    """
    key = mix(np.array([seed * 3 + purpose], np.uint64))
    state = mix(key + positions.astype(np.uint64))
    bits = mix(np.add.outer(state, np.arange(count, dtype=np.uint64)))
    return (bits >> 11).astype(np.float64) * 2.0**-53


def below(random: Floats, count: Ints | int) -> Ints:
    """Turn the numbers `random`, in [0, 1), into integers from 0 to `count` - 1."""
    return (random * count).astype(np.int64)
