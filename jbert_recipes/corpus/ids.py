"""Making ids unique. The first document with an id keeps it, and the next ones get `#2`, `#3`."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.storage.shards import Shards


class UniqueIds:
    """Hands out unique ids. It never makes up one that is among those `reserved`."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._uses: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        """Return the id `wanted` if it is still free, and otherwise that id with a number."""
        unique = wanted
        while unique in self._uses or (unique != wanted and unique in self._reserved):
            self._uses[wanted] += 1
            unique = f"{wanted}#{self._uses[wanted]}"
        self._uses[unique] = 1
        return unique


def with_unique_ids(documents: Shards, renamed: list[str]) -> Iterator[pa.Table] | None:
    """Return the tables of `documents` with unique ids, or None if they are unique already.

    Each new id is appended to `renamed`.
    """
    all_ids = pa.concat_tables(table.select(["id"]) for table in documents)["id"]
    if pc.count_distinct(all_ids).as_py() == len(all_ids):
        return None
    ids = UniqueIds(all_ids.to_pylist())

    def with_new_ids(table: pa.Table) -> pa.Table:
        before = table["id"].to_pylist()
        after = list(map(ids.take, before))
        renamed.extend(new for old, new in zip(before, after, strict=True) if new != old)
        column = table.schema.get_field_index("id")
        return table.set_column(column, "id", pa.array(after, pa.string()))

    return map(with_new_ids, documents)
