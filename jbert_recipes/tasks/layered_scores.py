"""Scores of entities that may be nested, and may have attributes."""

from collections.abc import Iterator
from typing import Any, override

from jbert_recipes.corpus.labels.attributes import attribute_label, split_label
from jbert_recipes.tasks.label_checks import nested
from jbert_recipes.tasks.scores import Example, Figures, Mention, Prediction, Scores, SpanScores


def attributes_by_mention(row: Example | Prediction) -> dict[Mention, dict[str, str]]:
    """Return the attributes of each entity in `row`."""
    split = ((entity, *split_label(entity)) for entity in row["entities"])
    return {(entity["start"], entity["end"], name): values for entity, name, values in split}


class _Mentions(Scores):
    """Counts mentions that are given as they are."""

    @staticmethod
    @override
    def mentions(row: Example | Prediction) -> set[Any]:
        return set(row["mentions"])


class LayeredScores(SpanScores):
    """The scores of spans and classes, and further scores where the labels call for them.

    `inner_recall` is the recall of the entities that begin inside another. `attribute_f1` counts
    an attribute as right if its entity and its value are. `attribute_accuracy` is over the
    attributes of only those entities that were found.
    """

    NESTS = True

    def __init__(self) -> None:
        super().__init__()
        self._inner, self._values, self._of_found = _Mentions(), _Mentions(), _Mentions()
        self._has_inner = self._has_attributes = False

    @staticmethod
    @override
    def mentions(row: Example | Prediction) -> set[Mention]:
        return set(attributes_by_mention(row))

    @override
    def add(self, gold: Example, predicted: Prediction) -> None:
        super().add(gold, predicted)
        true, found = attributes_by_mention(gold), attributes_by_mention(predicted)
        inner, both = nested(true), true.keys() & found.keys()
        self._has_inner |= bool(inner)
        self._has_attributes |= any(true.values())
        # The first two parts of a mention only tell it from others; the last is its class.
        values = [
            [(span, None, attribute_label(*pair)) for span in side for pair in side[span].items()]
            for side in (true, found)
        ]
        asked = [(span, name) for span in both for name in true[span] | found[span]]
        answers = [[(key, side[key[0]].get(key[1]), "") for key in asked] for side in (true, found)]
        for scores, (wanted, given) in (
            (self._inner, (inner, inner & both)),
            (self._values, values),
            (self._of_found, answers),
        ):
            scores.add({"group": gold.get("group"), "mentions": wanted}, {"mentions": given})

    @override
    def overall(self) -> dict[str, float]:
        return super().overall() | {name: part.overall()[key] for name, part, key in self._parts()}

    @override
    def resampled(self) -> Figures:
        further = {name: part.resampled()[key] for name, part, key in self._parts()}
        return super().resampled() | further

    @override
    def details(self) -> dict[str, Any]:
        further = {"per_attribute": self._values.per_class()} if self._has_attributes else {}
        return super().details() | further

    def _parts(self) -> Iterator[tuple[str, Scores, str]]:
        if self._has_inner:
            yield "inner_recall", self._inner, "recall"
        if self._has_attributes:
            yield "attribute_f1", self._values, "f1"
            yield "attribute_accuracy", self._of_found, "recall"
