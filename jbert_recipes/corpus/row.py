"""One row of a table, before it becomes a document."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One row of a table.

    Attributes:
        origin: The file and line, for messages.
        id: The document's id, if the row has no id column.
        values: The cells, by column.
        extras: Fields of the document that need no more checking.
        notes: What was irregular about its labels.
        is_unlabelled: Whether a labelling tool says that nobody has done this task yet.
    """

    origin: str
    id: str
    values: dict[str, Any]
    extras: Mapping[str, Any] = MappingProxyType({})
    notes: tuple[str, ...] = ()
    is_unlabelled: bool = False
