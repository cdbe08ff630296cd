"""A document, and how one is read from a text file or a line of JSON."""

import json
import unicodedata
from dataclasses import dataclass, field
from typing import Any, TypedDict

import pyarrow as pa

from jbert_recipes.errors import JbertError

MAX_DOCUMENT_BYTES = 250_000_000


class Entity(TypedDict):
    """A span in code points, with its end exclusive."""

    start: int
    end: int
    label: str


@dataclass
class Document:
    id: str
    text: str
    origin: str = ""  # the file and line, for messages
    title: str | None = None
    group: str | None = None
    label: str | None = None
    entities: list[Entity] = field(default_factory=list)


_ENTITY = pa.struct({"start": pa.int32(), "end": pa.int32(), "label": pa.string()})
SCHEMA = pa.schema(
    dict.fromkeys(("id", "text", "origin", "title", "group", "label"), pa.string())
    | {"entities": pa.list_(_ENTITY)}
)


@dataclass(frozen=True)
class ReadOptions:
    """Columns that lack the usual names, and whether to pass over bad input."""

    text_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_bad: bool = False


def check_size(size: int, origin: str) -> None:
    if size > MAX_DOCUMENT_BYTES:
        limit = f"{MAX_DOCUMENT_BYTES // 10**6} MB"
        raise JbertError(f"{origin} is over the limit of {limit} for one document; divide it")


def check_decoded(text: str, name: str, first_line: int = 1) -> int:
    """Refuse text that holds surrogates, which is how undecodable bytes arrive.

    Returns its size in UTF-8, which the check has to find anyway.
    """
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        raise JbertError(
            f"{name}, line {line}: not text in UTF-8, UTF-16, cp932 or EUC-JP"
        ) from None


def parse_json_line(line: str, name: str, number: int, options: ReadOptions) -> Document:
    origin = f"{name}, line {number}"
    check_size(check_decoded(line, name, number), origin)
    try:
        # Files joined end to end keep their byte order marks.
        row = json.loads(line.lstrip("\ufeff"), strict=False)
    except (ValueError, RecursionError) as error:
        raise JbertError(f"{origin}: not a line of JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(row, dict):
        raise JbertError(f'{origin}: expected an object, such as {{"text": "…"}}')
    folded = {_fold(key): value for key, value in row.items()}

    def column(chosen: str | None, *usual: str, option: str = "") -> Any:
        for key in [chosen] if chosen else usual:
            if key in row or _fold(key) in folded:
                return row[key] if key in row else folded[_fold(key)]
        if chosen or option:
            hint = f"; name one with {option}" if option else ""
            wanted = chosen or " or ".join(usual)
            raise JbertError(f"{origin}: no column {wanted} among {', '.join(row)}{hint}")
        return None

    text = column(options.text_column, "text", "本文", option="--text-column")
    if not isinstance(text, str | None):
        raise JbertError(f"{origin}: the text is of type {type(text).__name__}, not a string")
    document = Document(
        id=_scalar(column(None, "id")) or f"{name}:{number}",
        text=(text or "").replace("\r\n", "\n"),
        origin=origin,
        title=_scalar(column(None, "title")),
        group=_scalar(column(options.group_column, "group")),
        label=_scalar(column(options.label_column, "label", "ラベル")),
    )
    if "\\u" in line:
        try:
            f"{document.id}{document.text}{document.title}{document.group}{document.label}".encode()
        except UnicodeEncodeError:
            raise JbertError(f"{origin}: a \\u escape holds half of a character") from None
    return document


def _fold(key: str) -> str:
    return unicodedata.normalize("NFKC", key).strip().lower()


def _scalar(value: Any) -> str | None:
    """One value as text, or None. Labelling tools wrap a label in a list, and pandas writes 1.0."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    if value is None or isinstance(value, list | dict):
        return None
    return str(value).strip() or None
