"""Reading the value of one cell, as a table, pandas or a spreadsheet may have written it."""

import json
import re
from contextlib import suppress
from typing import Any

_ITEM = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?[\d.]+)"""
# NumPy prints a list with no commas, and Python would join its strings into one.
_NUMPY_LIST = re.compile(rf"\[\s*{_ITEM}(?:\s+{_ITEM})++\s*\]")


def parse_cell(value: Any) -> Any:
    """Return the list or dict that `value` holds as JSON or a Python literal, or else `value`."""
    if isinstance(value, str) and (text := value.strip())[:1] in ("[", "{"):
        from ast import literal_eval

        if _NUMPY_LIST.fullmatch(text):
            text = f"[{','.join(re.findall(_ITEM, text))}]"
        for parse in (json.loads, literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(result := parse(text), list | dict):
                    return result
    return value


def is_flat_list(value: Any) -> bool:
    """Return whether `value` is a list of strings or numbers, such as words, tags or classes."""
    return isinstance(value, list) and all(isinstance(item, str | int | float) for item in value)


def cell_text(value: Any) -> str | None:
    """Return `value` as a stripped string, or None if it is empty or is not a single value.

    Annotation tools wrap a single value in a list, and pandas writes 1 as 1.0. Both are undone.
    """
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    if value is None or isinstance(value, list | dict):
        return None
    return str(value).strip() or None
