"""Results as the rows of a table, in CSV or in an Excel workbook."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from jbert_recipes.corpus.column_names import SPAN_COLUMNS, USUAL_NAMES, WORD_COLUMNS, fold_name
from jbert_recipes.corpus.formats.delimited import escape_formula
from jbert_recipes.errors import JbertError, require
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.scores import Prediction

type Cells = list[Any]
type _Row = tuple[dict[str, Any], dict[str, str]]  # our columns, and then the input's

_CONTEXT = 30  # characters on each side of an entity
_SPOOL_BYTES = 2**26
# A column of the input with one of these names would be taken for the result, when it is read back.
_RESERVED = {*SPAN_COLUMNS, *WORD_COLUMNS, *USUAL_NAMES["text"], "text_pair"}
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL = 1_048_576, 16_384, 32_767  # Excel's limits
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def document_table(
    results: Iterable[Prediction], task: Task, with_text: bool, is_masked: bool
) -> Iterator[Cells]:
    """Yield a header, and then a row for each result.

    Args:
        results: A predictor's output rows.
        task: The task that gave them.
        with_text: Whether there is a column for the documents' text.
        is_masked: Whether they hold masked text in place of predictions.
    """
    texts = task.TEXTS if with_text else ()
    header = ["id", "group", *(["masked"] if is_masked else task.csv_columns()), *texts]

    def row(result: Prediction) -> _Row:
        found = [sum(result["masked"].values())] if is_masked else task.csv_cells(result)
        cells = [result["id"], result.get("group"), *found, *map(result.get, texts)]
        return dict(zip(header, cells, strict=True)), result.get("columns", {})

    return _table(header, map(row, results))


def entity_table(results: Iterable[Prediction], with_text: bool) -> Iterator[Cells]:
    """Yield a header, and a row for each entity of `results`, with its context if `with_text`."""

    def rows(result: Prediction) -> Iterator[_Row]:
        for entity in result["entities"]:
            cells = {"id": result["id"], "group": result.get("group"), **entity}
            values = cells.pop("attributes", {})
            for name, score in cells.pop("attribute_scores", {}).items():
                column = f"attribute:{name}" if name in (*header, "text") else name
                cells |= {column: values.get(name), f"{column}:score": score}
            cells["entity"] = cells.pop("text")
            if with_text:
                text, start, end = result["text"], entity["start"], entity["end"]
                cells["before"] = " ".join(text[max(0, start - _CONTEXT) : start].split())
                cells["after"] = " ".join(text[end : end + _CONTEXT].split())
            yield cells, result.get("columns", {})

    quoted = ["before", "entity", "after"] if with_text else ["entity"]
    header = ["id", "group", "page", "label", *quoted, "score", "start", "end"]
    return _table(header, (row for result in results for row in rows(result)))


def _table(header: Sequence[str], rows: Iterable[_Row]) -> Iterator[Cells]:
    """A later file may have more columns, so the rows wait until all of the header is known."""
    ours, theirs = dict.fromkeys(header), dict[str, None]()
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for row in rows:
            ours |= dict.fromkeys(row[0])
            theirs |= dict.fromkeys(row[1])
            spool.write(json.dumps(row).encode() + b"\n")
        taken = _RESERVED | set(map(fold_name, ours))
        names = list(ours)
        for name in theirs:
            while fold_name(name) in taken or name in names:
                name = f"input:{name}"
            names.append(name)
        yield list(names)
        spool.seek(0)
        for cells, kept in map(json.loads, spool):
            yield [*map(_plain, map(cells.get, ours)), *map(kept.get, theirs)]


def _plain(cell: Any) -> Any:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell


def csv_line(cells: Cells) -> str:
    """Return a line of CSV, in which a spreadsheet runs none of the `cells` as a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(escape_formula(c) if isinstance(c, str) else c for c in cells)
    return line.getvalue()


def write_workbook(table: Iterable[Cells], file: IO[bytes]) -> None:
    """Write `table` to `file` as .xlsx. Text is typed as text, so 007 and 1-2 stay as they are."""
    book = require("openpyxl", "openpyxl").Workbook(write_only=True)
    from openpyxl.cell import WriteOnlyCell

    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"

    def cell(value: Any, row: int) -> Any:
        if not isinstance(value, str):
            return value
        escaped = _NOT_IN_XML.sub(lambda mark: f"_x{ord(mark[0]):04X}_", value)
        if len(escaped.encode("utf-16-le")) > 2 * _MAX_CELL:
            raise JbertError(
                f"row {row:,} of the results has a cell of over {_MAX_CELL:,} characters, which "
                "Excel cannot hold; write a .csv or .jsonl file"
            )
        typed = WriteOnlyCell(sheet, escaped)
        typed.data_type, typed.number_format = "s", "@"
        return typed

    try:
        for number, cells in enumerate(table, 1):
            if number > _MAX_ROWS or len(cells) > _MAX_COLUMNS:
                raise JbertError("the results are too many for a sheet of Excel; write a .csv file")
            sheet.append([cell(value, number) for value in cells])
    finally:
        book.save(file)  # which also removes openpyxl's temporary copy of the rows
