"""Fine-tuning for each fold and seed, and the scores of all those runs."""

from dataclasses import dataclass
from typing import Any

from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.finetuning.checkpointing import Run
from jbert_recipes.finetuning.prepare import FineTuningData
from jbert_recipes.finetuning.train import FineTuning
from jbert_recipes.inference.recall import CURVE
from jbert_recipes.progress import say
from jbert_recipes.tasks.baseline_runs import baseline_predictions
from jbert_recipes.tasks.scores import Example, Prediction, over_seeds


@dataclass(frozen=True)
class FineTuningResult:
    """The model that is kept, and how it did."""

    hf_model: Any
    metrics: dict[str, Any]
    curve: list[dict[str, float]]
    gold: list[Example]  # every document that was tested, fold by fold
    predictions: list[Prediction]  # for those, from the kept seed


def train_and_score(tuning: FineTuning, data: FineTuningData) -> FineTuningResult:
    """Have `tuning` train on each fold of `data` with each seed, and score the test documents.

    The model that is kept is the first fold's, from the seed that did best on validation.
    """
    task, recipe, folds = tuning.task, tuning.recipe, data.dataset.folds
    with tuning.saving_on_signal():
        runs = [_run_seeds(tuning, fold) for fold in range(len(folds))]
        masking = {CURVE: tuning.masking_curve()} if task.NEEDS_OFFSETS else {}
    kept = next(n for n, run in enumerate(runs[0]) if run is tuning.state.leader)
    tests = [data.part(splits == Split.TEST) for splits in folds]
    golds, ideals = [gold for _, gold in tests], [task.ideal(*test) or [] for test in tests]
    baselines = baseline_predictions(data.dataset)
    by_seed = [[fold[n].predictions or [] for fold in runs] for n in range(recipe.seeds)]

    def report(count: int) -> dict[str, Any]:
        """Score the first `count` folds together."""
        gold, ideal, predicted, simple = (
            _joined(parts[:count]) for parts in (golds, ideals, by_seed[kept], baselines)
        )
        ours, theirs = (
            _nested(task.score(gold, rows, details=True)) for rows in (predicted, simple)
        )
        baseline = {"name": task.BASELINE, "test": theirs["test"], "intervals": theirs["intervals"]}
        return ours | {"baseline": baseline} | task.token_scores(ideal, predicted)

    run = runs[0][kept]
    metrics = {"task": recipe.task, **report(1), "validation": run.best.note, "trials": run.trials}
    if recipe.folds:
        by_fold = list(map(task.score, golds, by_seed[kept], strict=True))
        metrics["cross_validation"] = report(len(folds)) | {"folds": by_fold}
    if corpus := run.corpus:
        metrics["corpus"] = corpus | {"kept": "corpus" in run.best.note}
        for side in ("without", "with"):
            predicted = _joined([fold[kept].corpus[side]["predictions"] for fold in runs])
            metrics["corpus"][side] = {
                "validation": corpus[side]["validation"][task.SCORE],
                "test": task.score(_joined(golds), predicted),
            }
    if recipe.seeds > 1:
        scores = [task.score(_joined(golds), _joined(predicted)) for predicted in by_seed]
        listed = [
            {"seed": other.seed, "validation": other.best.note, "test": test}
            for other, test in zip(runs[0], scores, strict=True)
        ]
        metrics["seeds"] = {"kept": run.seed, **over_seeds(scores), "runs": listed}
    return FineTuningResult(
        tuning.best_model(), metrics | masking, run.curve, _joined(golds), _joined(by_seed[kept])
    )


def _run_seeds(tuning: FineTuning, fold: int) -> list[Run]:
    """The first seed chooses the learning rate.

    Each fold chooses again, because its test split is another fold's validation split.
    """
    recipe, runs = tuning.recipe, list[Run]()
    for seed in range(recipe.seed, recipe.seed + recipe.seeds):
        if recipe.folds or recipe.seeds > 1:
            say(f"Seed {seed}" + (f", fold {fold + 1} of {recipe.folds}:" if recipe.folds else ":"))
        rates = [runs[0].best.note["learning_rate"]] if runs else recipe.learning_rates
        runs.append(tuning.run(fold, seed % 2**32, rates))
    return runs


def _nested(scores: dict[str, Any]) -> dict[str, Any]:
    """Move the overall scores under `test`, and leave the details beside it."""
    return {"test": {name: scores.pop(name) for name in scores["intervals"]}} | scores


def _joined(parts: list[list[Prediction]]) -> list[Prediction]:
    return [row for part in parts for row in part]
