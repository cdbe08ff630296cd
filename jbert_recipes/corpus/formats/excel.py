"""Reading every sheet of an Excel workbook, with each cell as Excel shows it."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, TypeGuard

from jbert_recipes.corpus.ambiguity import AmbiguousInput
from jbert_recipes.corpus.column_names import (
    USUAL_NAMES,
    columns_named,
    fold_name,
    reserved_names,
    text_columns,
)
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.limits import MAX_WHOLE_BYTES, Expansion, check_size
from jbert_recipes.corpus.files.named_splits import named_splits
from jbert_recipes.corpus.formats.header_detection import GridLine, rows_below_header
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.formats.text_column import guess_text_column
from jbert_recipes.corpus.formats.word import OLE_SIGNATURE
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError, first_line

_MAX_CELLS = 20_000_000
_ZERO_PADDED_FORMAT = re.compile(r"0[0\\-]*0")  # number formats such as 00000 and 000\-0000
# A formula whose stored result is absent, empty or 0, which is how programs write one.
_FORMULA_WITHOUT_RESULT = re.compile(rb"<(?:/f>(?:<v ?/>|<v>0?</v>)?|f [^<>]*/>)</c>")
_UNCALCULATED = "\ufffeformula"  # stands for such a formula's value


def read_excel(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each row of each sheet of the workbook `file`.

    If some sheets have a text column, the others are skipped. A sheet with a split's name holds
    that split, if the reading `options` ask for labels.
    """
    book = _open_workbook(file)
    has_several = len(book.worksheets) > 1
    sheets = {
        name: (sheet.title, _sheet_rows(sheet, name, options))
        for sheet in book.worksheets
        for name in [f"{file.name}[{sheet.title}]" if has_several else file.name]
    }
    # If a sheet has a named text column, other sheets with long cells are only notes.
    wanted = [name for name, (_, rows) in sheets.items() if _has_named_text_column(rows, options)]
    if not wanted and has_several:
        wanted = [name for name, (_, rows) in sheets.items() if _has_long_column(rows, options)]
    titles = [sheets[name][0] for name in wanted] if options.uses_labels else []
    splits = named_splits(titles, inside=file.name)
    for name, (title, rows) in sheets.items():
        if name in wanted or not wanted:
            yield from rows_to_documents(
                _with_split(rows, splits[title]) if splits else rows, options
            )
        elif count := sum(isinstance(row, Row) for row in rows):
            yield Skipped(f"{name}: {count:,} row(s) with no text column")
        elif rows:
            yield Skipped(rows[-1])


def _with_split(rows: list[Row | JbertError], split: str) -> Iterator[Row | JbertError]:
    for row in rows:
        yield row._replace(values=row.values | {"split": split}) if _lacks_split(row) else row


def _lacks_split(row: Row | JbertError) -> TypeGuard[Row]:
    return isinstance(row, Row) and not columns_named(tuple(row.values), USUAL_NAMES["split"])


def _sheet_rows(sheet: Any, name: str, options: ReadOptions) -> list[Row | JbertError]:
    if sheet.sheet_state != "visible":
        return [JbertError(f"{name} is hidden")]
    lines = list(_sheet_lines(sheet, name))
    try:
        return [
            _check_calculated(row, options)
            for row in rows_below_header(lines, name, "row", options)
        ]
    except JbertError as error:
        return [error]


def _check_calculated(row: Row | JbertError, options: ReadOptions) -> Row | JbertError:
    """Return the row, or an error if a column that may be read holds a formula with no result."""
    if isinstance(row, JbertError) or _UNCALCULATED not in row.values.values():
        return row
    reserved, named_texts = reserved_names(options), text_columns(row.values, options)
    for column, value in row.values.items():
        if value == _UNCALCULATED and (
            not named_texts or column in named_texts or fold_name(column) in reserved
        ):
            return JbertError(
                f"{row.origin}: {column} is a formula whose result was never saved; "
                "open the file in Excel or LibreOffice, and save it again"
            )
    return row._replace(values={k: v.replace(_UNCALCULATED, "") for k, v in row.values.items()})


