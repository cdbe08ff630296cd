"""Kyoto University's two formats: a sentence of `word/TAG` on each line, or in a KIF comment."""

import re
from collections.abc import Iterator

from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.labels.bio import OUTSIDE, Tag, TaggedWord, tagged_document
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.errors import JbertError

# The shogi corpus has up to three more labels after the entity's.
_WORD = re.compile(r"(.+?)/(?:O|([^/]+)-([BI]))((?:/[^/]*){0,3})")
_BLANK = " \t\r\n\ufeff"  # U+3000 can be a word


def _pieces(line: str) -> list[str]:
    return re.split("[ \t]+", line.strip(_BLANK))


def _is_tagged(line: str) -> bool:
    pieces = _pieces(line)
    return sum(map(bool, map(_WORD.fullmatch, pieces))) > len(pieces) / 2


def is_word_tag_format(head: list[str]) -> bool:
    """Return whether most of `head`, a file's first lines, are sentences of `word/TAG`."""
    lines = [line for line in head if line.strip()]
    return sum(map(_is_tagged, lines)) > len(lines) / 2


def read_word_tag_lines(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each line of `word/TAG` in `file`, with the reading `options`."""
    for number, line in enumerate(file.lines(), 1):
        if line.strip(_BLANK):
            yield _parse_sentence(file, number, line, None, options)


def read_game(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each tagged comment in a KIF `file`, with the reading `options`.

    The game is their group. A comment without tags is skipped, because it may have entities that
    nobody labelled.
    """
    tagged = untagged = 0
    for number, line in enumerate(file.lines(), 1):
        if line.startswith("*") and _is_tagged(line[1:]):
            tagged += 1
            yield _parse_sentence(file, number, line[1:], file.name.rpartition(".")[0], options)
        elif line.startswith("*") and line[1:].strip():
            untagged += 1
    if untagged:
        yield Skipped(f"{file.name}: {untagged:,} comment(s) without tags")
    elif not tagged:
        yield Skipped(f"{file.name} has no comments")


def _parse_sentence(
    file: File, number: int, line: str, group: str | None, options: ReadOptions
) -> Item:
    origin, words = f"{file.name}, line {number}", []
    record_format("word/TAG")
    document = Document(f"{file.name}:{number}", "", origin, group=group)
    try:
        check_decoded(line, file.name, number)
    except JbertError as error:
        return error
    for piece in _pieces(line):
        if not (match := _WORD.fullmatch(piece)):
            return JbertError(f"{origin}: {piece[:40]} is not a word and its tag, such as 水/F-B")
        words.append(TaggedWord(match[1], Tag(match[3], match[2]) if match[2] else OUTSIDE))
        if match[4].strip("/O"):
            document.notes.append("labels after a word's entity tag, not used")
    return tagged_document(document, words, options)
