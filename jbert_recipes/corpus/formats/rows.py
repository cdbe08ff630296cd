"""Converting rows with named columns, from any kind of table, to documents."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from jbert_recipes.corpus.ambiguity import MissingColumn, ambiguous, join_names
from jbert_recipes.corpus.choices import record_column
from jbert_recipes.corpus.column_names import (
    USUAL_NAMES,
    columns_for,
    columns_named,
    fold_name,
    missing_column,
    pair_columns,
    text_columns,
)
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.limits import check_size
from jbert_recipes.corpus.formats.annotation_exports import convert_export_row
from jbert_recipes.corpus.formats.nested import is_sentence_list, nested_records, unnest_rows
from jbert_recipes.corpus.formats.split_column import SplitColumn
from jbert_recipes.corpus.formats.text_column import guess_text_column
from jbert_recipes.corpus.labels.cells import cell_text, parse_cell
from jbert_recipes.corpus.labels.classes import ClassReader, needs_more_rows
from jbert_recipes.corpus.labels.offset_units import UnresolvedDocument, resolve_offsets
from jbert_recipes.corpus.labels.span_columns import join_tagged_words, read_spans, span_columns
from jbert_recipes.corpus.labels.spans import convert_offsets
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

_SAMPLE_ROWS = 200  # the first rows, which show how a table is laid out
_LARGE_SAMPLE_ROWS = 20_000
# Any other column may tell whose text a row is, so that a vocabulary can leave out one person's
# words. In a wide table, those with these names are kept first.
_OWNER_COLUMN = re.compile(
    r"(?:.id|no\.?|number|code|name|番号|コード|名|名前|者|人)\Z|patient|患者|カルテ|顧客"
    r"|customer|client|user|author|speaker|subject|person|mrn"
)
_MAX_OWNER_COLUMNS, _OWNER_CHARACTERS = 8, 64


def rows_to_documents(rows: Iterable[Row | JbertError], options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each of one table's `rows`, with the reading `options`.

    A bad row gives an error in its place.
    """
    return resolve_offsets(_read_rows(rows, options))


def _read_rows(
    rows: Iterable[Row | JbertError], options: ReadOptions
) -> Iterator[UnresolvedDocument | Item]:
    sample, rows = _peek(_plain_rows(rows, options))
    if guess := guess_text_column(sample, options):
        options = replace(options, text_column=guess)
    if (name := options.text_column) and _is_nested(name, sample):
        sample, rows = _peek(unnest_rows(rows, name))
    if len(sample) == _SAMPLE_ROWS and needs_more_rows(sample, options):
        sample, rows = _peek(rows, _LARGE_SAMPLE_ROWS)
    table = _TableReader(sample, options)
    for row in rows:
        try:
            yield row if isinstance(row, JbertError) else table.read(row)
        except JbertError as error:
            yield error


def _plain_rows(
    rows: Iterable[Row | JbertError], options: ReadOptions
) -> Iterator[Row | JbertError]:
    """Give each row its text and labels as columns, where its layout has them elsewhere."""
    for row in rows:
        try:
            if isinstance(row, Row):
                row = join_tagged_words(convert_export_row(row, options), options)
            yield row
        except JbertError as error:
            yield error


def _peek(
    rows: Iterator[Row | JbertError], size: int = _SAMPLE_ROWS
) -> tuple[list[Row], Iterator[Row | JbertError]]:
    """Return the good rows among the first `size`, and an iterator over all of the rows."""
    head: list[Row | JbertError] = []
    try:
        head.extend(islice(rows, size))
    except JbertError as error:
        head.append(error)
    return [row for row in head if isinstance(row, Row)], chain(head, rows)


def _is_nested(name: str, sample: Sequence[Row]) -> bool:
    cells = [row.values[key] for row in sample for key in columns_for(tuple(row.values), name)]
    if cells and not any(map(is_sentence_list, cells)):
        return False
    return any(record.key_for(name) for row in sample for record in nested_records(row.values))


class _ColumnRoles(NamedTuple):
    """The columns that hold each part of a document. Where there are several, they must agree."""

    fields: dict[str, tuple[str, ...]]  # text, text_pair, id, title, group and split
    classes: tuple[str, ...]
    spans: tuple[str, ...]
    owners: tuple[str, ...]
    kept: tuple[str, ...]


