"""Scores for documents that have any number of labels."""

from typing import override

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.tasks.scores import ClassScores, Example, Figures, Mention, Prediction, Scores


class MultiLabelScores(Scores):
    """Micro F1, macro F1, and the fraction of the documents whose labels are exactly right."""

    COLUMN = "labels"

    def __init__(self) -> None:
        super().__init__()
        self._exact = ClassScores()  # it has the same groups, and so gets the same samples

    @staticmethod
    @override
    def mentions(row: Example | Prediction) -> set[Mention]:
        return {(0, 0, label) for label in row["labels"] or ()}

    @override
    def add(self, gold: Example, predicted: Prediction) -> None:
        super().add(gold, predicted)
        answer = "right" if self.mentions(gold) == self.mentions(predicted) else "wrong"
        self._exact.add({"label": "right", "group": gold.get("group")}, {"label": answer})

    @override
    def overall(self) -> dict[str, float]:
        return super().overall() | {"exact_match": self._exact.overall()["accuracy"]}

    @override
    def resampled(self) -> Figures:
        return super().resampled() | {"exact_match": self._exact.resampled()["accuracy"]}

    @override
    def _figures(self, counts: NDArray[np.float64]) -> Figures:
        macro_f1 = self._exact._figures(counts)["macro_f1"]
        return {"micro_f1": super()._figures(counts)["f1"], "macro_f1": macro_f1}
