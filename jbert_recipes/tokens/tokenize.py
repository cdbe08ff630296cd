"""Tokenizing a corpus in two cached steps: documents to words, and words to ids.

A shard's words are dictionary-encoded, so each distinct word is looked up once, and a second
vocabulary does not run the analyser again.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import nest, starts_of, unnest
from jbert_recipes.storage.hashing import hash_text
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules, split_sentences
from jbert_recipes.tokens.vocabulary import Vocabulary


def to_words(
    documents: Shards, rules: SentenceRules, handling: Handling | None, workers: int | None
) -> Shards:
    """Split documents into sentences and words.

    Args:
        documents: The documents to split.
        rules: How they are split into sentences.
        handling: What finds the words. With None a sentence stays one word, for tokenizers that
            take raw text.
        workers: The number of processes, or None for one per core.

    Returns:
        Cached shards of `id`, `words` (a list for each sentence), and hashes of the normalised
        text and of the group.
    """
    rules = rules_for(rules, handling)
    work = partial(_segment_shard, rules=rules, handling=handling)
    return documents.map("words", (rules, handling and handling.identity()), work, workers)


def rules_for(rules: SentenceRules, handling: Handling | None) -> SentenceRules:
    """Return `rules`, without unwrapping if `handling` is for text that is already segmented.

    In such text, joining two lines would join two words.
    """
    return replace(rules, unwrap=False) if handling and handling.analyser == "spaces" else rules


def to_ids(words: Shards, vocabulary: Vocabulary, workers: int | None) -> Shards:
    """Encode words as token ids.

    Args:
        words: The shards from `to_words`.
        vocabulary: The vocabulary to encode them with.
        workers: The number of processes, or None for one per core.

    Returns:
        Cached shards of `id` and `input_ids`: a list for each sentence, without special tokens.
    """
    return words.map(
        "ids", vocabulary.sha256, partial(_encode_shard, encode=vocabulary.encode), workers
    )


def encode_texts(texts: list[str], rules: SentenceRules, vocabulary: Vocabulary) -> pa.Table:
    """Tokenize texts in memory, and return the table that `to_words` and `to_ids` would give.

    Args:
        texts: The raw texts.
        rules: How they are split into sentences.
        vocabulary: The vocabulary, with its text handling.
    """
    blanks = pa.nulls(len(texts), pa.string())
    documents = pa.table({"id": blanks, "text": pa.array(texts, pa.string()), "group": blanks})
    words = _segment_shard(documents, rules_for(rules, vocabulary.handling), vocabulary.handling)
    return _encode_shard(words, vocabulary.encode)


def to_word_starts(words: Shards, vocabulary: Vocabulary, workers: int | None) -> Shards:
    """Return shards shaped like those of `to_ids`, with 1 for a token that begins a word, else 0.

    Args:
        words: The shards from `to_words`.
        vocabulary: The vocabulary to encode them with.
        workers: The number of processes, or None for one per core.
    """
    inputs = (vocabulary.sha256, Handling().identity())
    return words.map(
        "boundaries", inputs, partial(_encode_shard, encode=vocabulary.word_starts), workers
    )


def _segment_shard(
    documents: pa.Table, rules: SentenceRules, handling: Handling | None
) -> pa.Table:
    texts = documents["text"].to_pylist()
    split = [split_sentences(text, rules) for text in texts]
    sentences, starts = list(chain.from_iterable(split)), starts_of(list(map(len, split)))
    sentences = handling.segment(sentences) if handling else sentences
    text_keys = [
        hash_text("".join(sentences[a:b]).replace(" ", "")) for a, b in pairwise(starts.tolist())
    ]
    group_keys = [
        key if group is None else hash_text(group)
        for key, group in zip(text_keys, documents["group"].to_pylist(), strict=True)
    ]

    words, word_starts = split_words(sentences, handling)
    return pa.table(
        {
            "id": documents["id"],
            "words": nest(words, word_starts, starts),
            "text_key": pa.array(text_keys, pa.uint64()),
            "group_key": pa.array(group_keys, pa.uint64()),
        }
    )


def split_words(segmented: list[str], handling: Handling | None) -> tuple[Any, NDArray[np.int64]]:
    """Return the words of `segmented` sentences, dictionary-encoded, and each sentence's start.

    If `handling` is None, each sentence is one word.
    """
    words, word_starts = pa.array(segmented, pa.string()), np.arange(len(segmented) + 1)
    if handling:
        words, word_starts = unnest(pc.split_pattern(words, " "))
        kept = pc.not_equal(words, "")
        word_starts = starts_of(kept.to_numpy(zero_copy_only=False))[word_starts]
        words = words.filter(kept)
    return words.dictionary_encode(), word_starts


def _encode_shard(table: pa.Table, encode: Callable[[list[str]], list[list[int]]]) -> pa.Table:
    sentences, sentence_starts = unnest(table["words"])
    words, word_starts = unnest(sentences)
    distinct = pa.array(encode(words.dictionary.to_pylist()), pa.list_(pa.int32()))
    ids, id_starts = unnest(distinct.take(words.indices))
    nested = nest(ids, id_starts[word_starts], sentence_starts)
    return pa.table({"id": table["id"], "input_ids": nested})
