"""Where answers differ from the labels, with enough of the text to see why."""

from collections import Counter
from dataclasses import dataclass, field

from jbert_recipes.tasks.base import Prediction
from jbert_recipes.tasks.scores import items_of

Item = tuple[int, int, str]
Pieces = list[tuple[str, str | None]]  # text, and the class that marks it

MOST_SHOWN = 500  # of each kind
_CONTEXT, _LONGEST = 40, 400


@dataclass(frozen=True)
class Mistake:
    document: str
    gold: Pieces
    predicted: Pieces


@dataclass
class Mistakes:
    task: str
    counts: Counter[str] = field(default_factory=Counter)
    shown: dict[str, list[Mistake]] = field(default_factory=dict)

    def add(self, gold: Prediction, predicted: Prediction) -> None:
        true, claimed = items_of(gold, self.task), items_of(predicted, self.task)
        text = gold["text"]
        if self.task == "classify" and true != claimed:
            start: Pieces = [(text[:_LONGEST] + "…" * (len(text) > _LONGEST), gold["label"])]
            self._keep("Wrong class", Mistake(gold["id"], start, [("", predicted["label"])]))
        for knot in _knots(true ^ claimed) if self.task == "ner" else ():
            missed, extra = ([item for item in knot if item in side] for side in (true, claimed))
            if not (missed and extra):
                kind = "Missed" if missed else "Not an entity"
            else:
                is_same = [item[:2] for item in missed] == [item[:2] for item in extra]
                kind = "Wrong class" if is_same else "Wrong boundaries"
            start_at, end_at = max(0, knot[0][0] - _CONTEXT), max(i[1] for i in knot) + _CONTEXT
            sides = (_pieces(text, start_at, end_at, own) for own in (missed, extra))
            self._keep(kind, Mistake(gold["id"], *sides))

    def _keep(self, kind: str, mistake: Mistake) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= MOST_SHOWN:
            self.shown.setdefault(kind, []).append(mistake)


def _knots(items: set[Item]) -> list[list[Item]]:
    """Spans that overlap one another are one mistake."""
    knots: list[list[Item]] = []
    reach = 0
    for item in sorted(items):
        if item[0] >= reach:
            knots.append([])
        knots[-1].append(item)
        reach = max(reach, item[1])
    return knots


def _pieces(text: str, start: int, end: int, items: list[Item]) -> Pieces:
    pieces: Pieces = []
    for first, after, label in items:
        pieces += [(text[start:first], None), (text[max(start, first) : after][:_LONGEST], label)]
        start = max(start, after)
    return [*pieces, (text[start:end][: _LONGEST + _CONTEXT], None)]
