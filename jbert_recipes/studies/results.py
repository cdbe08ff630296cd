"""What a study has found so far: the content of report.json."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from jbert_recipes.studies.arms import (
    ModelArm,
    PredictionsArm,
    PretrainedArm,
    ReadyArm,
    prefixing_errors,
)
from jbert_recipes.studies.labelled import StudyTask
from jbert_recipes.studies.plan import Job, Plan
from jbert_recipes.studies.predictions import read_predictions
from jbert_recipes.studies.recipe import NON_NEURAL, UNTRAINED
from jbert_recipes.studies.statistics import ArmScores, difference, holm_significant
from jbert_recipes.studies.store import FORMAT_VERSION, Json
from jbert_recipes.studies.wording import describe_difference, report_notes
from jbert_recipes.tasks.scores import over_seeds

# Version 0.1.0 stored the results of these baselines without their names.
_UNNAMED_BASELINES = {"ner": "dictionary", "classify": "TF-IDF"}


def describe_arm(plan: Plan, name: str) -> str:
    """Return a phrase that says what the arm `name` of `plan` is."""
    if name == NON_NEURAL:
        return " and ".join(dict.fromkeys(_baseline_name(plan, task) for task in plan.tasks))
    if name == UNTRAINED:
        return f"the architecture and vocabulary of {plan.untrained_like}, with random weights"
    if isinstance(arm := plan.arms.by_name[name], ReadyArm):
        return f"the checkpoint {arm.record}"
    if not isinstance(arm, PretrainedArm):
        return "another system's predictions"

    def name_of(model: ModelArm) -> str:
        is_arm = plan.arms.by_name.get(model.name) is model
        return model.record if isinstance(model, ReadyArm) and not is_arm else model.name

    recipe, corpora = arm.recipe, " + ".join(corpus.name for corpus in arm.corpora)
    start = f"from {name_of(arm.init)}" if arm.init else f"{recipe.size} from scratch"
    if recipe.fraction < 1:
        corpora = f"{100 * recipe.fraction:g}% of {corpora}"
    parts = [f"{start} on {corpora}"]
    parts += [f"vocabulary of {name_of(arm.vocab)}"] if arm.vocab else []
    changed = {"extend": "vocabulary extended", "replace": "vocabulary replaced"}
    parts += [changed[recipe.vocabulary.transfer]] if recipe.vocabulary.transfer in changed else []
    parts += [f"recipe {Path(arm.recipe_name).name}"] if arm.recipe_name else []
    return ", ".join([*parts, arm.budget])


def _baseline_name(plan: Plan, task: StudyTask) -> str:
    """Name the baseline whose result the study has, which may be that of an earlier release."""
    [job] = plan.seeds[task.name][NON_NEURAL]
    if (result := plan.store.result(job.key)) is None:
        return task.kind.BASELINE
    return str(result.get("name") or _UNNAMED_BASELINES.get(task.recipe.task, task.kind.BASELINE))


class Results:
    """Scores and compares the finished jobs of `plan`.

    Other systems' files are read at once, so that a bad one is reported before any training.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._store = plan, plan.store
        self._counts = {task.name: task.split_counts() for task in plan.tasks}
        self._scored: dict[tuple[str, str], tuple[Json, ArmScores]] = {}
        for arm in plan.arms.by_name.values():
            for task in plan.tasks:
                files = arm.files.get(task.name) if isinstance(arm, PredictionsArm) else None
                if files and all(file.exists() for file in files):
                    with prefixing_errors(f"arms.{arm.name}"):
                        runs = [{"answers": read_predictions(file, task)} for file in files]
                    self._scored[task.name, arm.name] = _scored(task, runs, len(runs) > 1)

    def gather(self) -> Json:
        """Return the content of report.json, from the jobs that are done so far."""
        plan, study = self._plan, self._plan.study
        names = [*study.arms, *([UNTRAINED] if plan.untrained_like else []), NON_NEURAL]
        sources = [task.source for task in plan.tasks]
        sources += [corpus.source for arm in plan.arms.pretrained for corpus in arm.corpora]
        counted = {name: self._result(job) for name, job in plan.corpora.items()}
        report = {
            "format": FORMAT_VERSION,
            "title": study.title,
            "description": study.description,
            "finished": all(map(self._store.has, plan.jobs)),
            "synthetic": any(source.is_synthetic for source in sources),
            "baseline": study.baseline_arm,
            "seeds": study.seeds,
            "tasks": {task.name: self._task(task, names) for task in plan.tasks},
            "arms": {name: self._arm(name) for name in names},
            "corpora": {name: counts for name, counts in counted.items() if counts},
            "domain": plan.domain_corpus and plan.domain_corpus.name,
            "published": study.published,
        }
        return report | {"notes": list(report_notes(report))}

    def _result(self, job: Job | None) -> Any:
        return job and self._store.result(job.key)

    def _folder(self, job: Job) -> str | None:
        return job.folder.relative_to(self._store.path).as_posix() if job.folder else None

    def _arm(self, name: str) -> Json:
        plan = self._plan
        summary: Json = {"description": describe_arm(plan, name)}
        if isinstance(arm := plan.arms.by_name.get(name), PretrainedArm):
            job = plan.pretraining[name]
            summary |= {"budget": arm.budget, "excluded_documents": arm.excluded}
            if metrics := self._result(job):
                summary |= {"pretraining": metrics, "model": self._folder(job)}
        if isinstance(arm, PredictionsArm):
            summary["waiting_for"] = [
                task for task in arm.files if (task, name) not in self._scored
            ]
        if scores := self._result(plan.domain.get(name)):
            summary["domain"] = scores
        return summary

    def _task(self, task: StudyTask, names: list[str]) -> Json:
        plan, score, baseline = self._plan, task.kind.SCORE, self._plan.study.baseline_arm
        for name, jobs in plan.seeds[task.name].items():
            if (task.name, name) not in self._scored and all(self._store.has(j.key) for j in jobs):
                runs = [self._result(job) | {"model": self._folder(job)} for job in jobs]
                self._scored[task.name, name] = _scored(task, runs, name != NON_NEURAL)
        done = {name: pair for name in names if (pair := self._scored.get((task.name, name)))}

        pairs = [(name, baseline) for name in done] + plan.study.comparisons
        pairs = [(a, b) for a, b in dict.fromkeys(pairs) if a != b and {a, b} <= set(done)]
        differences = [difference(done[a][1], done[b][1]) for a, b in pairs]
        comparisons = [
            {
                "arm": a,
                "against": b,
                **asdict(gap),
                **describe_difference(a, b, score, gap, is_significant),
            }
            for (a, b), gap, is_significant in zip(
                pairs, differences, holm_significant(differences), strict=True
            )
        ]
        arms = {name: arm | {"along": self._along(task, name)} for name, (arm, _) in done.items()}
        return {
            "task": task.recipe.task,
            "score": score,
            "folds": task.recipe.folds,
            "test_documents": len(task.gold),
            "test_groups": next((scores.groups for _, scores in done.values()), None),
            "data": self._counts[task.name],
            "arms": arms,
            "comparisons": comparisons,
        }

    def _along(self, task: StudyTask, arm: str) -> list[Json]:
        """Return the first seed's scores at each snapshot, and at the end."""
        if not (jobs := self._plan.along[task.name].get(arm)):
            return []
        pretraining = self._result(self._plan.pretraining[arm])
        training = pretraining["training"]
        end = {"step": training["steps"], "seconds": training["seconds"]}
        pairs = [*zip(pretraining.get("snapshots", []), jobs, strict=False)]
        return [
            point | task.kind.Scores.of(task.gold, result["answers"]).overall()
            for point, job in [*pairs, (end, self._plan.seeds[task.name][arm][0])]
            if (result := self._result(job))
        ]


def _scored(task: StudyTask, runs: list[Json], has_seeds: bool) -> tuple[Json, ArmScores]:
    scores = [task.kind.Scores.of(task.gold, run.pop("answers")) for run in runs]
    overall = [run.overall() for run in scores]
    tested = [run | {"test": test} for run, test in zip(runs, overall, strict=True)]
    result: Json = {**over_seeds(overall), "runs": tested}
    return result, ArmScores.of(scores, task.kind.SCORE, has_seeds)
