"""Writing results in each format."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.inference.label_studio import label_studio_task, labelling_config
from jbert_recipes.inference.spreadsheets import (
    Cells,
    csv_line,
    document_table,
    entity_table,
    write_workbook,
)
from jbert_recipes.progress import say
from jbert_recipes.storage.disk import creating
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.scores import Prediction

_TABLES, _FOR_LABELLING = ("csv", "entities"), ("doccano", "label-studio")
FORMATS = ("jsonl", *_TABLES, *_FOR_LABELLING)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_MAX_ITEMS_AT_ONCE = 20_000
# JSON leaves these as they are, and many readers take them for line breaks.
_BREAKS = {ord(mark): ascii(mark)[1:-1].replace("\\x", "\\u00") for mark in "\x85\u2028\u2029"}


@dataclass(frozen=True)
class Output:
    """Where results go, and in what form.

    Attributes:
        target: The file, or None for standard output.
        format: One of `FORMATS`, or `workbook`: a row for each entity if the task has entities, and
            otherwise for each document.
        with_text: Whether the results have their documents' text.
        is_masked: Whether they have masked text in place of predictions.
    """

    target: Path | None
    format: str
    with_text: bool
    is_masked: bool

    @classmethod
    def of(
        cls, out: str | None, format: str | None, with_text: bool, mask: bool, unsure: bool
    ) -> Self:
        """Check how `predict`'s `out`, `format`, `with_text`, `mask` and `unsure` go together."""
        target = None if out in (None, "-") else Path(str(out))
        suffix = target.suffix.lower() if target else ""
        if format is not None and format not in FORMATS:
            raise JbertError(f"there is no format {format}: {suggestion(format, FORMATS)}")
        if suffix == ".xlsx" and format not in (None, *_TABLES):
            raise JbertError(f"a workbook cannot hold {format}; choose another --out")
        by_suffix = {".csv": "csv", ".xlsx": "csv" if mask else "workbook"}
        for_labelling = "label-studio" if suffix == ".json" else "doccano"
        usual = for_labelling if unsure and with_text else "jsonl"
        format = format or by_suffix.get(suffix, usual)
        if not with_text and (mask or format in _FOR_LABELLING):
            raise JbertError(
                f"{'--mask' if mask else format} needs the text, so leave out --no-text"
            )
        if mask and (unsure or format not in ("jsonl", "csv")):
            raise JbertError(
                f"--mask gives text without entities, so it does not go with "
                f"{'--unsure' if unsure else f'--format {format}'}"
            )
        return cls(target, format, with_text, mask)

    @property
    def has_other_columns(self) -> bool:
        """Whether the input's other columns are kept, when the user names none."""
        return self.format in (*_TABLES, "workbook") and self.with_text and not self.is_masked

    def write(self, results: Iterable[Prediction], task: Task) -> None:
        """Write the `results` of a model with this `task`."""
        if self.format == "entities" and not task.NEEDS_OFFSETS:
            raise JbertError("this model finds no entities; --format csv gives a row for each text")
        if self.target is None:
            sys.stdout.writelines(self._lines(results, task))
        elif self.target.suffix.lower() == ".xlsx":
            with creating(self.target) as file:
                write_workbook(self._table(results, task), file.buffer)  # type: ignore[attr-defined]
        else:
            # Excel takes a CSV file for UTF-8 only if it has a byte order mark.
            with creating(self.target, "utf-8-sig" if self.format in _TABLES else "utf-8") as file:
                file.writelines(self._lines(results, task))
        if self.format == "label-studio":
            say(
                f"The Label Studio project needs this labelling interface: {labelling_config(task)}"
            )
        elif self.format == "csv" and task.NEEDS_OFFSETS and not self.is_masked:
            say("This has a row for each document. --format entities gives one for each entity.")

    def _table(self, results: Iterable[Prediction], task: Task) -> Iterator[Cells]:
        if self.format != "csv" and task.NEEDS_OFFSETS:
            return entity_table(results, self.with_text)
        return document_table(results, task, self.with_text, self.is_masked)

    def _lines(self, results: Iterable[Prediction], task: Task) -> Iterator[str]:
        """A very long line comes in several pieces."""
        if self.format in _TABLES:
            yield from map(csv_line, self._table(results, task))
        elif self.format == "label-studio":
            yield "["
            for number, result in enumerate(results):
                yield ",\n" if number else "\n"
                yield from _json(label_studio_task(_for_labelling(result), result, task))
            yield "\n]\n"
        else:
            for row in results:
                is_doccano = self.format == "doccano"
                yield from _json(
                    _for_labelling(row) | task.doccano_labels(row) if is_doccano else row
                )
                yield "\n"


def _json(row: dict[str, Any]) -> Iterator[str]:
    is_long = any(isinstance(v, list) and len(v) > _MAX_ITEMS_AT_ONCE for v in row.values())
    return map(_without_breaks, _ENCODER.iterencode(row) if is_long else [_ENCODER.encode(row)])


def _without_breaks(text: str) -> str:
    return text.translate(_BREAKS) if any(chr(code) in text for code in _BREAKS) else text


def _for_labelling(result: Prediction) -> dict[str, Any]:
    """Return a result without its labels. Both tools misplace spans after a CR, and number rows."""
    row = {"text": result["text"].replace("\r\n", "\n"), "source_id": result["id"]}
    return row | {
        name: result[name] for name in ("text_pair", "group", "columns") if name in result
    }
