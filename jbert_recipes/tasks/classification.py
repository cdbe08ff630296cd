"""A class for each document, from all of its windows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from jbert_recipes.storage.arrays import Ints, ranges, starts_of
from jbert_recipes.tasks.base import Examples, Prediction, Reader, Task
from jbert_recipes.tasks.windows import EncodedTexts, Windows

# A longer document is trained on as several examples, which bounds a step's memory.
_MOST_TOKENS = 8192


class Classification(Task):
    """A document's logit for a class is the log-sum-exp of its windows', in training too.

    So one window that holds the evidence can decide, and the others learn to stay quiet.
    """

    SCORE, EPOCHS, LEAST_STEPS = "accuracy", 3, 200

    @property
    def outputs(self) -> list[str]:
        return self.classes

    def examples(self, text: EncodedTexts, gold: Sequence[Prediction]) -> Examples:
        windows, numbers = self._windows(text), {name: n for n, name in enumerate(self.classes)}
        most = max(1, _MOST_TOKENS // self.keys.length)
        parts = Windows.over(starts_of(windows.counts)[:-1], windows.counts, most + 2, 0)
        firsts, counts = parts.core_starts, parts.core_ends - parts.core_starts
        labels = np.array([numbers[own["label"]] for own in gold]).repeat(parts.counts)

        def make_batch(chosen: Ints) -> dict[str, Ints]:
            """As (example, window, token), with empty windows after an example's last."""
            rows = windows.inputs(ranges(firsts[chosen], counts[chosen]), text, self.special)
            used = np.arange(counts[chosen].max()) < counts[chosen, None]
            batch = {"labels": labels[chosen]}
            for name, values in rows.items():
                batch[name] = np.zeros((*used.shape, values.shape[1]), np.int64)
                batch[name][used] = values
            return batch

        return Examples(np.add.reduceat(windows.sizes + 2, firsts), make_batch)

    def answers(self, text: EncodedTexts, read: Reader) -> list[Prediction]:
        windows = self._windows(text)
        logits = np.empty((len(windows.starts), len(self.classes)))
        for chosen, own in read(text, windows):
            logits[chosen] = own
        pooled = np.logaddexp.reduceat(logits, starts_of(windows.counts)[:-1])
        scores = softmax(pooled, 1).round(6).tolist()
        return [
            {"label": self.classes[best], "scores": dict(zip(self.classes, own, strict=True))}
            for best, own in zip(pooled.argmax(1).tolist(), scores, strict=True)
        ]

    def _windows(self, text: EncodedTexts) -> Windows:
        keys, lengths = self.keys, text.lengths
        if keys.windows == "first":
            lengths = np.minimum(lengths, keys.length - 2)
        return Windows.over(text.bounds[:-1], lengths, keys.length, keys.overlap)
