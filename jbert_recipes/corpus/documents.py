"""A document, and the options for reading one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypedDict

import pyarrow as pa


class Entity(TypedDict):
    """A span in code points, with its end exclusive."""

    start: int
    end: int
    label: str


class Symbol(TypedDict):
    """What `*17*` in a WikiText-JA document stands for."""

    number: int
    character: str


@dataclass
class Document:
    id: str
    text: str
    origin: str = ""  # the file and line, for messages
    title: str | None = None
    group: str | None = None
    label: str | None = None
    entities: list[Entity] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    split: str = "train"


_ENTITY = pa.struct({"start": pa.int32(), "end": pa.int32(), "label": pa.string()})
_SYMBOL = pa.struct({"number": pa.int32(), "character": pa.string()})
SCHEMA = pa.schema(
    dict.fromkeys(("id", "text", "origin", "title", "group", "label"), pa.string())
    | {"entities": pa.list_(_ENTITY), "symbols": pa.list_(_SYMBOL), "split": pa.string()}
)


def to_table(documents: Iterable[Document]) -> pa.Table:
    return pa.Table.from_pylist([vars(document) for document in documents], SCHEMA)


@dataclass(frozen=True)
class ReadOptions:
    """Columns that lack the usual names, and whether to pass over bad input."""

    text_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_bad: bool = False
