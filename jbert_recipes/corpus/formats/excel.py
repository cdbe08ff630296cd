"""Excel workbooks: every sheet, with cells as their owner sees them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files import File
from jbert_recipes.corpus.formats.grid import Line, rows_of
from jbert_recipes.corpus.formats.parts import Item, Skipped
from jbert_recipes.corpus.formats.rows import Row, documents_of, fold, text_names
from jbert_recipes.corpus.limits import MAX_WHOLE_BYTES, Expansion, check_size
from jbert_recipes.errors import JbertError, first_line

_MOST_CELLS = 20_000_000
_PADDED = re.compile(r"0[0\\-]*0")  # number formats such as 00000 and 000\-0000
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


def read_excel(file: File, options: ReadOptions) -> Iterator[Item]:
    book = _open(file)
    sheets = [
        _rows(sheet, f"{file.name}[{sheet.title}]" if book.worksheets[1:] else file.name, options)
        for sheet in book.worksheets
    ]
    # Beside a sheet that names its text column, one with some long column is only notes.
    wanted = [_names_text(rows, options) for rows in sheets]
    if not any(wanted):
        wanted = [any(isinstance(i, Document) for i in documents_of(r, options)) for r in sheets]
    for rows, is_wanted in zip(sheets, wanted, strict=True):
        if is_wanted or not any(wanted):
            yield from documents_of(rows, options)
        elif rows and isinstance(first := rows[0], Row):
            yield Skipped(f"{first.origin}: no text column")
        elif rows:
            yield Skipped(rows[0])


def _rows(sheet: Any, name: str, options: ReadOptions) -> list[Row | JbertError]:
    if sheet.sheet_state != "visible":
        return [JbertError(f"{name} is hidden")]
    lines = list(_lines(sheet, name))
    try:
        return list(rows_of(lines, name, "row", options))
    except JbertError as error:
        return [error]


def _names_text(rows: list[Row | JbertError], options: ReadOptions) -> bool:
    first = next((row.values for row in rows if isinstance(row, Row)), {})
    return any(fold(name) in text_names(options) for name in first)


def _open(file: File) -> Any:
    import openpyxl

    check_size(file.size, file.name, MAX_WHOLE_BYTES)
    content = file.read_bytes()
    if content.startswith(_OLD_OR_LOCKED):
        raise JbertError(
            f"{file.name} has a password or Excel's old format; save it as plain .xlsx"
        )
    try:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).filelist)
        Expansion(file.name, file.size).add(unpacked)
        check_size(unpacked, f"{file.name}, unpacked,", MAX_WHOLE_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
    except JbertError:
        raise
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"{file.name} is not a readable workbook: {first_line(error)}") from None


def _lines(sheet: Any, name: str) -> Iterator[Line]:
    if sheet.max_row * sheet.max_column > _MOST_CELLS:
        raise JbertError(f"{name} spans over {_MOST_CELLS:,} cells, the limit; save it as CSV")
    # A patient's id that is merged down over their rows belongs to each of them.
    above = {
        (row, merged.min_col): sheet.cell(merged.min_row, merged.min_col)
        for merged in sheet.merged_cells.ranges
        for row in range(merged.min_row + 1, merged.max_row + 1)
    }
    for number, cells in enumerate(sheet.iter_rows(), 1):
        own = [_shown(cell) for cell in cells]
        if above and any(own):
            for place, cell in enumerate(cells):
                # A long text is not repeated: its rows are one document.
                if len(shown := _shown(above.get((number, place + 1), cell))) <= 40:
                    own[place] = shown
        yield number, own


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and value >= 0 and _PADDED.fullmatch(cell.number_format):
        pattern = cell.number_format.replace("\\", "")
        digits = str(value).zfill(pattern.count("0"))
        extra = len(digits) - pattern.count("0")
        return str(digits[:extra] + pattern.replace("0", "{}").format(*digits[extra:]))
    return "" if value is None else str(value)
