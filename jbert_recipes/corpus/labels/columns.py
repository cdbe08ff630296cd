"""A word and its tag on each line, and a blank line after each sentence: IOB columns, CoNLL-U."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files import File, check_decoded
from jbert_recipes.corpus.formats.parts import Item, Skipped
from jbert_recipes.corpus.labels.tagged import OUTSIDE, Word, parse_tag, tag_of, tagged_document
from jbert_recipes.errors import JbertError

Lines = list[tuple[int, str]]

_CONLLU_WORD = re.compile(r"\d+(?:\t[^\t]*){8}\t([^\t]*[=_][^\t]*)")
_CONLLU_TAG = re.compile(r"(?:\A|\|)(?:NE|NER|name)=([^|]+)", re.I)
_COMMENT = re.compile(r"#\s*([\w ]+?)\s*(?:=\s*(.*))?")
_BLANK = " \t\r\n\ufeff,;"  # a spreadsheet writes an empty row as its separators
_WORD_NAMES = ("token", "tokens", "word", "words", "単語")
_TAG_NAMES = ("tag", "tags", "ner", "ner_tags", "label", "タグ", "ラベル")
_MOST_ABOVE = 5  # lines of title and header


def is_conllu(head: list[str]) -> bool:
    words = [line.rstrip() for line in head if line.strip() and not line.startswith("#")]
    return bool(words) and sum(map(bool, map(_CONLLU_WORD.fullmatch, words))) > len(words) / 2


def separator_of(head: list[str]) -> str | None:
    """The one under which nearly every line ends in a tag, if there is one."""
    lines = [line for line in head if line.strip(_BLANK) and not line.startswith("# ")]
    for separator in "\t ,;":
        rows = [_cells(line, separator) for line in lines]
        tags = [tag for cells in rows if len(cells) > 1 and (tag := parse_tag(cells[-1]))]
        if OUTSIDE in tags and len(tags) >= max(0.6 * len(rows), 0.95 * len(rows) - _MOST_ABOVE):
            return separator
    return None


def _cells(line: str, separator: str) -> list[str]:
    line = line.lstrip("\ufeff").rstrip(f" \t\r\n{separator}")
    if separator == " ":
        return re.split(" +", line)
    # A bare quotation mark is a word, and a doubled one is a spreadsheet's.
    if '"' in line and line.count('"') % 2 == 0 and not line.startswith(f'"{separator}'):
        return next(csv.reader([line], delimiter=separator))
    return line.split(separator)


def _blocks(file: File) -> Iterator[Lines]:
    numbered = enumerate(file.lines(), 1)
    for is_filled, lines in groupby(numbered, lambda line: bool(line[1].strip(_BLANK))):
        if is_filled:
            yield list(lines)


def _sentence(file: File, lines: Lines, group: str | None) -> Document:
    number = lines[0][0]
    check_decoded("".join(line for _, line in lines), file.name, number)
    return Document(f"{file.name}:{number}", "", f"{file.name}, line {number}", group=group)


def read_columns(file: File, separator: str, options: ReadOptions) -> Iterator[Item]:
    """The word is first and the tag last. `-DOCSTART-` begins a group."""
    group = None
    for lines in _sentences(file, separator):
        if isinstance(lines, Skipped):
            yield lines
            continue
        if lines[0][1].startswith("-DOCSTART-"):
            group, lines = f"{file.name}:{lines[0][0]}", lines[1:]
        try:
            if lines:
                document = _sentence(file, lines, group)
                words = [_word(file, number, line, separator) for number, line in lines]
                yield tagged_document(document, words, options)
        except JbertError as error:
            yield error


def _sentences(file: File, separator: str) -> Iterator[Lines | Skipped]:
    """Without comments, or a title and a header above the first word."""
    above = 0
    for block in _blocks(file):
        lines = []
        for number, line in block:
            cells = _cells(line, separator)
            if len(cells) > 1 and parse_tag(cells[-1].strip()):
                above = _MOST_ABOVE
            elif line.startswith("#"):
                continue
            elif above < _MOST_ABOVE and _is_heading(cells, len(block)):
                if any(cell.strip().lower() in _WORD_NAMES for cell in cells[1:]):
                    raise JbertError(
                        f"{file.name}, line {number}: the word has to be the first column, "
                        "with a blank line after each sentence"
                    )
                above += 1
                yield Skipped(f"{file.name}, line {number}, a title or a header")
                continue
            lines.append((number, line))
        if lines:
            yield lines


def _is_heading(cells: list[str], block: int) -> bool:
    is_header = any(cell.strip().lower() in _WORD_NAMES + _TAG_NAMES for cell in cells)
    return not cells[0].startswith("-DOCSTART-") and (len(cells) == 1 or block == 1 or is_header)


def _word(file: File, number: int, line: str, separator: str) -> Word:
    cells, origin = _cells(line, separator), f"{file.name}, line {number}"
    if len(cells) < 2:
        raise JbertError(f"{origin}: expected a word and then its tag")
    return Word(cells[0] or " ", tag_of(cells[-1], origin))


def read_conllu(file: File, options: ReadOptions) -> Iterator[Item]:
    """Tags are `NE=` in the last column, and `# newdoc` begins a group."""
    group = None
    for lines in _blocks(file):
        matches = (_COMMENT.fullmatch(line.strip()) for _, line in lines)
        comments = {match[1]: match[2] for match in matches if match}
        if "newdoc" in comments or "newdoc id" in comments:
            group = comments.get("newdoc id") or f"{file.name}:{lines[0][0]}"
        try:
            document = _sentence(file, lines, group)
            document.id = comments.get("sent_id") or document.id
            if words := list(_conllu_words(file, lines)):
                yield tagged_document(document, words, options)
        except JbertError as error:
            yield error


def _conllu_words(file: File, lines: Iterable[tuple[int, str]]) -> Iterator[Word]:
    for number, line in lines:
        cells, origin = line.rstrip().split("\t"), f"{file.name}, line {number}"
        if line.startswith("#") or re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue
        if len(cells) != 10:
            raise JbertError(f"{origin}: a CoNLL-U line has 10 columns, and not {len(cells)}")
        tag = tag_of(match[1], origin) if (match := _CONLLU_TAG.search(cells[9])) else OUTSIDE
        yield Word(cells[1], tag, "" if "SpaceAfter=No" in cells[9] else " ")
