"""From a CORPUS argument to cached Arrow shards of documents."""

import json
import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus import files
from jbert_recipes.corpus.cache import cached
from jbert_recipes.corpus.documents import (
    SCHEMA,
    Document,
    ReadOptions,
    check_decoded,
    check_size,
    parse_json_line,
)
from jbert_recipes.corpus.scripts import DatasetScript, load_script, script_paths
from jbert_recipes.corpus.shards import SHARD_BYTES, Shards, write_shards
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.progress import say


@dataclass(frozen=True)
class Source:
    """A corpus that exists, and has not been read yet."""

    path: Path | None
    script_name: str | None
    sha256: str

    @property
    def script(self) -> DatasetScript | None:
        return load_script(self.script_name) if self.script_name else None

    @property
    def is_synthetic(self) -> bool:
        return self.path is None


def find_source(corpus: str | os.PathLike[str]) -> Source:
    """Resolve `PATH`, `NAME:PATH` or `sample`. An existing path wins over a script's name."""
    text, scripts = os.fspath(corpus), script_paths()
    name, colon, rest = text.partition(":")
    if text and Path(text).expanduser().exists():
        return Source(path := Path(text).expanduser(), None, files.digest(path))
    if name not in scripts:
        if colon and rest and Path(rest).expanduser().exists() and len(name) > 1:
            raise JbertError(f"there is no dataset script {name}: {suggestion(name, scripts)}")
        raise JbertError(f"no such file or folder: {text}")
    if load_script(name).generate:
        if rest:
            raise JbertError(f"{name} is built in and takes no path")
        return Source(None, name, files.digest(scripts[name]))
    if not rest:
        raise JbertError(f"give the corpus as {name}:PATH; it is at {load_script(name).homepage}")
    if not (path := Path(rest).expanduser()).exists():
        raise JbertError(f"no such file or folder: {rest}")
    return Source(path, name, files.digest(path))


def read_documents(source: Source, options: ReadOptions, workers: int | None = None) -> Shards:
    """Every document of the source, blank ones too, in the order of file names and then lines."""

    def build(folder: Path) -> None:
        others: list[str] = []
        if source.path:
            found, others = files.list_files(source.path, folder / "spool")
            if not found:
                held = f" (only others, such as {others[0]})" if others else ""
                raise JbertError(f"{source.path} holds no .txt or .jsonl file{held}")
            root = posixpath.commonpath([posixpath.dirname(f.name).lstrip("/") for f in found])
            work = partial(_read, root=root, options=options, script_name=source.script_name)
            expected = sum(file.size for file in found) // SHARD_BYTES + 1
            write_shards(folder, "reading", work, _jobs(found), expected, workers)
            (folder / "spool").unlink()
        elif source.script and source.script.generate:
            write_shards(folder, "reading", _table, [source.script.generate()], 1, workers)

        bad, has_text = [], False
        for table in Shards(folder):
            bad += json.loads(table.schema.metadata[b"bad"])
            has_text = (
                has_text or pc.any(pc.match_substring_regex(table["text"], r"[^\s\pZ]")).as_py()
            )
        if not has_text:
            raise JbertError(f"{source.path} holds no text" + (f" ({bad[0]})" if bad else ""))
        skipped = json.dumps(
            {"other files": others, "bad input": bad}, ensure_ascii=False, indent=1
        )
        (folder / "skipped.json").write_text(skipped, "utf-8")

    code = script_paths()[source.script_name].read_bytes() if source.script_name else None
    folder = cached("documents", (source.sha256, code, options), build)
    listing = folder / "skipped.json"
    for kind, skipped in json.loads(listing.read_text("utf-8")).items():
        if skipped:
            rest = f"; all are listed in {listing}" if len(skipped) > 3 else ""
            say(f"Skipped {kind} ({len(skipped):,}): {'; '.join(skipped[:3])}{rest}")
    return Shards(folder)


@dataclass(frozen=True)
class _Part:
    """A whole file, or some lines of a large JSON Lines file."""

    file: files.File
    first_line: int = 1
    lines: list[str] | None = None


def _jobs(found: list[files.File]) -> Iterator[list[_Part]]:
    job: list[_Part] = []
    size = 0
    for file in found:
        for part, part_size in _parts(file):
            job.append(part)
            size += part_size
            if size >= SHARD_BYTES:
                yield job
                job, size = [], 0
    if job:
        yield job


def _parts(file: files.File) -> Iterator[tuple[_Part, int]]:
    if file.size <= SHARD_BYTES or not _has_lines(file):
        yield _Part(file), file.size
        return
    first_line = 1
    for lines in file.blocks(SHARD_BYTES // 3):
        yield _Part(file, first_line, lines), SHARD_BYTES
        first_line += len(lines)


def _has_lines(file: files.File) -> bool:
    return file.name.lower().endswith(files.LINE_SUFFIXES)


def _read(job: list[_Part], root: str, options: ReadOptions, script_name: str | None) -> pa.Table:
    clean = load_script(script_name).clean if script_name else None
    documents, bad = [], []
    for part in job:
        name = part.file.name.lstrip("/").removeprefix(f"{root}/")
        if _has_lines(part.file):
            readers = [
                partial(parse_json_line, line, name, number, options)
                for number, line in enumerate(part.lines or part.file.lines(), part.first_line)
                if not line.isspace()
            ]
        else:
            readers = [partial(_read_text_file, part.file, name, options)]
        for read in readers:
            try:
                documents.append(clean(read()) if clean else read())
            except JbertError as error:
                if not options.skip_bad:
                    raise JbertError(f"{error}; --skip-bad passes over such input") from None
                bad.append(str(error))
    return _table(documents, bad)


def _read_text_file(file: files.File, name: str, options: ReadOptions) -> Document:
    if options.group_column:
        raise JbertError(f"{name} is plain text, with no column {options.group_column}")
    check_size(file.size, name)
    text = "".join(file.lines())
    check_decoded(text, name)
    folder = name.rpartition("/")[0]
    label = folder if folder and "/" not in folder else None
    return Document(id=name.rpartition(".")[0], text=text, origin=name, label=label)


def _table(documents: Iterable[Document], bad: Iterable[str] = ()) -> pa.Table:
    schema = SCHEMA.with_metadata({"bad": json.dumps(list(bad))})
    return pa.Table.from_pylist([vars(document) for document in documents], schema)
