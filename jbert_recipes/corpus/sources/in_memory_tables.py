"""A `Dataset`, `DatasetDict` or `DataFrame` as rows, which are then read as a file's rows are.

The rows are taken straight from the object, so no copy of it is written anywhere.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, Self

from jbert_recipes.corpus.ambiguity import AmbiguousInput
from jbert_recipes.corpus.column_names import unique_names
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.filenames import split_named
from jbert_recipes.corpus.files.named_splits import named_splits
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.corpus.row import Row
from jbert_recipes.inputs import InMemoryData, InMemoryTable, is_instance_of

type Cells = dict[str, Any]  # one row, by column

_BATCH_ROWS = 1000
_LOAD_CORPUS_COLUMNS = {"id", "text", "origin", "title", "group", "label", "entities", "split"}


@dataclass(frozen=True)
class InMemoryTables:
    """The tables of one object that a program holds.

    Attributes:
        name: What messages call the object, such as "the Dataset".
        readers: For each key of a `DatasetDict`, a function that gives its rows. A single table
            has the key "".
    """

    name: str
    readers: dict[str, Callable[[], Iterable[Cells]]]

    @classmethod
    def of(cls, data: InMemoryData, read_twice: bool = False) -> Self:
        """Wrap a table, or a mapping of splits to tables.

        Args:
            data: The program's object.
            read_twice: Whether the rows will be hashed and then read. A stream or a transform may
                give other rows each time, so its rows are then kept in memory.
        """
        tables = data if isinstance(data, Mapping) else {"": data}
        readers: dict[str, Callable[[], Iterable[Cells]]] = {}
        for key, table in tables.items():
            if read_twice and _may_change(table):
                readers[str(key)] = list(_cells_of(table)).copy
            else:
                readers[str(key)] = partial(_cells_of, table)
        return cls(f"the {type(data).__name__}", readers)

    def sha256(self) -> str:
        """Return a hash of the keys and the rows. How the object stores them does not change it."""
        digest = hashlib.sha256()
        for key, read in self.readers.items():
            digest.update(json.dumps(key).encode())
            for batch in batched(read(), _BATCH_ROWS):  # noqa: B911 (`strict` needs Python 3.13)
                text = json.dumps(batch, default=lambda value: [type(value).__name__, str(value)])
                digest.update(text.encode())
        return digest.hexdigest()

    def documents(self, options: ReadOptions) -> Iterator[Item]:
        """Yield each row as a document, read with `options`, or as an error if it is bad."""
        try:
            splits = named_splits(list(self.readers), inside=self.name)
        except AmbiguousInput:  # such as a key `unsupervised` beside `train` and `test`
            if options.uses_labels:
                raise
            splits = {key: split_named(key) or "train" for key in self.readers}
        for key in self.readers:
            for item in rows_to_documents(self._rows(key), options):
                if splits and isinstance(item, Document):
                    item.split = splits[key]
                yield item

    def _rows(self, key: str) -> Iterator[Row]:
        table, id_prefix = (f"{self.name}[{key}]", f"{key}:") if key else (self.name, "")
        for number, cells in enumerate(self.readers[key](), 1):
            origin = f"{table}, row {number}"
            if cells.keys() >= _LOAD_CORPUS_COLUMNS:
                # The names of the files show whose text it is, which a vocabulary needs to know.
                cells = cells.copy()
                origin = str(cells.pop("origin") or origin)
            yield Row(origin, f"{id_prefix}{number}", cells)


def plain_value(value: Any) -> Any:
    """Return `value` as JSON would hold it: an array is a list, and an empty cell is None."""
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain_value(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # an array, a tensor or a NumPy scalar
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return list(map(plain_value, value))
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def _may_change(table: InMemoryTable) -> bool:
    if is_instance_of(table, "datasets", "Dataset"):
        return bool(table.format["type"] == "custom")
    return is_instance_of(table, "datasets", "IterableDataset")


def _cells_of(table: InMemoryTable) -> Iterator[Cells]:
    if is_instance_of(table, "pandas", "DataFrame"):
        yield from _frame_cells(table)
        return
    is_stream = is_instance_of(table, "datasets", "IterableDataset")
    # Images and sounds would be decoded for nothing.
    features = table.features or {}
    if media := [name for name, feature in features.items() if hasattr(feature, "embed_storage")]:
        table = table.remove_columns(media)
    for cells in table.with_format(None) if is_stream else _dataset_cells(table):
        yield _with_class_names(plain_value(cells), features)


def _frame_cells(frame: InMemoryTable) -> Iterator[Cells]:
    """Yield a DataFrame's rows. An index counts as a column only if it has a name of its own."""
    levels = [
        level
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    if levels:
        frame = frame.reset_index(levels, allow_duplicates=True)
    names = unique_names([str(name) for name in frame.columns])
    for cells in frame.itertuples(index=False, name=None):
        yield dict(zip(names, map(plain_value, cells), strict=True))


def _dataset_cells(dataset: InMemoryTable) -> Iterator[Cells]:
    """Yield the rows and columns that the Dataset shows, after any transform."""
    view = dataset.format
    if view["type"] != "custom":
        dataset = dataset.with_format(None, None if view["output_all_columns"] else view["columns"])
    for batch in dataset.iter(_BATCH_ROWS):
        for cells in zip(*batch.values(), strict=True):
            yield dict(zip(batch, cells, strict=True))


def _with_class_names(value: Any, feature: Any) -> Any:
    """Replace the numbers of a `ClassLabel` with its names, at any depth. -1 is no label."""
    if type(value) is int and hasattr(feature, "int2str"):
        return feature.names[value] if 0 <= value < len(feature.names) else None
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_with_class_names(item, feature.feature) for item in value]
    if isinstance(value, dict) and isinstance(feature, dict):
        return {name: _with_class_names(item, feature.get(name)) for name, item in value.items()}
    return value
