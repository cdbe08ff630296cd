"""Where predictions differ from the labels, with enough of the text to see why."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from jbert_recipes.corpus.documents import texts_of
from jbert_recipes.tasks.scores import Example, Mention

Pieces = list[tuple[str, str | None]]  # pieces of text, each with the class that marks it

MAX_SHOWN = 500  # of each kind
_CONTEXT, _LONGEST = 40, 400


@dataclass(frozen=True)
class Mistake:
    """One difference between a document's labels and its prediction."""

    kind: str
    document: str  # its id
    gold: Pieces
    predicted: Pieces
    text: str | None = None  # the document's start, if the pieces quote none of it
    text_pair: str | None = None  # the start of a pair's second text

    @classmethod
    def of_classes(cls, document: Example, gold: set[Mention], predicted: set[Mention]) -> Self:
        """Describe a `document` whose `gold` and `predicted` classes differ."""
        sides: list[Pieces] = [
            [("", label) for _, _, label in sorted(side)] for side in (gold, predicted)
        ]
        texts = texts_of(document).values()
        starts = (text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in texts)
        return cls("Wrong class", document["id"], sides[0], sides[1], *starts)


@dataclass
class Mistakes:
    """Counts mistakes of each kind, and keeps the first ones to show."""

    counts: Counter[str] = field(default_factory=Counter)
    shown: dict[str, list[Mistake]] = field(default_factory=dict)

    def add(self, mistakes: Iterable[Mistake]) -> None:
        """Count these `mistakes`."""
        for mistake in mistakes:
            self.counts[mistake.kind] += 1
            if self.counts[mistake.kind] <= MAX_SHOWN:
                self.shown.setdefault(mistake.kind, []).append(mistake)


def span_mistakes(
    document: Example, gold: set[Mention], predicted: set[Mention]
) -> Iterator[Mistake]:
    """Yield where a `document`'s `gold` and `predicted` spans differ. Overlaps count once."""
    for spans in _overlapping_runs(gold ^ predicted):
        missed, extra = ([span for span in spans if span in side] for side in (gold, predicted))
        if not (missed and extra):
            kind = "Missed" if missed else "Not an entity"
        else:
            is_same = [span[:2] for span in missed] == [span[:2] for span in extra]
            kind = "Wrong class" if is_same else "Wrong boundaries"
        yield marked_mistake(kind, document, missed, extra)


def marked_mistake(
    kind: str, document: Example, gold: list[Mention], predicted: list[Mention]
) -> Mistake:
    """Return a mistake of this `kind`, with `gold` and `predicted` marked in their `document`."""
    starts, ends, _ = zip(*gold, *predicted, strict=True)
    around = (max(0, min(starts) - _CONTEXT), max(ends) + _CONTEXT)
    sides = [_pieces(document["text"], *around, side) for side in (gold, predicted)]
    return Mistake(kind, document["id"], sides[0], sides[1])


def _overlapping_runs(spans: set[Mention]) -> list[list[Mention]]:
    runs: list[list[Mention]] = []
    reach = 0
    for span in sorted(spans):
        if span[0] >= reach:
            runs.append([])
        runs[-1].append(span)
        reach = max(reach, span[1])
    return runs


def _pieces(text: str, start: int, end: int, spans: list[Mention]) -> Pieces:
    """A span that overlaps an earlier one is quoted whole, after a slash."""
    pieces: Pieces = []
    for first, after, label in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        between = text[start:first] if first >= start else " / "
        pieces += [(between, None), (text[first : min(after, first + _LONGEST)], label)]
        start = max(start, after)
    return [*pieces, (text[start:end][: _LONGEST + _CONTEXT], None)]
