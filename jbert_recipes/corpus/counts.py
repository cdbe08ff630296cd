"""Counts of documents by split, class and type of entity, for messages and dataset cards."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc


@dataclass
class DocumentCounts:
    """Running counts over tables of documents."""

    splits: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    entities: Counter[str] = field(default_factory=Counter)  # by their label
    without_label: int = 0
    without_entity: int = 0

    @property
    def documents(self) -> int:
        """The number of documents."""
        return self.splits.total()

    def add(self, table: pa.Table) -> None:
        """Count the documents of `table` too."""
        self.splits.update(_counts(table["split"]))
        self.labels.update(_counts(table["label"]) + _counts(pc.list_flatten(table["labels"])))
        self.entities.update(_counts(pc.struct_field(pc.list_flatten(table["entities"]), "label")))
        has_label = pc.or_(pc.is_valid(table["label"]), pc.is_valid(table["labels"]))
        self.without_label += len(table) - len(pc.indices_nonzero(has_label))
        with_entity = pc.indices_nonzero(pc.list_value_length(table["entities"]))
        self.without_entity += len(table) - len(with_entity)


def _counts(values: pa.ChunkedArray) -> Counter[str]:
    rows = pc.value_counts(values.drop_null()).to_pylist()
    return Counter({row["values"]: row["counts"] for row in rows})
