"""Inferring how a checkpoint's pretraining text was prepared, when its configs do not say."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.model_files import model_file, model_json

KYOTO = Handling("full_width", "jumanpp", None)
_KYOTO_VOCAB_SIZE = 32_006

_JUMANPP_IDS = re.compile(
    r"ku-nlp/deberta-v2-(tiny|base|large)-japanese(-with-auto-jumanpp)?"
    r"|nlp-waseda/(roberta-(base|large)|bigbird-base)-japanese(-seq512)?(-with-auto-jumanpp)?"
)
_JUMANPP_CARD = re.compile(r"should be segmented into words by\W+Juman\+\+")
# A subword never spans two words, so a vocabulary has these common forms only if its analyser
# keeps them whole. Juman++ keeps a verb with its ending, and IPADIC keeps compound particles.
_JUMANPP_WORDS = ("▁した", "▁なった", "▁あった", "▁なって", "▁である")
_IPADIC_WORDS = ("として", "について", "によって", "による", "という")

_JAPANESE = re.compile("[ぁ-ヿ][ぁ-ヿ一-鿿]|[一-鿿][ぁ-ヿ]")
_FULL_WIDTH, _ASCII = re.compile("(##|▁)?[０-９Ａ-Ｚａ-ｚ]+"), re.compile("(##|▁)?[0-9A-Za-z]+")


def is_kyoto(tokens: list[str]) -> bool:
    """Return whether `tokens` are the vocabulary of Kyoto University's BERT.

    Every known release of it has the same size, and no ASCII after the special tokens.
    """
    return len(tokens) == _KYOTO_VOCAB_SIZE and not any(token.isascii() for token in tokens[5:])


def was_saved_by_jbert(model: str) -> bool:
    """Return whether jbert wrote `model`, whose tokenizer is then used exactly as it was saved."""
    return model_file(model, "recipe.yaml") is not None


def asks_for_jumanpp(model: str) -> bool:
    """Return whether the Hub id or the card of `model` shows that its input needs Juman++.

    This is so for Kyoto's DeBERTa V2, and for Waseda's RoBERTa and BigBird.
    """
    if not Path(model).is_dir():
        return bool(_JUMANPP_IDS.fullmatch(model.partition("@")[0]))
    readme = Path(model, "README.md")
    return readme.is_file() and bool(_JUMANPP_CARD.search(readme.read_text("utf-8", "replace")))


def has_jumanpp_words(pieces: Collection[str]) -> bool:
    """Return whether `pieces` include common words that only Juman++ keeps whole."""
    return all(word in pieces for word in _JUMANPP_WORDS)


def was_segmented(pieces: Collection[str]) -> bool:
    """Return whether SentencePiece's `pieces` were learnt from text with spaces between words.

    Most of the Japanese pieces then begin with `▁`. Learnt from raw text, about a tenth do.
    """
    marked = [piece.startswith("▁") for piece in pieces if _JAPANESE.search(piece)]
    return sum(marked) > max(len(marked) / 2, 20)


def was_full_width(pieces: Collection[str]) -> bool:
    """Return whether nearly all the letters and digits among `pieces` are full-width."""
    wide, narrow = (sum(map(bool, map(kind.fullmatch, pieces))) for kind in (_FULL_WIDTH, _ASCII))
    return wide > 10 * max(narrow, 3)


def default_dictionary(config: dict[str, Any], tokens: Collection[str]) -> str:
    """Return the MeCab dictionary of a `BertJapaneseTokenizer` whose `config` names none.

    transformers' default was IPADIC, and is now unidic-lite. A config with no `mecab_kwargs` at
    all, as Tohoku's first models have, is older than that change. Otherwise the vocabulary's
    `tokens` decide.
    """
    is_ipadic = "mecab_kwargs" not in config or all(word in tokens for word in _IPADIC_WORDS)
    return "ipadic" if is_ipadic else "unidic_lite"


def counts_positions_from_zero(model: str) -> bool:
    """Return whether `model` is rinna's RoBERTa, which was pretrained with positions from 0.

    transformers starts them after the padding id. Models fine-tuned from it are not affected.
    """
    config = model_json(model, "config.json") or {}
    tokenizer = model_json(model, "tokenizer_config.json") or {}
    return (
        config.get("model_type") == "roberta"
        and config.get("architectures") in (None, ["RobertaForMaskedLM"])
        and str(tokenizer.get("tokenizer_class")).startswith("T5Tokenizer")
        and not was_saved_by_jbert(model)
    )
