"""`jbert dataset`."""

import os
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.config.loading import card_config
from jbert_recipes.corpus.dataset_folder import check_out, write_dataset_folder
from jbert_recipes.corpus.documents import (
    Columns,
    Offsets,
    ReadOptions,
    used_columns,
    with_label_lists,
)
from jbert_recipes.corpus.labels.warnings import notes_in, report_notes
from jbert_recipes.corpus.reading import read_documents, skipped
from jbert_recipes.corpus.sources.hub_datasets import hub_dataset
from jbert_recipes.corpus.sources.licences import about_of
from jbert_recipes.corpus.sources.resolve import Source, find_source, script_source, split_script
from jbert_recipes.corpus.sources.scripts import script_paths
from jbert_recipes.corpus.splits.sampling import characters_of, matched_sample
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.publishing.cards import dataset_card
from jbert_recipes.storage.hashing import hash_text

_OPTIONAL = ("text_pair", "title", "group", "label", "labels", "entities", "symbols")


def dataset(
    name: str | os.PathLike[str],
    *,
    source: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    config: str | None = None,
    match: str | os.PathLike[str] | None = None,
    seed: int = 0,
    text_column: Columns = None,
    label_column: Columns = None,
    group_column: str | None = None,
    attributes: Sequence[str] = (),
    offsets: Offsets = "auto",
    language: str | None = None,
    license: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Build a dataset folder that stock `load_dataset` opens, and return its counts.

    `name` is a dataset script, bundled or a `.py` file, or else the user's own files. A script's
    `source` is downloaded if it is public and not given. `match` keeps a random sample with as
    many characters as that corpus. An earlier build of the same script in `out` is replaced.
    `language` and `license` are the card's.
    """
    keys = card_config(language, license)
    place = None if source is None else os.fspath(source)
    matched = None if match is None else find_source(match)
    found, folder, built_by = _source(os.fspath(name), place, config, out)
    if found.path and found.path.is_dir() and folder.resolve().is_relative_to(found.path.resolve()):
        raise JbertError(
            f"{folder} is inside {found.path}, and would be read with it; choose another --out"
        )
    options = ReadOptions.of(
        text_column,
        label_column,
        group_column,
        skip_bad,
        encoding,
        spans="kept",
        attributes=tuple(attributes),
        offsets=offsets,
    )
    documents = read_documents(found, options, workers, as_published=True)

    notes = report_notes(notes_in(documents), attributes)

    tables: Iterable[pa.Table] = documents
    if matched:
        other = read_documents(matched, ReadOptions(skip_bad=skip_bad), workers, as_published=True)
        tables = matched_sample(documents, sum(int(characters_of(t).sum()) for t in other), seed)
    if found.script and found.script.is_ours:
        tables = found.script.builder().finish(tables)
    columns = ["id", "text", *used_columns(documents, _OPTIONAL)]
    if "labels" in columns:
        tables = map(with_label_lists, tables)
        columns = [name for name in columns if name != "label"]
    figures = {"documents": 0, "characters": 0, "splits": Counter[str]()}
    figures |= {"labels": Counter[str](), "entities": Counter[str]()}
    facts: dict[str, Any] = {"name": found.script_name, "columns": columns, "sha256": found.sha256}
    facts |= {"config": config, "seed": seed if matched else None}
    card = dataset_card(about_of(found, documents), ChainMap(figures, facts), keys)
    metadata = {"jbert_script": found.script_name} if found.script_name else {}
    tables = _counted(tables, columns, figures)
    write_dataset_folder(folder, tables, card, metadata, built_by, bool(language or license))
    return {"folder": str(folder), **figures, "notes": notes, "skipped": skipped(found, documents)}


def _source(
    name: str, place: str | None, config: str | None, out: str | os.PathLike[str] | None
) -> tuple[Source, Path, str]:
    """The source, the folder to write, and what kind of build may replace one that is there."""
    script, rest = split_script(name)
    if rest and place:
        raise JbertError(f"the source is given twice, as {rest} and as {place}")
    if script is None:
        if not (Path(name).expanduser().exists() or hub_dataset(name)):
            hint = suggestion(name, script_paths())
            raise JbertError(f"there is no dataset script, file or folder {name}: {hint}")
        if place or config:
            raise JbertError("--source and --config go with a dataset script")
        if out is None:
            raise JbertError("say where to write the dataset with --out DIR")
        # Other files must not replace these, but a folder that has grown is the same dataset.
        built_by = f"files-{hash_text(str(Path(name).expanduser().resolve())):016x}"[:14]
        check_out(Path(out), built_by)
        return find_source(name, labelled=True), Path(out), built_by
    built_by = script.bundled_name or f"script-{hash_text(str(script.path.resolve())):016x}"[:15]
    check_out(folder := Path(script.path.stem if out is None else out), built_by)
    script = replace(script, config=config)
    return script_source(script, place or rest, may_download=True), folder, built_by


def _counted(
    tables: Iterable[pa.Table], columns: list[str], figures: dict[str, Any]
) -> Iterator[pa.Table]:
    for table in tables:
        figures["documents"] += len(table)
        figures["characters"] += int(characters_of(table).sum())
        figures["characters"] += pc.sum(pc.utf8_length(table["text_pair"])).as_py() or 0
        figures["splits"].update(table["split"].to_pylist())
        figures["labels"].update(table["label"].drop_null().to_pylist())
        figures["labels"].update(pc.list_flatten(table["labels"]).to_pylist())
        entities = pc.struct_field(pc.list_flatten(table["entities"]), "label")
        figures["entities"].update(entities.to_pylist())
        yield table.select([*columns, "split"])
