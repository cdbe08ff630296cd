"""Runs a model over files and texts, and writes the results, for `jbert predict`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from jbert_recipes.corpus.documents import TEXT_COLUMNS, Document, ReadOptions
from jbert_recipes.corpus.in_memory import DataInput, documents_from
from jbert_recipes.corpus.reading import stream_documents
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.inference.predictor import load_predictor
from jbert_recipes.inference.writers import FORMATS, lines_of
from jbert_recipes.inputs import CorpusInput, is_in_memory
from jbert_recipes.progress import bar, is_first_process
from jbert_recipes.storage.disk import creating, refuse_existing


def predict_documents(
    model: str,
    files: Sequence[CorpusInput],
    *,
    texts: str | Iterable[str] | None,
    out: str | None,
    format: str | None,
    with_text: bool,
    precision: str,
    options: ReadOptions,
) -> Iterator[dict[str, Any]] | int:
    """Return an iterator of each document's result, or write the results and return their count.

    Args:
        model: A fine-tuned model's folder or Hub id.
        files: Paths or in-memory tables. "-" is a text on each line of standard input.
        texts: Texts that come after the files.
        out: The file to write, "-" for standard output, or None for the iterator.
        format: One of `FORMATS`, or None to follow the suffix of `out`.
        with_text: Whether a result includes its document's text.
        precision: The precision to run the model in.
        options: How to read the documents.
    """
    if not files and texts is None:
        raise JbertError("give a file, a folder, --text, or - for standard input")
    target = None if out is None or out == "-" else Path(out)
    format = format or ("csv" if target and target.suffix.lower() == ".csv" else "jsonl")
    if format not in FORMATS:
        raise JbertError(f"there is no format {format}: {suggestion(format, FORMATS)}")
    if format == "doccano" and not with_text:
        raise JbertError("doccano needs the text, so leave out --no-text")
    sources = [_source_or_rows(file) for file in files]
    if target:
        refuse_existing(target)

    predictor = load_predictor(model, precision)
    options = replace(options, spaced=predictor.takes_words)
    documents = _documents(sources, options)
    if texts is not None:
        rows = [texts] if isinstance(texts, str) else texts
        documents = chain(documents, documents_from(rows, options))
    results = predictor.results(documents)
    if not with_text:
        results = ({k: v for k, v in row.items() if k not in TEXT_COLUMNS} for row in results)
    if out is None:
        return results
    if not is_first_process():
        return 0
    counter = count()  # a bar that is not shown does not count
    results = (result for result, _ in zip(results, counter, strict=False))
    with bar("Predicting", None, " documents", iterable=results) as results_with_bar:
        lines = lines_of(results_with_bar, format, predictor.task, with_text)
        if target is None:
            sys.stdout.writelines(lines)
        else:
            # Excel takes a CSV file for UTF-8 only if it has a byte order mark.
            with creating(target, "utf-8-sig" if format == "csv" else "utf-8") as file:
                file.writelines(lines)
    return next(counter)


def _source_or_rows(file: CorpusInput) -> Source | DataInput:
    if is_in_memory(file):
        return file
    if isinstance(file, str | os.PathLike) and os.fspath(file) == "-":
        return (line.rstrip("\r\n") for line in sys.stdin)
    return find_source(file, labelled=True)


def _documents(sources: list[Source | DataInput], options: ReadOptions) -> Iterator[Document]:
    """Yield all documents. An id made from a file's name gets its path, if names could clash."""
    paths = [source.path if isinstance(source, Source) else None for source in sources]
    stems = Counter(path.stem for path in paths if path)
    for source, path in zip(sources, paths, strict=True):
        if not isinstance(source, Source):
            yield from documents_from(source, options)
            continue
        prefix = ""
        if path and path.is_dir() and len(sources) > 1:
            prefix = f"{path.as_posix()}/"
        elif path and stems[path.stem] > 1:
            prefix = f"{path.parent.as_posix()}/"
        for document in stream_documents(source, options):
            name = document.origin.partition(", ")[0]
            if prefix and (
                document.id.startswith(f"{name}:") or document.id == name.rpartition(".")[0]
            ):
                yield replace(document, id=prefix + document.id)
            else:
                yield document
