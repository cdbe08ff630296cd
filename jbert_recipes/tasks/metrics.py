"""The scores as `evaluate.Metric` classes. They download nothing, and write no predictions to disk.

>>> from jbert_recipes.tasks.metrics import Accuracy
>>> Accuracy().compute(predictions=["a", "b"], references=["a", "a"])["accuracy"]
0.5
"""

import warnings
from collections.abc import Sequence
from typing import Any, override

import evaluate
from datasets import Features, List, Value

from jbert_recipes.corpus.documents import SCHEMA
from jbert_recipes.corpus.labels.attributes import full_label
from jbert_recipes.storage.cache import cache_root
from jbert_recipes.tasks.multi_label_scores import MultiLabelScores
from jbert_recipes.tasks.scores import ClassScores, Scores, SpanScores


class _InMemoryMetric(evaluate.Metric):  # type: ignore[misc]
    def __init__(self, *features: Any, **options: Any) -> None:
        self._features = [Features(predictions=kind, references=kind) for kind in features]
        defaults = {"cache_dir": str(cache_root() / "metrics")}
        super().__init__(keep_in_memory="num_process" not in options, **defaults | options)

    def _info(self) -> Any:
        return evaluate.MetricInfo(self.__doc__, citation="", features=self._features)


class DocumentMetric(_InMemoryMetric):
    """Scores one prediction for each document.

    `compute` also takes `details=True`, which adds 95% intervals and each class's scores, and
    `groups`, a name for each document. The intervals then resample whole groups.

    Args:
        scores: The class that does the counting.
        options: Arguments of `evaluate.Metric`.
    """

    def __init__(self, scores: type[Scores], **options: Any) -> None:
        self._scores = scores
        feature = Features.from_arrow_schema(SCHEMA)[scores.COLUMN]
        class_ids = [Value("int64")] if feature == Value("string") else []
        super().__init__(feature, *class_ids, **options)

    @override
    def add_batch(self, *, predictions: Any = None, references: Any = None, **others: Any) -> None:
        """Add the predictions and references of some documents."""
        predictions, references = (list(map(_scored, rows)) for rows in (predictions, references))
        super().add_batch(predictions=predictions, references=references, **others)

    @override
    def add(self, *, prediction: Any = None, reference: Any = None, **others: Any) -> None:
        """Add the prediction and the reference of one document."""
        self.add_batch(predictions=[prediction], references=[reference], **others)

    def _compute(
        self,
        predictions: list[Any],
        references: list[Any],
        groups: Sequence[str | None] | None = None,
        details: bool = False,
    ) -> dict[str, Any]:
        scores, column = self._scores(), self._scores.COLUMN
        names = [None] * len(references) if groups is None else groups
        for reference, prediction, group in zip(references, predictions, names, strict=True):
            scores.add({column: reference, "group": group}, {column: prediction})
        return scores.overall() | (scores.details() if details else {})


def _scored(labels: Any) -> Any:
    """Leave out a predicted entity's `text` and `score`, which `evaluate` would refuse."""
    if isinstance(labels, list) and labels and isinstance(labels[0], dict):
        return [{"start": e["start"], "end": e["end"], "label": full_label(e)} for e in labels]
    return labels


class Accuracy(DocumentMetric):
    """`accuracy` and `macro_f1`. A document's prediction or reference is a class's name or id."""

    def __init__(self, **options: Any) -> None:
        super().__init__(ClassScores, **options)


class MultiLabelF1(DocumentMetric):
    """`micro_f1`, `macro_f1` and `exact_match`. A prediction or reference is a list of labels."""

    def __init__(self, **options: Any) -> None:
        super().__init__(MultiLabelScores, **options)


class SpanF1(DocumentMetric):
    """Micro `f1`, `precision` and `recall` of exact character spans.

    A document's prediction or reference is a list of entities with `start`, `end` and `label`.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(SpanScores, **options)


class SeqevalStrict(_InMemoryMetric):
    """Micro `f1`, `precision` and `recall` from seqeval's strict mode, which papers report.

    A sentence's prediction or reference is a list of IOB2 tags.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(List(Value("string")), **options)

    @override
    def _compute(self, predictions: list[list[str]], references: list[list[str]]) -> dict[str, Any]:
        from seqeval.metrics.v1 import precision_recall_fscore_support
        from seqeval.scheme import IOB2

        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its NumPy
            precision, recall, f1, _ = precision_recall_fscore_support(
                references, predictions, average="micro", zero_division=0, scheme=IOB2
            )
        return {"f1": float(f1), "precision": float(precision), "recall": float(recall)}
