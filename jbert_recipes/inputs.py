"""What a program may give as a corpus or as labelled data. Imports neither datasets nor pandas."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset
    from pandas import DataFrame

type InMemoryTable = Dataset | IterableDataset | DataFrame
# A `DatasetDict` is such a mapping, from the name of a split to its table.
type InMemoryData = InMemoryTable | Mapping[str, InMemoryTable]
type CorpusInput = str | os.PathLike[str] | InMemoryData


def is_instance_of(value: object, library: str, *class_names: str) -> bool:
    """Return whether `value` is one of the `class_names` of `library`, without importing that.

    If the library has not been imported, none of its objects can exist.
    """
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in class_names)


def is_in_memory(value: object) -> bool:
    """Return whether `value` is a Dataset or a DataFrame, or a mapping of splits to those."""
    if is_instance_of(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        return True
    tables = value.values() if isinstance(value, Mapping) and value else [value]
    return all(
        is_instance_of(table, "datasets", "Dataset", "IterableDataset")
        or is_instance_of(table, "pandas", "DataFrame")
        for table in tables
    )


def as_list(value: CorpusInput | Iterable[CorpusInput] | None) -> list[Any]:
    """Return `value`, which is one input, several or None, as a list. A Dataset counts as one."""
    if value is None:
        return []
    if isinstance(value, str | Mapping) or is_in_memory(value) or not isinstance(value, Iterable):
        return [value]
    return list(value)
