"""Keeping pairs that share a text in one split, so that the test's texts are new to the model."""

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.grouped import components, least_hashes, linked
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import Hashes

# A set is large if it has over this many pairs, and over this fraction of them all.
_LARGE_COUNT, _LARGE_FRACTION = 10, 0.05


def link_pairs(texts: Hashes, groups: Hashes, has_group: NDArray[np.bool_]) -> tuple[Ints, Hashes]:
    """Find the sets of pairs that share a group or a text, also through a chain of others.

    Where most pairs would be in large sets, as when a few questions are asked of every document,
    only the first texts link pairs, or else only the second, or else neither.

    Args:
        texts: The hashes of each pair's two texts, as (pair, 2).
        groups: The hash of each pair's group, or of the pair itself if it has none.
        has_group: Whether each pair has a group.

    Returns:
        The number of each pair's set, and the name from which its split is drawn.
    """
    count, by_group = len(groups), linked(groups)
    for sides in (texts, texts[:, :1], texts[:, 1:]):
        _, numbers, uses = np.unique(sides, return_inverse=True, return_counts=True)
        # Pairs and texts are the nodes of one graph.
        ends = count + numbers.ravel(), np.arange(count).repeat(sides.shape[1])
        sets = linked(by_group, components(count + len(uses), *ends)[:count])
        is_large = np.bincount(sets)[sets] > max(_LARGE_COUNT, _LARGE_FRACTION * count)
        if is_large.mean() <= 0.5:
            # A set is named after a group or a much used text, which more data seldom changes.
            # A large set keeps its many names, and so nearly always goes to training.
            commonest = sides[np.arange(count), uses[numbers].argmax(1)]
            names = least_hashes(sets, np.where(has_group, groups, commonest))
            return sets, np.where(is_large, groups, names)
    return by_group, groups
