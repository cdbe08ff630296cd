"""`jbert evaluate` for a fine-tuned model, or for a file of predictions."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.commands.load import load
from jbert_recipes.corpus.documents import Document, ReadOptions, to_table
from jbert_recipes.corpus.in_memory import DataInput, Predictions, documents_from
from jbert_recipes.corpus.labels.reconciling import label_names, reconciled, respell, spellings_like
from jbert_recipes.corpus.labels.warnings import Note, report_notes
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.fingerprints import overlap_with
from jbert_recipes.errors import JbertError
from jbert_recipes.finetuning.prepare import reading_options
from jbert_recipes.progress import bar, say
from jbert_recipes.runs.model_folder import FINGERPRINTS
from jbert_recipes.storage.hashing import Hashes
from jbert_recipes.tasks.base import Prediction
from jbert_recipes.tasks.dataset import examples_in
from jbert_recipes.tasks.error_analysis import Mistakes
from jbert_recipes.tasks.error_page import write_error_page
from jbert_recipes.tasks.label_checks import nested_spans
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.scores import Scores


def model_scores(
    model: str, data: DataInput, options: ReadOptions, precision: str, page: Path | None
) -> dict[str, Any]:
    predictor = load(model, precision=precision)
    task, name = predictor.task, predictor.keys.task
    # How offsets are counted is a fact of each file, and which attributes count, of the model.
    own = replace(
        reading_options(task.keys, options, predictor.takes_words), offsets=options.offsets
    )
    known: Hashes | None = np.load(path) if (path := Path(model, FINGERPRINTS)).is_file() else None
    overlaps, ceiling = Counter[str | None](), Scores(name)

    gold = _Gold(data, own)

    def pairs() -> Iterator[tuple[Document, Prediction]]:
        for chunk, text, answers in predictor.chunks(gold.examples(name, task.classes)):
            if isinstance(task, Ner):
                rows = list(map(vars, chunk))
                for pair in zip(rows, task.ideal(text, rows), strict=True):
                    ceiling.add(*pair)
            if known is not None:
                overlaps.update(overlap_with(known, one.text, one.group) for one in chunk)
            yield from zip(chunk, answers, strict=True)

    result = _report(name, pairs(), page)
    result.update(gold.counts)
    if new := [n for n, own in result["per_class"].items() if n not in task.classes]:
        say(f"The model does not know these classes, which count as misses: {', '.join(new[:10])}")
    if known is None:
        say("The model has no record of its training text, so overlap with that is not checked.")
    else:
        result["trained_on_documents"] = overlaps["text"]
        result["trained_on_group"] = overlaps["group"]
        for kind, what in (
            ("text", "these documents"),
            ("group", "other documents of the groups of"),
        ):
            if count := overlaps[kind]:
                whose = f"{count:,} of {what}" if kind == "text" else f"{what} {count:,}"
                say(f"The data overlaps the training text: the model has seen {whose}.")
    return result | ({"ceiling": ceiling.overall()} if name == "ner" else {})


def file_scores(
    predictions: str, data: DataInput, options: ReadOptions, page: Path | None
) -> dict[str, Any]:
    gold = _Gold(data, replace(options, spans="kept"))
    name = "ner" if len(pc.list_flatten(gold.documents["entities"])) else "classify"
    spans: Literal["required", "unused"] = "required" if name == "ner" else "unused"
    theirs = ReadOptions(spans=spans, offsets=options.offsets)
    predicted = list(documents_from(predictions, theirs))
    answers = Predictions(predictions, predicted)
    classes = {e["label"] for one in predicted for e in one.entities}
    classes |= {one.label for one in predicted if one.label}
    pairs = (
        (document, answers.take(document.text, f"the text of {document.origin}"))
        for document in gold.examples(name, classes)
    )
    return _report(name, pairs, page) | gold.counts


class _Gold:
    """The labelled documents, read and checked as they are for training."""

    def __init__(self, data: DataInput, options: ReadOptions) -> None:
        tables: Iterable[pa.Table]
        if isinstance(data, str | os.PathLike):
            tables = read_documents(find_source(data, labelled=True), options)
        else:
            tables = [to_table(documents_from(data, options))]
            tables = reconciled(tables, options.skip_bad, bad := list[str]()) or tables
            for problem in bad:
                say(f"Skipped: {problem}")
        self.documents = pa.concat_tables(tables)
        self.counts: dict[str, int] = {}
        if not len(self.documents):
            raise JbertError("the data holds no labelled text")

    def examples(self, task: str, classes: Iterable[str]) -> Iterator[Document]:
        """Yield the examples, with each label spelt as it is among the `classes` of the answers."""
        used, unlabelled = examples_in(task, self.documents)
        self.counts = {"nested_spans": 0} if task == "ner" else {"unlabelled": unlabelled}
        spellings = spellings_like(label_names(self.documents), classes)
        rows = (row for batch in self.documents.to_batches(1000) for row in batch.to_pylist())
        for row in compress(rows, used):
            if task == "ner":
                self.counts["nested_spans"] += nested_spans([row])
            yield Document(**respell(row, spellings))


def _report(
    task: str, pairs: Iterable[tuple[Document, Prediction]], page: Path | None
) -> dict[str, Any]:
    scores, mistakes, count = Scores(task), Mistakes(task), 0
    notes: list[Note] = []
    with bar("Scoring", None, " documents", iterable=pairs) as counted:
        for document, answer in counted:
            scores.add(vars(document), answer)
            mistakes.add(vars(document), answer)
            notes += [(note, document.origin) for note in document.notes]
            count += 1
    if not count:
        raise JbertError("the data holds no labelled text")
    overall, details = scores.overall(), scores.details()
    if page:
        write_error_page(page, overall, details, mistakes)
    return overall | details | {"documents": count, "notes": report_notes(notes)}
