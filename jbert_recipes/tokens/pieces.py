"""Mapping each token of a new vocabulary to the tokens of an old one, to transfer embeddings."""

from jbert_recipes.errors import JbertError
from jbert_recipes.text.normalising import NORMALISERS
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.vocabulary import ROLES, Vocabulary

# Characters that almost never merge with what follows them, rarest first.
_LEAD_INS = "ゑゐヱをq"


def encode_mid_text(vocabulary: Vocabulary, texts: list[str]) -> list[list[int]]:
    """Encode `texts` with `vocabulary` as if other characters came before them.

    The first token then has `##` under WordPiece, and has no `▁` under SentencePiece.
    """
    unknown, bare = vocabulary.special.unk, vocabulary.encode(texts)
    leads = zip(_LEAD_INS, vocabulary.encode(list(_LEAD_INS)), strict=True)
    lead, lead_ids = next(((c, ids) for c, ids in leads if unknown not in ids), ("", []))
    count = len(lead_ids)
    return [
        ids[count:] if ids[:count] == lead_ids and ids[count:] else alone
        for ids, alone in zip(vocabulary.encode([lead + t for t in texts]), bare, strict=True)
    ]


def map_to_old_ids(old: Vocabulary, new: Vocabulary) -> list[list[int]]:
    """Return, for each id of the `new` vocabulary, the ids that `old` gives to the same text.

    `[UNK]` is left out, so a list may be empty.
    """
    tokens = new.word_pieces()
    if tokens is not None:
        pieces = _map_wordpiece_tokens(old, tokens)
    elif (
        isinstance(new, FastTokenizer)
        and isinstance(old, FastTokenizer)
        and old.has_same_scheme(new)
    ):
        pieces = old.encode_pieces_of(new)
    else:
        raise JbertError("a model can be moved only to a WordPiece vocabulary, or one like its own")
    pieces = [[token_id for token_id in ids if token_id != old.special.unk] for ids in pieces]
    for role in ROLES:
        pieces[getattr(new.special, role)] = [getattr(old.special, role)]
    return pieces


def _map_wordpiece_tokens(old: Vocabulary, tokens: list[str]) -> list[list[int]]:
    normalise = NORMALISERS[old.handling.normalise if old.handling else "none"]
    continuing = [token.startswith("##") and len(token) > 2 for token in tokens]
    texts = [normalise(t[2:] if c else t) for t, c in zip(tokens, continuing, strict=True)]
    old_tokens = old.word_pieces()
    inside = encode_mid_text(old, texts)
    # Raw Japanese has no spaces, so under SentencePiece nearly every word is in mid-text.
    initial = old.encode(texts) if old_tokens or old.handling else inside
    pieces = [b if c else a for a, b, c in zip(initial, inside, continuing, strict=True)]
    if old.handling and old_tokens:
        # With an analyser all old tokens were trained, so an equal one is the best match. A
        # tokenizer that splits kanji apart never used its tokens of `##` and a kanji.
        ids = {token: token_id for token_id, token in enumerate(old_tokens)}
        pieces = [[ids[t]] if t in ids else row for t, row in zip(tokens, pieces, strict=True)]
    return pieces
