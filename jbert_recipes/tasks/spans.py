"""From documents' entities to their tokens' tags, and from a model's logits back to entities."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints, log_softmax
from jbert_recipes.tasks.base import RunModel
from jbert_recipes.tasks.bio_decoding import (
    best_tags,
    safest_cut,
    to_runs,
    to_tags,
)
from jbert_recipes.tasks.scores import Example, Prediction
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.offsets import NO_OFFSET

_BLOCK_TOKENS = 50_000


class ScoredTokens(NamedTuple):
    """A run of located tokens, which can be decoded by itself."""

    tokens: Ints
    scores: NDArray[np.float32]  # each one's log-probability of each output
    opens_document: NDArray[np.bool_]


def gold_tags(texts: EncodedTexts, gold: Sequence[Example], classes: list[str]) -> Ints:
    """Return a tag for each located token of `texts`, from the `gold` entities of `classes`."""
    ids = {name: number for number, name in enumerate(classes)}
    tagged = np.flatnonzero(texts.starts != NO_OFFSET)
    starts, ends, bounds = (
        texts.starts[tagged],
        texts.ends[tagged],
        tagged.searchsorted(texts.bounds),
    )
    tags = []
    for row, (first, end) in zip(gold, pairwise(bounds.tolist()), strict=True):
        entities = [entity for entity in row["entities"] if entity["label"] in ids]
        tags.append(to_tags(entities, starts[first:end], ends[first:end], ids))
    return np.concatenate(tags)


def ideal_spans(
    texts: EncodedTexts, gold: Sequence[Example], classes: list[str]
) -> list[Prediction]:
    """Return what a model of `classes` would predict for `texts` if it got every `gold` tag."""
    predictions: list[Prediction] = [{"entities": []} for _ in texts.lengths]
    tokens, tags = np.flatnonzero(texts.starts != NO_OFFSET), gold_tags(texts, gold, classes)
    for document, entity in entities_of(texts, classes, tokens, tags, np.ones(len(tags), "f4")):
        predictions[document]["entities"].append(entity)
    return predictions


def predict_spans(
    texts: EncodedTexts, windows: Windows, run_model: RunModel, classes: list[str], word_cost: float
) -> list[Prediction]:
    """Return each document's entities. Only one block of tokens is in memory at a time.

    Args:
        texts: The documents.
        windows: The windows in which the model reads them.
        run_model: Gives the windows' logits.
        classes: The model's classes.
        word_cost: The log-probability that an entity's edge inside a word costs.
    """
    predictions: list[Prediction] = [{"entities": []} for _ in texts.lengths]
    for tokens, scores, opens in scored_tokens(texts, windows, run_model, 2 * len(classes) + 1):
        tags = best_tags(scores, opens, np.float32(word_cost) * texts.in_word[tokens])
        probabilities = np.exp(scores[np.arange(len(tags)), tags])
        for document, entity in entities_of(texts, classes, tokens, tags, probabilities):
            predictions[document]["entities"].append(entity)
    return predictions


def scored_tokens(
    texts: EncodedTexts, windows: Windows, run_model: RunModel, outputs: int
) -> Iterator[ScoredTokens]:
    """Yield the located tokens' scores in pieces, which are cut where an entity is least likely.

    Args:
        texts: The documents.
        windows: The windows in which the model reads them.
        run_model: Gives the windows' logits.
        outputs: The number of logits for each token. The first is that of O.
    """
    tokens, scores = np.empty(0, np.int64), np.empty((0, outputs), np.float32)
    for block in windows.blocks(_BLOCK_TOKENS):
        first, end = block.core_starts[0], block.core_ends[-1]
        block_scores = np.empty((end - first, scores.shape[1]), np.float32)
        for chosen, logits in run_model(texts, block):
            in_batch, in_texts = block.core_places(chosen)
            block_scores[in_texts - first] = log_softmax(logits[in_batch])
        tagged = np.flatnonzero(texts.starts[first:end] != NO_OFFSET)
        tokens = np.append(tokens, first + tagged)
        scores = np.concatenate([scores, block_scores[tagged]])
        opens = np.diff(texts.bounds.searchsorted(tokens, "right"), prepend=-1) > 0
        if count := len(tokens) if end == len(texts.ids) else safest_cut(scores, opens):
            yield ScoredTokens(tokens[:count], scores[:count], opens[:count])
        tokens, scores = tokens[count:], scores[count:]


def tag_sequences(
    gold: Sequence[Prediction], predicted: Sequence[Prediction]
) -> tuple[list[list[str]], list[list[str]]]:
    """Return IOB2 tags for each document's `gold` and `predicted` entities, which must be flat.

    One tag stands for all the tokens between two edges of entities, which changes no strict score
    and is much quicker. Classes become numbers, because seqeval strips hyphens from their names.
    """
    ids: dict[str, int] = {}
    sides: tuple[list[list[str]], list[list[str]]] = ([], [])
    for pair in zip(gold, predicted, strict=True):
        edges = {
            span[edge] for row in pair for span in row["entities"] for edge in ("start", "end")
        }
        places = {edge: place for place, edge in enumerate(sorted(edges))}
        for side, row in zip(sides, pair, strict=True):
            side.append(tags := ["O"] * (len(places) + 1))
            for span in row["entities"]:
                number, first = ids.setdefault(span["label"], len(ids)), places[span["start"]]
                for place in range(first, places[span["end"]]):
                    tags[place] = f"B-{number}" if place == first else f"I-{number}"
    return sides


def entities_of(
    texts: EncodedTexts,
    classes: list[str],
    tokens: Ints,
    tags: Ints,
    probabilities: NDArray[np.float32],
) -> Iterator[tuple[int, Prediction]]:
    """Yield each entity that some tags give, after the index of its document.

    Args:
        texts: The documents.
        classes: The model's classes.
        tokens: The indices of located tokens.
        tags: A valid sequence of tags for those.
        probabilities: Each tag's probability.
    """
    firsts, afters, class_ids = to_runs(tags)
    totals = np.concatenate([[0], probabilities.cumsum(dtype=np.float64)])
    columns = (
        texts.bounds.searchsorted(tokens[firsts], "right") - 1,
        texts.starts[tokens[firsts]],
        texts.ends[tokens[afters - 1]],
        class_ids,
        ((totals[afters] - totals[firsts]) / (afters - firsts)).round(6),
    )
    for document, start, end, number, score in zip(*(c.tolist() for c in columns), strict=True):
        yield document, {"start": start, "end": end, "label": classes[number], "score": score}
