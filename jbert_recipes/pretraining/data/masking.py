"""Choosing the tokens to predict, and hiding them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.pretraining.data.rng import Purpose, below, uniform
from jbert_recipes.storage.arrays import IGNORE, Ints
from jbert_recipes.tokens.vocabulary import SpecialIds

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Masks:
    """BERT's masking. The fields are those of `Instances`."""

    special: SpecialIds
    seed: int
    mask_rate: float
    max_masks: int | None

    def apply(
        self, ids: Ints, maskable: Flags, lengths: Ints, positions: Ints, starts: Flags | None
    ) -> Ints:
        """Choose tokens to predict, hide them in place, and return the labels.

        Of the chosen tokens, 80% become `[MASK]`, 10% become a random token, and 10% stay.

        Args:
            ids: The batch's token ids.
            maskable: Which of them may be chosen.
            lengths: The length of each row. `mask_rate` of it is chosen, and at least one token.
            positions: Each row's position in the sequence of instances, which seeds its masks.
            starts: Which tokens begin a word. With these, whole words are chosen, as many as come
                nearest to the number of tokens. None chooses single tokens.
        """
        most = np.minimum(maskable.sum(1), self.max_masks or ids.shape[1])
        counts = np.rint(self.mask_rate * lengths).astype(np.int64).clip(1, most)
        priorities = np.where(
            maskable, uniform(self.seed, Purpose.MASKING, positions, ids.shape[1]), 2
        )
        if starts is None:
            order = priorities.argsort(1)
        else:
            order, counts = _whole_words(
                priorities, starts | ~np.roll(maskable, 1, 1), counts, most
            )
        row, rank = np.nonzero(np.arange(counts.max()) < counts[:, None])
        column = order[row, rank]
        labels = np.full_like(ids, IGNORE)
        labels[row, column] = original = ids[row, column]

        random = uniform(self.seed, Purpose.REPLACING, positions, int(counts.max()))[row, rank]
        ordinary = self.special.ordinary
        random_ids = ordinary[below(random * 10 % 1, len(ordinary))]
        ids[row, column] = np.select(
            [random < 0.8, random < 0.9], [self.special.mask, random_ids], original
        )
        return labels


def _whole_words(
    priorities: NDArray[np.float64], starts: Flags, counts: Ints, most: Ints
) -> tuple[Ints, Ints]:
    """Return the columns with the words shuffled, and for each row a count that ends a word."""
    column = np.arange(priorities.shape[1])
    word = np.maximum.accumulate(np.where(starts | (priorities > 1), column, 0), 1)
    order = np.take_along_axis(priorities, word, 1).argsort(1, kind="stable")
    ends = np.diff(np.take_along_axis(word, order, 1), append=-1) != 0
    allowed = ends & (column < most[:, None])
    # Ties go to either side by turns, so that the mask rate is kept on average.
    aim = counts + np.where(order[:, 0] % 2, 0.25, -0.25)
    nearest = np.where(allowed, abs(column + 1 - aim[:, None]), np.inf).argmin(1) + 1
    return order, np.where(allowed.any(1), nearest, most)
