"""Reading a row's entities from a list of spans, or from a list of words and a list of tags."""

import json
from collections.abc import Container
from contextlib import suppress
from typing import Any, NamedTuple

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.choices import record_column
from jbert_recipes.corpus.column_names import SPAN_COLUMNS, WORD_COLUMNS, columns_for, columns_named
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.labels.attributes import label_with_attributes
from jbert_recipes.corpus.labels.bio import TaggedWord, parse_tag, require_tag, tagged_document
from jbert_recipes.corpus.labels.cells import is_flat_list, parse_cell
from jbert_recipes.corpus.labels.spans import LabelledSpan
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

NOT_SPANS = "lists that hold neither spans nor classes, not read"

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "label")
_SPAN_KEYS = (
    ("start", "start_offset", "begin", "start_char"),
    ("end", "end_offset", "end_char"),
    ("label", "labels", "type", "tag", "entity_group", "hypertextlabels"),
    ("text", "name", "surface"),
)


class RowSpans(NamedTuple):
    """The spans of one row, and the column that holds them."""

    column: str
    spans: list[LabelledSpan]
    has_python_keys: bool  # whether they have `start` and `label`, as Python programs write


def join_tagged_words(row: Row, options: ReadOptions) -> Row:
    """Give a `row` of words and tags, as `datasets` stores them, a text and entities.

    Any other row is returned unchanged. The reading `options` may name the column of tags.
    """
    values, names = row.values, tuple(row.values)
    if not (word_columns := columns_named(names, WORD_COLUMNS)) or options.text_column:
        return row
    text_columns = columns_named(names, ("text",))
    if text_columns and options.spans == "unused":
        return row
    if not is_flat_list(words := parse_cell(values[word_columns[0]])):
        return row
    # The option may name a column of classes, unless only entities are wanted.
    chosen = columns_for(names, options.label_column)
    if not chosen or (
        options.spans != "required" and not is_flat_list(parse_cell(values[chosen[0]]))
    ):
        chosen = columns_named(names, _TAG_COLUMNS)
    tag_lists = {name: tags for name in chosen if is_flat_list(tags := parse_cell(values[name]))}
    if not tag_lists:
        return row
    column, tags = next(iter(tag_lists.items()))
    for other, other_tags in tag_lists.items() if options.spans != "unused" else ():
        if other_tags != tags and other_tags and all(parse_tag(str(tag)) for tag in other_tags):
            advice = "choose one with --label-column"
            raise ambiguous(row.origin, "the column of tags", [column, other], advice)
    record_column("text", word_columns[0])
    document = _document_from_tags(words, tags, row.origin, options)
    rest = {name: value for name, value in values.items() if name not in text_columns}
    return row._replace(
        values=rest | {"text": document.text, column: None},
        extras={**row.extras, "entities": document.entities},
        notes=(*row.notes, *document.notes),
    )


def _document_from_tags(
    words: list[Any], tags: list[Any], origin: str, options: ReadOptions
) -> Document:
    if len(words) != len(tags):
        raise JbertError(f"{origin}: {len(words)} words, but {len(tags)} tags")
    if options.spans == "unused":
        tags = ["O"] * len(words)
    if not all(isinstance(tag, str) for tag in tags):
        raise JbertError(
            f"{origin}: the tags are numbers, and their names are not with them; give a Dataset "
            "whose tags are a ClassLabel, or save it with to_parquet or save_to_disk"
        )
    pairs = [
        TaggedWord(str(word), require_tag(tag, origin))
        for word, tag in zip(words, tags, strict=True)
    ]
    return tagged_document(Document("", ""), pairs, options)


def span_columns(
    names: tuple[str, ...], class_columns: Container[str], options: ReadOptions
) -> tuple[str, ...]:
    """Return the columns that may hold spans.

    Args:
        names: The row's column names.
        class_columns: The columns that are known to hold classes.
        options: The reading options. If they name a column of spans, only that is returned.
    """
    chosen = options.label_column
    if chosen and options.spans != "required":
        # It may be the column of classes, in a table that has entities as well.
        chosen = None if any(n in class_columns for n in columns_for(names, chosen)) else chosen
    return columns_for(names, chosen, SPAN_COLUMNS)


def read_spans(
    row: Row,
    columns: tuple[str, ...],
    class_columns: Container[str],
    options: ReadOptions,
    notes: list[str],
) -> RowSpans | None:
    """Return a row's spans, or None if no column holds a list of spans.

    Args:
        row: The row to read.
        columns: The columns that may hold spans.
        class_columns: The columns that hold classes, in which an empty list means no classes.
        options: The reading options, which say whether spans are required.
        notes: Gets a note for each list that is not read.

    Raises:
        AmbiguousInput: If two columns differ, as a prediction and its correction do.
    """
    candidates: list[RowSpans] = []
    for column in columns:
        items = parse_cell(row.values[column])
        if not isinstance(items, list) or (
            is_flat_list(items) and (items or column in class_columns)
        ):
            continue
        spans = [_parse_span(item, options, notes) for item in items]
        if all(spans):
            first = items[0] if items and isinstance(items[0], dict) else {}
            all_spans = [span for item_spans in spans for span in item_spans]
            candidates.append(RowSpans(column, all_spans, "start" in first and "label" in first))
        elif any(map(_looks_like_span, items)) or (options.spans == "required" and not candidates):
            shown = json.dumps(items[spans.index([])], ensure_ascii=False, default=str)[:80]
            raise JbertError(
                f"{row.origin}: expected a span's start, end and label, and not {shown}"
            )
        else:
            notes.append(NOT_SPANS)
    for other in candidates[1:]:
        if {span[:3] for span in other.spans} != {span[:3] for span in candidates[0].spans}:
            readings = [candidates[0].column, other.column]
            advice = "choose one with --label-column"
            raise ambiguous(row.origin, "the column of entities", readings, advice)
    return candidates[0] if candidates else None


def _looks_like_span(item: Any) -> bool:
    if isinstance(item, dict):
        return any(key in item for key in (*_SPAN_KEYS[0], "span"))
    return isinstance(item, list | tuple) and bool(item) and _as_integer(item[0]) is not None


def _parse_span(item: Any, options: ReadOptions, notes: list[str]) -> list[LabelledSpan]:
    """Return one span for each label of `item`, or an empty list if it is not a span."""
    if isinstance(item, dict):
        fields = [
            next((item[key] for key in aliases if key in item), None) for aliases in _SPAN_KEYS
        ]
        if isinstance(pair := item.get("span"), list) and len(pair) == 2:
            fields[:2] = pair
    elif isinstance(item, list | tuple) and len(item) in (3, 4):
        fields = [*item, None][:4]
    else:
        return []
    start, end = (_as_integer(number) for number in fields[:2])
    labels = fields[2] if isinstance(fields[2], list) else [fields[2]]
    if start is None or end is None or not is_flat_list(labels):
        return []
    names = [str(label).strip() for label in labels]
    if isinstance(item, dict) and isinstance(given := item.get("attributes"), dict):
        # As in brat, an attribute that is only switched on has its name for its value.
        values = {
            str(key): str(key if value is True else value).strip()
            for key, value in given.items()
            if value is not None and value is not False
        }
        names = [name and label_with_attributes(name, values, options, notes) for name in names]
    quote = fields[3] if isinstance(fields[3], str) else None
    is_text = all(name.encode(errors="ignore").decode() == name for name in names)
    return [LabelledSpan(start, end, name, quote) for name in names if name and is_text]


def _as_integer(value: Any) -> int | None:
    if type(value) is int:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if float(value).is_integer():
            return int(float(value))
    return None
