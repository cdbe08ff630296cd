"""Token ids with their offsets in the raw text, from before unwrapping and normalising."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.storage.arrays import Ints, nest, ranges, starts_of
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import NORMALISERS
from jbert_recipes.text.sentences import SentenceRules, blank_dropped, split_sentences
from jbert_recipes.tokens.tokenize import rules_for, split_words
from jbert_recipes.tokens.vocabulary import Vocabulary

NO_OFFSET = -1  # the offset of a token that has no characters to itself


class TokenOffsets(NamedTuple):
    """Tokens, with their character offsets in the concatenated sentences."""

    ids: Ints
    starts: Ints
    ends: Ints
    sentence_starts: Ints  # the index of each sentence's first token, and then the end
    word_starts: Ints  # character offsets; empty if the tokenizer has no analyser


def to_ids_with_offsets(
    documents: Shards, rules: SentenceRules, vocabulary: Vocabulary, workers: int | None
) -> Shards:
    """Tokenize documents, and return cached shards in the form of `encode_with_offsets`.

    Args:
        documents: The documents to tokenize.
        rules: How they are split into sentences.
        vocabulary: The vocabulary, with its text handling.
        workers: The number of processes, or None for one per core.
    """
    handling = vocabulary.handling
    inputs = (rules, vocabulary.sha256, str(handling), (handling or Handling()).identity())
    return documents.map("places", inputs, partial(_encode_shard, rules, vocabulary), workers)


def _encode_shard(rules: SentenceRules, vocabulary: Vocabulary, documents: pa.Table) -> pa.Table:
    return encode_with_offsets(documents["text"].to_pylist(), rules, vocabulary)


def encode_with_offsets(texts: list[str], rules: SentenceRules, vocabulary: Vocabulary) -> pa.Table:
    """Tokenize texts, and find the span of each token in its raw text.

    Spans never overlap, and neither begin nor end with whitespace. Where tokens share a character,
    as its bytes or the words of ㍿ do, the last has the whole span and the others have -1.

    Args:
        texts: The raw texts.
        rules: How they are split into sentences.
        vocabulary: The vocabulary, with its text handling.

    Returns:
        A table with a row for each text. `input_ids` has a list for each sentence, as from
            `to_ids`. `starts`, `ends` and `in_word` have a value for each token. `in_word` marks a
            span that begins inside a word. If there is no analyser, the words are MeCab's.
    """
    rules = rules_for(rules, vocabulary.handling)
    split = [split_sentences(text, rules) for text in texts]
    return encode_sentences_with_offsets(
        split, [blank_dropped(text, rules) for text in texts], vocabulary
    )


def encode_sentences_with_offsets(
    split: list[list[str]], texts: list[str], vocabulary: Vocabulary
) -> pa.Table:
    """Do what `encode_with_offsets` does, for texts that are already split into sentences.

    Args:
        split: The sentences of each text.
        texts: The texts, after `blank_dropped`.
        vocabulary: The vocabulary, with its text handling.
    """
    sentences = list(chain.from_iterable(split))
    tokens = locate_sentences(sentences, vocabulary)
    document_starts = starts_of([len(document) for document in split])

    # The sentences and the texts have the same visible characters, in the same order.
    before = starts_of(_map_characters("".join(sentences), _is_visible))
    first, after = before[tokens.starts], before[tokens.ends]
    visible = np.flatnonzero(after > first)
    reach = np.maximum.accumulate(after[visible])
    is_first = first[visible] >= np.concatenate([[0], reach])[:-1]
    is_last = np.concatenate([is_first, [True]])[1:]
    raw = np.flatnonzero(_map_characters("".join(texts), _is_visible))
    token_starts = tokens.sentence_starts[document_starts]
    base = starts_of([len(text) for text in texts])[:-1].repeat(np.diff(token_starts))
    starts, ends = np.full((2, len(first)), NO_OFFSET)
    spanned = visible[is_last]
    starts[spanned] = raw[first[visible[is_first]]] - base[spanned]
    ends[spanned] = raw[reach[is_last] - 1] + 1 - base[spanned]
    opens_word, in_word = np.zeros(before[-1] + 1, bool), np.zeros(len(first), bool)
    opens_word[
        before[tokens.word_starts if vocabulary.handling else _mecab_word_starts(sentences)]
    ] = True
    in_word[spanned] = ~opens_word[first[visible[is_first]]]
    ids = pa.array(tokens.ids, pa.int32())
    return pa.table(
        {
            "input_ids": nest(ids, tokens.sentence_starts, document_starts),
            "starts": nest(pa.array(starts, pa.int32()), token_starts),
            "ends": nest(pa.array(ends, pa.int32()), token_starts),
            "in_word": nest(pa.array(in_word), token_starts),
        }
    )


def locate_sentences(sentences: list[str], vocabulary: Vocabulary) -> TokenOffsets:
    """Tokenize `sentences` with `vocabulary`, and return the ids with their character offsets."""
    handling = vocabulary.handling
    words, word_starts = split_words(
        handling.segment(sentences) if handling else sentences, handling
    )
    distinct = vocabulary.locate(words.dictionary.to_pylist())
    flat = np.fromiter(chain.from_iterable(chain.from_iterable(distinct)), np.int64).reshape(-1, 3)
    counts, word_ids = np.array(list(map(len, distinct)), np.int64), words.indices.to_numpy()
    ids, starts, ends = flat[ranges(starts_of(counts)[word_ids], counts[word_ids])].T
    lengths = pc.utf8_length(words.dictionary).to_numpy()[word_ids]
    before = starts_of(lengths)
    base = before[:-1].repeat(counts[word_ids])
    if handling:
        origins = _source_spans(sentences, np.diff(before[word_starts]), handling)
        last = lengths.repeat(counts[word_ids]) - 1
        starts = origins[0][base + np.minimum(starts, last)]
        ends = origins[1][base + np.clip(ends - 1, 0, last)]
        firsts = origins[0][before[:-1]]
    else:
        starts, ends, firsts = starts + base, ends + base, before[:0]
    return TokenOffsets(ids, starts, ends, starts_of(counts[word_ids])[word_starts], firsts)


def _mecab_word_starts(sentences: list[str]) -> Ints:
    """Return the offset of each of MeCab's words in the concatenated sentences."""
    words, word_starts = split_words((handling := Handling()).segment(sentences), handling)
    before = starts_of(pc.utf8_length(words.dictionary).to_numpy()[words.indices.to_numpy()])
    return _source_spans(sentences, np.diff(before[word_starts]), handling)[0][before[:-1]]


