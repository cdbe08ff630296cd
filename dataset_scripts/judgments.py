"""Japanese court judgments, from the courts' PDFs or from text taken out of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.registry import standard_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.sources.scripts import About

_YEAR = r"(?:昭和|平成|令和) ?(?:元|\d{1,2}) ?年"
_CASE_NUMBER = rf"^[ \u3000]*{_YEAR} ?[(（][^\n)）]{{1,4}}[)）] ?第? ?\d+"
# The case's number and name, then the court and date. Recent PDFs give them out after the first
# page's last line, in the middle of a sentence.
_CAPTION = re.compile(
    rf"{_CASE_NUMBER}[^\n。]*\n(?:[^\n。]*\n){{0,8}}?"
    rf"[ \u3000]*{_YEAR}[\d ]+月[\d ]+日[ \u3000]*\S{{1,12}}(?:判決|決定)[ \u3000]*$\n?",
    re.MULTILINE,
)
_LEADING_CAPTION = re.compile(rf"\A\s*(?:{_CASE_NUMBER}[^\n。]*事件[ \u3000]*\n)+", re.MULTILINE)
# Headings and judges' names are set with spaces between their characters.
_SPACED_OUT = re.compile(
    r"(?<=[ \u3000\n][^\s\d])[ \u3000]+(?=(?:\S[ \u3000]+){0,8}\S[ \u3000]*\n)"
)


def _clean(document: Document) -> Document:
    """Remove the caption, and close up headings and names that are spaced out."""
    text = _LEADING_CAPTION.sub("", _CAPTION.sub("", document.text))
    return replace(document, text=_SPACED_OUT.sub("", f"\n{text}\n")[1:-1])


class Judgments(CorpusBuilder):
    """Reads judgments from any standard files, and cleans each one."""

    ABOUT = About(
        description="Japanese court judgments",
        homepage="https://www.courts.go.jp/",
        terms="Judgments are outside copyright (Copyright Act of Japan, article 13).",
    )

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        return (part.then(_clean) for part in standard_parts(file, options))
