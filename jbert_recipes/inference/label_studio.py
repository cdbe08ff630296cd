"""Predictions as the tasks that Label Studio imports."""

from typing import Any
from xml.sax.saxutils import quoteattr

from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.scores import Prediction, SpanScores


def label_studio_task(data: dict[str, Any], result: Prediction, task: Task) -> dict[str, Any]:
    """Return a task that shows `data`, pre-filled with a `result` of this `task`.

    Label Studio counts code points. The text in `data` has LF where that of `result` has CRLF.
    """
    scores = SpanScores if task.NEEDS_OFFSETS else task.Scores  # whose labels keep attributes
    mentions = sorted(scores.mentions(task.compact(result)))
    values: list[dict[str, Any]]
    if task.NEEDS_OFFSETS:
        moved, place, offset = {}, 0, 0
        for edge in sorted({edge for mention in mentions for edge in mention[:2]}):
            offset += len(result["text"][place:edge].replace("\r\n", "\n"))
            moved[edge], place = offset, edge
        spans = ((moved[start], moved[end], label) for start, end, label in mentions)
        values = [
            {"start": start, "end": end, "text": data["text"][start:end], "labels": [label]}
            for start, end, label in spans
        ]
    else:
        values = [{"choices": [label for _, _, label in mentions]}] if mentions else []
    names = {"from_name": "label", "to_name": "text", "type": _control(task).lower()}
    regions = [{"id": f"r{n}", **names, "value": value} for n, value in enumerate(values, 1)]
    return {"data": data, "predictions": [{"model_version": "jbert", "result": regions}]}


def labelling_config(task: Task) -> str:
    """Return the labelling interface that a Label Studio project needs, to show this `task`."""
    control = _control(task)
    choice = ' choice="multiple"' if task.Scores.COLUMN == "labels" else ""
    options = "".join(f"<{control[:-1]} value={quoteattr(name)}/>" for name in task.tool_labels)
    texts = "".join(f'<Text name="{name}" value="${name}"/>' for name in task.TEXTS)
    return (
        f'<View><{control} name="label" toName="text"{choice}>{options}</{control}>{texts}</View>'
    )


def _control(task: Task) -> str:
    return "Labels" if task.NEEDS_OFFSETS else "Choices"