def _has_named_text_column(rows: list[Row | JbertError], options: ReadOptions) -> bool:
    first = next((row.values for row in rows if isinstance(row, Row)), {})
    return bool(text_columns(first, options))


def _has_long_column(rows: list[Row | JbertError], options: ReadOptions) -> bool:
    try:
        return guess_text_column([row for row in rows if isinstance(row, Row)], options) is not None
    except AmbiguousInput:
        return True


def _open_workbook(file: File) -> Any:
    import openpyxl

    check_size(file.size, file.name, MAX_WHOLE_BYTES)
    content = file.read_bytes()
    if content.startswith(OLE_SIGNATURE):
        raise JbertError(
            f"{file.name} has a password or Excel's old format; save it as plain .xlsx"
        )
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        unpacked = sum(member.file_size for member in archive.filelist)
        Expansion(file.name, file.size).add(unpacked)
        check_size(unpacked, f"{file.name}, unpacked,", MAX_WHOLE_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
            _mark_uncalculated(book, archive, content)
        return book
    except JbertError:
        raise
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"{file.name} is not a readable workbook: {first_line(error)}") from None


def _mark_uncalculated(book: Any, archive: zipfile.ZipFile, content: bytes) -> None:
    """Mark the formulas that a program wrote and no spreadsheet has calculated since."""
    import openpyxl

    usable = (sheet for sheet in book.worksheets if sheet.max_row * sheet.max_column <= _MAX_CELLS)
    if all(all(row) for sheet in usable for row in sheet.values):
        return  # such a formula looks blank, or 0
    names = archive.namelist()
    # Such programs ask for a calculation on opening, and a spreadsheet removes that request.
    is_pending = any(
        re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read(name))
        for name in names
        if name.endswith("/workbook.xml")
    )
    sheets = (archive.read(name) for name in names if "/worksheets/" in name)
    if not any(map(_FORMULA_WITHOUT_RESULT.search, sheets)):
        return
    # openpyxl gives either the formulas or their results, so the file is read a second time.
    formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
    for sheet in formulas.worksheets:
        sheet.reset_dimensions()
        for formula in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell = book[sheet.title][formula.coordinate]
            if (cell.value is None and cell.data_type != "str") or (is_pending and cell.value == 0):
                cell.value = _UNCALCULATED


def _sheet_lines(sheet: Any, name: str) -> Iterator[GridLine]:
    if sheet.max_row * sheet.max_column > _MAX_CELLS:
        raise JbertError(f"{name} spans over {_MAX_CELLS:,} cells, the limit; save it as CSV")
    # A patient's id that is merged down over their rows belongs to each of them.
    merged_into = {
        (row, merged.min_col): sheet.cell(merged.min_row, merged.min_col)
        for merged in sheet.merged_cells.ranges
        for row in range(merged.min_row + 1, merged.max_row + 1)
    }
    for number, cells in enumerate(sheet.iter_rows(), 1):
        texts = [_displayed_text(cell) for cell in cells]
        if merged_into and any(texts):
            for index, cell in enumerate(cells):
                # A long text is not repeated: its rows are one document.
                if len(shown := _displayed_text(merged_into.get((number, index + 1), cell))) <= 40:
                    texts[index] = shown
        yield number, texts


def _displayed_text(cell: Any) -> str:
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
    if isinstance(value, int) and value >= 0 and _ZERO_PADDED_FORMAT.fullmatch(cell.number_format):
        pattern = cell.number_format.replace("\\", "")
        digits = str(value).zfill(pattern.count("0"))
        extra = len(digits) - pattern.count("0")
        return str(digits[:extra] + pattern.replace("0", "{}").format(*digits[extra:]))
    return "" if value is None else str(value)
