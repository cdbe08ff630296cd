"""A study's findings and caveats, in plain words."""

from collections.abc import Iterator
from typing import Any

from jbert_recipes.studies.statistics import LEAST_GROUPS, LEVEL, Difference

SCORES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
}


def score_title(score: str) -> str:
    """Return what a report calls `score`. One that `SCORES` lacks is shown under its key."""
    return SCORES.get(score, score)


def describe_difference(
    arm: str, other: str, score: str, own: Difference, is_detected: bool
) -> dict[str, str]:
    figure = f"{score_title(score)} {own.value:+.3f}"
    if own.interval is None or own.p is None:
        verdict, start = "cannot tell", f"Cannot tell {arm} from {other}"
        end = f"That takes two seeds or more, and {LEAST_GROUPS} test documents or groups."
        return {"verdict": verdict, "sentence": f"{start}: {figure}. {end}"}
    figure += ", 95% interval {:+.3f} to {:+.3f}.".format(*own.interval)
    if is_detected:
        verdict = "better" if own.value > 0 else "worse"
        return {"verdict": verdict, "sentence": f"{arm} is {verdict} than {other}: {figure}"}
    sentence = f"No detectable difference between {arm} and {other}: {figure}"
    if own.p <= LEVEL:
        sentence += " The interval leaves out zero, as chance allows among this many comparisons."
    return {"verdict": "no detectable difference", "sentence": sentence}


def notes_on(report: dict[str, Any]) -> Iterator[str]:
    arms = report["arms"]
    if report["synthetic"]:
        yield "The text is synthetic, so these scores say nothing about real text."
    if not report["finished"]:
        yield "The study has not finished. An arm is shown once all of its seeds are done."
    if len({own["budget"] for own in arms.values() if "budget" in own}) > 1:
        yield "The arms' pretraining budgets differ, as the recipe says."
    excluded: dict[int, list[str]] = {}
    for name, own in arms.items():
        if count := own.get("excluded_documents"):
            excluded.setdefault(count, []).append(name)
        for task in own.get("waiting_for", []):
            yield f"{name} is waiting for its file of predictions for {task}."
    for count, names in excluded.items():
        yield (
            f"{count:,} documents overlap labelled validation or test text, and were left out of "
            f"the pretraining of {', '.join(names)}."
        )
    for task, found in report["tasks"].items():
        firsts = {name: own["runs"][0] for name, own in found["arms"].items()}
        if count := max((run.get("like_training", 0) for run in firsts.values()), default=0):
            yield f"{count:,} test documents of {task} have a near copy or their group in training."
        for name, run in firsts.items():
            if count := run.get("seen"):
                yield f"{name} was pretrained on {count:,} test documents of {task}."
