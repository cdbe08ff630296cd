"""Finding what no model is needed for: the user's words and expressions, and contact details."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from jbert_recipes.corpus.ambiguity import MissingColumn
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.formats.registry import is_table
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.folded_text import FoldedText, StringFinder
from jbert_recipes.progress import muted, say
from jbert_recipes.tasks.scores import Mention
from jbert_recipes.text.sentences import SentenceRules, blank_dropped

type Pattern = str | re.Pattern[str]
type PatternSource = str | os.PathLike[str] | Mapping[str, Pattern | Iterable[Pattern]]

# These are written for text under NFKC. Vertical text has its numbers in kanji.
_DIGIT, _DASH = r"[\d〇一二三四五六七八九]", "[-‐‒–—―−ー─]"
_GAP = rf"(?:[ ()]{{0,2}}(?:{_DASH}|[.・])?[ ()]{{0,2}})"
# The digits in each part of a number, after its 0 and one more. They make ten or eleven in all.
_PHONE_PARTS = ((0, 4, 4), (1, 3, 4), (2, 2, 4), (3, 1, 4), (2, 3, 3), (1, 4, 4), (2, 3, 4))
_PHONE_REST = "|".join(_GAP.join(f"{_DIGIT}{{{n}}}" for n in parts) for parts in _PHONE_PARTS)
_PHONE_START = rf"(?:\+81{_GAP}(?:0{_GAP})?|(?<!\d)(?:\((?=\d+\)))?[0〇])(?![0〇]){_DIGIT}"
_CUE_GAP = r"(?:番号)?[ :.)\]】は]{0,4}"
BUILT_IN = [
    (label, re.compile(expression))
    for label, expression in (
        ("電話番号", rf"{_PHONE_START}(?:{_PHONE_REST})(?!\d)"),
        (
            "電話番号",
            rf"(?i:電話|携帯|内線|☎|(?<![a-z])(?:tel|fax)){_CUE_GAP}"
            rf"(?P<mask>\d{{1,4}}{_DASH}\d{{4}}|\d{{4,8}})(?!\d|{_DASH}\d)",
        ),
        ("郵便番号", rf"(?:〒|郵便){_CUE_GAP}(?P<mask>{_DIGIT}{{3}}{_GAP}{_DIGIT}{{4}})(?!\d)"),
        # Without its mark, it must not be part of a longer number, or a range such as 500-1000mg.
        ("郵便番号", rf"(?<![\d-])\d{{3}}{_DASH}\d{{4}}(?![\da-zμ%円]|{_DASH}\d)"),
        ("メールアドレス", r"(?a)(?<![\w.%+'-])[\w.%+'-]++@[\w-]++(?:\.[\w-]++)++"),
    )
]
_EXPRESSION = re.compile("/(.+)/")
_LIKE_AN_EXPRESSION = re.compile(r"\\[dwsDWS]|\[[^][]*\w-\w|\{\d+(?:,\d*)?\}|\(\?|\.[*+]|\w\|\w")
_SPACE = re.compile(r"\s+")


class Patterns:
    """The built-in expressions, and the words and expressions of these `sources`.

    A source is a file, or a mapping from classes to their words and compiled expressions.
    """

    def __init__(self, sources: Sequence[PatternSource] = ()) -> None:
        listed = [pair for source in sources for pair in _read(source)]
        words = [(pattern, label) for label, pattern in listed if isinstance(pattern, str)]
        expressions = [(label, each) for label, each in listed if isinstance(each, re.Pattern)]
        self._words, self._expressions = StringFinder(words), expressions + BUILT_IN
        if sources:
            say(f"Patterns: {len(words):,} word(s) and {len(expressions):,} expression(s).")

    def find(self, text: str) -> list[Mention]:
        """Return the start, end and class of each match in `text`. They may overlap."""
        found = [*self._words.find(text), *self._matches(text), *self._folded_matches(text)]
        ends = {end for _, end, _ in found}

        def joined(space: re.Match[str]) -> str:
            """A line that ends with a whole match is not joined, or the next would be taken in."""
            is_wrap = space.start() not in ends and ("\n" in space[0] or "\r" in space[0])
            return "\0" * len(space[0]) if is_wrap else space[0]

        if "\n" in text or "\r" in text:
            found += self._folded_matches(_SPACE.sub(joined, blank_dropped(text, SentenceRules())))
        return list(dict.fromkeys(found))

    def _folded_matches(self, text: str) -> Iterator[Mention]:
        if (folded := FoldedText(text)).text != text:
            for start, end, label in self._matches(folded.text):
                yield *folded.raw_span(start, end), label

    def _matches(self, text: str) -> Iterator[Mention]:
        for label, expression in self._expressions:
            for match in expression.finditer(text):
                has_part = "mask" in expression.groupindex and match["mask"] is not None
                start, end = match.span("mask" if has_part else 0)
                if start < end:
                    yield start, end, label


def _read(source: PatternSource) -> Iterator[tuple[str, Pattern]]:
    """Yield each class and pattern. No message quotes one, since it may be a person's name."""
    if isinstance(source, Mapping):
        for label, listed in source.items():
            for pattern in [listed] if isinstance(listed, str | re.Pattern) else listed:
                yield label, _parsed(pattern, f"the patterns of {label}")
        return
    if not (path := Path(source)).is_file():
        raise JbertError(f"no such file of patterns: {path}")
    is_list = path.suffix.lower() == ".txt"
    if not (is_list or is_table(path.name)):
        raise JbertError(f"{path} is neither a .txt file with a pattern on each line, nor a table")
    options = ReadOptions(text_column=None if is_list else "text", verbatim=True)
    try:
        with muted():
            documents = list(documents_from(path, options))
    except MissingColumn:
        raise JbertError(
            f"{path} needs a column named text, for the patterns; a column named label may give "
            "their classes"
        ) from None
    if not any(document.text.strip() for document in documents):
        raise JbertError(f"{path} holds no patterns")
    for document in documents:
        for number, line in enumerate(document.text.splitlines(), 1):
            origin = f"{path}, line {number}" if is_list else document.origin
            if line := line.strip():
                yield document.label or path.stem, _parsed(line, origin)


def _parsed(pattern: Pattern, origin: str) -> Pattern:
    """A line that was not meant as a word is refused, because as a word it would hide nothing."""
    if isinstance(pattern, re.Pattern):
        return pattern
    if expression := _EXPRESSION.fullmatch(pattern):
        try:
            return re.compile(expression[1])
        except re.PatternError as error:
            where = f", at its character {error.pos + 1}" if error.pos is not None else ""
            raise JbertError(f"{origin}: the regular expression is not valid{where}") from None
    if "\t" in pattern:
        raise JbertError(f"{origin}: a word holds a tab; a list has one word on each line")
    if _LIKE_AN_EXPRESSION.search(pattern):
        raise JbertError(f"{origin}: this looks like a regular expression; write it as /…/")
    return pattern
