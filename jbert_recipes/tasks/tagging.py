"""Named entities: a tag for each token, and spans of the raw text from those."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from jbert_recipes.tasks.encoded import Encoded, Windows
from jbert_recipes.tasks.tags import best_tags, tag_names, to_runs, to_tags
from jbert_recipes.tasks.task import Answer, Examples, Reader, Task
from jbert_recipes.tokens.offsets import NOWHERE
from jbert_recipes.training.order import IGNORE, Ints

_MOSTLY = 0.9


class Tagging(Task):
    SCORE, EPOCHS, LEAST_STEPS = "f1", 5, 400

    @property
    def outputs(self) -> list[str]:
        return tag_names(self.classes)

    def examples(self, text: Encoded, gold: Sequence[Answer]) -> Examples:
        windows, tags = self._windows(text), np.full(len(text.ids), IGNORE)
        tags[text.starts != NOWHERE] = self._tags(text, gold)

        def make_batch(chosen: Ints) -> dict[str, Ints]:
            batch = windows.inputs(chosen, text, self.special)
            in_batch, in_text = windows.own_places(chosen)
            batch["labels"] = np.full_like(batch["input_ids"], IGNORE)
            batch["labels"][in_batch] = tags[in_text]
            return batch

        return Examples(windows.sizes + 2, make_batch)

    def answers(self, text: Encoded, read: Reader) -> list[Answer]:
        windows = self._windows(text)
        scores = np.empty((len(text.ids), len(self.outputs)), np.float32)
        for chosen, logits in read(text, windows):
            in_batch, in_text = windows.own_places(chosen)
            scores[in_text] = log_softmax(logits[in_batch], 1)
        tagged, bounds = _tagged(text)
        opens, scores = np.zeros(len(tagged) + 1, bool), scores[tagged]
        opens[bounds] = True
        tags = best_tags(scores, opens[:-1])
        return self._spans(text, tags, np.exp(scores[np.arange(len(tags)), tags]))

    def ideal(self, text: Encoded, gold: Sequence[Answer]) -> list[Answer]:
        """What a model that got every tag right would answer."""
        tags = self._tags(text, gold)
        return self._spans(text, tags, np.ones(len(tags), np.float32))

    def _tags(self, text: Encoded, gold: Sequence[Answer]) -> Ints:
        numbers = {name: number for number, name in enumerate(self.classes)}
        tagged, bounds = _tagged(text)
        starts, ends = text.starts[tagged], text.ends[tagged]
        return np.concatenate(
            [
                to_tags(
                    [e for e in own["entities"] if e["label"] in numbers],
                    starts[a:b],
                    ends[a:b],
                    numbers,
                )
                for own, (a, b) in zip(gold, pairwise(bounds.tolist()), strict=True)
            ]
        )

    def _spans(self, text: Encoded, tags: Ints, sure: NDArray[np.float32]) -> list[Answer]:
        tagged, bounds = _tagged(text)
        firsts, afters, classes = to_runs(tags)
        totals = np.concatenate([[0], sure.cumsum(dtype=np.float64)])
        columns = (
            text.starts[tagged[firsts]],
            text.ends[tagged[afters - 1]],
            classes,
            ((totals[afters] - totals[firsts]) / (afters - firsts)).round(6),
        )
        entities = [
            {"start": start, "end": end, "label": self.classes[number], "score": score}
            for start, end, number, score in zip(*(own.tolist() for own in columns), strict=True)
        ]
        return [{"entities": entities[a:b]} for a, b in pairwise(firsts.searchsorted(bounds))]

    def _windows(self, text: Encoded) -> Windows:
        bounds = np.unique(text.bounds)
        if self.keys.windows == "sentence":
            bounds = np.union1d(bounds, np.flatnonzero(text.opens_sentence))
        return Windows.over(bounds[:-1], np.diff(bounds), self.keys.length, self.keys.overlap)


def suited_windows(text: Encoded) -> str:
    """A model that is trained on single sentences should be given them in long documents too."""
    sentences = np.diff(np.concatenate([[0], text.opens_sentence.cumsum()])[text.bounds])
    single = text.lengths[sentences == 1].sum()
    return "sentence" if single >= _MOSTLY * len(text.ids) else "document"


def _tagged(text: Encoded) -> tuple[Ints, Ints]:
    """The tokens that carry tags, and where each document starts among them."""
    tagged = np.flatnonzero(text.starts != NOWHERE)
    return tagged, tagged.searchsorted(text.bounds)
