"""A study as a list of jobs, each after those that it needs."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jbert_recipes.errors import JbertError
from jbert_recipes.runs.checkpoints import Checkpoints
from jbert_recipes.runs.output_dir import SNAPSHOTS
from jbert_recipes.studies import runs
from jbert_recipes.studies.arms import Arms, Corpus, ModelArm, Pretrained, Ready, Shape
from jbert_recipes.studies.corpora import corpus_figures, domain_scores
from jbert_recipes.studies.estimate import Estimator
from jbert_recipes.studies.labelled import StudyTask
from jbert_recipes.studies.recipe import NON_NEURAL, UNTRAINED, Settings, StudyRecipe
from jbert_recipes.studies.store import Store, file_name, key_for


@dataclass(eq=False)
class Job:
    arm: str
    what: str
    key: str
    run: Callable[[], dict[str, Any]]
    estimate: Callable[[], float] = lambda: 1.0
    needs: list[Job] = field(default_factory=list)
    folder: Path | None = None  # the model that it leaves


@dataclass(frozen=True)
class _Model:
    arm: str
    key: str
    shape: Shape
    fine_tuning: Settings
    place: Callable[[], str | None]  # once `needs` are done
    needs: list[Job]
    # A model with no record of its corpus's terms is scored and then deleted, never to be pushed.
    is_kept: bool = True


class Plan:
    def __init__(
        self,
        study: StudyRecipe,
        tasks: list[StudyTask],
        arms: Arms,
        store: Store,
        workers: int | None,
    ) -> None:
        self.study, self.tasks, self.arms, self.store = study, tasks, arms, store
        self._workers, self._estimator = workers, Estimator()
        self.jobs: dict[str, Job] = {}
        self.pretraining: dict[str, Job] = {}  # by arm
        self.domain: dict[str, Job] = {}
        self.corpora: dict[str, Job] = {}  # by corpus
        # By task and then arm: a job for each seed, and one for each snapshot.
        self.seeds: dict[str, dict[str, list[Job]]] = {task.name: {} for task in tasks}
        self.along: dict[str, dict[str, list[Job]]] = {task.name: {} for task in tasks}

        for task in tasks:
            job = Job(
                NON_NEURAL, task.name, key_for(NON_NEURAL, task.key), partial(runs.non_neural, task)
            )
            self.seeds[task.name][NON_NEURAL] = [self._add(job)]
        models = {a.name: self._arm(a) for a in arms.every.values() if isinstance(a, ModelArm)}
        like = study.baseline_arm if study.no_pretraining is True else study.no_pretraining
        self.untrained_like = like and (like if like in models else next(iter(models), None))
        if self.untrained_like:
            self._fine_tune(self._untrained(models[self.untrained_like]))
        for arm in arms.pretrained:
            self._snapshots(arm, models[arm.name])
        self.domain_corpus = self._text(models)

    def _add(self, job: Job) -> Job:
        """Arms that are the same share their work."""
        return self.jobs.setdefault(job.key, job)

    def _arm(self, arm: ModelArm) -> _Model:
        if isinstance(arm, Pretrained):
            starts = {name: own for name in ("init", "vocab") if (own := getattr(arm, name))}
            models = {name: self._model(own) for name, own in starts.items()}
            places: Settings = {name: own.place() for name, own in models.items()}
            out = self.store.model(file_name(arm.name), arm.key)
            held_out = self._scratch(f"{arm.key}.jsonl")
            run = partial(runs.pretrain_arm, arm, places, out, held_out, self._workers)
            needs = [job for own in models.values() for job in own.needs]
            estimate = partial(self._estimator.pretraining, arm)
            job = Job(arm.name, "pretraining", arm.key, run, estimate, needs, out)
            self.pretraining[arm.name] = self._add(job)
        self._fine_tune(model := self._model(arm))
        return model

    def _model(self, arm: ModelArm) -> _Model:
        needs = [] if isinstance(arm, Ready) else [self.pretraining[arm.name]]
        place = arm.place if isinstance(arm, Ready) else str(needs[0].folder)
        return _Model(arm.name, arm.key, arm.shape, arm.fine_tuning, lambda: place, needs)

    def _untrained(self, like: _Model) -> _Model:
        out = self.store.local / "untrained" / (key := key_for(UNTRAINED, like.key))
        run = partial(runs.untrained_model, str(like.place()), out)
        job = self._add(Job(UNTRAINED, "random weights", key, run, needs=like.needs, folder=out))
        return _Model(UNTRAINED, key, like.shape, like.fine_tuning, lambda: str(out), [job], False)

    def _snapshots(self, arm: Pretrained, model: _Model) -> None:
        def place(number: int) -> str | None:
            """A run of very few steps has fewer snapshots than it was asked for."""
            taken = self.store.result(arm.key).get("snapshots", [])[number:]
            snapshots = Checkpoints(Path(str(model.place()), SNAPSHOTS))
            return str(snapshots.at(taken[0]["step"])) if taken else None

        for task in self.tasks:
            first, jobs = self.seeds[task.name][arm.name][0], []
            for number in range(arm.keys.snapshots):
                parts = (arm.name, key_for(arm.key, number), arm.shape, arm.fine_tuning)
                own = _Model(*parts, partial(place, number), model.needs, False)
                jobs.append(self._run(own, task, self.study.seed, first, f"snapshot {number + 1}"))
            self.along[task.name][arm.name] = jobs

    def _fine_tune(self, model: _Model) -> None:
        for task in self.tasks:
            jobs = self.seeds[task.name][model.arm] = []
            for seed in range(self.study.seed, self.study.seed + self.study.seeds):
                jobs.append(self._run(model, task, seed, jobs[0] if jobs else None, f"seed {seed}"))

    def _run(self, model: _Model, task: StudyTask, seed: int, first: Job | None, what: str) -> Job:
        """`first` chooses the rate. Folds choose anew, since one's test is another's validation."""
        settings = model.fine_tuning | {"seed": seed % 2**32}
        keys = task.recipe_with(settings)
        rates = 1 if keys.learning_rates == "auto" else len(keys.learning_rates)
        chooser = [first] if first and rates > 1 and not keys.folds else []
        key = key_for(model.key, task.key, keys, [job.key for job in chooser])
        name = f"{file_name(model.arm)}-{file_name(task.name)}-seed{seed}"
        out = self.store.model(name, key) if model.is_kept else self._scratch(key)

        def run() -> dict[str, Any]:
            if (place := model.place()) is None:
                return {}
            chosen = {}
            if chooser:
                note = self.store.result(chooser[0].key)["validation"]
                chosen["learning_rates"] = note["learning_rate"]
            result = runs.fine_tune(place, task, settings | chosen, out, is_timed=not first)
            if not model.is_kept:
                shutil.rmtree(out)
            return result

        estimate = partial(
            self._estimator.fine_tuning, model.shape, task, keys, 1 if chooser else rates
        )
        needs, folder = model.needs + chooser, out if model.is_kept else None
        return self._add(Job(model.arm, f"{task.name}, {what}", key, run, estimate, needs, folder))

    def _text(self, models: dict[str, _Model]) -> Corpus | None:
        """Count each corpus, and score every model on the same held-out text of the domain's."""
        users = [(corpus, arm) for arm in self.arms.pretrained for corpus in arm.corpora]
        for corpus, arm in users:
            if corpus.name not in self.corpora:
                first = self.pretraining[arm.name]
                key = key_for("corpus", corpus.source.sha256, arm.key)
                run = partial(corpus_figures, corpus, arm, Path(str(first.folder)), self._workers)
                job = Job(arm.name, f"counting {corpus.name}", key, run, needs=[first])
                self.corpora[corpus.name] = self._add(job)
        if not users:
            return None
        place = (self.study.domain or [users[0][1].corpora[-1].place])[0]
        if not (holders := [pair for pair in users if pair[0].place == place]):
            raise JbertError(f"domain is {place}, which is no arm's corpus")
        corpus, holder, tokens = (
            holders[0][0],
            self.pretraining[holders[0][1].name],
            self.study.domain_tokens,
        )
        for name, model in models.items():
            key = key_for("domain", model.key, holder.key, corpus.source.sha256, tokens)
            where = (corpus, Path(str(holder.folder)), self._scratch(f"{key}.jsonl"))
            score = partial(domain_scores, str(model.place()), *where, tokens, self._workers)
            estimate = partial(self._estimator.scoring, model.shape, 2 * tokens)
            job = Job(name, "masked words", key, score, estimate, [*model.needs, holder])
            self.domain[name] = self._add(job)
        return corpus

    def _scratch(self, name: str) -> Path:
        return self.store.local / "scratch" / name
