"""Fine-tuning for each seed and fold, and the scores of it all."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jbert_recipes.corpus.splits.grouped import Split, Splits
from jbert_recipes.finetuning.train import FineTuning, Run
from jbert_recipes.progress import say
from jbert_recipes.tasks.base import Prediction, Task
from jbert_recipes.tasks.baselines import NAMES, baseline_answers
from jbert_recipes.tasks.dataset import LabelledDataset
from jbert_recipes.tasks.scores import Scores, over_seeds


@dataclass(frozen=True)
class FineTuningResult:
    hf_model: Any
    metrics: dict[str, Any]
    curve: list[dict[str, float]]
    gold: list[Prediction]  # every document that was tested
    answers: list[Prediction]  # for those, from the kept seed


def run_experiment(
    tuning: FineTuning, task: Task, data: LabelledDataset, folds: list[Splits]
) -> FineTuningResult:
    """The model that is kept is the first fold's, from the seed that did best on validation."""
    keys = task.keys
    runs = [_seeds(tuning, task, folds, number) for number in range(len(folds))]
    kept = max(range(keys.seeds), key=lambda n: runs[0][n].best.score or ())
    tests = [np.flatnonzero(splits == Split.TEST) for splits in folds]
    golds = [data.rows(test) for test in tests]
    baselines = [
        baseline_answers(
            keys.task, data.rows(np.flatnonzero(splits == Split.TRAIN)), gold, data.subwords
        )
        for splits, gold in zip(folds, golds, strict=True)
    ]

    def report(
        gold: list[Prediction], answers: list[Prediction], simple: list[Prediction]
    ) -> dict[str, Any]:
        ours, theirs = (Scores.of(keys.task, gold, own) for own in (answers, simple))
        baseline = {"test": theirs.overall(), "intervals": theirs.intervals()}
        baseline_name = {"name": NAMES[keys.task]}
        return {"test": ours.overall(), "baseline": baseline_name | baseline, **ours.details()}

    run = runs[0][kept]
    metrics = report(golds[0], run.answers, baselines[0])
    metrics |= {"validation": run.best.note, "trials": run.trials}
    gold = _joined(golds)
    by_seed = [_joined([own[n].answers for own in runs]) for n in range(keys.seeds)]
    if keys.folds:
        each = [
            Scores.of(keys.task, *pair).overall()
            for pair in zip(golds, (own[kept].answers for own in runs), strict=True)
        ]
        metrics["cross_validation"] = report(gold, by_seed[kept], _joined(baselines)) | {
            "folds": each
        }
    if keys.seeds > 1:
        each = [Scores.of(keys.task, gold, answers).overall() for answers in by_seed]
        metrics["seeds"] = {
            "kept": run.seed,
            **over_seeds(each),
            "runs": [
                {"seed": a.seed, "validation": a.best.note, "test": b}
                for a, b in zip(runs[0], each, strict=True)
            ],
        }
    return FineTuningResult(tuning.hf_model(run), metrics, run.curve, gold, by_seed[kept])


def _seeds(tuning: FineTuning, task: Task, folds: list[Splits], fold: int) -> list[Run]:
    """The first seed chooses the rate. Each fold chooses anew: its test is another's validation."""
    keys, runs = task.keys, list[Run]()
    assert keys.learning_rates != "auto"
    for seed in range(keys.seed, keys.seed + keys.seeds):
        if keys.folds or keys.seeds > 1:
            say(f"Seed {seed}" + (f", fold {fold + 1} of {len(folds)}:" if keys.folds else ":"))
        rates = [runs[0].best.note["learning_rate"]] if runs else keys.learning_rates
        runs.append(tuning.run(folds[fold], seed % 2**32, rates, may_be_kept=not fold))
        best = max(runs, key=lambda run: run.best.score or ())
        for run in runs:
            if fold or run is not best:
                run.best.weights.clear()
    return runs


def _joined(parts: list[list[Prediction]]) -> list[Prediction]:
    return [answer for part in parts for answer in part]
