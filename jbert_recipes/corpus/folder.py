"""A dataset folder: Parquet shards and a README that stock `load_dataset` opens."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from jbert_recipes.errors import JbertError

FORMAT_VERSION = 1
_FILE_BYTES = 500_000_000


def check_free(out: Path, key: str) -> bool:
    """Whether `out` is still to be written. Anything there but this dataset is an error."""
    if any(out.glob(f"data/train-{key}-*.parquet")):
        return False
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise JbertError(f"{out} already holds something else; choose another --out")
    return True


def write_dataset_folder(out: Path, key: str, tables: Iterable[pa.Table], about: str) -> None:
    """Write the folder aside, then move it into place whole.

    `key` stands for the content. It is in the shards' names because `load_dataset` caches local
    folders by those names, and would otherwise return the rows of an earlier one.
    """
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".jbert-", dir=out.parent))
    try:
        data = scratch / "dataset" / "data"
        data.mkdir(parents=True)
        writer, number, size = None, 0, 0
        for table in tables:
            if writer is None:
                writer = pq.ParquetWriter(data / f"train-{key}-{number:05}.parquet", table.schema)
            writer.write_table(table)
            if (size := size + table.nbytes) > _FILE_BYTES:
                writer.close()
                writer, number, size = None, number + 1, 0
        if writer:
            writer.close()

        files = [{"split": "train", "path": f"data/train-{key}-*.parquet"}]
        header = {
            "language": ["ja"],
            "jbert_format": FORMAT_VERSION,
            "configs": [{"config_name": "default", "data_files": files}],
        }
        card = f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{about}\n"
        (data.parent / "README.md").write_text(card, "utf-8")
        if check_free(out, key):
            # An empty folder is filled, not replaced: it may be the working directory or a mount.
            if out.exists():
                for entry in ("README.md", "data"):
                    shutil.move(data.parent / entry, out / entry)
            else:
                data.parent.rename(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
