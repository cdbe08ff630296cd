"""Converting the rows that Label Studio and Prodigy export to rows with plain columns."""

import html
import re
from typing import Any

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.column_names import (
    SPAN_COLUMNS,
    USUAL_NAMES,
    columns_for,
    fold_name,
    text_columns,
)
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.formats.markup import html_content
from jbert_recipes.corpus.formats.text_column import japanese_length
from jbert_recipes.corpus.labels.cells import parse_cell
from jbert_recipes.corpus.read_tasks import Skipped
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

DISAGREED = "tasks whose annotations differ, of which the ground truth or else the last is used"

_FILE_ADDRESS = re.compile(r"/data/(?:upload|local-files)/.+|(?:https?|s3|gs|azure-blob)://\S+")
_HTML_TAG = re.compile(r"<[a-zA-Z/!][^<>]*>")
_StudioResult = dict[str, Any]  # one thing that an annotator marked, as Label Studio exports it


def convert_export_row(row: Row, options: ReadOptions) -> Row:
    """Convert an exported `row` so that its text and labels are columns.

    Any other row is returned unchanged. The reading `options` choose among several annotations. A
    row that its annotator rejected raises `Skipped`.
    """
    values = row.values
    is_export = "annotations" in values or "completions" in values
    if isinstance(values.get("data"), dict) and (is_export or "predictions" in values):
        if not is_export:  # tasks for import. In an export, predictions are never labels.
            row = row._replace(values=values | {"annotations": values["predictions"]})
        try:
            return _convert_label_studio(row, options)
        except AttributeError, KeyError, TypeError:
            raise JbertError(
                f"{row.origin}: these annotations are not laid out as Label Studio's"
            ) from None
    if "annotation_id" in values and "annotator" in values:  # Label Studio's JSON-MIN and CSV
        _check_has_text(values, row.origin, options)
    elif values.get("answer") in ("accept", "reject", "ignore") and options.uses_labels:
        return row if options.label_column == "answer" else _convert_prodigy(row)
    return row


def _convert_prodigy(row: Row) -> Row:
    record_format("Prodigy")
    values = row.values
    if values["answer"] != "accept":
        raise Skipped(f"{row.origin}: its answer is {values['answer']}")
    if isinstance(values.get("accept"), list):  # the choices that were ticked
        values = values | {"label": values["accept"]}
    if str(values.get("_view_id")).startswith(("ner", "spans")):
        values = {"spans": []} | values
    return row._replace(values=values)


