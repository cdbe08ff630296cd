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


def takes_entries(vocabulary: Vocabulary) -> bool:
    """Whether it is a WordPiece vocabulary that an analyser's words can be matched against."""
    entries = vocabulary.word_pieces()
    return entries is not None and set(SPECIAL_TOKENS) <= set(entries)


def with_entries(old: Vocabulary, learnt: WordPieceVocabulary) -> WordPieceVocabulary:
    """The old entries and then the learnt ones that are new, under the learnt text handling."""
    entries = old.word_pieces() or []
    known = set(entries)
    return WordPieceVocabulary(
        entries + [e for e in learnt.word_pieces() if e not in known], learnt.handling
    )


def with_words(
    old: Vocabulary, counts: dict[str, int], most: int, handling: Handling | None
) -> Vocabulary:
    """A SentencePiece or BPE tokenizer that has the most useful of these words as pieces."""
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
        _add_pieces(model, added, split[:most], sum(counts.values()))
    else:
        _add_merges(model, added, [ids for _, ids in split], most)
    return FastTokenizer.from_json(json.dumps(settings), old.named_tokens, handling)


def _add_pieces(
    model: dict[str, Any], added: dict[int, str], split: list[tuple[int, list[int]]], total: int
) -> None:
    pieces = model["vocab"]
    pieces += [[added[number], 0.0] for number in sorted(added) if number >= len(pieces)]
    known = {piece for piece, _ in pieces}
    for count, ids in split:
        piece = "".join(pieces[number][0] for number in ids)
        if piece not in known and "<0x" not in piece:
            known.add(piece)
            # Likelier than its parts, or it would never be chosen.
            parts = sum(pieces[number][1] for number in ids)
            pieces.append([piece, max(math.log(count / total), parts / 2)])


def _add_merges(
    model: dict[str, Any], added: dict[int, str], split: list[list[int]], most: int
) -> None:
    ids = model["vocab"]
    ids.update({content: number for number, content in added.items()})
    names = {number: piece for piece, number in ids.items()}
    merges, first = {tuple(merge) for merge in model["merges"]}, max(names) + 1
    following = first
    for word in split:
        if following - first + len(word) - 1 > most:
            break
        left = names[word[0]]
        for right in map(names.__getitem__, word[1:]):
            if (left, right) not in merges:
                merges.add((left, right))
                model["merges"].append([left, right])
            if (left := left + right) not in ids:
                ids[left], following = following, following + 1
