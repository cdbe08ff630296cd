"""A dataset folder: Parquet shards, and a README with which `load_dataset` opens them.

The README's header names the shards, so replacing it switches from one build to the next at once.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from filelock import FileLock

from jbert_recipes.corpus.files.file import File
from jbert_recipes.errors import JbertError
from jbert_recipes.storage.cache import cache_folder
from jbert_recipes.storage.disk import file_digest, flush

FORMAT_VERSION = 1
_FILE_BYTES = 500_000_000
_SCRATCH = ".jbert-partial"
_SHARD = re.compile(r"\w+-[0-9a-f]{16}-\d{5}\.parquet")


@dataclass(frozen=True)
class DatasetHeader:
    """What the header of a dataset folder's README says.

    Attributes:
        patterns: For each split, the glob pattern of its shards.
        script: The bundled dataset script that built it, if one did.
        built_by: Stands for the script or the files that may build it again. None for token ids,
            which are never replaced.
    """

    patterns: dict[str, str]
    script: str | None
    built_by: str | None

    def files(self, folder: Path) -> list[tuple[str, Path]]:
        """Return the split and the path of each shard in `folder`."""
        found = []
        for split, pattern in self.patterns.items():
            if not (paths := sorted(folder.glob(pattern))):
                raise JbertError(f"{folder} lacks {pattern}, which its README.md names")
            found += [(split, path) for path in paths]
        return found


def is_shard(name: str) -> bool:
    """Return whether a file's `name` is that of a dataset folder's shard."""
    return bool(_SHARD.fullmatch(name.rpartition("/")[2]))


def read_header(folder: Path) -> DatasetHeader | None:
    """Return the header of the dataset folder `folder`, or None if it is not one."""
    if not re.search(r"^jbert_format:", _readme(folder), re.MULTILINE):
        return None
    if "jbert_format" not in (header := split_card(_readme(folder), str(folder / "README.md"))[0]):
        return None
    try:
        if header["jbert_format"] != FORMAT_VERSION:
            raise JbertError(f"{folder} has format {header['jbert_format']}, of a later release")
        patterns = {item["split"]: item["path"] for item in header["configs"][0]["data_files"]}
        if not all(re.fullmatch(r"data/[\w*-]+\.parquet", path) for path in patterns.values()):
            raise ValueError("it names files outside data/")
    except (LookupError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise JbertError(f"the header of {folder / 'README.md'} is damaged: {reason}") from None
    return DatasetHeader(patterns, header.get("jbert_script"), header.get("jbert_built_by"))


def read_card_header(folder: Path) -> dict[str, Any]:
    """Return the metadata of the README.md in any `folder`. It is empty if none can be read."""
    try:
        return split_card(_readme(folder), "")[0]
    except JbertError:
        return {}


def split_card(text: str, name: str) -> tuple[dict[str, Any], str]:
    """Return the metadata and the body of a card's `text`. Errors call the card `name`."""
    if not (match := re.match(r"\s*---\n(.*?)\n---(?:\n|\Z)", text, re.DOTALL)):
        return {}, text
    try:
        return dict(yaml.safe_load(match[1]) or {}), text[match.end() :]
    except (yaml.YAMLError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise JbertError(f"the header of {name} is damaged: {reason}") from None


def _readme(folder: Path) -> str:
    path = folder / "README.md"
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def check_out(out: Path, built_by: str | None) -> DatasetHeader | None:
    """Raise an error unless `out` is free, or holds a dataset with the same `built_by`.

    Returns the header of that dataset, if there is one.
    """
    header = read_header(out)
    if header and header.built_by == built_by:
        return header
    if out.exists() and not (out.is_dir() and all(map(_is_left_over, out.iterdir()))):
        raise JbertError(f"{out} already holds something else; choose another --out")
    return None


def _is_left_over(path: Path) -> bool:
    """Return whether `path` was left by a first build that was killed."""
    if path.name == "data" and path.is_dir() and (path.parent / _SCRATCH).exists():
        return all(_SHARD.fullmatch(shard.name) for shard in path.iterdir())
    return path.name == _SCRATCH


def write_dataset_folder(
    out: Path,
    tables: Iterable[pa.Table],
    card: Callable[[dict[str, Any], str | None], str],
    metadata: dict[str, Any],
    built_by: str | None = None,
    renews_card: bool = False,
) -> None:
    """Write a dataset folder. An earlier build there stays whole until the new one is.

    Args:
        out: The folder.
        tables: The rows. Their `split` column says where each goes.
        card: Makes the README from the folder's metadata and the earlier README, if any.
        metadata: More keys for the README's header.
        built_by: Stands for the script or the files. Only a build with the same value is replaced.
        renews_card: Whether to write the card even if the rows have not changed. Otherwise such a
            folder is left untouched.
    """
    with FileLock(cache_folder("folder", str(out.resolve()), lasting=True).with_suffix(".lock")):
        earlier, scratch = check_out(out, built_by), out / _SCRATCH
        new_folders = [folder for folder in (out, *out.parents) if not folder.exists()]
        if scratch.exists() and not earlier:
            shutil.rmtree(out / "data", ignore_errors=True)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            shards = _write_shards(scratch, tables)
            is_same = earlier and _has_same_rows(earlier, out, shards)
            if is_same and not renews_card:
                return
            if earlier and built_by is None:
                raise JbertError(f"{out} already holds something else; choose another --out")
            marks: dict[str, Any] = {"jbert_format": FORMAT_VERSION}
            if built_by:
                marks["jbert_built_by"] = built_by
            before = File.at(out / "README.md").read_text() if earlier else None
            _switch_to_new_shards(
                out, shards, lambda configs: card(metadata | marks | configs, before)
            )
        finally:
            if (out / "README.md").exists() or not (out / "data").exists():
                shutil.rmtree(scratch, ignore_errors=True)
            for folder in new_folders:
                if not any(folder.iterdir()):
                    folder.rmdir()


def _write_shards(scratch: Path, tables: Iterable[pa.Table]) -> dict[str, list[Path]]:
    paths: dict[str, list[Path]] = {}
    writers: dict[str, pq.ParquetWriter] = {}
    sizes: dict[str, int] = {}
    with ExitStack() as stack:
        for table in tables:
            for split in pc.unique(table["split"]).to_pylist():
                rows = table.filter(pc.equal(table["split"], split)).drop_columns("split")
                rows = rows.replace_schema_metadata()
                if sizes.get(split, _FILE_BYTES) >= _FILE_BYTES:
                    path = scratch / str(sum(map(len, paths.values())))
                    paths.setdefault(split, []).append(path)
                    writers[split] = stack.enter_context(pq.ParquetWriter(path, rows.schema))
                    sizes[split] = 0
                writers[split].write_table(rows)
                sizes[split] += rows.nbytes
    return paths


def _has_same_rows(earlier: DatasetHeader, out: Path, shards: dict[str, list[Path]]) -> bool:
    if list(earlier.patterns) != list(shards):
        return False
    pairs = [(sorted(out.glob(earlier.patterns[split])), paths) for split, paths in shards.items()]
    try:
        return all(
            list(map(file_digest, old)) == list(map(file_digest, new)) or _same_tables(old, new)
            for old, new in pairs
        )
    except pa.ArrowException:
        return False


def _same_tables(old: list[Path], new: list[Path]) -> bool:
    """Compare the rows, since another release of Arrow writes the same rows as other bytes."""
    a, b = (
        (batch for path in paths for batch in pq.ParquetFile(path).iter_batches(256))
        for paths in (old, new)
    )
    return all(x is not None and y is not None and x.equals(y) for x, y in zip_longest(a, b))


def _switch_to_new_shards(
    out: Path, shards: dict[str, list[Path]], card: Callable[[dict[str, Any]], str]
) -> None:
    # `load_dataset` caches a local folder by its shards' names, so they carry the content's hash.
    content = b"".join(file_digest(path) for paths in shards.values() for path in paths)
    key = hashlib.sha256(json.dumps(list(shards)).encode() + content).hexdigest()[:16]
    files = [{"split": split, "path": f"data/{split}-{key}-*.parquet"} for split in shards]
    readme = out / _SCRATCH / "README.md"
    readme.write_bytes(
        card({"configs": [{"config_name": "default", "data_files": files}]}).encode()
    )
    flush(readme.parent)

    (out / "data").mkdir(exist_ok=True)
    for split, paths in shards.items():
        for number, path in enumerate(paths):
            path.replace(out / "data" / f"{split}-{key}-{number:05}.parquet")
    readme.replace(out / "README.md")
    for path in (out / "data").iterdir():
        if _SHARD.fullmatch(path.name) and f"-{key}-" not in path.name:
            path.unlink()
