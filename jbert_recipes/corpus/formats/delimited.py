"""Reading CSV and TSV. The separator is detected from the content."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.column_names import text_columns
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.files.filenames import suffix_of
from jbert_recipes.corpus.files.limits import MAX_DOCUMENT_BYTES
from jbert_recipes.corpus.formats.header_detection import (
    HEADER_SEARCH_ROWS,
    GridLine,
    find_header,
    rows_below_header,
)
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

_SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "bar"}
_LONE_CR = re.compile("\r(?!\n)")
_TRIAL_LINES = 100_000  # the most that are read to try one separator
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠](?![\d.]+\Z))")
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*\Z')  # Excel's first line


def read_delimited(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each row of a CSV or TSV `file`, with the reading `options`."""
    return rows_to_documents(delimited_rows(file, options), options)


def delimited_rows(file: File, options: ReadOptions) -> Iterator[Row | JbertError]:
    """Yield the rows below the header of a CSV or TSV `file`, with the reading `options`.

    A bad row gives an error in its place.
    """
    csv.field_size_limit(MAX_DOCUMENT_BYTES // 3)
    # Spans may count the CRs inside a cell.
    file = file if options.spans == "unused" else replace(file, keeps_cr=True)
    dialect = _detect_dialect(file, options)
    if dialect["delimiter"] != _usual_separator(file):
        record_format(f"{_SEPARATORS.get(dialect['delimiter'], dialect['delimiter'])}-separated")
    lines = _parse_lines(_text_lines(file), file.name, dialect, keeps_lone_cr=options.verbatim)
    return map(_unescape_formulas, rows_below_header(lines, file.name, "line", options))


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape_formulas(row: Row | JbertError) -> Row | JbertError:
    """Remove the apostrophes that escape formulas, if the row is from a file of predictions."""
    if isinstance(row, JbertError) or not _are_predictions(row.values):
        return row
    values = {k: v[1:] if v[:1] == "'" and _FORMULA.match(v) else v for k, v in row.values.items()}
    return row._replace(values=values)


def _are_predictions(names: Collection[str]) -> bool:
    if "labels" in names:
        return any(name.startswith("score:") for name in names)
    return "entities" in names or "score" in names


def _text_lines(file: File) -> Iterator[str]:
    lines = file.lines()
    first = next(lines, "")
    return chain(["\n" if _SEPARATOR_HINT.match(first) else first], lines)


def _parse_lines(
    text: Iterator[str], name: str, dialect: dict[str, Any], keeps_lone_cr: bool = False
) -> Iterator[GridLine | JbertError]:
    reader, number = csv.reader(text, strict=True, **dialect), 1
    try:
        for cells in reader:
            try:
                check_decoded(joined := "".join(cells), name, number)
                if "\r" in joined and not keeps_lone_cr:
                    cells = [_LONE_CR.sub("\n", cell) for cell in cells]
                yield number, cells
            except JbertError as error:
                yield error
            number = reader.line_num + 1
    except csv.Error as error:  # after which no row can be trusted
        lost = reader.line_num - number + 1 + sum(1 for _ in text)
        yield JbertError(
            f"{name}, line {number}: a quote is out of place or never closed ({error}), "
            f"so the file's last {lost:,} line(s) cannot be read"
        )


def _usual_separator(file: File) -> str:
    return "\t" if suffix_of(file.name) == ".tsv" else ","


def _detect_dialect(file: File, options: ReadOptions) -> dict[str, Any]:
    """Return the `csv.reader` arguments under which the first rows make the best table."""
    hint = _SEPARATOR_HINT.match(next(file.lines(), ""))
    usual = _usual_separator(file)
    separators = hint[1] if hint else usual + "".join(_SEPARATORS).replace(usual, "")
    dialects: list[dict[str, Any]] = [
        {"delimiter": separator, "skipinitialspace": spaced}
        for separator in separators
        for spaced in (False, True)
    ]
    if "\t" in separators:  # many tools write TSV with no quoting at all
        dialects.append({"delimiter": "\t", "quoting": csv.QUOTE_NONE})

    def fitness(dialect: dict[str, Any]) -> tuple[bool, ...]:
        lines = _parse_lines(islice(_text_lines(file), _TRIAL_LINES), file.name, dialect)
        sample = list(islice(lines, 4 * HEADER_SEARCH_ROWS))
        rows = [line[1] for line in sample if not isinstance(line, JbertError) and any(line[1])]
        if not rows:
            return ()
        header = rows[header_index := find_header(rows[:HEADER_SEARCH_ROWS], options)]
        has_columns = len(header) > 1
        return (
            bool(text_columns(header, options)),
            has_columns or dialect["delimiter"] == usual,
            not any(isinstance(line, JbertError) for line in sample),
            has_columns and all(len(cells) == len(header) for cells in rows[header_index:]),
            # A header such as `a, b, c` needs `skipinitialspace`. An indented text does not.
            dialect.get("skipinitialspace", False) or not any(c[:1] == " " for c in header[1:]),
        )

    best = fitness(dialects[0])
    return dialects[0] if best and all(best) else max(dialects, key=fitness)
