"""Predictions as the lines of a file. Each format can be read back as labels."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from jbert_recipes.corpus.formats.delimited import guarded
from jbert_recipes.tasks.base import Prediction

FORMATS = ("jsonl", "csv", "doccano")
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_MOST_ENTITIES_AT_ONCE = 20_000
# JSON leaves these as they are, and many readers take them for line breaks.
_BREAKS = {ord(own): ascii(own)[1:-1].replace("\\x", "\\u00") for own in "\x85\u2028\u2029"}


def lines_of(
    results: Iterable[Prediction], format: str, classes: list[str] | None, with_text: bool
) -> Iterator[str]:
    """A line for each result, after CSV's header. A very long line comes in several pieces.

    `classes` is None for entities.
    """
    if format != "csv":
        rows = map(_for_doccano, results) if format == "doccano" else results
        for row in rows:
            if len(row.get("entities", ())) > _MOST_ENTITIES_AT_ONCE:
                yield from map(_without_breaks, _ENCODER.iterencode(row))
                yield "\n"
            else:
                yield _json(row) + "\n"
        return
    names = (
        ["entities"] if classes is None else ["label", "score", *(f"score:{c}" for c in classes)]
    )
    yield _csv(["id", "group", *names, *["text"] * with_text])
    for result in results:
        if classes is None:
            cells = [_json(result["entities"])]
        else:
            scores = result["scores"]
            cells = [result["label"], *map(scores.get, [result["label"], *classes])]
        yield _csv([result["id"], result.get("group"), *cells, *[result.get("text")] * with_text])


def _json(value: Any) -> str:
    return _without_breaks(_ENCODER.encode(value))


def _without_breaks(text: str) -> str:
    return text.translate(_BREAKS) if any(chr(code) in text for code in _BREAKS) else text


def _csv(cells: list[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(guarded(own) if isinstance(own, str) else own for own in cells)
    return line.getvalue()


def _for_doccano(result: Prediction) -> Prediction:
    """It counts UTF-16 units, misplaces spans after a CR, and numbers its rows itself."""
    text = result["text"]
    row = {"text": text.replace("\r\n", "\n"), "source_id": result["id"]}
    row |= {"group": result["group"]} if "group" in result else {}
    if "entities" not in result:
        return row | {"label": [result["label"]] if result["label"] else []}
    spans, place, units = [], 0, 0
    for entity in result["entities"]:
        edges = []
        for edge in (entity["start"], entity["end"]):
            units += len(text[place:edge].replace("\r\n", "\n").encode("utf-16-le")) // 2
            edges.append(units)
            place = edge
        spans.append([*edges, entity["label"]])
    return row | {"label": spans, "offsets": "utf16"}
