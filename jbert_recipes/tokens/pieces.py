"""Which of an old vocabulary's subwords each entry of a new one is made of."""

from jbert_recipes.errors import JbertError
from jbert_recipes.text.normalising import NORMALISERS
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.vocabulary import ROLES, Vocabulary

# Letters that hardly any subword continues, rarest first.
_LEAD_INS = "ゑゐヱをq"


def encode_mid_text(vocabulary: Vocabulary, texts: list[str]) -> list[list[int]]:
    """Each text's ids where it follows other characters: with `##`, or without `▁`."""
    unknown, bare = vocabulary.special.unk, vocabulary.encode(texts)
    leads = zip(_LEAD_INS, vocabulary.encode(list(_LEAD_INS)), strict=True)
    lead, lead_ids = next(((c, ids) for c, ids in leads if unknown not in ids), ("", []))
    count = len(lead_ids)
    return [
        ids[count:] if ids[:count] == lead_ids and ids[count:] else alone
        for ids, alone in zip(vocabulary.encode([lead + t for t in texts]), bare, strict=True)
    ]


def old_pieces(old: Vocabulary, new: Vocabulary) -> list[list[int]]:
    """For each new id, the old ids that the same text was given. Empty where it was unknown."""
    entries = new.word_pieces()
    if entries is not None:
        pieces = _map_wordpiece_tokens(old, entries)
    elif (
        isinstance(new, FastTokenizer)
        and isinstance(old, FastTokenizer)
        and old.has_same_scheme(new)
    ):
        pieces = old.encode_pieces_of(new)
    else:
        raise JbertError("a model can be moved only to a WordPiece vocabulary, or one like its own")
    pieces = [[number for number in ids if number != old.special.unk] for ids in pieces]
    for role in ROLES:
        pieces[getattr(new.special, role)] = [getattr(old.special, role)]
    return pieces


def _map_wordpiece_tokens(old: Vocabulary, entries: list[str]) -> list[list[int]]:
    normalise = NORMALISERS[old.handling.normalise if old.handling else "none"]
    continuing = [entry.startswith("##") and len(entry) > 2 for entry in entries]
    texts = [normalise(e[2:] if c else e) for e, c in zip(entries, continuing, strict=True)]
    old_entries = old.word_pieces()
    inside = encode_mid_text(old, texts)
    # Raw Japanese has no spaces, so under SentencePiece nearly every word is in mid-text.
    initial = old.encode(texts) if old_entries or old.handling else inside
    pieces = [b if c else a for a, b, c in zip(initial, inside, continuing, strict=True)]
    if old.handling and old_entries:
        # Its entries were all in use. Where kanji were split, those with `##` never were.
        ids = {entry: number for number, entry in enumerate(old_entries)}
        pieces = [[ids[e]] if e in ids else own for e, own in zip(entries, pieces, strict=True)]
    return pieces
