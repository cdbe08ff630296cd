"""Whether a file's offsets are code points or UTF-16 units, where it quotes no text to tell by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.formats.parts import Item
from jbert_recipes.corpus.labels.spans import Span, with_entities
from jbert_recipes.errors import JbertError
from jbert_recipes.text.cutting import cut
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import MAX_SENTENCE_CHARACTERS


class Placed(NamedTuple):
    document: Document
    ways: dict[str, list[Span]]

    @property
    def is_open(self) -> bool:
        return len({tuple(spans) for spans in self.ways.values()}) > 1


def settled(items: Iterable[Placed | Item]) -> Iterator[Item]:
    """The two differ only after a character such as 𠮷. The whole file is then read one way:
    that in which more spans begin and end with words."""
    remaining = iter(items)
    for item in remaining:
        if isinstance(item, Placed) and item.is_open:
            yield from _by_vote([item, *remaining])
        else:
            yield _finished(item, None)


def _by_vote(items: list[Placed | Item]) -> Iterator[Item]:
    votes = Counter[str]()
    for item in items:
        if isinstance(item, Placed) and item.is_open:
            edges = _word_edges(item.document.text.replace("\r\n", "\n"))
            for way, spans in item.ways.items():
                votes[way] += sum((span.start in edges) + (span.end in edges) for span in spans)
    (way, most), (_, fewer) = votes.most_common()
    return (_finished(item, way if most > fewer else None) for item in items)


def _finished(item: Placed | Item, way: str | None) -> Item:
    if not isinstance(item, Placed):
        return item
    document, ways = item
    if not item.is_open:
        return with_entities(document, next(iter(ways.values())))
    if way is None:
        return JbertError(
            f"{document.origin}: the text has a character that browsers count as two, so the spans "
            "can be read two ways; give --offsets utf16 (as doccano counts) or code_points"
        )
    document.notes.append(f"documents whose offsets were found to be {way}")
    return with_entities(document, ways[way])


def _word_edges(text: str) -> set[int]:
    edges, before = set(), 0
    for piece in cut(text, MAX_SENTENCE_CHARACTERS, "\n。"):
        for _, spans in Handling().words(piece):
            edges |= {before + spans[0][0], before + spans[-1][1]}
        before += len(piece)
    return edges
