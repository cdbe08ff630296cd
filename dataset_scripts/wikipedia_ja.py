"""Every article of Japanese Wikipedia, as plain prose, from a dump."""

from collections.abc import Iterator
from dataclasses import replace
from typing import override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.mediawiki import is_wikitext, wikitext_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.text.wikitext import to_prose, without_formulas


def _article(page: Document) -> Document | None:
    text = without_formulas(to_prose(page.text))
    return replace(page, text=text) if text else None


class WikipediaJa(CorpusBuilder):
    """Downloads the latest dump, or reads the user's."""

    ABOUT = About(
        description="Articles of Japanese Wikipedia, by its contributors",
        homepage="https://dumps.wikimedia.org/jawiki/",
        terms="CC BY-SA 4.0.",
        licence="cc-by-sa-4.0",
    )
    COLUMNS = ("title",)

    @override
    def urls(self) -> list[str]:
        return ["https://dumps.wikimedia.org/jawiki/latest/jawiki-latest-pages-articles.xml.bz2"]

    @override
    def wants(self, name: str) -> bool:
        return is_wikitext(name)

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        return (part.then(_article) for part in wikitext_parts(file, options))
