"""Checking a file's spans against their text, and converting their offsets to code points.

Tools count differently. Browsers count UTF-16 units, and a CRLF may count as one unit or two.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from jbert_recipes.corpus.documents import Document, Entity, Offsets
from jbert_recipes.errors import JbertError

# What offsets may count. A CRLF counts as two, or as one in the units that end in `_lf`.
OFFSET_UNITS = ("code_points", "utf16", "code_points_lf", "utf16_lf")
CERTAIN = "certain"

_UNIT_DEPENDENT = re.compile("\r(?=\n)|[\U00010000-\U0010ffff]")


class LabelledSpan(NamedTuple):
    """An entity as a file gives it.

    Attributes:
        start: The offset of its first character.
        end: The offset after its last character.
        label: Its class.
        quote: Its text, if the file repeats that.
        origin: Its file and line, if they differ from the document's.
    """

    start: int
    end: int
    label: str
    quote: str | None = None
    origin: str | None = None  # if it is not the document's


def convert_offsets(
    document: Document, spans: Sequence[LabelledSpan], offsets: Offsets
) -> dict[str, list[LabelledSpan]]:
    """Convert spans to code points, once for each unit of offsets that fits the document.

    Args:
        document: The document that the spans belong to.
        spans: The spans, with their offsets as the file gives them.
        offsets: The unit that the user chose, or `auto`.

    Returns:
        The converted spans by unit. The only key is `CERTAIN` if the unit makes no difference, or
            if `offsets` or the spans' quotes decide it. The new offsets point into the text with
            each CRLF replaced by LF, which is the text that `with_entities` gives the document.

    Raises:
        JbertError: If no unit fits.
    """
    raw, text = document.text, document.text.replace("\r\n", "\n")
    is_quoted = any(span.quote is not None for span in spans)
    units_agree = not spans or not _UNIT_DEPENDENT.search(raw)
    units: Sequence[str] = OFFSET_UNITS if offsets == "auto" or is_quoted else (offsets,)
    if units_agree:
        units = OFFSET_UNITS[:1]
    attempts = [{unit: text if unit.endswith("_lf") else raw for unit in units}]
    if is_quoted and "\n" in text:  # the file may have lost its CRs after it was labelled
        attempts.append(dict.fromkeys(OFFSET_UNITS[:2], text.replace("\n", "\r\n")))
    by_unit, failures = {}, []
    for attempt in attempts:
        for unit, counted_text in attempt.items():
            converted = _to_code_points(counted_text, spans, unit.removesuffix("_lf"))
            results = (_check_span(text, *pair) for pair in zip(spans, converted, strict=True))
            if errors := [error for error in results if error]:
                failures.append(errors)
            else:
                by_unit[unit] = converted
        if by_unit:
            break
    else:
        span, reason = min(failures, key=len)[0]
        raise JbertError(f"{span.origin or document.origin}: {reason}")
    if is_quoted and len(by_unit) > 1:  # a wrong unit may fit by including whitespace
        exact = {
            unit: converted
            for unit, converted in by_unit.items()
            if all(span.quote in (None, text[span.start : span.end]) for span in converted)
        }
        by_unit = exact if exact and (offsets in exact or offsets not in by_unit) else by_unit
    first = next(iter(by_unit.values()))
    is_certain = (is_quoted or not failures) and all(
        converted == first for converted in by_unit.values()
    )
    return {CERTAIN: by_unit.get(offsets, first)} if is_certain or offsets in by_unit else by_unit


def _to_code_points(text: str, spans: Sequence[LabelledSpan], unit: str) -> list[LabelledSpan]:
    extra_units, surrogate_pairs = [], 0
    for match in _UNIT_DEPENDENT.finditer(text):
        if match[0] == "\r" or unit == "utf16":
            surrogate_pairs += match[0] != "\r"
            extra_units.append(match.start() + surrogate_pairs)
    if not extra_units:
        return list(spans)
    return [
        span._replace(
            start=span.start - bisect_left(extra_units, span.start),
            end=span.end - bisect_left(extra_units, span.end),
        )
        for span in spans
    ]


def _check_span(
    text: str, original: LabelledSpan, converted: LabelledSpan
) -> tuple[LabelledSpan, str] | None:
    """Return the `original` span and what is wrong with it, or None if it fits the text."""
    name = f"the {original.label[:40]} span {original.start} to {original.end}"
    if not 0 <= converted.start <= len(text) or not 0 <= converted.end <= len(text):
        return original, f"{name} lies outside the text, which has {len(text):,} characters"
    span_text = "".join(text[converted.start : converted.end].split())
    # brat writes a line break as a space, and Label Studio as a backslash and an n.
    if original.quote is not None and span_text not in (
        "".join(quote.split()) for quote in (original.quote, original.quote.replace("\\n", ""))
    ):
        quote = original.quote[:40]
        return original, f"{name} holds 「{span_text[:40]}」, and not its quoted 「{quote}」"
    return None if span_text else (original, f"{name} holds no text")


def with_entities(document: Document, spans: Sequence[LabelledSpan]) -> Document:
    """Return a copy of `document` with `spans` as its entities, and with LF for each CRLF.

    The entities are sorted. Duplicates are removed, and so is whitespace at either end of a span.
    """
    text, notes, entities = document.text.replace("\r\n", "\n"), list(document.notes), set()
    for start, end, label in _trim_spans(text, spans, notes):
        if (start, end, label) in entities:
            notes.append("repeated spans, counted once")
        entities.add((start, end, label))
    in_order = [Entity(start=start, end=end, label=label) for start, end, label in sorted(entities)]
    return replace(document, text=text, entities=in_order, notes=notes)


def _trim_spans(
    text: str, spans: Sequence[LabelledSpan], notes: list[str]
) -> Iterator[tuple[int, int, str]]:
    for span in spans:
        span_text = text[span.start : span.end]
        if not span_text.strip():
            notes.append("spans of nothing but whitespace, left out")
            continue
        if span_text != span_text.strip():
            notes.append("spans with whitespace at an end, trimmed")
        start = span.end - len(span_text.lstrip())
        yield start, start + len(span_text.strip()), span.label
