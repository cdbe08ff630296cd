"""Rows with named columns, from any kind of table, as documents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import fmean
from types import MappingProxyType
from typing import Any, NamedTuple

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.formats.parts import Item, Skipped
from jbert_recipes.corpus.labels.counting import Placed, settled
from jbert_recipes.corpus.labels.layouts import NOTES, UNLABELLED, lifted, spans_of
from jbert_recipes.corpus.labels.spans import placings
from jbert_recipes.corpus.limits import check_size
from jbert_recipes.corpus.names import SPLIT_NAMES
from jbert_recipes.errors import JbertError
from jbert_recipes.text.normalising import nfkc

USUAL = {
    "text": ("text", "本文"),
    "id": ("id",),
    "title": ("title",),
    "group": ("group",),
    "label": ("label", "ラベル"),
    "split": ("split",),
}
_SAMPLE = 200
# A column is long by its Japanese, so that addresses and hashes are not. Failing one of
# paragraphs, one of sentences will do.
_LONG = (60, 10)


class Row(NamedTuple):
    origin: str  # for messages
    id: str  # unless it has its own
    values: dict[str, Any]
    extras: Mapping[str, Any] = MappingProxyType({})  # fields of the document, ready as they are


def fold(name: str) -> str:
    return nfkc(name).strip().lower()


def text_names(options: ReadOptions) -> Sequence[str]:
    return [fold(options.text_column)] if options.text_column else USUAL["text"]


def documents_of(rows: Iterable[Row | JbertError], options: ReadOptions) -> Iterator[Item]:
    return settled(_items(_lifted(rows, options), options))


def _lifted(rows: Iterable[Row | JbertError], options: ReadOptions) -> Iterator[Row | JbertError]:
    for row in rows:
        try:
            if isinstance(row, Row):
                row = row._replace(values=lifted(row.values, row.origin, options))
        except JbertError as error:
            row = error
        yield row


def _items(rows: Iterator[Row | JbertError], options: ReadOptions) -> Iterator[Placed | Item]:
    first: list[Row | JbertError] = []
    try:
        first.extend(islice(rows, _SAMPLE))
    except JbertError as error:
        first.append(error)
    sample = [row for row in first if isinstance(row, Row)]
    guess = _only_long_column([row.values for row in sample], options)
    lacks_spans = options.spans == "required" and not any(_has_spans(r, options) for r in sample)
    found: dict[tuple[str, ...], dict[str, str]] = {}
    for row in chain(first, rows):
        try:
            if isinstance(row, JbertError):
                raise row
            if (names := tuple(row.values)) not in found:
                found[names] = _columns(names, options, guess, row.origin)
            if lacks_spans:
                raise JbertError(
                    f"{row.origin}: no column of entities, such as [[0, 2, NAME]], among "
                    f"{_shown(names)}; name one with --label-column"
                )
            yield _with_spans(_document(row, found[names]), row.values, options)
        except JbertError as error:
            yield error


def _has_spans(row: Row, options: ReadOptions) -> bool:
    try:
        return UNLABELLED in row.values or spans_of(row.values, row.origin, options) is not None
    except JbertError:
        return True


def _with_spans(document: Document, values: dict[str, Any], options: ReadOptions) -> Placed | Item:
    if UNLABELLED in values and options.spans != "unused":
        return Skipped(f"{document.origin}: not labelled yet")
    document.notes += values.get(NOTES, [])
    if options.spans != "unused" and (own := spans_of(values, document.origin, options)):
        return Placed(document, placings(document, *own))
    if options.spans == "required" and document.text.strip():
        document.notes.append("rows without a list of entities, taken to have none")
    if not options.verbatim:
        document.text = document.text.replace("\r\n", "\n")
    return document


def _shown(names: Sequence[str]) -> str:
    names = [name for name in names if name not in (NOTES, UNLABELLED)]
    return ", ".join(name[:40] for name in names[:30]) + (", …" if names[30:] else "")


def _only_long_column(sample: list[dict[str, Any]], options: ReadOptions) -> str | None:
    names = {name: fold(name) for row in sample for name in row}
    if options.text_column or set(names.values()) & set(USUAL["text"]):
        return None
    taken = {*chain(*USUAL.values()), *map(fold, filter(None, _chosen(options).values()))}
    lengths = {}
    for name in (name for name, folded in names.items() if folded not in taken):
        if texts := [row[name] for row in sample if isinstance(row.get(name), str) and row[name]]:
            lengths[name] = fmean(len(t) - len(t.encode("ascii", "ignore")) for t in texts)
    for least in _LONG:
        if long := [name for name, length in lengths.items() if length >= least]:
            return long[0] if len(long) == 1 else None
    return None


def _chosen(options: ReadOptions) -> dict[str, str | None]:
    return {
        "text": options.text_column,
        "label": options.label_column,
        "group": options.group_column,
    }


def _columns(
    names: Sequence[str], options: ReadOptions, guess: str | None, origin: str
) -> dict[str, str]:
    """For each field of a document, the column that has it."""
    exact = {fold(name): name for name in names} | {name: name for name in names}
    columns = {}
    for field, usual in USUAL.items():
        chosen = _chosen(options).get(field) or (guess if field == "text" else None)
        wanted = [chosen, fold(chosen)] if chosen else usual
        if present := [exact[name] for name in wanted if name in exact]:
            columns[field] = present[0]
        elif chosen or field == "text":
            raise JbertError(
                f"{origin}: no column {chosen or ' or '.join(usual)} among {_shown(names)}; "
                f"name one with --{field}-column"
            )
    return columns


def _document(row: Row, columns: dict[str, str]) -> Document:
    values = {field: row.values[name] for field, name in columns.items()}
    text = values.pop("text")
    if not isinstance(text, str | None):
        raise JbertError(f"{row.origin}: the text is of type {type(text).__name__}, not a string")
    text = text or ""
    own = {field: _scalar(value) for field, value in values.items()}
    try:
        check_size(len(text.encode()), row.origin)
        "".join(filter(None, own.values())).encode()
    except UnicodeEncodeError:
        raise JbertError(f"{row.origin}: a \\u escape holds half of a character") from None
    title, group, label = map(own.get, ("title", "group", "label"))
    document = Document(
        own.get("id") or row.id, text, row.origin, title, group, label, **row.extras
    )
    if (split := own.get("split")) and fold(split) not in SPLIT_NAMES:
        document.notes.append("values of the split column that name no split, taken for train")
    document.split = SPLIT_NAMES.get(fold(split), "train") if split else "train"
    return document


def _scalar(value: Any) -> str | None:
    """One value as text, or None. Labelling tools wrap a label in a list, and pandas writes 1.0."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    if value is None or isinstance(value, list | dict):
        return None
    return str(value).strip() or None
