"""Tokenizing a very long document a few thousand sentences at a time, in little memory."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa

from jbert_recipes.tasks.windows import EncodedTexts
from jbert_recipes.text.sentences import SentenceRules, blank_dropped, split_sentences
from jbert_recipes.tokens.offsets import NO_OFFSET, encode_sentences_with_offsets
from jbert_recipes.tokens.tokenize import rules_for
from jbert_recipes.tokens.vocabulary import Vocabulary


def encode_in_pieces(
    text: str, rules: SentenceRules, vocabulary: Vocabulary, characters: int
) -> EncodedTexts:
    """Return the tokens and offsets of one document, as if it had been tokenized whole.

    Args:
        text: The document.
        rules: How to split it into sentences.
        vocabulary: The model's tokenizer and text handling.
        characters: About how much to tokenize at a time.
    """
    bases = list[int]()

    def tables() -> Iterator[pa.Table]:
        blanked, start = blank_dropped(text, rules), 0
        for sentences in _pieces(split_sentences(text, rules), characters):
            # Splitting into sentences moves only whitespace, so a piece ends after as many others.
            letters = sum(map(len, " ".join(sentences).split()))
            match = re.compile(rf"(?:\s*+\S){{{letters}}}+").match(blanked, start)
            assert match
            yield encode_sentences_with_offsets([sentences], [match[0]], vocabulary)
            bases.append(start)
            start = match.end()

    rules = rules_for(rules, vocabulary.handling)
    pieces = EncodedTexts.of(tables())
    pa.default_memory_pool().release_unused()
    for base, (first, end) in zip(bases, pairwise(pieces.bounds), strict=True):
        is_located = pieces.starts[first:end] != NO_OFFSET
        pieces.starts[first:end][is_located] += base
        pieces.ends[first:end][is_located] += base
    return replace(pieces, bounds=pieces.bounds[[0, -1]])


def _pieces(sentences: list[str], characters: int) -> Iterator[list[str]]:
    piece, size = list[str](), 0
    for sentence in sentences:
        if size >= characters:
            yield piece
            piece, size = [], 0
        piece.append(sentence)
        size += len(sentence)
    yield piece
