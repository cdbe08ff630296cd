"""Records that are nested inside a row, as in JSON that a web API returns."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from jbert_recipes.corpus.column_names import fold_name
from jbert_recipes.corpus.read_tasks import Skipped
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError


class NestedRecord(NamedTuple):
    """An object inside a row."""

    path: str  # the keys that lead to it, each followed by a dot
    values: dict[str, Any]
    inherited: dict[str, Any]  # the plain fields of the objects around it
    in_list: bool  # whether it is inside a list

    def key_for(self, name: str) -> str | None:
        """Return this record's key for `name`, which is a key or the end of a path such as `a.b`.

        The result is None if no key matches, or if only lists of sentences do.
        """
        wanted = f".{fold_name(name)}"
        path = f".{fold_name(self.path)}" if "." in name else "."
        matches = (key for key in self.values if (path + fold_name(key)).endswith(wanted))
        return next((key for key in matches if not is_sentence_list(self.values[key])), None)


def is_sentence_list(value: Any) -> bool:
    """Return whether `value` is a list of strings that are longer than words or tags."""
    is_strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_strings and sum(map(len, value)) > 10 * len(value)


def nested_records(values: dict[str, Any]) -> Iterator[NestedRecord]:
    """Yield every object inside `values`, at any depth, in the order of the file.

    Each sentence in a list of sentences is a record too, with the list's key as its only field.
    """
    stack: list[tuple[str, Any, dict[str, Any], bool]] = [("", values, {}, False)]
    while stack:
        path, value, inherited, in_list = stack.pop()
        if is_sentence_list(value):
            key = path.split(".")[-2]
            yield from (NestedRecord(path, {key: text}, inherited, True) for text in value)
            continue
        if isinstance(value, list):
            inner = (item for item in reversed(value) if isinstance(item, dict | list))
            stack += [(path, item, inherited, True) for item in inner]
            continue
        if path:
            yield NestedRecord(path, value, inherited, in_list)
        if nested_keys := [key for key in reversed(value) if isinstance(value[key], dict | list)]:
            plain = {k: v for k, v in value.items() if not isinstance(v, dict | list)}
            inherited = inherited | plain
            stack += [(f"{path}{key}.", value[key], inherited, in_list) for key in nested_keys]


def unnest_rows(rows: Iterable[Row | JbertError], name: str) -> Iterator[Row | JbertError]:
    """Replace each of the `rows` with the records inside it that have the field `name`.

    A record also gets the plain fields of the objects around it, so that they can be its label or
    its group. Rows and records that lack the field are reported as `Skipped`.
    """
    for row in rows:
        if isinstance(row, JbertError):
            yield row
            continue
        records = [(record, record.key_for(name)) for record in nested_records(row.values)]
        paths = {record.path for record, key in records if key is not None}
        if not paths:
            yield Skipped(f"{row.origin}: no {name} inside it")
        siblings = [(record, key) for record, key in records if record.path in paths]
        for number, (record, key) in enumerate(siblings, 1):
            origin = f"{row.origin}, record {number}"
            if key is None:
                yield Skipped(f"{origin}: no {name}")
                continue
            values = record.values | {name: record.values[key]}
            if len(siblings) == 1 and not record.in_list:  # the row is one document
                yield row._replace(values=row.values | record.inherited | values)
            else:
                outer = {k: v for k, v in record.inherited.items() if fold_name(k) != "id"}
                yield Row(origin, f"{row.id}/{number}", outer | values)
