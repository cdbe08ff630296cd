"""From a source to its files, and the parts in which they are read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.file_splits import file_splits
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.listing import Listing, list_files
from jbert_recipes.corpus.files.named_splits import is_split_folder
from jbert_recipes.corpus.formats.annotated import LabelledFiles, may_hold_labels
from jbert_recipes.corpus.formats.registry import (
    is_standard,
    is_table,
    standard_parts,
    without_radicals,
)
from jbert_recipes.corpus.read_tasks import Part, parts_read_here
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.sources.scripts import script_error
from jbert_recipes.errors import JbertError


def plan(
    source: Source, options: ReadOptions, scratch: Callable[[], Path]
) -> tuple[Listing, Iterable[Part]]:
    """List a source's files, and divide them into parts that workers can read.

    Args:
        source: What to read.
        options: How to read it.
        scratch: Returns a temporary folder. It is called only if one is needed.
    """
    script = source.script
    if source.tables:
        return Listing(), parts_read_here(map(without_radicals, source.tables.documents(options)))
    if source.header and source.path:
        return _by_split(source.header.files(source.path), options)
    if script and not script.is_corpus_builder:
        return _by_split(_run_datasets_builder(source, scratch()), options)
    builder = script.builder() if script else None
    if source.path is None:
        return Listing(), builder.generate() if builder else []
    if script and builder and builder.SYNTHETIC_ID:
        raise JbertError(f"{script.path.stem} is built in and takes no path")
    wants = builder.wants if builder else may_hold_labels if source.labelled else is_standard
    listing = list_files(source.path, source.entries, scratch, wants)
    files = listing.files
    if options.verbatim or options.encoding:
        files = [replace(f, keeps_cr=options.verbatim, encoding=options.encoding) for f in files]
    has_splits = options.spans != "unused" or (source.labelled and options.labelled)
    splits = file_splits([file.name for file in files]) if has_splits else {}
    labelled = LabelledFiles(files, options) if source.labelled else None

    def parts_of(file: File) -> Iterable[Part]:
        if builder:
            return builder.parts(file, files, options)  # type: ignore[no-any-return]
        return labelled.parts(file) if labelled else standard_parts(file, options)

    def parts() -> Iterator[Part]:
        yield from parts_read_here(map(JbertError, listing.bad))
        for file in files:
            try:
                split = splits.get(file.name)
                for part in parts_of(file):
                    yield part.then(partial(_in_split, split, file.name)) if split else part
            except JbertError as error:
                yield from parts_read_here([error])
            except OSError as error:
                yield from parts_read_here([JbertError(str(error))])

    return listing, parts()


def _in_split(split: str, name: str, document: Document) -> Document:
    """Give a document its file's split. Below a split's folder, a further folder is its class."""
    *folders, _ = name.split("/")
    if folders and is_split_folder(folders[0]) and not is_table(name):
        document.label = folders[1] if len(folders) == 2 else None
    if document.split == "train":  # a row may be held out by its own column
        document.split = split
    return document


def _by_split(
    paths: list[tuple[str, Path]], options: ReadOptions
) -> tuple[Listing, Iterable[Part]]:
    files = [(split, replace(File.at(path.absolute()), name=path.name)) for split, path in paths]
    parts = (
        part.then(partial(replace, split=split))
        for split, file in files
        for part in standard_parts(file, options)
    )
    return Listing([file for _, file in files]), parts


def _run_datasets_builder(source: Source, scratch: Path) -> list[tuple[str, Path]]:
    """Run a plain `datasets` builder in an empty cache, so that it never gives an old result."""
    assert source.script is not None
    try:
        data_dir = {"data_dir": str(source.path.absolute())} if source.path else {}
        builder = source.script.builder(cache_dir=str(scratch), dataset_name="rows", **data_dir)
        builder.download_and_prepare(str(scratch / "out"), file_format="parquet")
    except JbertError:
        raise
    except Exception as error:
        raise script_error(source.script.path, error) from error
    return [
        (split, path)
        for split in map(str, builder.info.splits)
        for path in sorted((scratch / "out").glob(f"rows-{split}[-.]*parquet"))
    ]
