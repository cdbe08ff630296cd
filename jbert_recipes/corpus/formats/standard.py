"""The kinds of file that any corpus may hold."""

from collections.abc import Callable, Iterator
from functools import partial

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files import File
from jbert_recipes.corpus.formats.delimited import read_delimited
from jbert_recipes.corpus.formats.excel import read_excel
from jbert_recipes.corpus.formats.json_files import read_json, read_json_lines
from jbert_recipes.corpus.formats.markup import html_text, markdown_text
from jbert_recipes.corpus.formats.parquet import read_arrow, read_parquet
from jbert_recipes.corpus.formats.parts import Item, Part, part_or_parts
from jbert_recipes.corpus.formats.pdf import pdf_text
from jbert_recipes.corpus.limits import MAX_MARKUP_BYTES
from jbert_recipes.corpus.names import suffix_of
from jbert_recipes.errors import JbertError

KINDS = "text, Markdown, JSON, CSV, Excel, Parquet, PDF or HTML"


def _html(file: File) -> tuple[str, str | None]:
    return html_text(file.read_text(MAX_MARKUP_BYTES))


def _markdown(file: File) -> tuple[str, None]:
    return markdown_text(file.read_text(MAX_MARKUP_BYTES)), None


# One document to a file: its text and its title.
_WHOLE: dict[str, Callable[[File], tuple[str, str | None]]] = {
    ".txt": lambda file: (file.read_text(), None),
    ".pdf": lambda file: (pdf_text(file), None),
    **dict.fromkeys((".md", ".markdown"), _markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
}
_TABLES: dict[str, Callable[[File, ReadOptions], Iterator[Item]]] = {
    ".json": read_json,
    ".parquet": read_parquet,
    ".arrow": read_arrow,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), read_excel),
}


def is_standard(name: str) -> bool:
    return (suffix := suffix_of(name)) in _WHOLE or (suffix in _TABLES and suffix != ".arrow")


def is_table(name: str) -> bool:
    return suffix_of(name) in _TABLES


def standard_parts(file: File, options: ReadOptions) -> Iterator[Part]:
    if suffix_of(file.name) in _WHOLE:
        yield Part(file.size, partial(_read_whole, file, options))
    else:
        yield from part_or_parts(file.size, partial(_read_table, file, options))


def _read_table(file: File, options: ReadOptions) -> Iterator[Item]:
    yield from _TABLES[suffix_of(file.name)](file, options)


def _read_whole(file: File, options: ReadOptions) -> list[Item]:
    if options.group_column:
        raise JbertError(f"{file.name} is not a table, and has no column {options.group_column}")
    return [file_document(file, *_WHOLE[suffix_of(file.name)](file))]


def file_document(file: File, text: str, title: str | None = None) -> Document:
    """A file as one document. In a corpus of one level of folders, its folder is its label."""
    folder = file.name.rpartition("/")[0]
    label = folder if folder and "/" not in folder else None
    return Document(file.name.rpartition(".")[0], text, file.name, title, label=label)
