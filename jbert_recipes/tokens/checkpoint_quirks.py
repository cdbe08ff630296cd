"""What a checkpoint's files show about its pretraining text, when its configs do not say."""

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


def is_kyoto(entries: list[str]) -> bool:
    """By its size and its having no ASCII, which holds for each of its releases that is known."""
    return len(entries) == _KYOTO_VOCAB_SIZE and not any(entry.isascii() for entry in entries[5:])


def was_saved_by_jbert(model: str) -> bool:
    """Whether jbert wrote the folder. Its tokenizer is then used exactly as it was saved."""
    return model_file(model, "recipe.yaml") is not None


def asks_for_jumanpp(model: str) -> bool:
    """Whether the Hub id or the card is that of Kyoto's DeBERTa V2 or Waseda's RoBERTa."""
    if not Path(model).is_dir():
        return bool(_JUMANPP_IDS.fullmatch(model.partition("@")[0]))
    readme = Path(model, "README.md")
    return readme.is_file() and bool(_JUMANPP_CARD.search(readme.read_text("utf-8", "replace")))


def has_jumanpp_words(pieces: Collection[str]) -> bool:
    return all(word in pieces for word in _JUMANPP_WORDS)


def was_segmented(pieces: Collection[str]) -> bool:
    """Whether a SentencePiece vocabulary was learnt from text with spaces between its words.

    Most of its Japanese pieces then begin with `▁`. Learnt from raw text, about a tenth do.
    """
    marked = [piece.startswith("▁") for piece in pieces if _JAPANESE.search(piece)]
    return sum(marked) > max(len(marked) / 2, 20)


def was_full_width(pieces: Collection[str]) -> bool:
    """Whether nearly all the letters and digits in a vocabulary are full-width."""
    wide, narrow = (sum(map(bool, map(kind.fullmatch, pieces))) for kind in (_FULL_WIDTH, _ASCII))
    return wide > 10 * max(narrow, 3)


def default_dictionary(config: dict[str, Any], entries: Collection[str]) -> str:
    """The MeCab dictionary of a `BertJapaneseTokenizer` that names none.

    transformers' default was IPADIC, and is now unidic-lite. A config with no `mecab_kwargs` at
    all, as Tohoku's first models have, is older than that change.
    """
    is_ipadic = "mecab_kwargs" not in config or all(word in entries for word in _IPADIC_WORDS)
    return "ipadic" if is_ipadic else "unidic_lite"


def counts_positions_from_zero(model: str) -> bool:
    """Whether it is rinna's RoBERTa, which was pretrained with positions that start at 0.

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
