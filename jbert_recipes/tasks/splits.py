"""Training, validation and test splits of labelled documents: given, drawn, or by folds."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.corpus.files.filenames import SPLIT_NAMES
from jbert_recipes.corpus.splits.grouped import (
    Split,
    Splits,
    draw_folds,
    draw_stable_splits,
    draw_stratified_splits,
    least_hashes,
    linked,
)
from jbert_recipes.corpus.splits.minhash import separable
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.hashing import hash_text

_LARGEST_CLUSTER = 0.5


class Splitter:
    """Nothing here depends on the model, so every model gets the same splits."""

    def __init__(
        self, documents: pa.Table, used: NDArray[np.bool_], alike: Ints, keys: FineTuningRecipe
    ) -> None:
        self._keys, self._used = keys, used
        texts = [hash_text(text.as_py().strip()) for text in documents["text"]]
        self._texts = np.array(texts, np.uint64)[used]
        groups = zip(documents["group"].to_pylist(), texts, strict=True)
        self._groups = np.array([t if g is None else hash_text(g) for g, t in groups], np.uint64)[
            used
        ]
        labels = documents["label"].filter(used).to_pylist() if keys.task == "classify" else None
        self._strata = np.unique(labels or [0] * len(self._texts), return_inverse=True)[1]
        self._given = _given(documents["split"].filter(used).to_pylist())
        self._alike = alike[used]
        self.is_given = self._given is not None and not keys.folds
        self._clusters = self._cluster()

    def splits(self) -> list[Splits]:
        """One for each fold, or just one."""
        keys, count = self._keys, len(self._texts)
        if keys.folds:
            if self._given is not None:
                say("The folds are drawn from all of the given splits.")
            if self._clusters.max() + 1 < max(3, keys.folds):
                raise JbertError(f"too few documents or groups for {keys.folds} folds")
            names = least_hashes(self._clusters, self._texts)
            folds = draw_folds(names, self._strata, keys.folds, keys.split.seed)
            given = [np.where(folds == n, Split.TEST, Split.TRAIN) for n in range(keys.folds)]
        else:
            given = [np.full(count, Split.TRAIN) if self._given is None else self._given]
        every = np.full((len(given), len(self._used)), Split.DROPPED, np.int8)
        every[:, self._used] = [self._completed(own) for own in given]
        return list(every)

    def straddling(self, splits: Splits) -> dict[str, int]:
        """Test documents that have a group or a near copy in training, as given splits may."""
        train, test = (splits[self._used] == split for split in (Split.TRAIN, Split.TEST))
        copies = np.isin(self._alike[test], self._alike[train])
        groups = np.isin(self._groups[test], self._groups[train]) & ~copies
        return {"a near copy": int(copies.sum()), "a group": int(groups.sum())}

    def _cluster(self) -> Ints:
        """Documents that have to stay together."""
        what = "a class" if self._keys.task == "classify" else "the data"
        clusters = linked(self._groups, separable(self._alike, self._texts, self._strata, what))
        alone = linked(self._groups)
        largest = int(np.bincount(clusters).max())
        if (
            largest > max(_LARGEST_CLUSTER * len(clusters), 2 * int(np.bincount(alone).max()))
            and (self._groups != self._texts).any()
        ):
            # A stock phrase in every patient's record would otherwise make them all one.
            say("Repeated texts link most groups, so the groups alone decide the splits.")
            return alone
        return clusters

    def _completed(self, splits: Ints) -> Ints:
        """With whichever held-out split is missing drawn from the training documents."""
        keys, splits = self._keys.split, splits.copy()
        wanted = {Split.TEST: keys.test, Split.VALIDATION: keys.validation}
        shares = {split: share for split, share in wanted.items() if split not in splits}
        if shares and (free := splits == Split.TRAIN).any():
            clusters, strata = linked(self._clusters[free]), self._strata[free]
            if keys.method == "exact":
                names = least_hashes(clusters, self._texts[free])
                drawn = draw_stratified_splits(strata, names, names, shares, keys.seed)
            else:
                drawn = self._stable(clusters, free, shares)
            splits[free] = drawn
        if len(np.unique(splits)) < 3:
            raise JbertError(
                "too few documents to split: it takes three, or for classification three of a "
                "class, that differ in both text and group"
            )
        return splits

    def _stable(
        self, clusters: Ints, free: NDArray[np.bool_], shares: dict[Split, float]
    ) -> Splits:
        """A class whose every document is drawn for holding out is trained on instead."""
        strata, groups, seed = self._strata[free], self._groups[free], self._keys.split.seed
        kept = np.zeros(len(clusters), bool)
        while True:
            drawn = np.full(len(clusters), Split.TRAIN, np.int8)
            if not kept.all():
                drawn[~kept] = draw_stable_splits(
                    groups[~kept], linked(clusters[~kept]), shares, seed
                )
            if not len(lost := np.setdiff1d(strata, strata[drawn == Split.TRAIN])):
                return drawn
            for stratum in lost:
                own = np.flatnonzero(strata == stratum)
                kept |= clusters == clusters[own[groups[own].argmax()]]


def _given(names: list[str]) -> Ints | None:
    if len(distinct := set(names)) < 2:
        return None
    if unknown := sorted(distinct - set(SPLIT_NAMES)):
        raise JbertError(f"the split {unknown[0]} is none of train, validation and test")
    if "train" not in {SPLIT_NAMES[name] for name in distinct}:
        raise JbertError(
            f"the given splits are {' and '.join(sorted(distinct))}, with no training data; "
            "add a train split, or join them in one file for splits to be drawn"
        )
    return np.array([Split[SPLIT_NAMES[name].upper()] for name in names], np.int64)
