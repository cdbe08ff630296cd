"""From labelled files to checked labels, ids and splits. This runs before the processes meet."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from jbert_recipes.config.finetuning import FineTuningRecipe, NerRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.labels.warnings import notes_in, report_notes
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.splits.grouped import Split, Splits
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.shards import Shards
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.dataset import LabelledDataset, examples_in, read_classes
from jbert_recipes.tasks.label_checks import (
    class_counts,
    label_notes,
    nested_spans,
    rare_classes,
    unreachable_notes,
)
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.scores import Scores
from jbert_recipes.tasks.splits import Splitter
from jbert_recipes.tasks.windows import EncodedTexts
from jbert_recipes.tokens.offsets import to_places
from jbert_recipes.tokens.statistics import check_unknown_rate
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary

_SPLITS = {split.name.lower(): split for split in (Split.TRAIN, Split.VALIDATION, Split.TEST)}


@dataclass(frozen=True)
class Prepared:
    task: Task
    shards: Shards
    data: LabelledDataset
    folds: list[Splits]
    facts: dict[str, Any]

    def figures(self) -> dict[str, Any]:
        """Once the recipe's length is settled."""
        keys, lengths = self.task.keys, self.data.text.lengths
        long = int((lengths > keys.length - 2).sum())
        counts = {"long": long, "truncated": long if keys.windows == "first" else 0}
        return self.facts | {"data": self.facts["data"] | counts}

    def ids_by_split(self) -> dict[str, Any]:
        """Of the saved model, and with folds, each one's test documents."""
        ids = self.data.documents["id"]
        saved = {
            name: ids.filter(self.folds[0] == own).to_pylist() for name, own in _SPLITS.items()
        }
        folds = [ids.filter(splits == Split.TEST).to_pylist() for splits in self.folds]
        return saved | ({"folds": folds} if folds[1:] else {})


def reading_options(keys: FineTuningRecipe, options: ReadOptions, takes_words: bool) -> ReadOptions:
    if not isinstance(keys, NerRecipe):
        return replace(options, labelled=True)
    attributes = tuple(keys.attributes)
    return replace(
        options, spans="required", attributes=attributes, offsets=keys.offsets, spaced=takes_words
    )


def prepare_labelled(
    keys: FineTuningRecipe,
    source: Source,
    options: ReadOptions,
    vocabulary: Vocabulary,
    workers: int | None,
) -> Prepared:
    options = reading_options(keys, options, keys.text.analyser == "spaces")
    shards, rules, special = (
        read_documents(source, options, workers),
        keys.text.rules,
        vocabulary.special,
    )
    documents = pa.concat_tables(shards)
    used, unlabelled = examples_in(keys.task, documents)
    classes = read_classes(keys.task, documents)
    splitter = Splitter(documents, used, near_duplicate_sets(shards, workers), keys)
    folds = splitter.splits()
    if keys.task == "ner":
        ids = to_places(shards, rules, vocabulary, workers)
    else:
        ids = to_ids(to_words(shards, rules, vocabulary.handling, workers), vocabulary, workers)
    unknown_rate = check_unknown_rate(ids, special.unk, keys.max_unknown_rate)
    data = LabelledDataset(documents, EncodedTexts.of(ids))
    if not all(data.text.lengths[splits == Split.TRAIN].any() for splits in folds):
        raise JbertError("the model's tokenizer finds no tokens in the training documents")

    every = np.flatnonzero(used)
    rows, facts = data.rows(every), dict[str, Any]()
    notes = chain(notes_in(shards), label_notes(keys.task, rows))
    task: Task = Classification(classes, keys, special)
    if keys.task == "ner":
        task = Ner(classes, keys, special)
        train = np.flatnonzero(folds[0] == Split.TRAIN)
        task.settle(data.text.take(train), data.rows(train))
        ideal = task.ideal(data.text.take(every), rows)
        notes = chain(notes, unreachable_notes(rows, ideal))
        test = np.flatnonzero(folds[0][every] == Split.TEST)
        facts["ceiling"] = Scores.of(
            "ner", *([own[n] for n in test] for own in (rows, ideal))
        ).overall()
    checks: dict[str, Any] = {"notes": report_notes(notes, options.attributes)}

    parts = {
        name: [rows[n] for n in np.flatnonzero(folds[0][every] == s)] for name, s in _SPLITS.items()
    }
    by_split = {name: class_counts(keys.task, own) for name, own in parts.items()}
    counts = {name: {split: own[name] for split, own in by_split.items()} for name in classes}
    checks["rare_classes"] = rare_classes(counts, list(_SPLITS) if keys.folds else ["test"])
    for what, count in (straddling := splitter.straddling(folds[0])).items():
        if count:
            say(f"{count:,} test documents have {what} in training, which flatters the scores.")
    checks["test_documents_like_training"] = sum(straddling.values())
    sizes = {name: len(own) for name, own in parts.items()}
    if keys.task == "ner":
        checks["nested_spans"] = nested_spans(rows if keys.folds else parts["test"])
    shown = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
    given = " in the given splits" if splitter.is_given else ""
    left_out = f" Left out for having no label: {unlabelled:,}." if unlabelled else ""
    say(f"Classes: {len(classes):,}. Documents{given}: {shown}.{left_out}")
    described = {"documents": sizes, "classes": counts, "unknown_rate": unknown_rate}
    described |= {"tokens": len(data.text.ids), "given_splits": splitter.is_given}
    described["unlabelled"] = unlabelled
    return Prepared(task, shards, data, folds, facts | {"checks": checks, "data": described})
