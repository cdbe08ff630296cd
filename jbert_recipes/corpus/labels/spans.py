"""Spans as a file gives them, checked against the text and made code points of it.

Tools count differently: browsers in UTF-16 units, and some on Windows with a line break as two.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from jbert_recipes.corpus.documents import Document, Entity, Offsets
from jbert_recipes.errors import JbertError

_UNEVEN = re.compile("\r(?=\n)|[\U00010000-\U0010ffff]")


class Span(NamedTuple):
    start: int
    end: int
    label: str
    quote: str | None = None
    origin: str | None = None  # if it is not the document's


def placings(document: Document, spans: Sequence[Span], offsets: Offsets) -> dict[str, list[Span]]:
    """The spans under each way of counting that fits the document. There is at least one.

    They are code points of its text with LF for each CRLF, which `with_entities` then gives it.
    """
    raw, text = document.text, document.text.replace("\r\n", "\n")
    is_quoted = any(span.quote is not None for span in spans)
    counted = dict.fromkeys([raw, text, text.replace("\n", "\r\n")] if is_quoted else [raw])
    found, faults = {}, []
    for units in ("code_points", "utf16") if offsets == "auto" or is_quoted else (offsets,):
        for form in counted:
            placed = _placed(form, spans, units)
            own = [f for pair in zip(spans, placed, strict=True) if (f := _fault(text, *pair))]
            if not own:
                found[units] = placed
                break
            faults.append(own)
    if not found:
        span, reason = min(faults, key=len)[0]
        raise JbertError(f"{span.origin or document.origin}: {reason}")
    return dict([next(iter(found.items()))]) if is_quoted else found


def _placed(counted: str, spans: Sequence[Span], units: str) -> list[Span]:
    surplus, astral = [], 0
    for match in _UNEVEN.finditer(counted):
        if match[0] == "\r" or units == "utf16":
            astral += match[0] != "\r"
            surplus.append(match.start() + astral)
    return [
        span._replace(
            start=span.start - bisect_left(surplus, span.start),
            end=span.end - bisect_left(surplus, span.end),
        )
        for span in spans
    ]


def _fault(text: str, given: Span, placed: Span) -> tuple[Span, str] | None:
    name = f"the {given.label[:40]} span {given.start} to {given.end}"
    if not 0 <= placed.start <= len(text) or not 0 <= placed.end <= len(text):
        return given, f"{name} lies outside the text, which has {len(text):,} characters"
    held = "".join(text[placed.start : placed.end].split())
    # brat writes a line break as a space, and Label Studio as a backslash and an n.
    if given.quote is not None and held not in (
        "".join(quote.split()) for quote in (given.quote, given.quote.replace("\\n", ""))
    ):
        return given, f"{name} holds 「{held[:40]}」, and not its quoted 「{given.quote[:40]}」"
    return None if held else (given, f"{name} holds no text")


def with_entities(document: Document, spans: Sequence[Span]) -> Document:
    """Sorted, each once, and without the whitespace that a selection took in at its ends."""
    text, notes, entities = document.text.replace("\r\n", "\n"), list(document.notes), set()
    for start, end, label in _trimmed(text, spans, notes):
        if (start, end, label) in entities:
            notes.append("repeated spans, counted once")
        entities.add((start, end, label))
    listed = [Entity(start=start, end=end, label=label) for start, end, label in sorted(entities)]
    return replace(document, text=text, entities=listed, notes=notes)


def _trimmed(text: str, spans: Sequence[Span], notes: list[str]) -> Iterator[tuple[int, int, str]]:
    for span in spans:
        held = text[span.start : span.end]
        if not held.strip():
            notes.append("spans of nothing but whitespace, left out")
            continue
        if held != held.strip():
            notes.append("spans with whitespace at an end, trimmed")
        start = span.end - len(held.lstrip())
        yield start, start + len(held.strip()), span.label
