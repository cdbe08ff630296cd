"""Checkpoints whose files do not say how their text was segmented."""

import re
from pathlib import Path

from jbert_recipes.text.handling import Handling

KYOTO = Handling("full_width", "jumanpp", None)
_KYOTO_ENTRIES = 32_006

_JUMANPP_IDS = re.compile(
    r"ku-nlp/deberta-v2-(tiny|base|large)-japanese(-with-auto-jumanpp)?"
    r"|nlp-waseda/(roberta-(base|large)|bigbird-base)-japanese(-seq512)?(-with-auto-jumanpp)?"
)
_JUMANPP_CARD = re.compile(r"should be segmented into words by\W+Juman\+\+")
_IPADIC_IDS = re.compile(r"(tohoku-nlp|cl-tohoku)/bert-base-japanese(-char)?(-whole-word-masking)?")
_IPADIC_CARD = re.compile(r"tokenization based on the IPA dictionary")


def is_kyoto(entries: list[str]) -> bool:
    """By its size and its having no ASCII, which holds for each of its releases that is known."""
    return len(entries) == _KYOTO_ENTRIES and not any(entry.isascii() for entry in entries[5:])


def expects_jumanpp(model: str) -> bool:
    """Kyoto's DeBERTa and Waseda's RoBERTa ask for segmented text only in their cards."""
    return _is_one_of(model, _JUMANPP_IDS, _JUMANPP_CARD)


def expects_ipadic(model: str) -> bool:
    """Tohoku's first models name no dictionary, and transformers' default is no longer theirs."""
    return _is_one_of(model, _IPADIC_IDS, _IPADIC_CARD)


def _is_one_of(model: str, ids: re.Pattern[str], card: re.Pattern[str]) -> bool:
    if not Path(model).is_dir():
        return bool(ids.fullmatch(model.partition("@")[0]))
    readme = Path(model, "README.md")
    return readme.is_file() and bool(card.search(readme.read_text("utf-8", "replace")))
