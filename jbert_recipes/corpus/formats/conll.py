"""IOB columns and CoNLL-U: a word and its tag on each line, and a blank line after a sentence."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.labels.bio import (
    OUTSIDE,
    Tag,
    TaggedWord,
    parse_tag,
    require_tag,
    tagged_document,
)
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.errors import JbertError

_ConllLines = list[tuple[int, str]]  # each line with its number

_CONLLU_WORD = re.compile(r"\d+(?:\t[^\t]*){8}\t([^\t]*[=_][^\t]*)")
_CONLLU_TAG = re.compile(r"(?:\A|\|)(?:NE|NER|name)=([^|]+)", re.I)
_COMMENT = re.compile(r"#\s*([\w ]+?)\s*(?:=\s*(.*))?")
_BLANK = " \t\r\n\ufeff,;"  # a spreadsheet writes an empty row as its separators
_WORD_NAMES = ("token", "tokens", "word", "words", "単語")
_TAG_NAMES = ("tag", "tags", "ner", "ner_tags", "label", "タグ", "ラベル")
_SENTENCE_NAMES = ("sentence", "sentence_id", "sent_id", "sentence #", "文id")
_MAX_HEADING_LINES = 5  # lines of title and header


class ConllLayout(NamedTuple):
    """How a file of tag columns is laid out.

    Attributes:
        separator: The character between columns.
        word: The index of the column of words.
        tag: The index of the column of tags.
        sentence: The index of a column that numbers the sentences, in place of blank lines.
    """

    separator: str
    word: int = 0
    tag: int = -1
    sentence: int | None = None


def is_conllu(head: list[str]) -> bool:
    """Return whether `head`, a file's first lines, is in CoNLL-U format."""
    words = [line.rstrip() for line in head if line.strip() and not line.startswith("#")]
    return bool(words) and sum(map(bool, map(_CONLLU_WORD.fullmatch, words))) > len(words) / 2


def detect_layout(head: list[str]) -> ConllLayout | None:
    """Return the layout under which nearly every line of `head` has a tag, or None.

    `head` is a file's first lines. A layout that a header row describes is tried first.
    """
    lines = [line for line in head if line.strip(_BLANK) and not line.startswith("# ")]
    for separator in "\t,; ":
        rows = [_cells(line, separator) for line in lines]
        named = [_layout_from_header(cells, separator) for cells in rows[:_MAX_HEADING_LINES]]
        defaults = [
            ConllLayout(separator),
            ConllLayout(separator, 0, 1),
            ConllLayout(separator, 1, 0),
        ]
        for layout in [*filter(None, named), *defaults]:
            tags = [tag for cells in rows if (tag := _tag_in(cells, layout))]
            if OUTSIDE in tags and len(tags) >= max(
                0.6 * len(rows), 0.95 * len(rows) - _MAX_HEADING_LINES
            ):
                return layout
    return None


def _layout_from_header(cells: list[str], separator: str) -> ConllLayout | None:
    word, tag, sentence = (
        next((n for n, cell in enumerate(cells) if cell.lower() in names), None)
        for names in (_WORD_NAMES, _TAG_NAMES, _SENTENCE_NAMES)
    )
    return None if word is None or tag is None else ConllLayout(separator, word, tag, sentence)


def _tag_in(cells: list[str], layout: ConllLayout) -> Tag | None:
    has_all_columns = len(cells) > max(1, layout.word, layout.tag, layout.sentence or 0)
    return parse_tag(cells[layout.tag]) if has_all_columns else None


def _cells(line: str, separator: str) -> list[str]:
    line = line.lstrip("\ufeff").rstrip(f" \t\r\n{separator}")
    if separator == " ":
        return re.split(" +", line.lstrip(" "))
    # A bare quotation mark is a word, and a doubled one is a spreadsheet's.
    if '"' in line and line.count('"') % 2 == 0 and not line.startswith(f'"{separator}'):
        return [cell.strip(" ") for cell in next(csv.reader([line], delimiter=separator))]
    return [cell.strip(" ") for cell in line.split(separator)]


def _blocks(file: File) -> Iterator[_ConllLines]:
    numbered = enumerate(file.lines(), 1)
    for is_filled, lines in groupby(numbered, lambda line: bool(line[1].strip(_BLANK))):
        if is_filled:
            yield list(lines)


def _empty_document(file: File, lines: _ConllLines, group: str | None) -> Document:
    number = lines[0][0]
    check_decoded("".join(line for _, line in lines), file.name, number)
    return Document(f"{file.name}:{number}", "", f"{file.name}, line {number}", group=group)


