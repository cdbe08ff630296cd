"""Runs a model over files and texts, and writes the results, for `jbert predict`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

from jbert_recipes.corpus.documents import TEXT_COLUMNS, Document, ReadOptions
from jbert_recipes.corpus.in_memory import DataInput, documents_from
from jbert_recipes.corpus.reading import stream_documents
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.masking import MaskOptions
from jbert_recipes.inference.writers import Output
from jbert_recipes.inputs import CorpusInput, is_in_memory
from jbert_recipes.progress import bar, is_first_process
from jbert_recipes.storage.disk import refuse_existing


def predict_documents(
    model: str,
    files: Sequence[CorpusInput],
    *,
    texts: str | Iterable[str] | None,
    out: str | None,
    format: str | None,
    with_text: bool,
    masking: MaskOptions,
    unsure: int | None,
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
        masking: Whether and how to mask.
        unsure: Give only this many documents, of which the model is least sure.
        precision: The precision to run the model in.
        options: How to read the documents.
    """
    if not files and texts is None:
        raise JbertError("give a file, a folder, --text, or - for standard input")
    if unsure is not None and unsure < 1:
        raise JbertError("--unsure is a number of documents, so it is at least 1")
    output = Output.of(out, format, with_text, masking.mask, bool(unsure))
    sources = [_source_or_rows(file) for file in files]
    if output.target:
        refuse_existing(output.target)

    predictor = masking.load(model, precision)
    options = predictor.read_options(options)
    if out is not None and output.has_other_columns and not options.kept_columns:
        options = replace(options, kept_columns="others")
    documents = _documents(sources, options)
    if texts is not None:
        rows = [texts] if isinstance(texts, str) else texts
        documents = chain(documents, documents_from(rows, replace(options, kept_columns=())))
    if unsure:
        documents = predictor.most_unsure(documents, unsure)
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
        output.write(results_with_bar, predictor.task)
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
