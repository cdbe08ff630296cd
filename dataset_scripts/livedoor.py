"""The livedoor news corpus: 7,367 articles in a folder for each of nine sites."""

from collections.abc import Iterator
from dataclasses import replace
from typing import override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.registry import standard_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.errors import JbertError


def _clean(document: Document) -> Document:
    """Remove an article's first three lines, which are its address, its date and its title."""
    lines = document.text.lstrip().split("\n", 3)
    if len(lines) < 3 or not lines[0].startswith("http"):
        raise JbertError(f"{document.origin}, line 1: a livedoor article starts with its address")
    return replace(document, title=lines[2], text="".join(lines[3:]))


class Livedoor(CorpusBuilder):
    """Reads the articles, with each one's site as its label."""

    ABOUT = About(
        description="The livedoor news corpus, collected by Rondhuit",
        homepage="https://www.rondhuit.com/download.html#ldcc",
        terms="CC BY-ND 2.1 JP: processed copies may not be published.",
        citation="株式会社ロンウイット, livedoor ニュースコーパス, 2012.",
        forbids="derivatives",
    )
    COLUMNS = ("title", "label")

    @override
    def urls(self) -> list[str]:
        return ["https://www.rondhuit.com/download/ldcc-20140209.tar.gz"]

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        return (part.then(_clean) for part in standard_parts(file, options))
