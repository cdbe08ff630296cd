"""Reads another system's predictions for a task's test documents."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jbert_recipes.corpus.column_names import USUAL_NAMES, fold_name
from jbert_recipes.corpus.documents import Document, ReadOptions, texts_of, whole_text
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.delimited import delimited_rows
from jbert_recipes.corpus.formats.json_files import json_rows
from jbert_recipes.corpus.formats.rows import rows_to_documents
from jbert_recipes.corpus.in_memory import Predictions, checked_documents, documents_from
from jbert_recipes.corpus.labels.attributes import attribute_names
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import warn
from jbert_recipes.studies.labelled import StudyTask
from jbert_recipes.tasks.scores import Prediction


def read_predictions(path: Path, task: StudyTask) -> list[Prediction]:
    """Read the file at `path`, and return its prediction for each test document of `task`."""
    kind = task.kind
    options = ReadOptions(spans="required" if kind.NEEDS_OFFSETS else "unused", labelled=True)
    options = replace(options, multi_label=task.dataset.options.multi_label)
    options = replace(options, attributes=tuple(sorted(attribute_names(task.dataset.documents))))
    by_text = Predictions(path, _documents(path, task, options))
    predictions = [
        kind.compact(by_text.take(whole_text(row), f"the test document {row['id']}"))
        for row in task.gold
    ]
    names = {label for row in predictions for _, _, label in kind.Scores.mentions(row)}
    if all(row[kind.Scores.COLUMN] is None for row in predictions):
        raise JbertError(f"{path} has no labels; put them in a column named {kind.Scores.COLUMN}")
    if unknown := sorted(names - set(task.dataset.classes)):
        warn(f"{path} has classes that the task lacks, which are wrong: {', '.join(unknown[:10])}")
    return predictions


def _documents(path: Path, task: StudyTask, options: ReadOptions) -> Iterable[Document]:
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".csv", ".tsv"):
        return documents_from(path, options)
    file, by_id = File.at(path), ReadOptions(text_column="id")
    rows = json_rows(file) if suffix == ".jsonl" else delimited_rows(file, by_id)
    return checked_documents(rows_to_documents(_with_texts(rows, task.gold), options))


def _with_texts(rows: Iterable[Row | JbertError], gold: list[Prediction]) -> Iterator[Any]:
    """Add its text to each row that has only the id of a test document."""
    texts, counts = {row["id"]: texts_of(row) for row in gold}, Counter(row["id"] for row in gold)
    seen = set()
    for row in rows:
        names = {fold_name(name): name for name in row.values} if isinstance(row, Row) else {}
        if (
            isinstance(row, JbertError)
            or "id" not in names
            or set(USUAL_NAMES["text"]) & set(names)
        ):
            yield row
            continue
        name = str(row.values[names["id"]]).strip()
        name = name if name in texts else name.removesuffix(".0")  # as pandas writes a number
        if counts[name] > 1:
            yield JbertError(f"{row.origin}: several test documents have this id, so give the text")
        elif name in seen:
            yield JbertError(f"{row.origin}: a second prediction for {name}")
        elif name in texts:
            seen.add(name)
            yield row._replace(values=row.values | texts[name])
