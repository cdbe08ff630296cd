"""How a file counts its offsets, where its spans quote no text to tell by.

The ways of counting differ only after a character such as 𠮷, or after a CRLF. Entities nearly
always begin and end where words do, so a way that often cuts words is ruled out. If ways that give
different spans remain, the user has to choose.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, permutations
from typing import NamedTuple

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.labels.spans import CERTAIN, WAYS, Span, with_entities
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.errors import JbertError
from jbert_recipes.text.cutting import cut
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import MAX_SENTENCE_CHARACTERS

_SYMBOL = re.compile(r"\W")
_SAMPLE = 200  # documents in doubt, which decide for the whole file
_LEAST_SPANS = 2  # that two ways place differently, before one can rule out the other
_MOST_CUTS = 0.15  # the fraction of span ends that the right way may put inside words


class Placed(NamedTuple):
    document: Document
    ways: dict[str, list[Span]]  # as `placings` returns them
    is_plain: bool = False  # whether its keys are those of programs that count code points


def resolve_offsets(items: Iterable[Placed | Item]) -> Iterator[Item]:
    """Give each document its entities, counting the same way in all of one file's `items`."""
    remaining = iter(items)
    for item in remaining:
        if not _is_in_doubt(item):
            yield _finished(item, [])
            continue
        held, in_doubt = [item], [item]
        while len(in_doubt) < _SAMPLE and (later := next(remaining, None)) is not None:
            held.append(later)
            in_doubt += [later] if _is_in_doubt(later) else []
        ways = _possible_ways([item for item in in_doubt if isinstance(item, Placed)])
        yield from (_finished(item, ways) for item in chain(held, remaining))


def _is_in_doubt(item: Placed | Item) -> bool:
    return isinstance(item, Placed) and CERTAIN not in item.ways


def _possible_ways(sample: list[Placed]) -> list[str]:
    """The ways that no other clearly beats, on the spans that the two place differently."""
    spans, cuts, rival_cuts = (Counter[tuple[str, str]]() for _ in range(3))
    for document, ways, _ in sample:
        text = document.text.replace("\r\n", "\n")
        edges = _word_edges(text)
        for way, rival in permutations(WAYS, 2):
            for number, span in enumerate(ways.get(way, ())):
                other = ways[rival][number] if rival in ways else None
                if span != other:
                    spans[way, rival] += 1
                    cuts[way, rival] += _cuts(span, text, edges)
                    rival_cuts[way, rival] += _cuts(other, text, edges) if other else 2
    beaten = {
        pair[1]
        for pair, count in spans.items()
        if count >= _LEAST_SPANS
        and cuts[pair] <= _MOST_CUTS * 2 * count
        and rival_cuts[pair] > 2 * cuts[pair]
    }
    # Keys that suggest code points need only a little support from the spans.
    pair = ("code_points", "utf16")
    fits = all(
        is_plain and "code_points" in ways and "\r\n" not in document.text
        for document, ways, is_plain in sample
    )
    if fits and cuts[pair] < rival_cuts[pair] and "code_points" not in beaten:
        beaten |= {"utf16", "utf16_lf"}
    return [way for way in WAYS if way not in beaten] or list(WAYS)


def _cuts(span: Span, text: str, edges: set[int]) -> int:
    """How many of the span's two ends are inside a word. Whitespace at an end does not count."""
    held = text[span.start : span.end]
    start = span.end - len(held.lstrip())
    return (start not in edges) + (start + len(held.strip()) not in edges)


def _finished(item: Placed | Item, possible: list[str]) -> Item:
    if not isinstance(item, Placed):
        return item
    document, ways, _ = item
    if CERTAIN in ways:
        return with_entities(document, ways[CERTAIN])
    readings: dict[tuple[Span, ...], str] = {}
    for way in possible:
        if way in ways:
            readings.setdefault(tuple(ways[way]), way)
    if not readings:
        return JbertError(
            f"{document.origin}: a span lies outside the text or holds none, "
            f"when it is counted in {possible[0]} as the file's other spans are"
        )
    if len(readings) > 1:
        return _two_readings(document, readings)
    [(spans, way)] = readings.items()
    document.notes.append(f"documents whose offsets were found to be {way}")
    return with_entities(document, spans)


def _two_readings(document: Document, readings: dict[tuple[Span, ...], str]) -> JbertError:
    text = document.text.replace("\r\n", "\n")
    differing = next(spans for spans in zip(*readings, strict=True) if len(set(spans)) > 1)
    shown = [
        f"「{text[span.start : span.end][:20]}」 ({way})"
        for span, way in zip(differing, readings.values(), strict=True)
    ]
    subject = "the offsets can be counted in two ways, and a span"
    return ambiguous(document.origin, subject, shown, "choose one with --offsets")


def _word_edges(text: str) -> set[int]:
    # MeCab may join an emoji to the rare character beside it.
    edges, before = {place for match in _SYMBOL.finditer(text) for place in match.span()}, 0
    for piece in cut(text, MAX_SENTENCE_CHARACTERS, "\n。"):
        for _, spans in Handling().words(piece):
            edges |= {before + spans[0][0], before + spans[-1][1]}
        before += len(piece)
    return edges
