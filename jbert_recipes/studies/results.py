"""What a study has found so far: the content of report.json."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from jbert_recipes.studies.arms import ModelArm, Predicted, Pretrained, Ready, blaming
from jbert_recipes.studies.labelled import StudyTask
from jbert_recipes.studies.plan import Job, Plan
from jbert_recipes.studies.predictions import read_predictions
from jbert_recipes.studies.recipe import NON_NEURAL, UNTRAINED
from jbert_recipes.studies.statistics import Sample, detected, difference
from jbert_recipes.studies.store import FORMAT_VERSION
from jbert_recipes.studies.wording import describe_difference, notes_on
from jbert_recipes.tasks.scores import over_seeds

Json = dict[str, Any]


def describe_arm(plan: Plan, name: str) -> str:
    if name == NON_NEURAL:
        return " and ".join(dict.fromkeys(task.kind.BASELINE for task in plan.tasks))
    if name == UNTRAINED:
        return f"the architecture and vocabulary of {plan.untrained_like}, with random weights"
    if not isinstance(arm := plan.arms.every[name], Pretrained):
        return (
            f"the checkpoint {arm.record}"
            if isinstance(arm, Ready)
            else "another system's predictions"
        )

    def called(model: ModelArm) -> str:
        is_arm = plan.arms.every.get(model.name) is model
        return model.record if isinstance(model, Ready) and not is_arm else model.name

    keys, corpora = arm.keys, " + ".join(corpus.name for corpus in arm.corpora)
    start = f"from {called(arm.init)}" if arm.init else f"{keys.size} from scratch"
    parts = [f"{start} on {f'{100 * keys.fraction:g}% of ' * (keys.fraction < 1)}{corpora}"]
    parts += [f"vocabulary of {called(arm.vocab)}"] if arm.vocab else []
    changed = {"extend": "vocabulary extended", "replace": "vocabulary replaced"}
    parts += [changed[keys.vocabulary.transfer]] if keys.vocabulary.transfer in changed else []
    parts += [f"recipe {Path(arm.recipe).name}"] if arm.recipe else []
    return ", ".join([*parts, arm.budget])


class Results:
    """Other systems' files are read at once, so that a bad one is reported before any training."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._store = plan, plan.store
        self._figures = {task.name: task.figures() for task in plan.tasks}
        self._scored: dict[tuple[str, str], tuple[Json, Sample]] = {}
        for arm in plan.arms.every.values():
            for task in plan.tasks:
                files = arm.files.get(task.name) if isinstance(arm, Predicted) else None
                if files and all(file.exists() for file in files):
                    with blaming(f"arms.{arm.name}"):
                        runs = [{"answers": read_predictions(file, task)} for file in files]
                    self._scored[task.name, arm.name] = _scored(task, runs, len(runs) > 1)

    def gather(self) -> Json:
        plan, study = self._plan, self._plan.study
        names = [*study.arms, *[UNTRAINED] * bool(plan.untrained_like), NON_NEURAL]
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
            "corpora": {name: own for name, own in counted.items() if own},
            "domain": plan.domain_corpus and plan.domain_corpus.name,
            "published": study.published,
        }
        return report | {"notes": list(notes_on(report))}

    def _result(self, job: Job | None) -> Any:
        return job and self._store.result(job.key)

    def _folder(self, job: Job) -> str | None:
        return job.folder.relative_to(self._store.path).as_posix() if job.folder else None

    def _arm(self, name: str) -> Json:
        plan = self._plan
        found: Json = {"description": describe_arm(plan, name)}
        if isinstance(arm := plan.arms.every.get(name), Pretrained):
            job = plan.pretraining[name]
            found |= {"budget": arm.budget, "excluded_documents": arm.excluded}
            if result := self._result(job):
                found |= {"pretraining": result, "model": self._folder(job)}
        if isinstance(arm, Predicted):
            found["waiting_for"] = [task for task in arm.files if (task, name) not in self._scored]
        if scores := self._result(plan.domain.get(name)):
            found["domain"] = scores
        return found

    def _task(self, task: StudyTask, names: list[str]) -> Json:
        plan, score, baseline = self._plan, task.kind.SCORE, self._plan.study.baseline_arm
        for name, jobs in plan.seeds[task.name].items():
            if (task.name, name) not in self._scored and all(self._store.has(j.key) for j in jobs):
                runs = [self._result(job) | {"model": self._folder(job)} for job in jobs]
                self._scored[task.name, name] = _scored(task, runs, name != NON_NEURAL)
        done = {name: own for name in names if (own := self._scored.get((task.name, name)))}

        pairs = [(name, baseline) for name in done] + plan.study.comparisons
        pairs = [(a, b) for a, b in dict.fromkeys(pairs) if a != b and {a, b} <= set(done)]
        differences = [difference(done[a][1], done[b][1]) for a, b in pairs]
        comparisons = [
            {
                "arm": a,
                "against": b,
                **asdict(own),
                **describe_difference(a, b, score, own, is_detected),
            }
            for (a, b), own, is_detected in zip(
                pairs, differences, detected(differences), strict=True
            )
        ]
        arms = {name: own | {"along": self._along(task, name)} for name, (own, _) in done.items()}
        return {
            "task": task.recipe.task,
            "score": score,
            "folds": task.recipe.folds,
            "test_documents": len(task.gold),
            "test_groups": next((sample.groups for _, sample in done.values()), None),
            "data": self._figures[task.name],
            "arms": arms,
            "comparisons": comparisons,
        }

    def _along(self, task: StudyTask, arm: str) -> list[Json]:
        """The first seed's scores at each snapshot, and at the end."""
        if not (jobs := self._plan.along[task.name].get(arm)):
            return []
        made = self._result(self._plan.pretraining[arm])
        end = {"step": made["training"]["steps"], "seconds": made["training"]["seconds"]}
        pairs = [*zip(made.get("snapshots", []), jobs, strict=False)]
        return [
            point | task.kind.Scores.of(task.gold, result["answers"]).overall()
            for point, job in [*pairs, (end, self._plan.seeds[task.name][arm][0])]
            if (result := self._result(job))
        ]


def _scored(task: StudyTask, runs: list[Json], has_seeds: bool) -> tuple[Json, Sample]:
    scores = [task.kind.Scores.of(task.gold, run.pop("answers")) for run in runs]
    each = [own.overall() for own in scores]
    tested = [run | {"test": own} for run, own in zip(runs, each, strict=True)]
    found: Json = {**over_seeds(each), "runs": tested}
    return found, Sample.of(scores, task.kind.SCORE, has_seeds)
