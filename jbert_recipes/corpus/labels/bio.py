"""Converting words with IOB2, BIOES or BILOU tags to text and character spans."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.labels.spans import LabelledSpan, with_entities
from jbert_recipes.errors import JbertError

STRAY = "I tags with no start, each taken to start an entity"

_PREFIXED = re.compile(r"(?P<position>[BIESLUM])[-_](?P<label>\S.*)", re.I)
_SUFFIXED = re.compile(r"(?P<label>\S+)-(?P<position>[BIESLUM])", re.I)


class Tag(NamedTuple):
    """A word's tag, such as `B-NAME`.

    Attributes:
        position: The letter that says where in an entity the word is, or `O` if it is in none.
        label: The entity's class.
    """

    position: str
    label: str


class TaggedWord(NamedTuple):
    """A word and its tag."""

    text: str
    tag: Tag
    space: str | None = None  # the whitespace after the word, if the file records it


OUTSIDE = Tag("O", "")


def parse_tag(text: str) -> Tag | None:
    """Parse `text` as `O`, `B-NAME` or `NAME-B`. Return None if it is not a tag."""
    if text in ("O", "o"):
        return OUTSIDE
    match = _PREFIXED.fullmatch(text) or _SUFFIXED.fullmatch(text)
    return Tag(match["position"].upper(), match["label"]) if match else None


def require_tag(text: str, origin: str) -> Tag:
    """Parse `text` as a tag, or raise an error that starts with `origin`, its file and line."""
    if (tag := parse_tag(text.strip())) is None:
        raise JbertError(f"{origin}: {text[:40]} is not a tag such as O, B-NAME or I-NAME")
    return tag


def tagged_document(
    document: Document, words: Sequence[TaggedWord], options: ReadOptions
) -> Document:
    """Join tagged words into a text, and convert their tags to entities.

    Japanese words are joined without spaces, and Latin words keep a space between them.

    Args:
        document: A document with no text yet. The result is a copy of it.
        words: The words, in order.
        options: The reading options. With `spaced`, all words have a space between them.
    """
    pieces, notes = [], list(document.notes)
    spans: list[LabelledSpan] = []
    length, in_entity = 0, False
    for previous, word in zip([None, *words], words, strict=False):
        if previous:
            pieces.append(space := " " if options.spaced else _space_between(previous, word))
            length += len(space)
        pieces.append(word.text)
        start, length = length, length + len(word.text)
        position, label = word.tag
        if position in "IMEL" and in_entity and spans[-1].label == label:
            spans[-1] = spans[-1]._replace(end=length)
        elif position != "O":
            spans.append(LabelledSpan(start, length, label))
            if position in "IMEL":
                notes.append(STRAY)
        in_entity = position in "BIM"
    return with_entities(replace(document, text="".join(pieces), notes=notes), spans)


def _space_between(before: TaggedWord, after: TaggedWord) -> str:
    if before.space is not None:
        return before.space
    edge = before.text[-1:] + after.text[:1]
    return " " if edge.isascii() and edge.isalnum() else ""
