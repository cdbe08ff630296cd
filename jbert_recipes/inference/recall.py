"""The operating curve of masking: how many entities each threshold hides, and at what cost."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.errors import JbertError
from jbert_recipes.inference.hiding import Hider, finds_in
from jbert_recipes.progress import say, warn
from jbert_recipes.tasks.scores import Example, Prediction

type Curve = dict[str, Any]  # the number of `entities`, and `points` that hide more and more

CURVE = "masking"  # its key in metrics.json
# None hides only the predicted entities. The others go from 0.5 to 0.00001, six to a tenfold.
_THRESHOLDS = (None, *(float(f"{10 ** (-step / 6):.2g}") for step in range(2, 31)))
_RISK, _Z = 0.05, 1.645


def count_hidden(gold: Example, spans: Iterable[dict[str, Any]]) -> NDArray[np.int64]:
    """Count what the `spans` hide of a `gold` document. Whitespace does not count.

    Returns:
        The entities that are wholly hidden, all entities, the hidden characters of entities, the
        hidden characters of other text, and all characters of other text.
    """
    counts = np.fromiter((not character.isspace() for character in gold["text"]), bool)
    is_hidden, in_entity = np.zeros((2, len(counts)), bool)
    for flags, ranges in ((is_hidden, spans), (in_entity, gold["entities"])):
        for span in ranges:
            flags[span["start"] : span["end"]] = True
    is_shown, is_other = counts & ~is_hidden, counts & ~in_entity
    whole = sum(not is_shown[each["start"] : each["end"]].any() for each in gold["entities"])
    characters = (is_hidden & in_entity & counts, is_hidden & is_other, is_other)
    return np.array([whole, len(gold["entities"]), *map(np.count_nonzero, characters)])


def hidden_scores(counts: NDArray[np.int64]) -> dict[str, float]:
    """Return the scores for a sum of `counts` from `count_hidden`."""
    whole, entities, right, wrong, other = counts.tolist()
    return {
        "hidden": whole,
        "recall": round(whole / max(1, entities), 6),
        "precision": round(right / max(1, right + wrong), 6),
        "other_text": round(wrong / max(1, other), 6),
    }


def measure_curve(documents: Iterable[tuple[Example, Prediction]]) -> Curve:
    """Mask labelled `documents` at each threshold, and return the curve. It holds only numbers.

    Each document comes with the result of its task's `predict_with_tokens`.
    """
    totals = np.zeros((len(_THRESHOLDS), 5), np.int64)
    for gold, prediction in documents:
        totals += list(_counts_by_threshold(gold, prediction))
    points: list[dict[str, Any]] = []
    for threshold, counts in zip(_THRESHOLDS, totals, strict=True):
        if not points or counts[0] > points[-1]["hidden"]:
            points.append({"threshold": threshold, **hidden_scores(counts)})
    return {"entities": int(totals[0, 1]), "points": points}


def _counts_by_threshold(gold: Example, prediction: Prediction) -> Iterator[NDArray[np.int64]]:
    text, before = gold["text"], None
    for threshold in _THRESHOLDS:
        tokens = 0 if threshold is None else (prediction["tokens"].inside >= threshold).sum()
        if tokens != before:
            [spans] = Hider([text], [finds_in(text, prediction, threshold)]).spans()
            counts, before = count_hidden(gold, spans), tokens
        yield counts


def choose_threshold(curve: Curve, recall: float) -> float | None:
    """Return the threshold on `curve` that gives this `recall`, and say what it costs."""
    entities, points = curve["entities"], curve["points"]
    if not entities:
        raise JbertError("validation has no entities, so --recall cannot be set from it")
    if points[-1]["recall"] < recall:
        raise JbertError(
            f"no threshold gives a recall of {recall:g}. The most that validation reaches is "
            f"{math.floor(points[-1]['recall'] * 1000) / 1000:g}, which hides "
            f"{points[-1]['other_text']:.1%} of the other text; ask for less, or label more data"
        )
    # With one more in the denominator, the recall that is expected on new text is high enough too.
    point = next((p for p in points if p["hidden"] >= recall * (entities + 1)), points[-1])
    say(
        f"On validation, --recall {recall:g} wholly hides {point['hidden']:,} of {entities:,} "
        f"entities: a recall of {point['recall']:.3f}, and at least "
        f"{_lower_bound(point['recall'], entities):.3f} with 95% confidence. Its precision is "
        f"{point['precision']:.3f}, and it hides {point['other_text']:.1%} of the other text. "
        f"Without --recall, the recall is {points[0]['recall']:.3f} and the precision "
        f"{points[0]['precision']:.3f}."
    )
    if entities < (needed := math.ceil(math.log(_RISK) / math.log(recall))):
        warn(
            f"Validation is too small to tell whether the recall is {recall:g}: that takes at "
            f"least {needed:,} entities, and it has {entities:,}. Give more labelled text with "
            "--validation."
        )
    threshold: float | None = point["threshold"]
    return threshold


def _lower_bound(fraction: float, count: int) -> float:
    """Return the one-sided Wilson bound."""
    spread = _Z * math.sqrt(fraction * (1 - fraction) / count + (_Z / count) ** 2 / 4)
    return (fraction + _Z**2 / (2 * count) - spread) / (1 + _Z**2 / count)
