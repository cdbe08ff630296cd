"""One row of a table, before it becomes a document."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Row(NamedTuple):
    origin: str  # the file and line, for messages
    id: str  # used if the row has no id column
    values: dict[str, Any]  # by column
    extras: Mapping[str, Any] = MappingProxyType({})  # fields of the document, ready as they are
    notes: tuple[str, ...] = ()  # what was irregular about its labels
    is_unlabelled: bool = False  # a labelling tool says that nobody has done this task yet
