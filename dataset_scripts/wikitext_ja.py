"""WikiText-JA: Japanese Wikipedia's featured and good articles, as released or from a dump.

The text is full-width. `<math-element>` stands for a formula, and `*17*` for a character outside
JIS X 0208, which the row's `symbols` gives where it is known.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import override

import pyarrow as pa
from datasets import BuilderConfig

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions, Symbol, to_table
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.formats.mediawiki import is_wikitext, wikitext_parts
from jbert_recipes.corpus.read_tasks import Part, parts_read_here
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.errors import JbertError
from jbert_recipes.text.normalising import full_width
from jbert_recipes.text.wikitext import MATH, to_prose, without_comments, without_formulas

HOME = "http://www.lsta.media.kyoto-u.ac.jp/resource/data/wikitext-ja/"
KINDS = {"featured": ["featured"], "good": ["good"], "both": ["featured", "good"]}
FORMULA = "<math-element>"

_SYMBOL = re.compile(r"\*([0-9]{1,9})\*")
_HEADING = re.compile(r"(=+)([^=].*?)=+")
_SIDE_ENTRY = re.compile(r"^\*?([0-9]{1,9})\*?(?:[ \t,:]*\n?)(.+)$", re.MULTILINE)
_RELATIVES = str.maketrans("～–—≥≤－∥￠￡￢·•‑", "〜――≧≦−‖¢£¬・・‐")
_JIS_X_0208 = "".join(
    bytes([row, cell]).decode("euc-jp", "ignore")
    for row in range(0xA1, 0xF5)
    for cell in range(0xA1, 0xFF)
)
_OUTSIDE = re.compile(f"[^{_JIS_X_0208}\n{MATH}]")


def _may_be_marked(xml: bytes) -> bool:
    return any(mark in xml for mark in (b"d article", b"d_article", b"d Article"))


def _from_wikitext(page: Document, kinds: list[str]) -> Document | None:
    """Clean an article as the paper does. Return None unless it is of one of these `kinds`."""
    mark = rf"\{{\{{\s*(?:Template:)?(?:{'|'.join(kinds)})[ _]article\s*[|}}]"
    if not re.search(mark, without_comments(page.text), re.IGNORECASE):
        return None
    symbols: list[Symbol] = []

    def symbol(character: re.Match[str]) -> str:
        symbols.append(Symbol(number=len(symbols) + 1, character=character[0]))
        return f"*{len(symbols)}*"

    text = _OUTSIDE.sub(symbol, full_width(to_prose(page.text)).translate(_RELATIVES))
    return replace(page, text=text.replace(MATH, FORMULA), symbols=symbols)


def _released_articles(file: File, side: dict[int, str]) -> Iterator[Document]:
    """Read a released file. `=題名=` starts an article, and headings and quotations lose marks."""
    title, first = None, 0
    lines: list[str] = []

    def article() -> Document:
        text = "\n".join(lines)
        numbers = [int(number) for number in _SYMBOL.findall(text)]
        symbols = [Symbol(number=n, character=side[n]) for n in numbers if n in side]
        name = _SYMBOL.sub(lambda symbol: side.get(int(symbol[1]), "〓"), title or "")
        fields = (f"{file.name}:{first}", text, f"{file.name}, line {first}")
        return Document(*fields, title=name, symbols=symbols)

    for number, line in enumerate(file.lines(), 1):
        check_decoded(line, file.name, number)
        line = line.replace("<block>", "").strip()
        heading = _HEADING.fullmatch(line)
        if heading and heading[1] == "=":
            if title:
                yield article()
            title, first, lines = heading[2].strip(), number, []
        elif line and not title:
            raise JbertError(f"{file.name}, line {number}: an article starts with =題名=")
        elif line:
            lines.append(heading[2].strip() if heading else line)
    if title:
        yield article()


def _kind_of(file: File) -> str | None:
    """Return "featured" or "good" for names such as `Featured_Contents.txt`, `Exception_F.txt`."""
    name = file.name.rpartition("/")[2].lower()
    found = re.search(r"featured|good|(?<=_)[fg](?=\.)", name)
    return found and {"f": "featured", "g": "good"}[found[0][0]]


def _is_side_file(file: File) -> bool:
    return bool(re.search("exception|side|symbol|char", file.name.rpartition("/")[2], re.I))


def _restore(document: Document) -> Document:
    """Put back the symbols' characters, since their numbers must not reach a vocabulary.

    One that is not known becomes 〓, the printers' mark for a missing character.
    """
    characters = {symbol["number"]: symbol["character"] for symbol in document.symbols}
    text = _SYMBOL.sub(lambda symbol: characters.get(int(symbol[1]), "〓"), document.text)
    return replace(document, text=without_formulas(text.replace(FORMULA, MATH)), symbols=[])


class WikitextJa(CorpusBuilder):
    """Reads the released files, or makes the same text from a dump."""

    ABOUT = About(
        description="WikiText-JA: the featured and good articles of Japanese Wikipedia",
        homepage=HOME,
        terms="CC BY-SA, as Wikipedia's text is.",
        citation="小川晃, 友利涼, 亀甲博貴, 森信介. WikiText-JA構築によるBERT事前学習の効率化.",
        licence="cc-by-sa-4.0",
    )
    COLUMNS = ("title", "symbols")
    BUILDER_CONFIGS = tuple(BuilderConfig(name) for name in KINDS)
    DEFAULT_CONFIG_NAME = "both"

    @override
    def urls(self) -> list[str]:
        return [f"{HOME}{kind.title()}_Contents.txt" for kind in KINDS[self.config.name]]

    @override
    def wants(self, name: str) -> bool:
        return is_wikitext(name) or name.lower().endswith(".txt")

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        kinds = KINDS[self.config.name]
        if is_wikitext(file.name):
            for part in wikitext_parts(file, options, _may_be_marked):
                yield part.then(partial(_from_wikitext, kinds=kinds))
        elif not _is_side_file(file) and not re.search("_list", file.name, re.I):
            if _kind_of(file) is None and len(kinds) == 1:
                raise JbertError(f"{file.name}: its name does not say if it is Featured or Good")
            if _kind_of(file) in (*kinds, None):
                sides = (
                    other
                    for other in files
                    if _is_side_file(other) and _kind_of(other) == _kind_of(file)
                )
                entries = (
                    entry for other in sides for entry in _SIDE_ENTRY.findall(other.read_text())
                )
                yield from parts_read_here(
                    _released_articles(file, {int(n): c for n, c in entries})
                )

    @override
    def for_training(self, part: Part) -> Part:
        return part.then(_restore)

    @override
    def finish(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Number the symbols through the whole dataset."""
        numbers = count(1)

        def renumber(document: Document) -> Document:
            new = {int(old): next(numbers) for old in _SYMBOL.findall(document.text)}
            text = _SYMBOL.sub(lambda symbol: f"*{new[int(symbol[1])]}*", document.text)
            symbols = [
                Symbol(number=new[s["number"]], character=s["character"]) for s in document.symbols
            ]
            return replace(document, text=text, symbols=symbols)

        for table in tables:
            yield to_table(renumber(Document(**row)) for row in table.to_pylist())
