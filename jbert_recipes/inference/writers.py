"""Predictions as the lines of a file. Each format can be read back as labels."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from jbert_recipes.corpus.formats.delimited import escape_formula
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.scores import Prediction

FORMATS = ("jsonl", "csv", "doccano")
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_MAX_ITEMS_AT_ONCE = 20_000
# JSON leaves these as they are, and many readers take them for line breaks.
_BREAKS = {ord(mark): ascii(mark)[1:-1].replace("\\x", "\\u00") for mark in "\x85\u2028\u2029"}


def lines_of(
    results: Iterable[Prediction], format: str, task: Task, with_text: bool
) -> Iterator[str]:
    """Yield a line for each result, after CSV's header. A very long line comes in several pieces.

    Args:
        results: A predictor's output rows.
        format: One of `FORMATS`.
        task: The task that gave them.
        with_text: Whether CSV gets a column for the documents' text.
    """
    if format == "csv":
        text = task.TEXTS if with_text else ()
        yield _csv(["id", "group", *task.csv_columns(), *text])
        for row in results:
            yield _csv([row["id"], row.get("group"), *task.csv_cells(row), *map(row.get, text)])
        return
    for result in results:
        row = _for_doccano(result, task) if format == "doccano" else result
        if any(isinstance(v, list) and len(v) > _MAX_ITEMS_AT_ONCE for v in row.values()):
            yield from map(_without_breaks, _ENCODER.iterencode(row))
            yield "\n"
        else:
            yield _json(row) + "\n"


def _json(value: Any) -> str:
    return _without_breaks(_ENCODER.encode(value))


def _without_breaks(text: str) -> str:
    return text.translate(_BREAKS) if any(chr(code) in text for code in _BREAKS) else text


def _csv(cells: list[Any]) -> str:
    cells = [_json(cell) if isinstance(cell, list) else cell for cell in cells]
    line = io.StringIO()
    csv.writer(line).writerow(
        escape_formula(cell) if isinstance(cell, str) else cell for cell in cells
    )
    return line.getvalue()


def _for_doccano(result: Prediction, task: Task) -> Prediction:
    """doccano misplaces spans after a CR, and numbers its rows itself."""
    row = {"text": result["text"].replace("\r\n", "\n"), "source_id": result["id"]}
    row |= {name: result[name] for name in ("text_pair", "group") if name in result}
    return row | task.doccano_labels(result)