def read_tag_columns(file: File, layout: ConllLayout, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each sentence of a file of tag columns. `-DOCSTART-` begins a group.

    Args:
        file: The file to read.
        layout: Which columns hold the words and the tags.
        options: The reading options.
    """
    record_format("tag columns")
    group = None
    for lines in _sentences(file, layout):
        if isinstance(lines, Skipped):
            yield lines
            continue
        if lines[0][1].startswith("-DOCSTART-"):
            group, lines = f"{file.name}:{lines[0][0]}", lines[1:]
        try:
            if lines:
                document = _empty_document(file, lines, group)
                words = [_parse_word(file, *line, layout, document.notes) for line in lines]
                yield tagged_document(document, words, options)
        except JbertError as error:
            yield error


def _sentences(file: File, layout: ConllLayout) -> Iterator[_ConllLines | Skipped]:
    """Yield each sentence's lines, without comments or headings above the first word."""
    heading_lines, sentence = 0, ""
    for block in _blocks(file):
        lines: _ConllLines = []
        for number, line in block:
            cells = _cells(line, layout.separator)
            if line.startswith("-DOCSTART-") and lines:
                yield lines
                lines = []
            if _tag_in(cells, layout):
                heading_lines = _MAX_HEADING_LINES
                if layout.sentence is not None and cells[layout.sentence] not in ("", sentence):
                    if lines:
                        yield lines
                    lines, sentence = [], cells[layout.sentence]
            elif _is_comment(line, cells) or _layout_from_header(cells, layout.separator):
                continue
            elif heading_lines < _MAX_HEADING_LINES and _is_heading(cells, len(block)):
                heading_lines += 1
                yield Skipped(f"{file.name}, line {number}, a title or a header")
                continue
            lines.append((number, line))
        if lines:
            yield lines


def _is_comment(line: str, cells: list[str]) -> bool:
    """Return whether a line is a comment. `#将棋` with a mistyped tag is a word."""
    return line.startswith("# ") or (line.startswith("#") and (len(cells) != 2 or "=" in line))


def _is_heading(cells: list[str], block_length: int) -> bool:
    is_header = any(cell.strip().lower() in _WORD_NAMES + _TAG_NAMES for cell in cells)
    is_alone = len(cells) == 1 or block_length == 1
    return not cells[0].startswith("-DOCSTART-") and (is_alone or is_header)


def _parse_word(
    file: File, number: int, line: str, layout: ConllLayout, notes: list[str]
) -> TaggedWord:
    cells, origin = _cells(line, layout.separator), f"{file.name}, line {number}"
    if len(cells) <= max(1, layout.word, layout.tag):
        raise JbertError(f"{origin}: expected a word and then its tag")
    if len(cells) > 2:
        used = (layout.word, layout.tag % len(cells))
        if any(cell.startswith("B-") for n, cell in enumerate(cells) if n not in used):
            notes.append("B tags in another column, not used")
    return TaggedWord(cells[layout.word] or " ", require_tag(cells[layout.tag], origin))


def read_conllu(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each sentence of a CoNLL-U `file`, with the reading `options`.

    The tags are the `NE=` values in the last column. `# newdoc` begins a group.
    """
    record_format("CoNLL-U")
    group = None
    for lines in _blocks(file):
        matches = (_COMMENT.fullmatch(line.strip()) for _, line in lines)
        comments = {match[1]: match[2] for match in matches if match}
        if "newdoc" in comments or "newdoc id" in comments:
            group = comments.get("newdoc id") or f"{file.name}:{lines[0][0]}"
        try:
            document = _empty_document(file, lines, group)
            document.id = comments.get("sent_id") or document.id
            if words := list(_conllu_words(file, lines)):
                yield tagged_document(document, words, options)
        except JbertError as error:
            yield error


def _conllu_words(file: File, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWord]:
    for number, line in lines:
        cells, origin = line.rstrip().split("\t"), f"{file.name}, line {number}"
        if line.startswith("#") or re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue
        if len(cells) != 10:
            raise JbertError(f"{origin}: a CoNLL-U line has 10 columns, and not {len(cells)}")
        tag = require_tag(match[1], origin) if (match := _CONLLU_TAG.search(cells[9])) else OUTSIDE
        yield TaggedWord(cells[1], tag, "" if "SpaceAfter=No" in cells[9] else " ")
