"""The order of examples, as a function of the seed and the position."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

IGNORE = -100  # the label of what is not scored


class Shuffled:
    """Endless passes over `count` examples, each pass in its own order."""

    def __init__(self, count: int, seed: int) -> None:
        self._count, self._seed = count, seed
        self._pass, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, positions: Ints) -> Ints:
        passes, places = np.divmod(positions, self._count)
        examples = np.empty_like(positions)
        for number in np.unique(passes).tolist():
            if self._pass != number:
                self._pass = number
                self._order = np.random.default_rng([self._seed, number]).permutation(self._count)
            examples[passes == number] = self._order[places[passes == number]]
        return examples
