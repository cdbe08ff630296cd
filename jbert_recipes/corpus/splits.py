"""Seeded splits that keep groups whole, whatever order the documents came in."""

import hashlib
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Splits = NDArray[np.int8]


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    DROPPED = 3


def key_of(text: str) -> int:
    """A 64-bit hash that is the same in every process and release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def mix(state: Keys) -> Keys:
    """SplitMix64 as a hash: random numbers that depend on a key and on nothing drawn before."""
    state = (state + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31), np.uint64)


def components(count: int, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` things, shared by those that the pairs `a`, `b` link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(a), bool), (a, b)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def least_keys(sets: NDArray[np.int64], keys: Keys) -> Keys:
    """For each member, the least key in its set: a name for the set, whatever the order."""
    least = np.full(sets.max() + 1, np.iinfo(np.uint64).max)
    np.minimum.at(least, sets, keys)
    return least[sets]


def draw_splits(
    groups: Keys, sizes: NDArray[np.int64], shares: dict[Split, float], seed: int
) -> Splits:
    """Give each held-out split whole groups, in random order, until it has its share of `sizes`.

    A group that would overshoot by more than it helps is passed over. Each split gets a group as
    long as one is left for training.
    """
    keys, member_of = np.unique(mix(groups ^ mix(np.array([seed], np.uint64))), return_inverse=True)
    weights = np.bincount(member_of, sizes)
    splits = np.full(len(keys), Split.TRAIN, np.int8)
    for split, share in shares.items():
        free = np.flatnonzero(splits == Split.TRAIN)
        if len(free) < 2:
            break
        wanted = share * weights.sum()
        for group in free[:-1]:
            if wanted <= 0:
                break
            if weights[group] < 2 * wanted:
                splits[group] = split
                wanted -= weights[group]
        if split not in splits:
            splits[free[weights[free].argmin()]] = split
    return splits[member_of]


def draw_stratified_splits(
    labels: Sequence[int] | NDArray[np.int64],
    groups: Keys,
    texts: Keys,
    shares: dict[Split, float],
    seed: int,
) -> Splits:
    """Split each class alike. Documents that share a group or a text stay together."""
    count = len(groups)
    firsts = [np.unique(keys, return_index=True, return_inverse=True) for keys in (groups, texts)]
    linked = np.concatenate([first[inverse] for _, first, inverse in firsts])
    cluster = components(count, np.tile(np.arange(count), 2), linked)
    cluster_keys = least_keys(cluster, texts)
    # A cluster of several classes goes with its rarest, which has the fewest to spare.
    rarity = np.bincount(labels).argsort(kind="stable").argsort()[labels]
    strata = np.full(cluster.max() + 1, rarity.max())
    np.minimum.at(strata, cluster, rarity)

    splits = np.empty(count, np.int8)
    for stratum in np.unique(strata):
        members = strata[cluster] == stratum
        ones = np.ones(members.sum(), np.int64)
        splits[members] = draw_splits(cluster_keys[members], ones, shares, seed)
    return splits
