"""Seeded splits that keep groups whole, whatever order the documents came in."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.hashing import Hashes, mix

Splits = NDArray[np.int8]


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    DROPPED = 3


def components(count: int, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` things, shared by those that the pairs `a`, `b` link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(a), bool), (a, b)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def least_hashes(sets: NDArray[np.int64], keys: Hashes) -> Hashes:
    """For each member, the least key in its set: a name for the set, whatever the order."""
    least: Hashes = np.full(sets.max() + 1, np.iinfo(np.uint64).max)
    np.minimum.at(least, sets, keys)
    return least[sets]


def linked(*keys: Hashes | NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each document, shared by those that any of their `keys` link."""
    count = len(keys[0])
    firsts = [np.unique(own, return_index=True, return_inverse=True) for own in keys]
    others = np.concatenate([first[inverse] for _, first, inverse in firsts])
    return components(count, np.tile(np.arange(count), len(keys)), others)


def _seeded_hashes(keys: Hashes, seed: int) -> Hashes:
    return mix(keys ^ mix(np.array([seed], np.uint64)))


def draw_splits(
    groups: Hashes, sizes: NDArray[np.int64], fractions: dict[Split, float], seed: int
) -> Splits:
    """Give each held-out split whole groups, in random order, until it has its share of `sizes`.

    A group that would overshoot by more than it helps is passed over. Each split gets a group as
    long as one is left for training.
    """
    keys, member_of = np.unique(_seeded_hashes(groups, seed), return_inverse=True)
    weights = np.bincount(member_of, sizes)
    splits = np.full(len(keys), Split.TRAIN, np.int8)
    for split, fraction in fractions.items():
        free = np.flatnonzero(splits == Split.TRAIN)
        if len(free) < 2:
            break
        wanted = fraction * weights.sum()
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
    groups: Hashes,
    texts: Hashes,
    fractions: dict[Split, float],
    seed: int,
) -> Splits:
    """Split each class alike. Documents that share a group or a text stay together."""
    count, cluster = len(groups), linked(groups, texts)
    cluster_keys = least_hashes(cluster, texts)
    # A cluster of several classes goes with its rarest, which has the fewest to spare.
    rarity = np.bincount(labels).argsort(kind="stable").argsort()[labels]
    strata = np.full(cluster.max() + 1, rarity.max())
    np.minimum.at(strata, cluster, rarity)

    splits = np.empty(count, np.int8)
    for stratum in np.unique(strata):
        members = strata[cluster] == stratum
        ones = np.ones(members.sum(), np.int64)
        splits[members] = draw_splits(cluster_keys[members], ones, fractions, seed)
    return splits


def draw_stable_splits(
    groups: Hashes, clusters: NDArray[np.int64], fractions: dict[Split, float], seed: int
) -> Splits:
    """Splits that stay as they are when documents are added, at the price of inexact shares.

    Each group draws a lot from its own key, and the lowest lots are held out. A cluster of linked
    groups takes its highest lot, so a new link can move a document towards training but never out
    of it. Only a split that would have under a quarter of its share is filled up.
    """
    lots = np.zeros(clusters.max() + 1)
    np.maximum.at(lots, clusters, _seeded_hashes(groups, seed) / 2.0**64)
    order = lots.argsort(kind="stable")
    before = np.concatenate([[0], np.bincount(clusters)[order].cumsum()])
    splits, start, bound = np.full(len(lots), Split.TRAIN, np.int8), 0, 0.0
    for later, (split, fraction) in zip(
        range(len(fractions), 0, -1), fractions.items(), strict=True
    ):
        bound += fraction
        least = before.searchsorted(before[start] + fraction * len(groups) / 4)
        end = max(start, min(max(lots[order].searchsorted(bound), least), len(lots) - later))
        splits[order[start:end]], start = split, int(end)
    return splits[clusters]


def draw_folds(keys: Hashes, strata: NDArray[np.int64], count: int, seed: int) -> NDArray[np.int64]:
    """A fold for each document. Those of one key share it, and each stratum is spread evenly."""
    lots, first, member_of, sizes = np.unique(_seeded_hashes(keys, seed), True, True, True)
    folds, filled = np.empty(len(lots), np.int64), np.zeros(count, np.int64)
    for stratum in np.unique(strata[first]):
        own = np.zeros(count, np.int64)
        members = np.flatnonzero(strata[first] == stratum)
        for member in members[(-sizes[members]).argsort(kind="stable")]:
            folds[member] = fold = np.lexsort((filled, own))[0]
            own[fold] += sizes[member]
            filled[fold] += sizes[member]
    return folds[member_of]
