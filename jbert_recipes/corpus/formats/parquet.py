"""Reading Parquet files, and the Arrow files that `Dataset.save_to_disk` writes."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from jbert_recipes.corpus.column_names import unique_names
from jbert_recipes.corpus.dataset_folder import is_shard
from jbert_recipes.corpus.documents import SCHEMA, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.limits import MAX_WHOLE_BYTES, Expansion, check_size
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError, first_line

_BATCH_BYTES, _BATCH_ROWS = 4_000_000, 1000


def read_parquet(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each row of a Parquet `file`, with the reading `options`."""
    return rows_to_documents(_rows(file, "Parquet", _parquet_batches, options), options)


def read_arrow(file: File, options: ReadOptions) -> Iterator[Item]:
    """Yield a document for each row of an Arrow stream `file`, with the reading `options`."""
    return rows_to_documents(_rows(file, "Arrow", _arrow_batches, options), options)


def _parquet_batches(file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    table = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    rows_before, expansion = 0, Expansion(file.name, file.size)
    for group in range(table.num_row_groups):
        metadata = table.metadata.row_group(group)
        expansion.add(metadata.total_byte_size)
        row_bytes = metadata.total_byte_size // max(1, metadata.num_rows) + 1
        check_size(row_bytes, f"{file.name}, row {rows_before + 1}", MAX_WHOLE_BYTES)
        batch_rows = min(_BATCH_ROWS, _BATCH_BYTES // row_bytes + 1)
        yield from table.iter_batches(batch_rows, [group], use_threads=False)
        rows_before += metadata.num_rows


def _arrow_batches(file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    yield from pa.ipc.open_stream(stream)


def _rows(
    file: File,
    kind: str,
    batches: Callable[[File, IO[bytes]], Iterator[pa.RecordBatch]],
    options: ReadOptions,
) -> Iterator[Row]:
    number = 0
    try:
        with file.open() as stream:
            for batch in batches(file, stream):
                classes = _class_names(batch.schema)
                list_columns = _dataset_folder_lists(batch.schema)
                # A dataset folder's labels were checked when it was built, and stay as they are.
                keeps_labels = is_shard(file.name) and not (
                    options.label_column or options.label_columns
                )
                if not keeps_labels and options.spans != "unused" and "entities" in list_columns:
                    list_columns.remove("entities")
                for values in batch.rename_columns(unique_names(batch.schema.names)).to_pylist():
                    number += 1
                    for name, id2label in classes.items():
                        values[name] = _ids_to_names(values[name], id2label)
                    extras = {name: values[name] or [] for name in list_columns}
                    if keeps_labels:
                        extras |= {name: values.get(name) for name in ("label", "labels")}
                    yield Row(f"{file.name}, row {number}", f"{file.name}:{number}", values, extras)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise JbertError(f"{file.name} is not readable {kind}: {first_line(error)}") from None


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """Return the names of each `ClassLabel` column, which `datasets` keeps in the schema."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    id2label_by_column = {}
    for name, feature in metadata.get("info", {}).get("features", {}).items():
        inner = feature.get("feature", feature) if isinstance(feature, dict) else None
        if isinstance(inner, dict) and "names" in inner and schema.names.count(name) == 1:
            id2label_by_column[name.strip()] = dict(enumerate(inner["names"]))
    return id2label_by_column


def _ids_to_names(value: Any, id2label: dict[int, str]) -> Any:
    if isinstance(value, list):
        return [id2label.get(item, item) for item in value]
    return id2label.get(value)


def _dataset_folder_lists(schema: pa.Schema) -> list[str]:
    """Return the list columns that have the same type as in a dataset folder."""
    return [
        field.name
        for field in map(SCHEMA.field, ("entities", "symbols"))
        if schema.names.count(field.name) == 1
        and getattr(schema.field(field.name).type, "value_type", None) == field.type.value_type
    ]
