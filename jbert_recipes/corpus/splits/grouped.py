"""Seeded splits that keep groups whole, whatever order the documents came in."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.hashing import Hashes, mix

Splits = NDArray[np.int8]


class Split(IntEnum):
    """The split that a document belongs to."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    DROPPED = 3


def components(count: int, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number the connected components of a graph, and return the component of each node.

    Args:
        count: How many nodes there are.
        a: One end of each edge.
        b: The other end.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(a), bool), (a, b)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def least_hashes(sets: NDArray[np.int64], hashes: Hashes) -> Hashes:
    """Return, for each document, the least of the `hashes` of its set, as numbered by `sets`.

    This names a set in a way that does not depend on the order of the documents.
    """
    least: Hashes = np.full(sets.max() + 1, np.iinfo(np.uint64).max)
    np.minimum.at(least, sets, hashes)
    return least[sets]


def linked(*columns: Hashes | NDArray[np.int64]) -> NDArray[np.int64]:
    """Return a cluster number for each document, given `columns` with a value for each document.

    Documents that are equal in any column are in one cluster, also through a chain of others.
    """
    count = len(columns[0])
    firsts = [np.unique(column, return_index=True, return_inverse=True) for column in columns]
    others = np.concatenate([first[inverse] for _, first, inverse in firsts])
    return components(count, np.tile(np.arange(count), len(columns)), others)


def _seeded_hashes(hashes: Hashes, seed: int) -> Hashes:
    return mix(hashes ^ mix(np.array([seed], np.uint64)))


def draw_splits(
    groups: Hashes, sizes: NDArray[np.int64], fractions: dict[Split, float], seed: int
) -> Splits:
    """Give each held-out split whole groups, in random order, until it is large enough.

    A group that would overshoot by more than it helps is skipped. Each split gets a group as long
    as one is left for training.

    Args:
        groups: The hash of each document's group.
        sizes: The size of each document.
        fractions: The fraction of the total size that each held-out split should get.
        seed: Chooses the order of the groups.
    """
    hashes, member_of = np.unique(_seeded_hashes(groups, seed), return_inverse=True)
    weights = np.bincount(member_of, sizes)
    splits = np.full(len(hashes), Split.TRAIN, np.int8)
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
    """Split each class in the same proportions. Documents with one group or text stay together.

    Args:
        labels: The class of each document.
        groups: The hash of each document's group.
        texts: The hash of each document's text.
        fractions: The fraction of each class that each held-out split should get.
        seed: Chooses the order of the groups.
    """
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
    """Return splits that stay the same when documents are added, at the price of inexact sizes.

    A hash of each group gives it a value, and the lowest values are held out. A cluster of linked
    groups takes its highest value, so a new link can move a document towards training but never out
    of it. Only a split that would have under a quarter of its fraction is filled up.

    Args:
        groups: The hash of each document's group.
        clusters: The cluster of each document, from `linked`.
        fractions: The fraction of the documents that each held-out split should get.
        seed: Is mixed into the hashes.
    """
    values = np.zeros(clusters.max() + 1)
    np.maximum.at(values, clusters, _seeded_hashes(groups, seed) / 2.0**64)
    order = values.argsort(kind="stable")
    before = np.concatenate([[0], np.bincount(clusters)[order].cumsum()])
    splits, start, bound = np.full(len(values), Split.TRAIN, np.int8), 0, 0.0
    for later, (split, fraction) in zip(
        range(len(fractions), 0, -1), fractions.items(), strict=True
    ):
        bound += fraction
        least = before.searchsorted(before[start] + fraction * len(groups) / 4)
        end = max(start, min(max(values[order].searchsorted(bound), least), len(values) - later))
        splits[order[start:end]], start = split, int(end)
    return splits[clusters]


def draw_folds(
    groups: Hashes, strata: NDArray[np.int64], count: int, seed: int
) -> NDArray[np.int64]:
    """Return a cross-validation fold for each document.

    Args:
        groups: The hash of each document's group. A group stays in one fold.
        strata: The stratum of each document. Each is spread evenly over the folds.
        count: How many folds there are.
        seed: Chooses the order of the groups.
    """
    hashes, first, member_of, sizes = np.unique(_seeded_hashes(groups, seed), True, True, True)
    folds, filled = np.empty(len(hashes), np.int64), np.zeros(count, np.int64)
    for stratum in np.unique(strata[first]):
        of_stratum = np.zeros(count, np.int64)
        members = np.flatnonzero(strata[first] == stratum)
        for member in members[(-sizes[members]).argsort(kind="stable")]:
            folds[member] = fold = np.lexsort((filled, of_stratum))[0]
            of_stratum[fold] += sizes[member]
            filled[fold] += sizes[member]
    return folds[member_of]
