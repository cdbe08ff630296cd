"""An accuracy that compares across vocabularies: the same words, hidden from every model.

Passages and words are chosen from the raw text alone. All of the subwords that touch a chosen
word are masked, and the word counts as right only if every one of them is restored.
"""

from itertools import accumulate
from typing import Any

import numpy as np
import torch

from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.pretraining.evaluation.passages import Passage, hidden_spans
from jbert_recipes.progress import bar
from jbert_recipes.storage.arrays import IGNORE
from jbert_recipes.tokens.offsets import locate_sentences
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.auto_batch_size import within_gpu_memory
from jbert_recipes.training.hardware import Hardware


def whole_word_scores(
    model: Any, vocabulary: Vocabulary, passages: list[Passage], length: int, hardware: Hardware
) -> dict[str, float]:
    """Return the fraction of the hidden words that a model restores, and the number of words.

    Args:
        model: A model from `wrap_masked_lm`.
        vocabulary: Its vocabulary.
        passages: The text, from `choose_passages`.
        length: The most tokens that the model takes.
        hardware: Where the model runs.
    """
    special = vocabulary.special
    rows = sorted((_row(p, vocabulary) for p in passages), key=lambda row: -len(row[0]))
    right = words = 0
    model.eval()
    with (
        torch.no_grad(),
        within_gpu_memory(hardware),
        hardware.autocast(),
        bar("Words", len(rows), "passage") as progress,
    ):
        while rows:
            width = min(length, len(rows[0][0]) + 2)
            size = max(1, hardware.micro_batch_tokens // width)
            batch, rows = rows[:size], rows[size:]
            ids = np.full((len(batch), width), special.pad)
            real, labels = np.zeros_like(ids), np.full_like(ids, IGNORE)
            for n, (tokens, word_columns) in enumerate(batch):
                row = [special.cls, *tokens[: width - 2], special.sep]
                ids[n, : len(row)], real[n, : len(row)] = row, 1
                masked = [1 + place for word in word_columns for place in word if place < width - 2]
                labels[n, masked] = ids[n, masked]
            ids[labels != IGNORE] = special.mask
            inputs = {"input_ids": ids, "attention_mask": real, "labels": labels}
            guesses = model.predict_ids(**to_inputs(inputs, hardware.device)).cpu().numpy()
            # A model that predicts [UNK] correctly has not restored the word.
            hits = (guesses == labels) & (labels != special.unk)
            for row_hits, (_, word_columns) in zip(hits, batch, strict=True):
                words += len(word_columns)
                right += sum(
                    bool(word) and word[-1] < width - 2 and row_hits[1:][word].all()
                    for word in word_columns
                )
            progress.update(len(batch))
    return {"whole_word_accuracy": float(right / max(1, words)), "whole_words": words}


def _row(passage: Passage, vocabulary: Vocabulary) -> tuple[list[int], list[list[int]]]:
    """Return a passage's ids, and for each hidden word the indices of its tokens among them."""
    tokens = locate_sentences(passage, vocabulary)
    word_columns = [
        np.flatnonzero((tokens.starts < before + end) & (before + start < tokens.ends)).tolist()
        for before, spans in zip(
            accumulate(map(len, passage), initial=0), hidden_spans(passage), strict=False
        )
        for start, end in spans
    ]
    return tokens.ids.tolist(), word_columns
