"""Named entities: a tag for each token, and spans of the raw text from those."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import log_softmax

from jbert_recipes.config.finetuning import NerRecipe
from jbert_recipes.storage.arrays import IGNORE, Ints, starts_of
from jbert_recipes.tasks.base import Examples, Prediction, Reader, Task
from jbert_recipes.tasks.bio_decoding import (
    Floats,
    are_edges,
    best_tags,
    safest_cut,
    tag_names,
    to_runs,
    to_tags,
)
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.offsets import NOWHERE

_MOSTLY = 0.9
_BLOCK_TOKENS = 50_000


class Ner(Task):
    keys: NerRecipe

    SCORE, EPOCHS, LEAST_STEPS = "f1", 5, 400

    @property
    def outputs(self) -> list[str]:
        return tag_names(self.classes)

    def settle(self, text: EncodedTexts, gold: Sequence[Prediction]) -> None:
        """The `auto` keys, in place, from the training documents."""
        if self.keys.windows == "auto":
            # A model that is trained on single sentences should get them in long documents too.
            sentences = np.diff(starts_of(text.opens_sentence)[text.bounds])
            is_single = text.lengths[sentences == 1].sum() >= _MOSTLY * len(text.ids)
            self.keys.windows = "sentence" if is_single else "document"
        if self.keys.word_cost == "auto":
            # How much rarer an entity's edge is inside a word than between words.
            edges, inside = are_edges(self._tags(text, gold)), text.in_word[_tagged(text)[0]]
            between, within = (
                (edges[own].sum() + 1) / (own.sum() + 2) for own in (~inside, inside)
            )
            self.keys.word_cost = round(max(0.0, float(np.log(between / within))), 2)

    def examples(self, text: EncodedTexts, gold: Sequence[Prediction]) -> Examples:
        windows, tags = self._windows(text), np.full(len(text.ids), IGNORE)
        tags[text.starts != NOWHERE] = self._tags(text, gold)

        def make_batch(chosen: Ints) -> dict[str, Ints]:
            batch = windows.inputs(chosen, text, self.special)
            in_batch, in_text = windows.core_places(chosen)
            batch["labels"] = np.full_like(batch["input_ids"], IGNORE)
            batch["labels"][in_batch] = tags[in_text]
            return batch

        return Examples(windows.sizes + 2, make_batch)

    def answers(self, text: EncodedTexts, read: Reader) -> list[Prediction]:
        """Tags and their scores are held for one block of tokens at a time."""
        answers: list[Prediction] = [{"entities": []} for _ in text.lengths]
        cost = np.float32(0 if self.keys.word_cost == "auto" else self.keys.word_cost)
        tokens, scores = np.empty(0, np.int64), np.empty((0, len(self.outputs)), np.float32)
        for windows in self._windows(text).blocks(_BLOCK_TOKENS):
            new_tokens, new_scores = self._scores(text, windows, read)
            tokens, scores = np.append(tokens, new_tokens), np.concatenate([scores, new_scores])
            opens = np.diff(text.bounds.searchsorted(tokens, "right"), prepend=-1) > 0
            is_last = windows.core_ends[-1] == len(text.ids)
            if count := len(tokens) if is_last else safest_cut(scores, opens):
                ready = tokens[:count]
                tags = best_tags(scores[:count], opens[:count], cost * text.in_word[ready])
                self._add_spans(answers, text, ready, tags, np.exp(scores[np.arange(count), tags]))
            tokens, scores = tokens[count:], scores[count:]
        return answers

    def _scores(self, text: EncodedTexts, windows: Windows, read: Reader) -> tuple[Ints, Floats]:
        """The tokens of these windows that carry a tag, and their tags' log-probabilities."""
        first, end = windows.core_starts[0], windows.core_ends[-1]
        scores = np.empty((end - first, len(self.outputs)), np.float32)
        for chosen, logits in read(text, windows):
            in_batch, in_text = windows.core_places(chosen)
            scores[in_text - first] = log_softmax(logits[in_batch], 1)
        tagged = np.flatnonzero(text.starts[first:end] != NOWHERE)
        return first + tagged, scores[tagged]

    def ideal(self, text: EncodedTexts, gold: Sequence[Prediction]) -> list[Prediction]:
        """What a model that got every tag right would answer."""
        answers: list[Prediction] = [{"entities": []} for _ in text.lengths]
        tags = self._tags(text, gold)
        self._add_spans(answers, text, _tagged(text)[0], tags, np.ones(len(tags), np.float32))
        return answers

    def _tags(self, text: EncodedTexts, gold: Sequence[Prediction]) -> Ints:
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

    def _add_spans(
        self, answers: list[Prediction], text: EncodedTexts, tokens: Ints, tags: Ints, sure: Floats
    ) -> None:
        """Add the entities that these tokens' tags give to their documents' answers."""
        firsts, afters, classes = to_runs(tags)
        totals = np.concatenate([[0], sure.cumsum(dtype=np.float64)])
        columns = (
            text.bounds.searchsorted(tokens[firsts], "right") - 1,
            text.starts[tokens[firsts]],
            text.ends[tokens[afters - 1]],
            classes,
            ((totals[afters] - totals[firsts]) / (afters - firsts)).round(6),
        )
        for document, start, end, number, score in zip(*(c.tolist() for c in columns), strict=True):
            answers[document]["entities"].append(
                {"start": start, "end": end, "label": self.classes[number], "score": score}
            )

    def _windows(self, text: EncodedTexts) -> Windows:
        bounds = np.unique(text.bounds)
        if self.keys.windows == "sentence":
            bounds = np.union1d(bounds, np.flatnonzero(text.opens_sentence))
        return Windows.over(bounds[:-1], np.diff(bounds), self.keys.length, self.keys.overlap)


def _tagged(text: EncodedTexts) -> tuple[Ints, Ints]:
    """The tokens that carry tags, and where each document starts among them."""
    tagged = np.flatnonzero(text.starts != NOWHERE)
    return tagged, tagged.searchsorted(text.bounds)