class _TableReader:
    """Turns the rows of one table into documents."""

    def __init__(self, sample: Sequence[Row], options: ReadOptions) -> None:
        self._options = options
        self._classes = ClassReader(sample, options)
        self._by_header: dict[tuple[str, ...], _ColumnRoles] = {}
        self._lacks_spans = options.spans == "required" and not any(map(self._has_spans, sample))
        self._splits = SplitColumn(sample, options)
        if sample and options.kept_columns != "others":
            names = tuple(dict.fromkeys(name for row in sample for name in row.values))
            for name in options.kept_columns:
                if not columns_for(names, name):
                    raise missing_column(sample[0].origin, "keep", name, names)

    def read(self, row: Row) -> UnresolvedDocument | Item:
        """Convert `row` to a document. One with spans still needs `resolve_offsets`."""
        options, names = self._options, tuple(row.values)
        if (columns := self._by_header.get(names)) is None:
            columns = self._by_header[names] = self._choose_columns(names, row.origin)
        if row.is_unlabelled and options.spans != "unused":
            return Skipped(f"{row.origin}: not labelled yet")
        document = self._document(row, columns)
        if options.spans != "unused" and "entities" not in row.extras:
            class_columns = self._classes.class_columns
            if found := read_spans(row, columns.spans, class_columns, options, document.notes):
                if found.spans:
                    record_column("entities", found.column)
                offsets = options.offsets
                if offsets == "auto" and row.values.get("offsets") == "utf16":
                    offsets = "utf16"  # `jbert predict --format doccano` writes this
                spans_by_unit = convert_offsets(document, found.spans, offsets)
                return UnresolvedDocument(document, spans_by_unit, found.has_python_keys)
            if options.spans == "required" and document.text.strip():
                document.notes.append("rows without a list of entities, taken to have none")
        if not options.verbatim:
            document.text = document.text.replace("\r\n", "\n")
        return document

    def _has_spans(self, row: Row) -> bool:
        columns = span_columns(tuple(row.values), (), self._options)
        cells = (row.values[name] for name in columns if name not in self._classes.class_columns)
        is_known = row.is_unlabelled or "entities" in row.extras
        return is_known or any(isinstance(parse_cell(cell), list) for cell in cells)

    def _choose_columns(self, names: tuple[str, ...], origin: str) -> _ColumnRoles:
        options = self._options
        fields = {
            "text": text_columns(names, options),
            "text_pair": pair_columns(names, options)[1:]
            or columns_for(names, options.pair_column),
            "group": columns_for(names, options.group_column, USUAL_NAMES["group"]),
            **{
                field: columns_named(names, USUAL_NAMES[field])[:1]
                for field in ("id", "title", "split")
            },
        }
        if "curid" in names and "entities" in names:  # Stockmark's sentences of one page
            fields["group"] = fields["group"] or columns_for(names, options.group_column or "curid")
        for field, option, wanted in (
            ("text", "text", options.text_column or " or ".join(USUAL_NAMES["text"])),
            ("text_pair", "text", options.pair_column),
            ("group", "group", options.group_column),
        ):
            if wanted and not fields[field]:
                raise missing_column(origin, option, wanted, names)
        classes = self._classes.columns(names, origin)
        if self._lacks_spans:
            raise MissingColumn(
                f"{origin}: no column of entities, such as [[0, 2, NAME]], "
                f"among {join_names(names)}; "
                "name one with --label-column",
                "label",
            )
        for field, columns in fields.items():
            for column in columns:
                record_column(field, column)
        for column in classes:
            if column not in self._classes.other_columns:
                record_column("label", column)
        used = {*fields["text"], *fields["text_pair"], *fields["group"], *classes}
        unused = (name for name in names if name not in used and name not in fields["split"])
        owners = sorted(unused, key=lambda name: not _OWNER_COLUMN.search(fold_name(name)))
        return _ColumnRoles(
            {field: columns for field, columns in fields.items() if columns},
            classes,
            span_columns(names, self._classes.class_columns, options),
            tuple(owners[:_MAX_OWNER_COLUMNS]),
            self._kept_columns(names, fields),
        )

    def _kept_columns(
        self, names: tuple[str, ...], fields: dict[str, tuple[str, ...]]
    ) -> tuple[str, ...]:
        if (kept := self._options.kept_columns) != "others":
            return tuple(column for name in kept for column in columns_for(names, name))
        used = {name for field in ("text", "text_pair", "id", "group") for name in fields[field]}
        return tuple(name for name in names if name not in used)

    def _document(self, row: Row, columns: _ColumnRoles) -> Document:
        origin, values = row.origin, row.values
        document = Document(row.id, "", origin, **row.extras)
        document.notes += row.notes
        other_values = ""  # every value but the texts, to be checked at once
        for field, names in columns.fields.items():
            cell = values[names[0]] if len(names) == 1 else _consistent_value(row, field, names)
            if field == "text":
                document.text = _checked_text(cell, origin)
            elif field == "text_pair":
                self._set_pair(document, _checked_text(cell, origin))
            elif field == "split":
                self._splits.read(cell_text(cell) or "", document)
            elif value := cell_text(cell):
                setattr(document, field, value)
                other_values += value
        if columns.classes and "label" not in row.extras:
            self._classes.read(row, columns.classes, document)
            other_values += document.label or "".join(document.labels or ())
        for name in columns.owners:
            document.owners.append(value := (cell_text(values[name]) or "")[:_OWNER_CHARACTERS])
            other_values += value
        for name in columns.kept:
            document.cells[name] = value = _whole_cell(values[name])
            other_values += name + value
        if not other_values.isascii():
            _checked_text(other_values, origin)
        return document

    def _set_pair(self, document: Document, second: str) -> None:
        if self._options.verbatim:
            document.text_pair = second
        elif self._options.uses_labels:
            document.text_pair = second.replace("\r\n", "\n")
        else:
            document.text = "\n".join(filter(None, (document.text, second)))


def _whole_cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, str) else cell_text(value) or ""


def _consistent_value(row: Row, field: str, columns: tuple[str, ...]) -> Any:
    """Return the value of a field that has several columns, or raise if they contradict."""
    filled = [name for name in columns if row.values[name] not in (None, "")]
    if any(row.values[name] != row.values[filled[0]] for name in filled):
        option = field.removesuffix("_pair")
        raise ambiguous(row.origin, f"the {option}", filled, f"choose one with --{option}-column")
    return row.values[filled[0]] if filled else None


def _checked_text(value: Any, origin: str) -> str:
    if not isinstance(value, str):
        if value is None or value != value:  # pandas writes NaN for an empty cell
            return ""
        raise JbertError(f"{origin}: the text is of type {type(value).__name__}, not a string")
    try:
        check_size(len(value.encode()), origin)
    except UnicodeEncodeError:
        raise JbertError(f"{origin}: a \\u escape holds half of a character") from None
    return value
