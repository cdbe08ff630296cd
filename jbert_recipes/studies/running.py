"""Saying what a study will do, and doing what is left. Several processes may share the work."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import Timeout

from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.studies.arms import Predicted, Pretrained, blaming
from jbert_recipes.studies.plan import Job, Plan
from jbert_recipes.studies.results import describe_arm
from jbert_recipes.studies.store import file_name


def splits_folder(plan: Plan, task: str) -> Path:
    """Two names may make one file name."""
    names = [
        own.name for own in plan.tasks if file_name(own.name).lower() == file_name(task).lower()
    ]
    return plan.store.local / "splits" / (file_name(task) + "_" * names.index(task))


def left_to_do(plan: Plan) -> dict[Job, float]:
    """With each one's estimate."""
    left = [job for job in plan.jobs.values() if not plan.store.has(job.key)]
    # Of these, only the result is ever needed.
    scored = {job.key for arms in plan.seeds.values() for jobs in arms.values() for job in jobs}
    for need in (need for job in left for need in job.needs if need.key not in scored):
        if need not in left and need.folder and not (need.folder / "config.json").exists():
            raise JbertError(
                f"the rest of the study needs {need.folder}, which is gone; put it back, or "
                "choose another --out"
            )
    return {job: job.estimate() for job in left}


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(2, seconds):.0f} seconds"


def describe_plan(plan: Plan, left: dict[Job, float]) -> Iterator[str]:
    for task in plan.tasks:
        folds = f" over {task.recipe.folds} folds" if task.recipe.folds else ""
        yield f"Task {task.name}: {task.recipe.task}, {len(task.gold):,} test documents{folds}."
    for name in dict.fromkeys([*plan.arms.every, *(job.arm for job in plan.jobs.values())]):
        arm, own = (
            plan.arms.every.get(name),
            [time for job, time in left.items() if job.arm == name],
        )
        state = f"about {_duration(sum(own))}" if own else "done"
        if isinstance(arm, Predicted):
            absent = [
                (task, f) for task, files in arm.files.items() for f in files if not f.exists()
            ]
            state = "done"
            for whose, file in absent[:1]:
                state = f"waits for {file}, for {splits_folder(plan, whose) / 'test.jsonl'}"
        yield f"Arm {name}: {describe_arm(plan, name)}; {state}."
        if isinstance(arm, Pretrained) and arm.excluded:
            yield f"  {arm.excluded:,} documents overlap validation or test text, and are left out."
    yield f"Baseline: {plan.study.baseline_arm}. Seeds: {plan.study.seeds}."
    jobs = f"Jobs: {len(left):,} to do, {len(plan.jobs) - len(left):,} done."
    yield jobs + f" Estimated time: {_duration(sum(left.values()))}." * bool(left)


def run_jobs(plan: Plan, left: dict[Job, float], report: Callable[[], object]) -> None:
    """`report` is called whenever an arm has all of its seeds on a task."""
    store, total = plan.store, len(left)
    lasts = {jobs[-1] for arms in plan.seeds.values() for jobs in arms.values() if jobs[1:]}
    taken = expected = 60.0  # which keeps the first short jobs from swaying the estimate
    is_waiting = False
    while left := {job: own for job, own in left.items() if not store.has(job.key)}:
        for job in (job for job in left if all(store.has(need.key) for need in job.needs)):
            try:
                held = store.lock(job.key).acquire(blocking=False)
            except Timeout:
                continue
            with held, blaming(f"{job.arm}, {job.what}"):
                if not store.has(job.key):
                    rest = _duration(sum(left.values()) * taken / expected)
                    say(f"[{total - len(left) + 1}/{total}] {job.arm}: {job.what}. Left: {rest}.")
                    began = time.perf_counter()
                    store.keep(job.key, job.run())
                    taken, expected = taken + time.perf_counter() - began, expected + left[job]
            if job in lasts:
                report()
            is_waiting = False
            break
        else:
            if not is_waiting:
                say("Waiting for another process that is working on this study.")
            is_waiting = True
            time.sleep(1)
