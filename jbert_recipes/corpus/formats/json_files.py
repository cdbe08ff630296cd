"""Reading JSON and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.column_names import text_columns, unique_names
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.files.limits import MAX_WHOLE_BYTES
from jbert_recipes.corpus.files.named_splits import is_split_folder, named_splits
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

_DECODER = json.JSONDecoder(strict=False)
_EXPECTED = 'expected an object, such as {"text": "…"}'


def read_json_lines(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each line of a JSON Lines `file`, with the reading `options`.

    A file that really holds one JSON list of objects is read as that list.
    """
    if _starts_a_list(file):
        with suppress(JbertError):  # not one list, so only the first line is bad
            if isinstance(rows := parse_json(file), list) and rows and isinstance(rows[0], dict):
                return json_documents(rows, file.name, options)
    return rows_to_documents(json_rows(file), options)


def read_json(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield the documents of a JSON `file`, with the reading `options`. It may be JSON Lines."""
    if _is_json_lines(file):
        return read_json_lines(file, options)
    return json_documents(parse_json(file), file.name, options)


def json_rows(file: File) -> Iterator[Row | JbertError]:
    """Yield a row for each line of a JSON Lines `file`, or an error for a bad line."""
    for number, line in enumerate(file.lines(), 1):
        origin = f"{file.name}, line {number}"
        # Files joined end to end keep their byte order marks.
        if not (line := line.lstrip("\ufeff")) or line.isspace():
            continue
        try:
            check_decoded(line, file.name, number)
            values = _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            yield JbertError(f"{origin}: not a line of JSON ({_error_reason(error)})")
        except JbertError as error:
            yield error
        else:
            is_row = isinstance(values, dict)
            yield Row(origin, f"{file.name}:{number}", values) if is_row else _not_a_row(origin)


def _starts_a_list(file: File) -> bool:
    with file.open() as stream:
        return stream.peek().lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"[")


def _is_json_lines(file: File) -> bool:
    """Return whether a .json file holds JSON Lines, as pandas and `datasets` write them."""
    if _starts_a_list(file):
        return False
    lines = (line for line in file.lines() if not line.isspace())
    try:
        return isinstance(_DECODER.decode(next(lines, "")), dict) and bool(next(lines, ""))
    except ValueError, RecursionError, JbertError:
        return False


def parse_json(file: File) -> Any:
    """Parse all of `file` as one JSON value, or raise an error that names the bad line."""
    try:
        return _DECODER.decode(file.read_text(MAX_WHOLE_BYTES))
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise JbertError(f"{file.name}{line}: not JSON ({_error_reason(error)})") from None


def _error_reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(getattr(error, "msg", error))


def _not_a_row(origin: str) -> JbertError:
    return JbertError(f"{origin}: {_EXPECTED}")


def json_documents(value: Any, name: str, options: ReadOptions) -> Iterator[Item]:
    """Yield the documents in the parsed content of a JSON file.

    Args:
        value: The parsed content.
        name: The file's name, for ids and messages.
        options: The reading options.
    """

    def rows() -> Iterator[Row | JbertError]:
        for number, (key, values) in enumerate(_records(value, name, options), 1):
            origin = f"{name}, item {number}"
            if isinstance(values, str):
                values = {options.text_column or "text": values}
            if isinstance(values, dict):
                yield Row(origin, key or f"{name}:{number}", values)
            else:
                yield values if isinstance(values, Skipped) else _not_a_row(origin)

    return rows_to_documents(rows(), options)


def _records(value: Any, name: str, options: ReadOptions) -> Iterable[tuple[str | None, Any]]:
    """Return the rows of any usual JSON layout, each with the id that the layout gives, if any."""
    if isinstance(value, list):
        return ((None, row) for row in value)
    if not isinstance(value, dict):
        raise _not_a_row(name)
    text_fields = [value[key] for key in text_columns(value, options)]
    # pandas' default is an object for each column, with the rows by their numbers.
    is_numbered = all(isinstance(column, dict) and "0" in column for column in value.values())
    if isinstance(text_fields[0], dict) if text_fields else is_numbered:
        columns = {key: column for key, column in value.items() if isinstance(column, dict)}
        row_numbers = dict.fromkeys(key for column in columns.values() for key in column)
        return ((None, {k: column.get(n) for k, column in columns.items()}) for n in row_numbers)
    if text_fields and all(
        isinstance(field, list) and len(field) == len(text_fields[0]) for field in value.values()
    ):
        return (
            (None, dict(zip(value, row, strict=True))) for row in zip(*value.values(), strict=True)
        )
    if not text_fields:
        if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
            names = unique_names(list(map(str, value["columns"])))  # pandas' `split`
            rows = (row if isinstance(row, list) else [] for row in value["data"])
            return ((None, dict(zip(names, row, strict=False))) for row in rows)
        is_path = "." in (options.text_column or "")
        if value and not is_path and all(isinstance(field, dict) for field in value.values()):
            return value.items()
        if rows_in_lists := _rows_in_lists(value, name, options):
            return ((None, row) for row in rows_in_lists)
    return [(name.rpartition(".")[0], value)]


def _rows_in_lists(value: dict[str, Any], name: str, options: ReadOptions) -> list[Any]:
    """Return the rows that an object holds in lists, and a `Skipped` for each list not read.

    The result is empty if no list clearly holds the rows. The object is then one row, with nested
    records.
    """
    lists = {
        key: rows
        for key, rows in value.items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict)
    }
    if lists and all(map(is_split_folder, lists)):
        splits = named_splits(list(lists), inside=name) if options.uses_labels else {}
        return [
            {"split": splits.get(key, key)} | row if isinstance(row, dict) else row
            for key, rows in lists.items()
            for row in rows
        ]
    wanted = [key for key, rows in lists.items() if text_columns(rows[0], options)]
    if len(wanted) > 1 and not options.text_column:
        paths = [f"{key}.{text_columns(lists[key][0], options)[0]}" for key in wanted]
        raise ambiguous(name, "the text", paths, "choose one with --text-column")
    has_prose = any(isinstance(field, str) and len(field) > 200 for field in value.values())
    if len(lists) == 1 and not has_prose and "." not in (options.text_column or ""):
        wanted = list(lists)
    skipped = [
        Skipped(f"{name}: {len(rows):,} item(s) of {key}, which have no text column")
        for key, rows in lists.items()
        if wanted and key not in wanted
    ]
    return [row for key in wanted for row in lists[key]] + skipped
