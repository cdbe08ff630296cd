"""Scores of answers against labels: exact character spans, or a class for each document."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from jbert_recipes.tasks.base import Prediction

Floats = NDArray[np.float64]

RIGHT, PREDICTED, GOLD = range(3)
_RESAMPLES, _DRAWS_AT_ONCE = 1000, 4_000_000


def items_of(answer: Prediction, task: str) -> set[tuple[int, int, str]]:
    """What is claimed of a document, as spans. Its class is a span of no length."""
    if task == "ner":
        return {(own["start"], own["end"], own["label"]) for own in answer["entities"]}
    return set() if answer["label"] is None else {(0, 0, answer["label"])}


class Scores:
    """Counts for each group and class, from which every figure follows."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._counts = Counter[tuple[int, str, int]]()
        self._groups: dict[Hashable, int] = {}
        self._confusion = Counter[tuple[str, str]]()

    @classmethod
    def of(cls, task: str, gold: Sequence[Prediction], predicted: Iterable[Prediction]) -> Scores:
        scores = cls(task)
        for pair in zip(gold, predicted, strict=True):
            scores.add(*pair)
        return scores

    def add(self, gold: Prediction, predicted: Prediction) -> None:
        key = gold.get("group")
        group = self._groups.setdefault(
            len(self._groups) if key is None else key, len(self._groups)
        )
        true, claimed = items_of(gold, self._task), items_of(predicted, self._task)
        for kind, items in enumerate((true & claimed, claimed, true)):
            self._counts.update((group, label, kind) for _, _, label in items)
        if self._task == "classify" and true and claimed:
            self._confusion[gold["label"], predicted["label"]] += 1

    @property
    def groups(self) -> int:
        return len(self._groups)

    def overall(self) -> dict[str, float]:
        return {name: float(own) for name, own in self._figures(self._totals()[1]).items()}

    def resampled(self) -> dict[str, Floats]:
        """The figures of resamplings of whole groups. The same groups get the same draws."""
        classes, counts = self._table()
        rng, groups = np.random.default_rng(0), counts.shape[0]
        step, totals = max(1, _DRAWS_AT_ONCE // groups), []
        for start in range(0, _RESAMPLES, step):
            draws = rng.integers(groups, size=(min(step, _RESAMPLES - start), groups))
            draws += groups * np.arange(len(draws))[:, None]
            weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            totals.append((weights @ counts).reshape(len(draws), len(classes), 3))
        return self._figures(np.concatenate(totals))

    def intervals(self) -> dict[str, list[float]]:
        """95% percentile intervals."""
        figures = self.resampled()
        return {name: np.quantile(own, [0.025, 0.975]).tolist() for name, own in figures.items()}

    def details(self) -> dict[str, Any]:
        """The intervals, each class's scores, and for classification the confusion matrix."""
        classes, totals = self._totals()
        per_class = {
            name: {key: float(value) for key, value in _prf(own).items()}
            | {"support": int(own[GOLD]), "predicted": int(own[PREDICTED])}
            for name, own in zip(classes, totals, strict=True)
        }
        details = {
            "intervals": self.intervals(),
            "groups": self.groups,
            "per_class": per_class,
        }
        if self._task == "classify":
            matrix = [[self._confusion[true, claimed] for claimed in classes] for true in classes]
            details["confusion"] = {"classes": classes, "matrix": matrix}
        return details

    def _table(self) -> tuple[list[str], Any]:
        classes = sorted({label for _, label, _ in self._counts})
        numbers = {name: number for number, name in enumerate(classes)}
        rows = [group for group, _, _ in self._counts]
        columns = [3 * numbers[label] + kind for _, label, kind in self._counts]
        shape = (len(self._groups), 3 * len(classes))
        return classes, sparse.csr_array(
            (list(self._counts.values()), (rows, columns)), shape, float
        )

    def _totals(self) -> tuple[list[str], Floats]:
        classes, counts = self._table()
        return classes, counts.sum(0).reshape(-1, 3)

    def _figures(self, counts: Floats) -> dict[str, Floats]:
        """From counts that are (…, class, kind)."""
        micro = _prf(counts.sum(-2))
        if self._task == "ner":
            return micro
        present = np.maximum(1, counts.any(-1).sum(-1))
        return {"accuracy": micro["recall"], "macro_f1": _prf(counts)["f1"].sum(-1) / present}


def over_seeds(each: Sequence[dict[str, float]]) -> dict[str, dict[str, float]]:
    """Each figure's mean, and with two seeds or more its standard deviation."""
    found = {"mean": {name: fmean(own[name] for own in each) for name in each[0]}}
    if each[1:]:
        found["deviation"] = {name: stdev(own[name] for own in each) for name in each[0]}
    return found


def _prf(counts: Floats) -> dict[str, Floats]:
    right, predicted, gold = np.moveaxis(counts, -1, 0)
    return {
        "f1": 2 * right / np.maximum(1, predicted + gold),
        "precision": right / np.maximum(1, predicted),
        "recall": right / np.maximum(1, gold),
    }
