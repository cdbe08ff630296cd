"""Deciding which spans of a document are hidden, and replacing them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from jbert_recipes.inference.folded_text import StringFinder
from jbert_recipes.inference.patterns import Patterns
from jbert_recipes.tasks.scores import Prediction

# A particle or a mark says nothing by itself, and would be hidden all through its document.
_HARMLESS = re.compile(r"\W*+[ぁ-ん]?\W*+")
_PATTERN, _ENTITY, _DOUBTFUL = 2, 1, 0


class Find(NamedTuple):
    """A span to hide. Where several overlap, the highest `rank` and then the longest names them."""

    start: int
    end: int
    rank: int
    entity: dict[str, Any]  # its `label`, its `score`, and any other fields


def finds_in(
    text: str, prediction: Prediction, threshold: float | None, patterns: Patterns | None = None
) -> list[Find]:
    """Return the spans that the model and the patterns find in a text. They may overlap.

    Args:
        text: The text.
        prediction: The result of the task's `predict_with_tokens`.
        threshold: A token is hidden if it is this likely to be in an entity. With None, only the
            predicted entities are.
        patterns: The patterns, if any.
    """
    finds = [
        Find(start, end, _PATTERN, {"label": label, "score": 1.0})
        for start, end, label in (patterns.find(text) if patterns else ())
    ]
    finds += [Find(each["start"], each["end"], _ENTITY, each) for each in prediction["entities"]]
    if threshold is not None:
        finds += [
            Find(run["start"], run["end"], _DOUBTFUL, run)
            for run in prediction["tokens"].runs(threshold)
            if not _HARMLESS.fullmatch(text, run["start"], run["end"])
        ]
    return finds


class Hider:
    """Hides the `finds` in each of the `texts` of one document, and their strings in all of those.

    Attributes:
        strings: Finds the hidden strings in any other text.
    """

    def __init__(self, texts: Sequence[str], finds: Sequence[list[Find]]) -> None:
        self._parts = list(zip(texts, finds, strict=True))
        self.strings = StringFinder(self.hidden())

    def hidden(self) -> Iterator[tuple[str, Find]]:
        """Yield each string that was found, with its find."""
        return ((text[f.start : f.end], f) for text, finds in self._parts for f in finds)

    def spans(self) -> list[list[dict[str, Any]]]:
        """Return what is hidden in each text, as entities that are in order and do not overlap."""
        return [merged(chain(finds, copies(self.strings, text))) for text, finds in self._parts]


def copies(strings: StringFinder[Find], text: str) -> Iterator[Find]:
    """Yield a find for each place where `text` has one of the `strings`."""
    return (find._replace(start=start, end=end) for start, end, find in strings.find(text))


def merged(finds: Iterable[Find]) -> list[dict[str, Any]]:
    """Join those of `finds` that overlap, and return them in order as entities."""
    groups, end = list[list[Find]](), 0
    for find in sorted(finds, key=lambda find: find.start):
        if find.start >= end:
            groups.append([])
        groups[-1].append(find)
        end = max(end, find.end)
    entities = []
    for group in groups:
        # A pattern gives way to a longer entity, as a listed surname does to a hospital's name.
        best = max(group, key=lambda f: (f.rank > _DOUBTFUL, f.end - f.start, f.rank))
        edges = {"start": group[0].start, "end": max(find.end for find in group)}
        entities.append(edges | best.entity | edges)
    return entities


def replaced(text: str, spans: Iterable[dict[str, Any]]) -> str:
    """Return `text` with each of the `spans`, which are in order, replaced by its [class]."""
    pieces, place = [], 0
    for span in spans:
        pieces += [text[place : span["start"]], f"[{span['label']}]"]
        place = span["end"]
    return "".join([*pieces, text[place:]])
