"""`jbert predict`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from jbert_recipes.commands.load import load
from jbert_recipes.corpus.documents import Columns, Document, ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.corpus.reading import stream_documents
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.inference.writers import FORMATS, lines_of
from jbert_recipes.progress import bar, is_first_process
from jbert_recipes.storage.disk import creating, refuse_existing

Place = str | os.PathLike[str]


def predict(
    model: Place,
    files: Place | Sequence[Place] = (),
    *,
    texts: str | Iterable[str] | None = None,
    out: Place | None = None,
    format: str | None = None,
    with_text: bool = True,
    precision: str = "auto",
    text_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> Iterator[dict[str, Any]] | int:
    """A result for each document of `files`, and then for each of `texts`, as an iterator.

    With `out`, they are written there instead and counted: as `jsonl`, `csv` or `doccano`, by
    default as its suffix says. `-` is standard output, or as a file, a text on each line of
    standard input.
    """
    names = [os.fspath(own) for own in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not names and texts is None:
        raise JbertError("give a file, a folder, --text, or - for standard input")
    target = None if out in (None, "-") else Path(out or "")
    format = format or ("csv" if target and target.suffix.lower() == ".csv" else "jsonl")
    if format not in FORMATS:
        raise JbertError(f"there is no format {format}: {suggestion(format, FORMATS)}")
    if format == "doccano" and not with_text:
        raise JbertError("doccano needs the text, so leave out --no-text")
    sources = [None if name == "-" else find_source(name, labelled=True) for name in names]
    if target:
        refuse_existing(target)

    predictor = load(model, precision=precision)
    options = ReadOptions.of(text_column, None, group_column, skip_bad, encoding, verbatim=True)
    options = replace(options, spaced=predictor.takes_words)
    rows = [texts] if isinstance(texts, str) else () if texts is None else texts
    documents = chain(_documents(sources, options), documents_from(rows, options))
    results = predictor.results(documents)
    if not with_text:
        results = ({k: v for k, v in own.items() if k != "text"} for own in results)
    if out is None:
        return results
    if not is_first_process():
        return 0
    with bar("Predicting", None, " documents", iterable=results) as counted:
        classes = None if predictor.keys.task == "ner" else predictor.task.classes
        lines = lines_of(counted, format, classes, with_text)
        if target is None:
            sys.stdout.writelines(lines)
        else:
            # Excel takes a CSV file for UTF-8 only if it has a byte order mark.
            with creating(target, "utf-8-sig" if format == "csv" else "utf-8") as file:
                file.writelines(lines)
        return int(counted.n)


def _documents(sources: list[Source | None], options: ReadOptions) -> Iterator[Document]:
    """Where names could be the same in two sources, ids that come from them get the path."""
    paths = [source.path if source else None for source in sources]
    stems = Counter(path.stem for path in paths if path)
    for source, path in zip(sources, paths, strict=True):
        if source is None:
            yield from documents_from((line.rstrip("\r\n") for line in sys.stdin), options)
            continue
        prefix = ""
        if path and path.is_dir() and len(sources) > 1:
            prefix = f"{path.as_posix()}/"
        elif path and stems[path.stem] > 1:
            prefix = f"{path.parent.as_posix()}/"
        for document in stream_documents(source, options):
            name = document.origin.partition(", ")[0]
            is_made_up = (
                document.id.startswith(f"{name}:") or document.id == name.rpartition(".")[0]
            )
            yield replace(document, id=prefix + document.id) if prefix and is_made_up else document
