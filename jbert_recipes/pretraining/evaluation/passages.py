"""Passages of raw text with words to hide, chosen without regard to any model."""

import heapq
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from jbert_recipes.storage.hashing import hash_text
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.cutting import cut_at_marks
from jbert_recipes.text.handling import CharRange, Handling
from jbert_recipes.text.sentences import SentenceRules, split_sentences

# Even at a token for each of its bytes, a passage fits in 512.
PASSAGE_CHARACTERS = 160
_WORD_RATE = 0.15

Passage = list[str]  # consecutive sentences


def choose_passages(documents: Shards, count: int, workers: int | None) -> list[Passage]:
    """Choose passages by their hashes, so that the order of the documents makes no difference.

    Args:
        documents: The corpus.
        count: The most passages to choose.
        workers: How many processes share the work, or None to choose.
    """
    best = documents.map("passages", (PASSAGE_CHARACTERS, count), partial(_best, count), workers)
    found = (text for table in best for text in table["passage"].to_pylist())
    return [text.split("\n") for text in heapq.nsmallest(count, set(found), key=hash_text)]


def _best(count: int, documents: pa.Table) -> pa.Table:
    passages = {passage for text in documents["text"].to_pylist() for passage in _passages(text)}
    return pa.table({"passage": pa.array(heapq.nsmallest(count, passages, hash_text), pa.string())})


def _passages(text: str) -> Iterator[str]:
    passage: Passage = []
    for sentence in split_sentences(text, SentenceRules()):
        for piece in cut_at_marks(sentence, PASSAGE_CHARACTERS, "、， "):
            if sum(map(len, passage)) + len(piece) > PASSAGE_CHARACTERS:
                yield "\n".join(passage)
                passage = []
            passage.append(piece)
    if passage:
        yield "\n".join(passage)


def hidden_spans(passage: Passage) -> list[list[CharRange]]:
    """Return the words to hide in each sentence of `passage`. They are MeCab's for every model."""
    words = [
        (number, (spans[0][0], spans[-1][1]))
        for number, sentence in enumerate(passage)
        for _, spans in Handling().words(sentence)
    ]
    text = "".join(passage)
    count = max(1, round(_WORD_RATE * len(words)))
    chosen = sorted(heapq.nsmallest(count, set(words), lambda word: hash_text(f"{word}{text}")))
    return [
        [span for sentence, span in chosen if sentence == number] for number in range(len(passage))
    ]
