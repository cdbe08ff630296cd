"""What `jbert classify` and `jbert ner` both do."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jbert_recipes.config.base import CorpusRecord, name_model
from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.config.loading import load_recipe, without_none
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.fingerprints import fingerprints
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.finetuning.prepare import Prepared, prepare_labelled
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.progress import is_first_process
from jbert_recipes.publishing.provenance import trace_provenance
from jbert_recipes.publishing.release import check_push, release
from jbert_recipes.publishing.save_model import write_model_folder
from jbert_recipes.runs.model_folder import FINGERPRINTS
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.runs.reproduce import as_repeated, compare_model
from jbert_recipes.runs.seen_text import check_pretraining_overlap
from jbert_recipes.tasks.error_analysis import Mistakes
from jbert_recipes.tokens.loading import load_vocabulary

if TYPE_CHECKING:
    from jbert_recipes.finetuning.checkpointing import Backup
    from jbert_recipes.finetuning.cross_validation import FineTuningResult

Place = str | os.PathLike[str]

PREDICTIONS = "local/test_predictions.jsonl"


def finetune(
    kind: type[FineTuningRecipe],
    recipe: Place,
    settings: Mapping[str, Any] | None,
    chosen: dict[str, Any],
    model: Place,
    data: Place,
    out: Place,
    options: ReadOptions,
    workers: int | None,
) -> dict[str, Any]:
    """`chosen` is the keys that have options of their own, with None for one that was not given."""
    keys = load_recipe(kind, recipe, {**(settings or {}), **without_none(chosen)})
    source, model = find_source(data, labelled=True), os.fspath(model)
    vocabulary = load_vocabulary(model, keys.text.chosen)
    options = as_repeated(keys, recipe, [source], options)
    compare_model(keys.model, model)
    keys.corpus, keys.model = CorpusRecord.of(source), name_model(model)
    run = OutputDir(Path(out), keys, options.chosen(), vocabulary.sha256)
    if metrics := run.finished_metrics():
        release(keys, run.path, was_finished=True)
        return metrics

    check_push(keys)
    with run.hold(), ExitStack() as stack:
        if keys.task == "ner":
            keys.text = keys.text.for_entities(vocabulary)
        vocabulary = keys.text.apply_to(vocabulary)
        keys.text = keys.text.settled(vocabulary.handling)
        prepared = prepare_labelled(keys, source, options, vocabulary, workers)
        origins = trace_provenance(keys, [source], prepared.shards, options, [model], workers)
        check_pretraining_overlap(model, prepared)
        with quiet_transformers():
            from jbert_recipes.finetuning.checkpointing import Backup
            from jbert_recipes.training.hardware import barrier

            backup = stack.enter_context(Backup(run.checkpoints, vocabulary, keys))
            outcome = _train(model, prepared, run.logs, backup)
            metrics = outcome.metrics | prepared.figures()
            if is_first_process():
                from jbert_recipes.publishing.curves import write_fine_tuning_curves

                write_fine_tuning_curves(
                    run.staging,
                    outcome.curve,
                    metrics["trials"],
                    prepared.task.SCORE,
                    source.is_synthetic,
                )
                _write_private(run.staging, prepared, outcome, metrics)
                write_model_folder(
                    run.staging,
                    outcome.hf_model,
                    vocabulary,
                    keys.length,
                    keys,
                    origins,
                    metrics,
                    prepared.ids_by_split(),
                )
    if is_first_process():
        run.checkpoints.clear()
    barrier()
    release(keys, run.path, was_finished=False)
    return metrics


def _train(model: str, prepared: Prepared, logs: Path, backup: Backup) -> FineTuningResult:
    from jbert_recipes.finetuning.cross_validation import run_experiment
    from jbert_recipes.finetuning.train import FineTuning
    from jbert_recipes.training.hardware import start_hardware
    from jbert_recipes.training.options import TrainerOptions

    task, data = prepared.task, prepared.data
    options, hardware = TrainerOptions(task.keys, logs), start_hardware(task.keys)
    began = time.perf_counter()
    outcome = run_experiment(
        FineTuning(model, task, data, hardware, options, backup), task, data, prepared.folds
    )
    seconds = round(time.perf_counter() - began, 1)
    outcome.metrics["training"] = {"seconds": seconds, **hardware.describe()}
    return outcome


def _write_private(
    folder: Path, prepared: Prepared, outcome: FineTuningResult, metrics: dict[str, Any]
) -> None:
    """What holds or betrays the documents' text."""
    from jbert_recipes.tasks.error_page import write_error_page

    mistakes = Mistakes(prepared.task.keys.task)
    with (folder / PREDICTIONS).open("w", encoding="utf-8") as file:
        for gold, answer in zip(outcome.gold, outcome.answers, strict=True):
            mistakes.add(gold, answer)
            row = {"id": gold["id"], **answer, "text": gold["text"]}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    scores = metrics.get("cross_validation", metrics)
    write_error_page(folder / "local/errors.html", scores["test"], scores, mistakes)
    seen = prepared.data.rows(np.flatnonzero(prepared.folds[0] < Split.TEST))
    np.save(folder / FINGERPRINTS, fingerprints((row["text"], row["group"]) for row in seen))
