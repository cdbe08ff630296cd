"""Scoring a fine-tuned model, or a file of predictions, on labelled data."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa

from jbert_recipes.corpus.documents import Document, ReadOptions, to_table, whole_text, whole_texts
from jbert_recipes.corpus.in_memory import DataInput, Predictions, documents_from
from jbert_recipes.corpus.labels.attributes import attribute_names
from jbert_recipes.corpus.labels.reconciling import (
    label_names,
    match_spellings,
    reconcile_labels,
    respell_labels,
)
from jbert_recipes.corpus.labels.warnings import Note, report_notes
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.report import not_reporting
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.predictor import Predictor, load_predictor
from jbert_recipes.inputs import is_in_memory
from jbert_recipes.progress import bar, warn
from jbert_recipes.runs.seen_text import finetuning_overlap
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.dataset import count_unlabelled
from jbert_recipes.tasks.error_analysis import Mistakes
from jbert_recipes.tasks.error_page import write_error_page
from jbert_recipes.tasks.registry import task_of_data
from jbert_recipes.tasks.scores import Example, Prediction


def model_scores(
    model: str, data: DataInput, options: ReadOptions, precision: str, page: Path | None
) -> dict[str, Any]:
    """Return a fine-tuned model's scores.

    Args:
        model: Its folder or Hub id.
        data: The labelled documents.
        options: How to read them.
        precision: The precision to compute in.
        page: Where to write an HTML page of the mistakes, if anywhere.
    """
    predictor = load_predictor(model, precision)
    task, scoring = predictor.task, _scoring_for(predictor, data, options)
    ceiling, token_gold = task.Scores(), list[Prediction]()
    with bar("Scoring", int(scoring.is_example.sum()), " documents") as progress:
        for chunk, texts, predictions in predictor.chunks(scoring.examples(task.classes)):
            gold = list(map(vars, chunk))
            scoring.add(gold, predictions)
            if (ideal := task.ideal(texts, gold)) is not None:
                for pair in zip(gold, ideal, strict=True):
                    ceiling.add(*pair)
                classes = {label for row in gold for _, _, label in task.Scores.mentions(row)}
                if not classes <= set(task.classes):  # these count as misses, on tokens too
                    ideal = replace(task, classes=sorted(classes)).ideal(texts, gold)
                token_gold += ideal or []
            progress.update(len(chunk))

    result = scoring.report(page)
    if new := [name for name in result["per_class"] if name not in task.classes]:
        warn(f"The model does not know these classes, which count as misses: {', '.join(new[:10])}")
    scored = (text.as_py() for text in compress(whole_texts(scoring.documents), scoring.is_example))
    result |= finetuning_overlap(model, scored, [row["group"] for row in scoring.gold])
    if token_gold:
        result["ceiling"] = ceiling.overall()
        if find_spec("seqeval") and find_spec("evaluate"):  # the light install has neither
            result |= task.token_scores(token_gold, scoring.predicted)
    return result


def labelled_documents(
    predictor: Predictor, data: DataInput, options: ReadOptions
) -> list[Document]:
    """Return the documents of `data`, read with `options`, on which `predictor` is scored."""
    return list(_scoring_for(predictor, data, options).examples(predictor.task.classes))


def _scoring_for(predictor: Predictor, data: DataInput, options: ReadOptions) -> _Scoring:
    task = predictor.task
    # The model says which attributes count, but each file has its own way to count offsets.
    reading = task.read_options(task.recipe, options, predictor.takes_words)
    return _Scoring(type(task), _read_gold(data, replace(reading, offsets=options.offsets)))


def file_scores(
    predictions: str, data: DataInput, options: ReadOptions, page: Path | None
) -> dict[str, Any]:
    """Return the scores of any system's predictions.

    Args:
        predictions: The file that holds them. They are matched to the documents by their text.
        data: The labelled documents.
        options: How to read those.
        page: Where to write an HTML page of the mistakes, if anywhere.
    """
    data = list(data) if isinstance(data, Iterator) else data  # it may be read twice
    documents = _read_gold(data, replace(options, spans="kept"))
    task, reading = task_of_data(documents), ReadOptions(offsets=options.offsets)
    if task.NEEDS_OFFSETS:
        names = tuple(sorted(attribute_names(documents)))
        reading = replace(reading, spans="required", attributes=names)
    else:
        options, reading = (task.read_options(task.Recipe(), o, False) for o in (options, reading))
        with not_reporting():
            documents = _read_gold(data, options) if options.multi_label else documents
    scoring = _Scoring(task, documents)
    predicted = list(documents_from(predictions, reading))
    by_text = Predictions(predictions, predicted)
    classes = {label for row in predicted for _, _, label in task.Scores.mentions(vars(row))}
    for document in scoring.examples(classes):
        row = vars(document)
        scoring.add([row], [by_text.take(whole_text(row), f"the text of {document.origin}")])
    return scoring.report(page)


def _read_gold(data: DataInput, options: ReadOptions) -> pa.Table:
    """Read and check the labelled documents, as training does."""
    tables: Iterable[pa.Table]
    if isinstance(data, str | os.PathLike) or is_in_memory(data):
        tables = read_documents(find_source(data, labelled=True), options)
    else:
        tables = [to_table(documents_from(data, options))]
        tables = reconcile_labels(tables, options.skip_bad, problems := list[str]()) or tables
        for problem in problems:
            warn(f"Skipped: {problem}")
    return pa.concat_tables(tables)


class _Scoring:
    """Collects labels and predictions, without their text, and the mistakes among them."""

    def __init__(self, task: type[Task], documents: pa.Table) -> None:
        if not len(documents) or not (is_example := task.select_examples(documents)).any():
            raise JbertError("the data holds no labelled text")
        self._task, self.documents, self.is_example = task, documents, is_example
        self.gold: list[Example] = []
        self.predicted: list[Prediction] = []
        self._mistakes, self._notes = Mistakes(), list[Note]()

    def examples(self, classes: Iterable[str]) -> Iterator[Document]:
        """Yield the examples, with each label spelt as it is among the predictions' `classes`."""
        spellings = match_spellings(label_names(self.documents), classes)
        rows = (row for batch in self.documents.to_batches(1000) for row in batch.to_pylist())
        return (
            Document(**respell_labels(row, spellings)) for row in compress(rows, self.is_example)
        )

    def add(self, gold: list[Example], predicted: list[Prediction]) -> None:
        """Take some `gold` documents, and what was `predicted` for them."""
        for row, prediction in zip(gold, predicted, strict=True):
            self.gold.append(self._task.compact(row) | {"group": row["group"]})
            self.predicted.append(self._task.compact(prediction))
            self._mistakes.add(self._task.mistakes(row, prediction))
            self._notes += [(note, row["origin"]) for note in row["notes"]]

    def report(self, page: Path | None) -> dict[str, Any]:
        """Return the scores and counts, and write the `page` of mistakes if there is to be one."""
        # This skips `evaluate.Metric`, because importing it loads torch, which takes seconds.
        counted = self._task.Scores.of(self.gold, self.predicted)
        scores: dict[str, Any] = counted.overall() | counted.details()
        if page:
            overall = {name: scores[name] for name in scores["intervals"]}
            write_error_page(page, overall, scores, self._mistakes)
        return scores | {
            "documents": len(self.gold),
            "notes": report_notes(self._notes),
            "unlabelled": count_unlabelled(self.documents, self.is_example),
            **self._task.label_counts(self.gold),
        }
