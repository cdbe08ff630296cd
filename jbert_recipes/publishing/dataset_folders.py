"""Builds the dataset folders of `jbert dataset` and `jbert tokenize`, with their cards."""

import os
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.config.base import CardConfig
from jbert_recipes.corpus.counts import DocumentCounts
from jbert_recipes.corpus.dataset_folder import check_out, write_dataset_folder
from jbert_recipes.corpus.documents import (
    ReadOptions,
    used_columns,
    with_label_lists,
)
from jbert_recipes.corpus.labels.warnings import collect_notes, report_notes
from jbert_recipes.corpus.reading import read_documents, skipped_input
from jbert_recipes.corpus.sources.hub_datasets import hub_dataset
from jbert_recipes.corpus.sources.licences import describe_source
from jbert_recipes.corpus.sources.resolve import Source, find_source, script_source, split_script
from jbert_recipes.corpus.sources.scripts import script_paths
from jbert_recipes.corpus.splits.sampling import count_characters, matched_sample
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.publishing.cards import dataset_card
from jbert_recipes.storage.hashing import hash_text
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.statistics import count_tokens
from jbert_recipes.tokens.tokenize import to_ids, to_words

_OPTIONAL_COLUMNS = ("text_pair", "title", "group", "label", "labels", "entities", "symbols")


def build_dataset(
    name: CorpusInput,
    *,
    location: str | None,
    out: Path | None,
    config: str | None,
    match: CorpusInput | None,
    seed: int,
    card: CardConfig,
    options: ReadOptions,
    workers: int | None,
) -> dict[str, Any]:
    """Write a dataset folder, and return its path, its counts and what was skipped.

    Args:
        name: A dataset script, or the user's files or rows.
        location: The path or URL of a script's files. Without it, they are downloaded.
        out: The folder to write. A script's default is a folder of its name.
        config: The name of one of the script's configurations.
        match: Keep a random sample with as many characters as this corpus has.
        seed: The seed of that sample.
        card: The language and the licence that the user chose for the card.
        options: How to read the source.
        workers: How many processes read it.
    """
    matched = None if match is None else find_source(match)
    source, folder, built_by = _source_and_folder(name, location, config, out)
    path = source.path
    if path and path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
        raise JbertError(
            f"{folder} is inside {path}, and would be read with it; choose another --out"
        )
    documents = read_documents(source, options, workers, as_published=True)
    notes = report_notes(collect_notes(documents), options.attributes)

    tables: Iterable[pa.Table] = documents
    if matched:
        plain = ReadOptions(skip_bad=options.skip_bad)
        other = read_documents(matched, plain, workers, as_published=True)
        tables = matched_sample(documents, sum(int(count_characters(t).sum()) for t in other), seed)
    if source.script and source.script.is_corpus_builder:
        tables = source.script.builder().finish(tables)
    columns = ["id", "text", *used_columns(documents, _OPTIONAL_COLUMNS)]
    if "labels" in columns:
        tables = map(with_label_lists, tables)
        columns = [column for column in columns if column != "label"]
    figures: dict[str, Any] = {}  # filled as the tables are written, before the card reads it
    facts: dict[str, Any] = {"name": source.script_name, "columns": columns, "config": config}
    facts |= {"sha256": source.sha256, "seed": seed if matched else None}
    card_writer = dataset_card(describe_source(source, documents), ChainMap(figures, facts), card)
    metadata = {"jbert_script": source.script_name} if source.script_name else {}
    tables = _counted(tables, columns, figures)
    is_card_chosen = bool(card.language or card.license)
    write_dataset_folder(folder, tables, card_writer, metadata, built_by, is_card_chosen)
    return {
        "folder": str(folder),
        **figures,
        "notes": notes,
        "skipped": skipped_input(source, documents),
    }


def build_tokenized_dataset(
    corpus: CorpusInput, model: str, out: Path, options: ReadOptions, workers: int | None
) -> dict[str, int]:
    """Write a dataset folder of token ids, and return its counts.

    Args:
        corpus: What to tokenize.
        model: A folder or a Hub id that has the tokenizer.
        out: The folder to write.
        options: How to read the corpus.
        workers: How many processes read and tokenize it.
    """
    source, vocabulary = find_source(corpus), load_vocabulary(model)
    check_out(out, None)
    documents = read_documents(source, options, workers)
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    ids = to_ids(words, vocabulary, workers)
    counts = count_tokens(ids, vocabulary.special.unk)

    facts: dict[str, Any] = {
        **counts,
        "columns": ["id", "input_ids"],
        "vocabulary": vocabulary.sha256,
        "sha256": source.sha256,
        **dict.fromkeys(("name", "config", "seed", "labels", "entities")),
    }
    card_writer = dataset_card(describe_source(source, documents), facts, CardConfig())
    tables = (a.append_column("split", b["split"]) for a, b in zip(ids, documents, strict=True))
    write_dataset_folder(out, tables, card_writer, {})
    return counts


def _source_and_folder(
    name: CorpusInput, location: str | None, config: str | None, out: Path | None
) -> tuple[Source, Path, str]:
    """Return the source, the folder to write, and which earlier build there may be replaced."""
    path = os.fspath(name) if isinstance(name, str | os.PathLike) else None
    script, after_colon = split_script(path) if path else (None, None)
    if after_colon and location:
        raise JbertError(f"the source is given twice, as {after_colon} and as {location}")
    if script:
        path_hash = f"{hash_text(str(script.path.resolve())):016x}"
        built_by = script.bundled_name or f"script-{path_hash[:8]}"
        check_out(folder := out or Path(script.path.stem), built_by)
        script = replace(script, config=config)
        return script_source(script, location or after_colon, may_download=True), folder, built_by
    if path is not None and not (Path(path).expanduser().exists() or hub_dataset(path)):
        hint = suggestion(path, script_paths())
        raise JbertError(f"there is no dataset script, file or folder {path}: {hint}")
    if location or config:
        raise JbertError("--source and --config go with a dataset script")
    if out is None:
        raise JbertError("say where to write the dataset with --out DIR")
    if path is None:
        source = find_source(name, labelled=True)
        check_out(out, built_by := f"rows-{source.sha256[:8]}")
        return source, out, built_by
    # Other files must not replace these, but a folder that has grown is the same dataset.
    built_by = f"files-{hash_text(str(Path(path).expanduser().resolve())):016x}"[:14]
    check_out(out, built_by)
    return find_source(path, labelled=True), out, built_by


def _counted(
    tables: Iterable[pa.Table], columns: list[str], figures: dict[str, Any]
) -> Iterator[pa.Table]:
    """Yield the tables with only these columns, and put their counts in `figures` at the end."""
    counts, characters = DocumentCounts(), 0
    for table in tables:
        counts.add(table)
        characters += int(count_characters(table).sum())
        characters += pc.sum(pc.utf8_length(table["text_pair"])).as_py() or 0
        yield table.select([*columns, "split"])
    figures |= {"documents": counts.documents, "characters": characters, "splits": counts.splits}
    figures |= {"labels": counts.labels, "entities": counts.entities}
