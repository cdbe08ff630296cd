"""Detecting the unit of a file's offsets, when its spans do not quote their text.

The units differ only after a character such as 𠮷, or after a CRLF. Entities nearly always begin
and end at word boundaries, so a unit that often cuts words is ruled out. If the remaining units
give different spans, the user has to choose.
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
from jbert_recipes.text.cutting import cut_at_marks
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import MAX_SENTENCE_CHARACTERS

_SYMBOL = re.compile(r"\W")
_SAMPLE_DOCUMENTS = 200  # this many ambiguous documents decide for the whole file
_MIN_DIFFERING_SPANS = 2  # needed before one unit can rule out another
_MAX_CUT_FRACTION = 0.15  # the fraction of span ends that the right unit may put inside words


class UnresolvedDocument(NamedTuple):
    """A document whose entities depend on the unit of its file's offsets.

    Attributes:
        document: The document, with no entities yet.
        spans_by_unit: Its spans under each unit that fits, as `convert_offsets` returns them.
        has_python_keys: Whether the spans have the keys that Python programs write, which suggests
            that they count code points.
    """

    document: Document
    spans_by_unit: dict[str, list[LabelledSpan]]
    has_python_keys: bool = False


def resolve_offsets(items: Iterable[UnresolvedDocument | Item]) -> Iterator[Item]:
    """Yield one file's `items` with their entities set, using the same unit for all of them."""
    remaining = iter(items)
    for item in remaining:
        if not _is_ambiguous(item):
            yield _resolve_item(item, [])
            continue
        buffered, sample = [item], [item]
        while len(sample) < _SAMPLE_DOCUMENTS and (later := next(remaining, None)) is not None:
            buffered.append(later)
            if _is_ambiguous(later):
                sample.append(later)
        units = _plausible_units([item for item in sample if isinstance(item, UnresolvedDocument)])
        yield from (_resolve_item(item, units) for item in chain(buffered, remaining))


def _is_ambiguous(item: UnresolvedDocument | Item) -> bool:
    return isinstance(item, UnresolvedDocument) and CERTAIN not in item.spans_by_unit


def _plausible_units(sample: list[UnresolvedDocument]) -> list[str]:
    """Return the units that no other clearly beats, judged by the spans on which the two differ."""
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
    """Count the span's ends that are inside a word, ignoring whitespace at either end."""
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
    boundaries = {position for match in _SYMBOL.finditer(text) for position in match.span()}
    offset = 0
    for piece in cut_at_marks(text, MAX_SENTENCE_CHARACTERS, "\n。"):
        for _, spans in Handling().words(piece):
            boundaries |= {offset + spans[0][0], offset + spans[-1][1]}
        offset += len(piece)
    return boundaries
