"""A document, and the options for reading one."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal, TypedDict

import pyarrow as pa

Offsets = Literal["auto", "code_points", "utf16"]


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
    notes: list[str] = field(default_factory=list)  # what was irregular about its labels


_ENTITY = pa.struct({"start": pa.int32(), "end": pa.int32(), "label": pa.string()})
_SYMBOL = pa.struct({"number": pa.int32(), "character": pa.string()})
SCHEMA = pa.schema(
    dict.fromkeys(("id", "text", "origin", "title", "group", "label"), pa.string())
    | {"entities": pa.list_(_ENTITY), "symbols": pa.list_(_SYMBOL), "split": pa.string()}
    | {"notes": pa.list_(pa.string())}
)


def to_table(documents: Iterable[Document]) -> pa.Table:
    return pa.Table.from_pylist([vars(document) for document in documents], SCHEMA)


@dataclass(frozen=True)
class ReadOptions:
    """Columns that lack the usual names, whether to pass over bad input, and what is wanted."""

    text_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_bad: bool = False
    spans: Literal["unused", "kept", "required"] = "unused"
    attributes: tuple[str, ...] = ()  # that join an entity's label
    offsets: Offsets = "auto"
    spaced: bool = False  # whether tagged words keep a space between them
    verbatim: bool = False  # whether CR and blank rows are kept, for answers that point into them

    def chosen(self) -> dict[str, object]:
        """The options that tell one run from another, and are not in its recipe."""
        names = ("text_column", "label_column", "group_column", "skip_bad")
        return {name: value for name, value in asdict(self).items() if name in names}
