"""Streaming a MediaWiki XML dump. The main process splits it between pages; workers parse them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from xml.etree import ElementTree

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.archives import ARCHIVE_ERRORS
from jbert_recipes.corpus.files.file import DECOMPRESS, File
from jbert_recipes.corpus.files.filenames import suffix_of
from jbert_recipes.corpus.files.limits import MAX_MARKUP_BYTES, Expansion, check_size
from jbert_recipes.corpus.formats.registry import standard_parts
from jbert_recipes.corpus.read_tasks import Item, Part
from jbert_recipes.errors import JbertError
from jbert_recipes.storage import shards

# Wikimedia also names the pieces of a dump `…articles1.xml-p1p114794.bz2`.
_DUMP_NAME = re.compile(r"\.xml(-p\d+p\d+)?(\.bz2|\.gz|\.xz)?\Z", re.I)
_PAGE_START, _PAGE_END = b"<page>", b"</page>"


def is_wikitext(name: str) -> bool:
    """Return whether the file `name` is a dump, or may hold pages as rows of `title` and `text`."""
    is_table = suffix_of(name) in (".jsonl", ".ndjson", ".json", ".parquet")
    return is_table or bool(_DUMP_NAME.search(name))


def wikitext_parts(
    file: File, options: ReadOptions, may_be_wanted: Callable[[bytes], bool] | None = None
) -> Iterator[Part]:
    """Yield tasks that read each article as a document, whose text is its wikitext.

    Args:
        file: A dump, or a table of pages.
        options: The reading options, which apply to a table.
        may_be_wanted: A quick test on the XML of one or more pages of a dump. Pages that fail it
            are not parsed.
    """
    if not _DUMP_NAME.search(file.name):
        yield from standard_parts(file, options)
        return
    for block in _blocks(file):
        if may_be_wanted and may_be_wanted(block):
            block = b"".join(page for page in _pages(block) if may_be_wanted(page))
        elif may_be_wanted:
            continue
        yield Part(len(block), partial(_articles, block, file.name))


def _blocks(file: File) -> Iterator[bytes]:
    """Yield blocks of whole pages. A `<` in a page's text is escaped, so a byte search is safe."""
    rest, expansion, begun = b"", Expansion(file.name, file.size), False
    try:
        with file.open() as raw, DECOMPRESS.get(suffix_of(file.name), lambda s: s)(raw) as stream:
            while block := stream.read(shards.SHARD_BYTES):
                expansion.add(len(block))
                if not begun and b"<mediawiki" not in block:
                    raise JbertError(f"{file.name} is not a MediaWiki dump in UTF-8")
                begun = True
                pages, end, rest = (rest + block).rpartition(_PAGE_END)
                check_size(len(rest), f"a page of {file.name}", MAX_MARKUP_BYTES)
                if end:
                    yield pages + end
    except ARCHIVE_ERRORS as error:
        raise JbertError(f"{file.name} is cut short or damaged: {error}") from None
    if _PAGE_START in rest or not rest.rstrip().endswith(b"</mediawiki>"):
        raise JbertError(f"{file.name} is cut short: it does not end with </mediawiki>")


def _pages(block: bytes) -> Iterator[bytes]:
    return (page[page.find(_PAGE_START) :] + _PAGE_END for page in block.split(_PAGE_END)[:-1])


def _articles(block: bytes, name: str) -> Iterator[Item]:
    for xml in _pages(block):
        try:
            page = ElementTree.fromstring(xml)
        except ElementTree.ParseError as error:
            title_match = re.search(rb"<title>([^<]{0,800})", xml)
            where = title_match[1].decode(errors="replace") if title_match else "a page"
            yield JbertError(f"{name}, {where}: not XML ({error})")
            continue
        if page.findtext("ns", "0") == "0" and page.find("redirect") is None:
            title = page.findtext("title", "")
            text = page.findtext("revision[last()]/text", "")
            yield Document(page.findtext("id") or title, text, f"{name}, {title}", title)
