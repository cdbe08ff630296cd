"""A study's findings and caveats, in plain words."""

from collections.abc import Iterator
from typing import Any

from jbert_recipes.studies.statistics import ALPHA, MIN_GROUPS, Difference

SCORES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "inner_recall": "Inner recall",
    "attribute_f1": "Attribute F1",
    "attribute_accuracy": "Attribute accuracy",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "exact_match": "Exact match",
}


def score_title(score: str) -> str:
    """Return what a report calls `score`. One that `SCORES` lacks is shown under its key."""
    return SCORES.get(score, score)


def describe_difference(
    arm: str, other: str, score: str, difference: Difference, is_significant: bool
) -> dict[str, str]:
    """Return the `verdict` on a comparison, and a `sentence` that explains it.

    Args:
        arm: The name of the arm that is compared.
        other: The name of the arm that it is compared with.
        score: The key of the score, such as `f1`.
        difference: The first arm's score minus the other's.
        is_significant: Whether that holds under the correction for all of the task's comparisons.
    """
    figure = f"{score_title(score)} {difference.value:+.3f}"
    if difference.interval is None or difference.p is None:
        verdict, start = "cannot tell", f"Cannot tell {arm} from {other}"
        end = f"That needs two seeds or more, and {MIN_GROUPS} test documents or groups."
        return {"verdict": verdict, "sentence": f"{start}: {figure}. {end}"}
    figure += ", 95% interval {:+.3f} to {:+.3f}.".format(*difference.interval)
    if is_significant:
        verdict = "better" if difference.value > 0 else "worse"
        return {"verdict": verdict, "sentence": f"{arm} is {verdict} than {other}: {figure}"}
    sentence = f"No detectable difference between {arm} and {other}: {figure}"
    if difference.p <= ALPHA:
        sentence += (
            " The interval excludes zero, but among this many comparisons that may be chance."
        )
    return {"verdict": "no detectable difference", "sentence": sentence}


def report_notes(report: dict[str, Any]) -> Iterator[str]:
    """Yield the caveats that a reader of `report` should know."""
    arms = report["arms"]
    if report["synthetic"]:
        yield "The text is synthetic, so these scores say nothing about real text."
    if not report["finished"]:
        yield "The study has not finished. An arm is shown once all of its seeds are done."
    if len({arm["budget"] for arm in arms.values() if "budget" in arm}) > 1:
        yield "The arms' pretraining budgets differ, as the recipe says."
    excluded: dict[int, list[str]] = {}
    for name, arm in arms.items():
        if count := arm.get("excluded_documents"):
            excluded.setdefault(count, []).append(name)
        for task in arm.get("waiting_for", []):
            yield f"{name} is waiting for its file of predictions for {task}."
    for count, names in excluded.items():
        yield (
            f"{count:,} documents overlap labelled validation or test text, and were left out of "
            f"the pretraining of {', '.join(names)}."
        )
    for task, result in report["tasks"].items():
        first_runs = {name: arm["runs"][0] for name, arm in result["arms"].items()}
        if count := max((run.get("like_training", 0) for run in first_runs.values()), default=0):
            yield f"{count:,} test documents of {task} have a near copy or their group in training."
        for name, run in first_runs.items():
            if count := run.get("seen"):
                yield f"{name} was pretrained on {count:,} test documents of {task}."
