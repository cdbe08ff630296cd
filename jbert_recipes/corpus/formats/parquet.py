"""Parquet, as pandas, `datasets` and dataset folders have it."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from jbert_recipes.corpus.documents import SCHEMA, ReadOptions
from jbert_recipes.corpus.files import File
from jbert_recipes.corpus.formats.parts import Item
from jbert_recipes.corpus.formats.rows import Row, documents_of
from jbert_recipes.corpus.limits import MAX_WHOLE_BYTES, Expansion, check_size
from jbert_recipes.errors import JbertError, first_line

_BATCH_BYTES, _BATCH_ROWS = 4_000_000, 1000


def read_parquet(file: File, options: ReadOptions) -> Iterator[Item]:
    return documents_of(_rows(file), options)


def _rows(file: File) -> Iterator[Row]:
    number, expansion = 0, Expansion(file.name, file.size)
    try:
        with file.open() as stream:
            table = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            classes, lists = _class_names(table.schema_arrow), _own_lists(table.schema_arrow)
            for group in range(table.num_row_groups):
                about = table.metadata.row_group(group)
                expansion.add(about.total_byte_size)
                each = about.total_byte_size // max(1, about.num_rows) + 1
                check_size(each, f"{file.name}, row {number + 1}", MAX_WHOLE_BYTES)
                rows = min(_BATCH_ROWS, _BATCH_BYTES // each + 1)
                for batch in table.iter_batches(rows, [group], use_threads=False):
                    for values in batch.to_pylist():
                        number += 1
                        values |= {name: own.get(values[name]) for name, own in classes.items()}
                        extras = {name: values[name] or [] for name in lists}
                        yield Row(
                            f"{file.name}, row {number}", f"{file.name}:{number}", values, extras
                        )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise JbertError(f"{file.name} is not readable Parquet: {first_line(error)}") from None


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """`datasets` stores a class as its number, and keeps the names in the schema."""
    written = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return {
        name: dict(enumerate(feature["names"]))
        for name, feature in written.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and "names" in feature and name in schema.names
    }


def _own_lists(schema: pa.Schema) -> list[str]:
    """The list columns that are laid out as a dataset folder's are."""
    return [
        own.name
        for own in SCHEMA
        if pa.types.is_list(own.type)
        and own.name in schema.names
        and getattr(schema.field(own.name).type, "value_type", None) == own.type.value_type
    ]
