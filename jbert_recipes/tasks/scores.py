"""Scores of predictions against labels, with bootstrap intervals."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean, stdev
from typing import Any, ClassVar, Self, override

import numpy as np
from numpy.typing import NDArray

Example = dict[str, Any]  # a labelled document: its `text`, and its `label` or `entities`
Prediction = dict[str, Any]  # what a model gives for a document, under the same keys
Mention = tuple[int, int, str]  # start, end and class. A document's class has no length.
Figures = dict[str, NDArray[np.float64]]

RIGHT, PREDICTED, GOLD = range(3)
_RESAMPLES, _DRAWS_AT_ONCE = 1000, 4_000_000


class Scores(ABC):
    """Counts right, predicted and labelled mentions for each group and class.

    Every score follows from those counts. A subclass says what a mention is.
    """

    COLUMN: ClassVar[str]  # the key of a document's labels
    NESTS: ClassVar[bool] = False  # whether a model can give mentions that overlap

    def __init__(self) -> None:
        self._counts = Counter[tuple[int, str, int]]()
        self._groups: dict[Hashable, int] = {}

    @classmethod
    def of(cls, gold: Sequence[Example], predicted: Iterable[Prediction]) -> Self:
        """Count each of the `predicted` rows against the `gold` row in the same place."""
        scores = cls()
        for pair in zip(gold, predicted, strict=True):
            scores.add(*pair)
        return scores

    @staticmethod
    @abstractmethod
    def mentions(row: Example | Prediction) -> set[Mention]:
        """Return what `row` says about its document."""

    def add(self, gold: Example, predicted: Prediction) -> None:
        """Count one document's `predicted` mentions against its `gold` ones."""
        name = gold.get("group")
        group = self._groups.setdefault(
            len(self._groups) if name is None else name, len(self._groups)
        )
        true, found = self.mentions(gold), self.mentions(predicted)
        for kind, mentions in enumerate((true & found, found, true)):
            self._counts.update((group, label, kind) for _, _, label in mentions)

    @property
    def groups(self) -> int:
        """The number of groups. A document without a group counts as one."""
        return len(self._groups)

    def overall(self) -> dict[str, float]:
        """Return the scores over all classes. The main one comes first."""
        return {name: float(value) for name, value in self._figures(self._totals()[1]).items()}

    def resampled(self) -> Figures:
        """Return the scores of bootstrap samples of whole groups.

        The same groups get the same samples, so two systems' results can be paired.
        """
        classes, rows, columns, counts = self._table()
        rng, groups = np.random.default_rng(0), self.groups
        step, totals = max(1, _DRAWS_AT_ONCE // groups), []
        for start in range(0, _RESAMPLES, step):
            draws = rng.integers(groups, size=(min(step, _RESAMPLES - start), groups))
            draws += groups * np.arange(len(draws))[:, None]
            weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            totals += [np.bincount(columns, w[rows] * counts, 3 * len(classes)) for w in weights]
        return self._figures(np.array(totals, float).reshape(_RESAMPLES, len(classes), 3))

    def details(self) -> dict[str, Any]:
        """Return the 95% percentile intervals, the number of groups, and each class's scores."""
        intervals = {
            name: np.quantile(values, [0.025, 0.975]).tolist()
            for name, values in self.resampled().items()
        }
        return {"intervals": intervals, "groups": self.groups, "per_class": self.per_class()}

    def per_class(self) -> dict[str, dict[str, float]]:
        """Return each class's scores, and its numbers of labelled and of predicted mentions."""
        return {
            name: {key: float(value) for key, value in _precision_recall_f1(counts).items()}
            | {"support": int(counts[GOLD]), "predicted": int(counts[PREDICTED])}
            for name, counts in zip(*self._totals(), strict=True)
        }

    def _table(self) -> tuple[list[str], Any, Any, Any]:
        """Return the classes, and the group, the column and the value of each count."""
        classes = sorted({label for _, label, _ in self._counts})
        numbers = {name: number for number, name in enumerate(classes)}
        rows = [group for group, _, _ in self._counts]
        columns = [3 * numbers[label] + kind for _, label, kind in self._counts]
        counts = np.array(list(self._counts.values()), float)
        return classes, np.array(rows, int), np.array(columns, int), counts

    def _totals(self) -> tuple[list[str], NDArray[np.float64]]:
        classes, _, columns, counts = self._table()
        return classes, np.bincount(columns, counts, 3 * len(classes)).astype(float).reshape(-1, 3)

    def _figures(self, counts: NDArray[np.float64]) -> Figures:
        """Return micro-averaged scores, from counts of the shape (…, class, kind)."""
        return _precision_recall_f1(counts.sum(-2))


class SpanScores(Scores):
    """Micro F1, precision and recall of entities whose characters and class are exactly right."""

    COLUMN = "entities"

    @staticmethod
    @override
    def mentions(row: Example | Prediction) -> set[Mention]:
        return {(entity["start"], entity["end"], entity["label"]) for entity in row["entities"]}


class ClassScores(Scores):
    """Accuracy, macro F1 and the confusion matrix, for one class in each document."""

    COLUMN = "label"

    def __init__(self) -> None:
        super().__init__()
        self._confusion = Counter[tuple[str, str]]()

    @staticmethod
    @override
    def mentions(row: Example | Prediction) -> set[Mention]:
        return set() if row["label"] is None else {(0, 0, row["label"])}

    @override
    def add(self, gold: Example, predicted: Prediction) -> None:
        super().add(gold, predicted)
        self._confusion[gold["label"], predicted["label"]] += 1

    @override
    def details(self) -> dict[str, Any]:
        details = super().details()
        classes = list(details["per_class"])
        matrix = [[self._confusion[true, found] for found in classes] for true in classes]
        return details | {"confusion": {"classes": classes, "matrix": matrix}}

    @override
    def _figures(self, counts: NDArray[np.float64]) -> Figures:
        present = np.maximum(1, counts.any(-1).sum(-1))
        return {
            "accuracy": super()._figures(counts)["recall"],
            "macro_f1": _precision_recall_f1(counts)["f1"].sum(-1) / present,
        }


def over_seeds(runs: Sequence[dict[str, float]]) -> dict[str, dict[str, float]]:
    """Return each score's mean over the `runs`, and with two or more its standard deviation."""
    found = {"mean": {name: fmean(run[name] for run in runs) for name in runs[0]}}
    if len(runs) > 1:
        found["deviation"] = {name: stdev(run[name] for run in runs) for name in runs[0]}
    return found


def _precision_recall_f1(counts: NDArray[np.float64]) -> Figures:
    right, predicted, gold = np.moveaxis(counts, -1, 0)
    return {
        "f1": 2 * right / np.maximum(1, predicted + gold),
        "precision": right / np.maximum(1, predicted),
        "recall": right / np.maximum(1, gold),
    }