def _source_spans(sentences: list[str], lengths: Ints, handling: Handling) -> tuple[Ints, Ints]:
    """Return the start and end, in the raw sentences, of each character of their words.

    `lengths` is the number of characters in each sentence's words.
    """
    normalise = NORMALISERS[handling.normalise]
    widths = _map_characters("".join(sentences), lambda raw: sum(map(_is_visible, normalise(raw))))
    bounds = starts_of([len(sentence) for sentence in sentences])
    # Most sentences normalise a character at a time. In the others some combine, as in ｶﾞ.
    combining = np.flatnonzero(np.diff(starts_of(widths)[bounds]) != lengths)
    for number in combining:
        widths[bounds[number] : bounds[number + 1]] = 0
        widths[bounds[number]] = lengths[number]
    starts = np.arange(len(widths)).repeat(widths)
    ends, before = starts + 1, starts_of(lengths)
    for number in combining:
        spans = [span for _, word_spans in handling.words(sentences[number]) for span in word_spans]
        part = slice(before[number], before[number + 1])
        starts[part], ends[part] = np.array(spans).reshape(-1, 2).T + bounds[number]
    return starts, ends


def _is_visible(character: str) -> bool:
    return not character.isspace() and character != "\0"


def _map_characters(text: str, measure: Callable[[str], int]) -> NDArray[np.int32]:
    """Return `measure` of each character, calling it once for each distinct one."""
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    table = np.bincount(codes).astype(np.int32)
    used = np.flatnonzero(table)
    table[used] = [measure(chr(code)) for code in used.tolist()]
    return table[codes]
