"""`jbert study`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jbert_recipes.config.loading import without_none
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.report import not_reporting, reporting_once
from jbert_recipes.errors import JbertError
from jbert_recipes.finetuning.run import Place
from jbert_recipes.progress import say
from jbert_recipes.studies.arms import BUDGETS, Arms, blaming
from jbert_recipes.studies.labelled import read_task
from jbert_recipes.studies.plan import Plan
from jbert_recipes.studies.recipe import StudyRecipe, load_study
from jbert_recipes.studies.report import write_report
from jbert_recipes.studies.results import Results
from jbert_recipes.studies.running import describe_plan, left_to_do, run_jobs, splits_folder
from jbert_recipes.studies.store import Store


@reporting_once()
def study(
    recipe: Place = "domain",
    *,
    out: Place,
    corpus: Place | Sequence[Place] | None = None,
    data: Place | None = None,
    inputs: Mapping[str, Place | Sequence[Place]] | None = None,
    size: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Compare the recipe's arms on its tasks, write the report to `out`, and return report.json.

    `corpus`, `data` and `inputs` fill the recipe's inputs, and `settings` overrides its keys.
    `minutes` or `steps` replaces every arm's budget. Work that `out` already holds is not repeated.
    `dry_run` stops at the plan and the exported splits, and returns those.
    """
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise JbertError("a study takes no launcher; start it once for each GPU, with one --out")
    given = without_none({"corpus": corpus, "data": data, **(inputs or {})})
    places = {
        name: os.fspath(own) if isinstance(own, str | os.PathLike) else list(map(os.fspath, own))
        for name, own in given.items()
    }
    keys = load_study(
        recipe, places, {**(settings or {}), **without_none({"seed": seed, "seeds": seeds})}
    )
    columns = {
        "text_column": text_column,
        "group_column": group_column,
        "encoding": ReadOptions.of(encoding=encoding).encoding,
        "skip_bad": skip_bad or None,
    }
    keys.fine_tuning |= without_none(columns | {"label_column": label_column})
    keys.pretraining |= without_none(columns | {"size": size})
    _replace_budgets(keys, without_none({"minutes": minutes, "steps": steps}))

    store, tasks = Store(Path(out)), []
    for name, own in keys.tasks.items():
        with blaming(f"tasks.{name}"):
            tasks.append(read_task(name, own, keys.fine_tuning, workers))
    arms = Arms(keys, tasks, workers)
    for source in [t.source for t in tasks] + [
        c.source for a in arms.pretrained for c in a.corpora
    ]:
        if source.path and store.path.resolve().is_relative_to(source.path.resolve()):
            raise JbertError(f"{out} is inside {source.path}, and would be read with it")
    plan = Plan(keys, tasks, arms, store, workers)
    results, left = Results(plan), left_to_do(plan)

    store.create()
    splits = {task.name: splits_folder(plan, task.name) for task in tasks}
    for task in tasks:
        task.export(splits[task.name])
    lines = list(describe_plan(plan, left))
    if dry_run:
        exported = {name: str(folder) for name, folder in splits.items()}
        return {"plan": lines, "seconds": round(sum(left.values())), "splits": exported}
    for line in lines:
        say(line)

    def report() -> dict[str, Any]:
        write_report(store.path, found := results.gather())
        return found

    with not_reporting():  # planning has read the user's files, and jobs also read their own
        run_jobs(plan, left, report)
    return report()


def _replace_budgets(keys: StudyRecipe, budget: dict[str, Any]) -> None:
    if budget:
        for section in (keys.pretraining, *(arm.model_extra or {} for arm in keys.arms.values())):
            for name in BUDGETS:
                section.pop(name, None)
        keys.pretraining |= budget
