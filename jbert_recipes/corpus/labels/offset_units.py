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
from jbert_recipes.corpus.labels.spans import CERTAIN, OFFSET_UNITS, LabelledSpan, with_entities
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.errors import JbertError
from jbert_recipes.text.cutting import cut
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import MAX_SENTENCE_CHARACTERS

_SYMBOL = re.compile(r"\W")
_SAMPLE_DOCUMENTS = 200  # documents in doubt, which decide for the whole file
_MIN_DIFFERING_SPANS = 2  # that two ways place differently, before one can rule out the other
_MAX_CUT_FRACTION = 0.15  # the fraction of span ends that the right way may put inside words


class UnresolvedDocument(NamedTuple):
    document: Document
    spans_by_unit: dict[str, list[LabelledSpan]]  # as `placings` returns them
    has_python_keys: bool = False  # whether its keys are those of programs that count code points


def resolve_offsets(items: Iterable[UnresolvedDocument | Item]) -> Iterator[Item]:
    """Give each document its entities, counting the same way in all of one file's `items`."""
    remaining = iter(items)
    for item in remaining:
        if not _is_ambiguous(item):
            yield _resolve_item(item, [])
            continue
        buffered, sample = [item], [item]
        while len(sample) < _SAMPLE_DOCUMENTS and (later := next(remaining, None)) is not None:
            buffered.append(later)
            sample += [later] if _is_ambiguous(later) else []
        units = _plausible_units([item for item in sample if isinstance(item, UnresolvedDocument)])
        yield from (_resolve_item(item, units) for item in chain(buffered, remaining))


def _is_ambiguous(item: UnresolvedDocument | Item) -> bool:
    return isinstance(item, UnresolvedDocument) and CERTAIN not in item.spans_by_unit


def _plausible_units(sample: list[UnresolvedDocument]) -> list[str]:
    """The ways that no other clearly beats, on the spans that the two place differently."""
    differing, cuts, rival_cuts = (Counter[tuple[str, str]]() for _ in range(3))
    for document, spans_by_unit, _ in sample:
        text = document.text.replace("\r\n", "\n")
        boundaries = _word_boundaries(text)
        for unit, rival in permutations(OFFSET_UNITS, 2):
            for number, span in enumerate(spans_by_unit.get(unit, ())):
                other = spans_by_unit[rival][number] if rival in spans_by_unit else None
                if span != other:
                    differing[unit, rival] += 1
                    cuts[unit, rival] += _count_cuts(span, text, boundaries)
                    rival_cuts[unit, rival] += _count_cuts(other, text, boundaries) if other else 2
    beaten = {
        pair[1]
        for pair, count in differing.items()
        if count >= _MIN_DIFFERING_SPANS
        and cuts[pair] <= _MAX_CUT_FRACTION * 2 * count
        and rival_cuts[pair] > 2 * cuts[pair]
    }
    # Keys that suggest code points need only a little support from the spans.
    pair = ("code_points", "utf16")
    fits = all(
        has_python_keys and "code_points" in spans_by_unit and "\r\n" not in document.text
        for document, spans_by_unit, has_python_keys in sample
    )
    if fits and cuts[pair] < rival_cuts[pair] and "code_points" not in beaten:
        beaten |= {"utf16", "utf16_lf"}
    return [unit for unit in OFFSET_UNITS if unit not in beaten] or list(OFFSET_UNITS)


def _count_cuts(span: LabelledSpan, text: str, boundaries: set[int]) -> int:
    """How many of the span's two ends are inside a word. Whitespace at an end does not count."""
    span_text = text[span.start : span.end]
    start = span.end - len(span_text.lstrip())
    return (start not in boundaries) + (start + len(span_text.strip()) not in boundaries)


def _resolve_item(item: UnresolvedDocument | Item, units: list[str]) -> Item:
    if not isinstance(item, UnresolvedDocument):
        return item
    document, spans_by_unit, _ = item
    if CERTAIN in spans_by_unit:
        return with_entities(document, spans_by_unit[CERTAIN])
    readings: dict[tuple[LabelledSpan, ...], str] = {}
    for unit in units:
        if unit in spans_by_unit:
            readings.setdefault(tuple(spans_by_unit[unit]), unit)
    if not readings:
        return JbertError(
            f"{document.origin}: a span lies outside the text or holds none, "
            f"when it is counted in {units[0]} as the file's other spans are"
        )
    if len(readings) > 1:
        return _ambiguity_error(document, readings)
    [(spans, unit)] = readings.items()
    document.notes.append(f"documents whose offsets were found to be {unit}")
    return with_entities(document, spans)


def _ambiguity_error(
    document: Document, readings: dict[tuple[LabelledSpan, ...], str]
) -> JbertError:
    text = document.text.replace("\r\n", "\n")
    differing = next(spans for spans in zip(*readings, strict=True) if len(set(spans)) > 1)
    shown = [
        f"「{text[span.start : span.end][:20]}」 ({unit})"
        for span, unit in zip(differing, readings.values(), strict=True)
    ]
    subject = "the offsets can be counted in two ways, and a span"
    return ambiguous(document.origin, subject, shown, "choose one with --offsets")


def _word_boundaries(text: str) -> set[int]:
    # MeCab may join an emoji to the rare character beside it.
    boundaries, offset = (
        {position for match in _SYMBOL.finditer(text) for position in match.span()},
        0,
    )
    for piece in cut(text, MAX_SENTENCE_CHARACTERS, "\n。"):
        for _, spans in Handling().words(piece):
            boundaries |= {offset + spans[0][0], offset + spans[-1][1]}
        offset += len(piece)
    return boundaries
