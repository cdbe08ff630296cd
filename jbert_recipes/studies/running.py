"""Saying what a study will do, and doing what is left. Several processes may share the work."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import Timeout

from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.studies.arms import PredictionsArm, PretrainedArm, prefixing_errors
from jbert_recipes.studies.plan import Job, Plan
from jbert_recipes.studies.results import describe_arm
from jbert_recipes.studies.store import file_name


def splits_folder(plan: Plan, task: str) -> Path:
    """Return the folder into which `plan` exports the splits of the task named `task`.

    If several tasks' names make one file name, each later one gets another underscore.
    """
    stem = file_name(task)
    names = [other.name for other in plan.tasks if file_name(other.name).lower() == stem.lower()]
    return plan.store.local / "splits" / (stem + "_" * names.index(task))


def remaining_jobs(plan: Plan) -> dict[Job, float]:
    """Return the jobs of `plan` that are not done, each with its estimated seconds."""
    remaining = [job for job in plan.jobs.values() if not plan.store.has(job.key)]
    # Later jobs need only the results of these jobs, so their models may be deleted.
    scored = {job.key for arms in plan.seeds.values() for jobs in arms.values() for job in jobs}
    for need in (need for job in remaining for need in job.needs if need.key not in scored):
        if need not in remaining and need.folder and not (need.folder / "config.json").exists():
            raise JbertError(
                f"the rest of the study needs {need.folder}, which is gone; put it back, or "
                "choose another --out"
            )
    return {job: job.estimate() for job in remaining}


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            decimals = 1 if seconds < 10 * size else 0
            return f"{seconds / size:,.{decimals}f} {unit}"
    return f"{max(2, seconds):.0f} seconds"


def describe_plan(plan: Plan, remaining: dict[Job, float]) -> Iterator[str]:
    """Yield the lines that tell the user about `plan` and its `remaining` jobs."""
    for task in plan.tasks:
        folds = f" over {task.recipe.folds} folds" if task.recipe.folds else ""
        yield f"Task {task.name}: {task.recipe.task}, {len(task.gold):,} test documents{folds}."
    for name in dict.fromkeys([*plan.arms.by_name, *(job.arm for job in plan.jobs.values())]):
        arm = plan.arms.by_name.get(name)
        estimates = [seconds for job, seconds in remaining.items() if job.arm == name]
        state = f"about {_duration(sum(estimates))}" if estimates else "done"
        if isinstance(arm, PredictionsArm):
            absent = [
                (task, f) for task, files in arm.files.items() for f in files if not f.exists()
            ]
            state = "done"
            if absent:
                task_name, file = absent[0]
                state = f"waits for {file}, for {splits_folder(plan, task_name) / 'test.jsonl'}"
        yield f"Arm {name}: {describe_arm(plan, name)}; {state}."
        if isinstance(arm, PretrainedArm) and arm.excluded:
            yield f"  {arm.excluded:,} documents overlap validation or test text, and are left out."
    yield f"Baseline: {plan.study.baseline_arm}. Seeds: {plan.study.seeds}."
    jobs = f"Jobs: {len(remaining):,} to do, {len(plan.jobs) - len(remaining):,} done."
    yield f"{jobs} Estimated time: {_duration(sum(remaining.values()))}." if remaining else jobs


def run_jobs(plan: Plan, remaining: dict[Job, float], report: Callable[[], object]) -> None:
    """Run jobs until all are done, here or in another process.

    Args:
        plan: The study's plan.
        remaining: The jobs to do, with their estimated seconds.
        report: Called whenever an arm has all of its seeds on a task.
    """
    store, total = plan.store, len(remaining)
    last_seeds = {jobs[-1] for arms in plan.seeds.values() for jobs in arms.values() if jobs[1:]}
    taken = expected = 60.0  # seconds; from 0, the first short jobs would sway the estimate
    is_waiting = False
    while remaining := {
        job: seconds for job, seconds in remaining.items() if not store.has(job.key)
    }:
        for job in (job for job in remaining if all(store.has(need.key) for need in job.needs)):
            try:
                held = store.lock(job.key).acquire(blocking=False)
            except Timeout:
                continue
            with held, prefixing_errors(f"{job.arm}, {job.what}"):
                if not store.has(job.key):
                    eta = _duration(sum(remaining.values()) * taken / expected)
                    number = total - len(remaining) + 1
                    say(f"[{number}/{total}] {job.arm}: {job.what}. Left: {eta}.")
                    began = time.perf_counter()
                    store.save(job.key, job.run())
                    taken, expected = taken + time.perf_counter() - began, expected + remaining[job]
            if job in last_seeds:
                report()
            is_waiting = False
            break
        else:
            if not is_waiting:
                say("Waiting for another process that is working on this study.")
            is_waiting = True
            time.sleep(1)
