"""`jbert classify`."""

import os
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from jbert_recipes.commands.model_folder import quiet_transformers, write_model_folder
from jbert_recipes.corpus.alike import alike_sets
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources import find_source
from jbert_recipes.corpus.splits import Split
from jbert_recipes.progress import is_first_process, say
from jbert_recipes.tasks.labelled import Labelled, label_and_split, read_classes
from jbert_recipes.tasks.recipe import ClassifyRecipe
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.statistics import check_unknown_rate
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.recipe_files import load_recipe
from jbert_recipes.training.recipes import CorpusRecord, name_model
from jbert_recipes.training.run_folder import RunFolder

_SPLITS = (Split.TRAIN, Split.VALIDATION, Split.TEST)


def classify(
    recipe: str | os.PathLike[str] = "classify",
    *,
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    epochs: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Fine-tune `model` on the labelled `data`, write it to `out`, and return its metrics.

    `recipe` is a bundled name or a YAML file, and `settings` overrides its dotted keys. A run that
    has already finished in `out` is not repeated.
    """
    chosen = {
        key: value for key, value in (("epochs", epochs), ("seed", seed)) if value is not None
    }
    keys = load_recipe(ClassifyRecipe, recipe, {**(settings or {}), **chosen})
    source, model = find_source(data), os.fspath(model)
    vocabulary = load_vocabulary(model)
    keys.corpus, keys.model = CorpusRecord.of(source), name_model(model)
    options = ReadOptions(text_column, label_column, group_column, skip_bad)
    run = RunFolder(Path(out), keys, asdict(options), vocabulary.sha256)
    if metrics := run.finished_metrics():
        return metrics

    with run.hold():
        vocabulary = keys.text.apply_to(vocabulary)
        keys.text = keys.text.settled(vocabulary.handling)
        documents = read_documents(source, options, workers)
        classes, labels = read_classes(documents)
        words = to_words(documents, keys.text.rules, vocabulary.handling, workers)
        ids = to_ids(words, vocabulary, workers)
        alike = alike_sets(documents, workers)
        labelled = label_and_split(classes, labels, words, ids, alike, keys.split)
        unknown_rate = check_unknown_rate(ids, vocabulary.special.unk, keys.max_unknown_rate)
        sizes = ", ".join(f"{len(labelled.rows(s)):,} {s.name.lower()}" for s in _SPLITS)
        say(f"Classes: {len(classes):,}. Documents: {sizes}.")

        from jbert_recipes.training.hardware import end_together

        with quiet_transformers():
            stock, metrics = _train(model, keys, labelled, vocabulary, run.logs)
            metrics["data"] = _describe(labelled, keys.length) | {"unknown_rate": unknown_rate}
            if is_first_process():
                splits = {
                    s.name.lower(): [labelled.ids[n] for n in labelled.rows(s)] for s in _SPLITS
                }
                write_model_folder(
                    run.staging, stock, vocabulary, keys.length, keys, [source], metrics, splits
                )
    end_together()
    return metrics


def _train(
    model: str, recipe: ClassifyRecipe, data: Labelled, vocabulary: Vocabulary, logs: Path
) -> tuple[Any, dict[str, Any]]:
    from jbert_recipes.tasks.classifier import FineTuning
    from jbert_recipes.tasks.scores import class_scores, tfidf_scores
    from jbert_recipes.training.hardware import start_hardware
    from jbert_recipes.training.reporting import Reporting

    reporting = Reporting(recipe.report_to, logs)
    hardware = start_hardware(recipe)
    began = time.perf_counter()
    outcome = FineTuning(model, recipe, data, vocabulary.special, hardware, reporting).run()
    seconds = round(time.perf_counter() - began, 1)
    return outcome.stock, {
        "test": class_scores(data.labels[data.rows(Split.TEST)], outcome.test_predictions),
        "baseline": {"test": tfidf_scores(data)},
        "validation": outcome.chosen,
        "trials": outcome.trials,
        "training": {"seconds": seconds, **hardware.describe()},
    }


def _describe(data: Labelled, length: int) -> dict[str, Any]:
    counts = {
        split.name.lower(): np.bincount(data.labels[data.rows(split)], minlength=len(data.classes))
        for split in _SPLITS
    }
    return {
        "documents": {split: int(count.sum()) for split, count in counts.items()},
        "classes": {
            name: {split: int(count[number]) for split, count in counts.items()}
            for number, name in enumerate(data.classes)
        },
        "truncated": int((data.lengths > length - 2).sum()),
    }
