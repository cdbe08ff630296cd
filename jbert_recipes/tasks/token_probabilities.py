"""What a tagger's logits say about each token, besides its likeliest tag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints, log_softmax
from jbert_recipes.tasks.base import RunModel
from jbert_recipes.tasks.scores import Prediction
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.offsets import NO_OFFSET

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class TokenProbabilities:
    """How likely each token of one document is to be in an entity."""

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    opens_sentence: NDArray[np.bool_]
    inside: Floats  # the probability that it is in any entity
    class_ids: NDArray[np.int32]  # the likeliest class, if it is
    classes: list[str]

    def runs(self, threshold: float) -> Iterator[dict[str, Any]]:
        """Yield as an entity each run of a sentence's tokens that reach this `threshold`."""
        is_in = self.inside >= threshold
        continues = is_in & np.append(False, is_in[:-1]) & ~self.opens_sentence
        firsts = np.flatnonzero(is_in & ~continues).tolist()
        lasts = np.flatnonzero(is_in & ~np.append(continues[1:], False)).tolist()
        for first, last in zip(firsts, lasts, strict=True):
            inside = self.inside[first : last + 1]
            yield {
                "start": int(self.starts[first]),
                "end": int(self.ends[last]),
                "label": self.classes[self.class_ids[first + inside.argmax()]],
                "score": round(float(inside.mean()), 6),
            }


def with_tokens(
    predict: Callable[[EncodedTexts, RunModel], list[Prediction]],
    texts: EncodedTexts,
    run_model: RunModel,
    classes: list[str],
) -> list[Prediction]:
    """Return a tagger's predictions, each with its `TokenProbabilities` under `tokens`.

    Args:
        predict: The task's method. The model runs only once, for both results.
        texts: The documents.
        run_model: Gives logits for the tags of `tag_names`.
        classes: The model's classes.
    """
    inside, class_ids = np.zeros(len(texts.ids), np.float32), np.zeros(len(texts.ids), np.int32)

    def recording(texts: EncodedTexts, windows: Windows) -> Iterator[tuple[Ints, Floats]]:
        for chosen, logits in run_model(texts, windows):
            in_batch, in_texts = windows.core_places(chosen)
            tags = np.exp(log_softmax(logits[in_batch][:, : 2 * len(classes) + 1]))
            by_class = tags[:, 1::2] + tags[:, 2::2]
            inside[in_texts], class_ids[in_texts] = by_class.sum(1), by_class.argmax(1)
            yield chosen, logits

    predictions = predict(texts, recording)
    for prediction, (first, end) in zip(predictions, pairwise(texts.bounds), strict=True):
        kept = first + np.flatnonzero(texts.starts[first:end] != NO_OFFSET)
        places = (texts.starts[kept], texts.ends[kept], texts.opens_sentence[kept])
        prediction["tokens"] = TokenProbabilities(*places, inside[kept], class_ids[kept], classes)
    return predictions


def tag_doubts(texts: EncodedTexts, windows: Windows, run_model: RunModel) -> list[float]:
    """Return each document's expected number of wrong tags, over the square root of its length.

    The sum alone would choose the longest documents, which also cost most to label. The mean would
    choose headings of a word or two.

    Args:
        texts: The documents.
        windows: The windows in which the model reads them.
        run_model: Gives the windows' logits.
    """
    wrong = np.zeros(len(texts.ids))
    for chosen, logits in run_model(texts, windows):
        in_batch, in_texts = windows.core_places(chosen)
        wrong[in_texts] = 1 - np.exp(log_softmax(logits[in_batch]).max(1))
    sums = np.diff(np.append(0, wrong.cumsum())[texts.bounds])
    return list((sums / np.sqrt(np.maximum(1, texts.lengths))).tolist())