def _convert_label_studio(row: Row, options: ReadOptions) -> Row:
    task = row.values
    values = {"id": task.get("id"), **task["data"]}
    _check_has_text(values, row.origin, options)
    if not options.label_column:  # spans that were imported with the text are not the annotation
        values = {k: v for k, v in values.items() if not _is_span_column(k, v)}
    annotations = task.get("annotations") or task.get("completions") or []
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        return row._replace(values=_with_label(values, None, options), is_unlabelled=True)
    best = max(reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")))
    notes = [DISAGREED] if len({_result_values(annotation) for annotation in done}) > 1 else []

    choices: dict[str, list[str]] = {}
    spans: list[_StudioResult] = []
    for result in best["result"]:
        value = result.get("value", {})
        if "start" in value and any(key.endswith("labels") for key in value):
            spans.append(result)
        elif "start" not in value and ("choices" in value or "taxonomy" in value):
            chosen = value.get("choices") or ["/".join(path) for path in value.get("taxonomy", [])]
            choices.setdefault(result.get("from_name", "label"), []).extend(chosen)
        else:
            notes.append(f"Label Studio results of the type {result.get('type')}, not read")
    if options.multi_label and not choices and options.label_column not in values:
        choices[options.label_column or "label"] = []  # it was submitted with nothing ticked
    if options.label_column:
        values = {"label": next(iter(choices.values()), None)} | values | choices
    elif len(choices) > 1 and options.uses_labels and options.spans != "required":
        raise ambiguous(row.origin, "the label", choices, "choose one with --label-column")
    elif choices:
        values = _with_label(values, next(iter(choices.values())), options)
    return row._replace(values=_with_spans(values, spans, row.origin, options), notes=tuple(notes))


def _is_span_column(name: str, value: Any) -> bool:
    return fold_name(name) in SPAN_COLUMNS and isinstance(parse_cell(value), list)


def _with_label(values: dict[str, Any], label: Any, options: ReadOptions) -> dict[str, Any]:
    """Replace any label that was imported with the text, unless the user has named its column."""
    if options.label_column:
        return values
    return {k: v for k, v in values.items() if fold_name(k) not in USUAL_NAMES["label"]} | {
        "label": label
    }


def _result_values(annotation: dict[str, Any]) -> frozenset[str]:
    return frozenset(repr(sorted(r.get("value", {}).items())) for r in annotation["result"])


def _check_has_text(values: dict[str, Any], origin: str, options: ReadOptions) -> None:
    record_format("Label Studio")
    strings = [name for name, value in values.items() if isinstance(value, str)]
    longest = sorted(strings, key=lambda k: (japanese_length(values[k]), len(values[k])))[-1:]
    for column in text_columns(values, options) or longest:
        if isinstance(text := values[column], str) and _FILE_ADDRESS.fullmatch(text):
            raise JbertError(
                f"{origin}: {column} is the address of a file ({text[:60]}), and the export lacks "
                f"the text; put each file's text in its task's {column}"
            )


def _with_spans(
    values: dict[str, Any], results: list[_StudioResult], origin: str, options: ReadOptions
) -> dict[str, Any]:
    """Add the spans as a column. A task that is an HTML page gets its visible text."""
    names = {result.get("from_name", "label") for result in results}
    if options.label_column in names:
        results = [r for r in results if r.get("from_name", "label") == options.label_column]
    if len({result.get("to_name") for result in results}) > 1 and options.spans != "unused":
        advice = "choose one with --label-column, and its text with --text-column"
        raise ambiguous(origin, "the entities", sorted(map(str, names)), advice)
    spans = [result["value"] for result in results]
    is_html = any("hypertextlabels" in span for span in spans)
    named = columns_for(tuple(values), options.text_column, (*USUAL_NAMES["text"], "html"))
    pages = [
        k for k in named or values if isinstance(values[k], str) and _HTML_TAG.search(values[k])
    ]
    # If there are no spans, a text counts as an HTML page only if it starts with a tag.
    if pages and (is_html or (not spans and _HTML_TAG.match(values[pages[0]].lstrip()))):
        values = dict(values)
        page = values.pop(pages[0])
        text = values[options.text_column or "text"] = html_content(page).text
        if options.spans != "unused":
            spans = _locate_spans(spans, page, text, origin)
    elif is_html:  # plain text that was shown as a page
        spans = [span | span.get("globalOffsets", {}) for span in spans]
    column = options.label_column if options.label_column in names else "entities"
    return values | {str(column): spans}


def _locate_spans(
    spans: list[_StudioResult], page: str, text: str, origin: str
) -> list[_StudioResult]:
    """Find each span in the visible text by its quote. Its offset decides among several matches.

    Label Studio counts offsets in all of a page's text nodes, whose whitespace differs from that of
    the visible text.
    """
    nodes = html.unescape(_HTML_TAG.sub("", page)).replace("\r\n", "\n")
    positions = [position for position, character in enumerate(text) if not character.isspace()]
    visible, all_text = _without_whitespace(text), _without_whitespace(nodes)
    placed = []
    for span in spans:
        quote = _without_whitespace(span.get("text", "").replace("\\n", ""))
        starts, all_starts = _occurrences(quote, visible), _occurrences(quote, all_text)
        if len(starts) > 1 and len(starts) == len(all_starts) and "globalOffsets" in span:
            offset = len(_without_whitespace(nodes[: span["globalOffsets"]["start"]]))
            starts = [a for a, b in zip(starts, all_starts, strict=True) if b == offset]
        if len(starts) != 1:
            raise JbertError(
                f"{origin}: the span 「{quote[:40]}」 cannot be placed in the page's visible text; "
                "label plain text, with Label Studio's Text tag"
            )
        start, end = positions[starts[0]], positions[starts[0] + len(quote) - 1] + 1
        labels = span["hypertextlabels"]
        placed.append({"start": start, "end": end, "labels": labels, "text": text[start:end]})
    return placed


def _without_whitespace(text: str) -> str:
    return "".join(text.split())


def _occurrences(part: str, text: str) -> list[int]:
    return [match.start() for match in re.finditer(f"(?={re.escape(part)})", text)] if part else []
