"""The file formats that any corpus may hold, and the reader for each suffix."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from jbert_recipes.corpus.ambiguity import MissingColumn
from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.filenames import suffix_of
from jbert_recipes.corpus.files.limits import MAX_MARKUP_BYTES
from jbert_recipes.corpus.formats.aozora import aozora_content, is_aozora
from jbert_recipes.corpus.formats.content import Content
from jbert_recipes.corpus.formats.delimited import read_delimited
from jbert_recipes.corpus.formats.excel import read_excel
from jbert_recipes.corpus.formats.inline_xml import read_inline_xml
from jbert_recipes.corpus.formats.json_files import read_json, read_json_lines
from jbert_recipes.corpus.formats.knp import read_knp
from jbert_recipes.corpus.formats.markup import html_content, markdown_content
from jbert_recipes.corpus.formats.parquet import read_arrow, read_parquet
from jbert_recipes.corpus.formats.statute import find_laws, statute_content
from jbert_recipes.corpus.formats.word import word_content
from jbert_recipes.corpus.formats.xml_tree import read_tree
from jbert_recipes.corpus.read_tasks import Item, Part, Skipped, part_or_parts
from jbert_recipes.errors import JbertError
from jbert_recipes.text.compatibility import replace_radicals

SUPPORTED_FORMATS = "text, Markdown, JSON, CSV, Excel, Parquet, PDF, Word, XML, KNP or HTML"

type _ContentReader = Callable[[File, ReadOptions], Content]
type _ItemReader = Callable[[File, ReadOptions], Iterator[Item]]


def _read_text(file: File, options: ReadOptions) -> Content:
    text = file.read_text()
    if not options.verbatim and is_aozora(text):
        record_format("Aozora Bunko")
        return aozora_content(text)
    return Content(text)


def _read_html(file: File, options: ReadOptions) -> Content:
    return html_content(file.read_text(MAX_MARKUP_BYTES))


def _read_markdown(file: File, options: ReadOptions) -> Content:
    return markdown_content(file.read_text(MAX_MARKUP_BYTES))


def _read_pdf(file: File, options: ReadOptions) -> Content:
    from jbert_recipes.corpus.formats.pdf import pdf_content  # which loads PDFium

    return pdf_content(file)


def _read_word(file: File, options: ReadOptions) -> Content:
    return word_content(file)


def _skip_old_word(file: File, options: ReadOptions) -> Iterator[Item]:
    yield Skipped(f"{file.name} is in Word's old format, which is not read; save it as .docx")


def refuse_webanno(file: File, head: Iterable[str]) -> None:
    """Raise an error if `head`, the first lines of `file`, is WebAnno TSV.

    That format is not supported, and would otherwise be read as a table.
    """
    if next(iter(head), "").startswith("#FORMAT=WebAnno"):
        raise JbertError(
            f"{file.name} is WebAnno TSV, which is not read; in INCEpTION or WebAnno, export the "
            "documents as CoNLL 2002"
        )


def _read_tsv(file: File, options: ReadOptions) -> Iterator[Item]:
    refuse_webanno(file, file.lines())
    return read_delimited(file, options)


def read_xml(file: File, options: ReadOptions) -> Iterator[Item]:
    """Read an XML `file` as an e-Gov statute or as inline entities, with the reading `options`."""
    with file.open() as stream:
        is_dump = b"<mediawiki" in stream.read(1000)
    if is_dump:
        yield Skipped(f"{file.name} is a Wikipedia dump; give it as wikipedia_ja:PATH")
    elif not (laws := find_laws(root := read_tree(file))):
        yield from read_inline_xml(file, options, root)
    elif options.spans == "required":
        yield Skipped(f"{file.name} has no entity labels")
    else:
        record_format("e-Gov statute")
        yield from _read_single_document(lambda *_: statute_content(laws), file, options)


_CONTENT_READERS: dict[str, _ContentReader] = {
    ".txt": _read_text,
    ".pdf": _read_pdf,
    **dict.fromkeys((".docx", ".docm"), _read_word),
    **dict.fromkeys((".md", ".markdown"), _read_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _read_html),
}
_TABLE_READERS: dict[str, _ItemReader] = {
    ".json": read_json,
    ".parquet": read_parquet,
    ".arrow": read_arrow,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".csv": read_delimited,
    ".tsv": _read_tsv,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), read_excel),
}
_ITEM_READERS: dict[str, _ItemReader] = {
    **_TABLE_READERS,
    ".xml": read_xml,
    ".knp": lambda file, _: read_knp(file),
    ".doc": _skip_old_word,
}


def is_standard(name: str) -> bool:
    """Return whether the file `name` has a suffix that is read in any corpus."""
    suffix = suffix_of(name)
    return suffix in _CONTENT_READERS or (suffix in _ITEM_READERS and suffix != ".arrow")


def is_table(name: str) -> bool:
    """Return whether the file `name` has the suffix of a table, such as CSV, JSON or Parquet."""
    return suffix_of(name) in _TABLE_READERS


def standard_parts(file: File, options: ReadOptions) -> Iterator[Part]:
    """Yield the tasks that read `file` by its suffix, with the reading `options`."""
    if read := _CONTENT_READERS.get(suffix_of(file.name)):
        yield Part(file.size, partial(_read_single_document, read, file, options))
    else:
        yield from part_or_parts(file.size, partial(_read_documents, file, options))


def _read_documents(file: File, options: ReadOptions) -> Iterator[Item]:
    for item in _ITEM_READERS[suffix_of(file.name)](file, options):
        yield without_radicals(item)


def without_radicals(item: Item) -> Item:
    """Replace the radicals in a table's `item` with kanji. Text copied from a PDF has them."""
    if isinstance(item, Document):
        item.text = replace_radicals(item.text)
        item.text_pair = item.text_pair and replace_radicals(item.text_pair)
    return item


def _read_single_document(read: _ContentReader, file: File, options: ReadOptions) -> list[Item]:
    if options.group_column not in (None, "", "folder"):
        raise MissingColumn(
            f"{file.name} is not a table, and has no column {options.group_column}; "
            "--group-column folder makes each top folder a group",
            "group",
        )
    text, title, left_out, pages = read(file, options)
    skipped = [Skipped(f"{file.name}: {', '.join(left_out)}")] if left_out else []
    document = file_document(file, replace_radicals(text), title, bool(options.group_column))
    document.pages = pages
    return [document, *skipped]


def file_document(
    file: File, text: str, title: str | None = None, by_folder: bool = False
) -> Document:
    """Make the document of a file that is one document.

    If the file is exactly one folder deep in its corpus, that folder's name is its label.

    Args:
        file: The file, whose name gives the id.
        text: The document's text.
        title: The document's title, if it has one.
        by_folder: Whether the file's top folder is the document's group.
    """
    folder = file.name.rpartition("/")[0]
    label = folder if folder and "/" not in folder else None
    group = file.name.partition("/")[0] if by_folder else None
    return Document(file.name.rpartition(".")[0], text, file.name, title, group, label)
