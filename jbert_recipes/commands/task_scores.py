"""`jbert evaluate` for a fine-tuned model, or for a file of predictions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jbert_recipes.commands.load import load
from jbert_recipes.commands.model_folder import FINGERPRINTS
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.fingerprints import overlap_with
from jbert_recipes.corpus.given import Given, Predictions, given_documents
from jbert_recipes.corpus.labels.notes import Note, report_notes
from jbert_recipes.corpus.splits import Keys
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import bar, say
from jbert_recipes.publishing.error_page import write_error_page
from jbert_recipes.tasks.labelled import check_label
from jbert_recipes.tasks.mistakes import Mistakes
from jbert_recipes.tasks.preparing import reading_options
from jbert_recipes.tasks.scores import Scores
from jbert_recipes.tasks.tagging import Tagging
from jbert_recipes.tasks.task import Answer


def model_scores(
    model: str, data: Given, options: ReadOptions, precision: str, page: Path | None
) -> dict[str, Any]:
    predictor = load(model, precision=precision)
    task, name = predictor.task, predictor.keys.task
    # How offsets are counted is a fact of each file, and which attributes count, of the model.
    own = replace(
        reading_options(task.keys, options, predictor.takes_words), offsets=options.offsets
    )
    known: Keys | None = np.load(path) if (path := Path(model, FINGERPRINTS)).is_file() else None
    overlaps, ceiling = Counter[str | None](), Scores(name)

    def pairs() -> Iterator[tuple[Document, Answer]]:
        for chunk, text, answers in predictor.chunks(_labelled(name, given_documents(data, own))):
            if isinstance(task, Tagging):
                gold = list(map(vars, chunk))
                for pair in zip(gold, task.ideal(text, gold), strict=True):
                    ceiling.add(*pair)
            if known is not None:
                overlaps.update(overlap_with(known, one.text, one.group) for one in chunk)
            yield from zip(chunk, answers, strict=True)

    result = _report(name, pairs(), page)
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
    predictions: str, data: Given, options: ReadOptions, page: Path | None
) -> dict[str, Any]:
    options = replace(options, spans="kept")
    gold = list(given_documents(data, options))
    name = "ner" if any(document.entities for document in gold) else "classify"
    theirs = ReadOptions(spans="required" if name == "ner" else "unused", offsets=options.offsets)
    answers = Predictions(predictions, given_documents(predictions, theirs))
    pairs = (
        (document, answers.take(document.text, f"the text of {document.origin}"))
        for document in _labelled(name, gold)
    )
    return _report(name, pairs, page)


def _labelled(task: str, documents: Iterable[Document]) -> Iterator[Document]:
    for document in documents:
        if task == "classify":
            check_label(vars(document))
        if document.text.strip() or (task == "classify" and document.label):
            yield document


def _report(
    task: str, pairs: Iterable[tuple[Document, Answer]], page: Path | None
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
