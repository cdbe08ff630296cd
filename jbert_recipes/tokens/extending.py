"""Adding a domain's words to a model's vocabulary, as ordinary subwords. Old ids do not change."""

import json
import math
from typing import Any

from jbert_recipes.errors import JbertError
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.pieces import encode_mid_text
from jbert_recipes.tokens.vocab_txt import SPECIAL_TOKENS, WordPieceVocabulary
from jbert_recipes.tokens.vocabulary import Vocabulary


def is_bert_wordpiece(vocabulary: Vocabulary) -> bool:
    """Return whether `vocabulary` is a WordPiece one with BERT's special tokens."""
    tokens = vocabulary.word_pieces()
    return tokens is not None and set(SPECIAL_TOKENS) <= set(tokens)


def extend_wordpiece(old: Vocabulary, learnt: WordPieceVocabulary) -> WordPieceVocabulary:
    """Append the new tokens of `learnt` to those of `old`, and use the handling of `learnt`."""
    tokens = old.word_pieces() or []
    existing = set(tokens)
    added = [token for token in learnt.word_pieces() if token not in existing]
    return WordPieceVocabulary(tokens + added, learnt.handling)


def extend_unigram_or_bpe(
    old: Vocabulary, counts: dict[str, int], limit: int, handling: Handling | None
) -> Vocabulary:
    """Extend a Unigram or BPE tokenizer with the words that save the most tokens.

    Args:
        old: The tokenizer to extend.
        counts: How often each candidate word occurs.
        limit: The maximum number of new tokens.
        handling: The text handling of the result, or None if it takes raw sentences.
    """
    settings = old.settings() if isinstance(old, FastTokenizer) else {}
    model = settings.get("model", {})
    if not isinstance(old, FastTokenizer) or model["type"] not in ("Unigram", "BPE"):
        raise JbertError("this tokenizer cannot be extended; --set vocabulary.transfer=replace")
    # Tokenizers cut at digits and punctuation before they look for pieces.
    words = sorted(word for word in counts if word.isalpha())
    encoded = old.encode(words) if handling else encode_mid_text(old, words)
    split = [
        (counts[word], ids)
        for word, ids in zip(words, encoded, strict=True)
        if len(ids) > 1 and old.special.unk not in ids
    ]
    split.sort(key=lambda pair: -pair[0] * (len(pair[1]) - 1))  # by the tokens that each saves
    added = {token["id"]: token["content"] for token in settings["added_tokens"]}
    if model["type"] == "Unigram":
        _add_pieces(model, added, split[:limit], sum(counts.values()))
    else:
        _add_merges(model, added, [ids for _, ids in split], limit)
    return FastTokenizer.from_json(json.dumps(settings), old.named_tokens, handling)


def _add_pieces(
    model: dict[str, Any], added: dict[int, str], split: list[tuple[int, list[int]]], total: int
) -> None:
    pieces = model["vocab"]
    pieces += [[added[token_id], 0.0] for token_id in sorted(added) if token_id >= len(pieces)]
    existing = {piece for piece, _ in pieces}
    for count, ids in split:
        piece = "".join(pieces[token_id][0] for token_id in ids)
        if piece not in existing and "<0x" not in piece:
            existing.add(piece)
            # The score must beat that of its parts, or the piece would never be chosen.
            parts = sum(pieces[token_id][1] for token_id in ids)
            pieces.append([piece, max(math.log(count / total), parts / 2)])


def _add_merges(
    model: dict[str, Any], added: dict[int, str], split: list[list[int]], limit: int
) -> None:
    ids = model["vocab"]
    ids.update({content: token_id for token_id, content in added.items()})
    names = {token_id: piece for piece, token_id in ids.items()}
    merges, first_new_id = {tuple(merge) for merge in model["merges"]}, max(names) + 1
    next_id = first_new_id
    for word in split:
        if next_id - first_new_id + len(word) - 1 > limit:
            break
        left = names[word[0]]
        for right in map(names.__getitem__, word[1:]):
            if (left, right) not in merges:
                merges.add((left, right))
                model["merges"].append([left, right])
            if (left := left + right) not in ids:
                ids[left], next_id = next_id, next_id + 1
