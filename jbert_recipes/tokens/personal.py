"""Finding the words that could identify a person: names and numbers."""

import os
import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from jbert_recipes.errors import require
from jbert_recipes.text.normalising import nfkc

_LONG_NUMBER = re.compile(r"(?:\d\D*){5}|[〇一二三四五六七八九]{5}")
_LETTER_OR_DIGIT = re.compile(r"[A-Za-z\d]")
# Four digits or more, as in a telephone number, but not a year or a round amount.
_SERIAL = re.compile(r"(?!(?:19\d|20[0-3])\d$)\d{4,}(?<!00)")
_BESIDE_A_NAME = frozenset(
    "患者 氏名 名前 姓名 フリガナ さん 様 さま 氏 殿 君 くん ちゃん 先生 歳 Mr Ms Name".split()
)
_PARSES = 3  # 未来 and さくら are names only in their second-best parse


class Risk(IntEnum):
    """How likely a word is to identify a person."""

    NONE = 0
    POSSIBLE = 1  # a place, a short number or an unknown word, which may also be a technical term
    LIKELY = 2  # a person's name in the dictionary, or a part of a telephone number


def is_long_number(word: str) -> bool:
    """Return whether `word` has five or more digits, of any width."""
    return bool(_LONG_NUMBER.search(word))


def marks_a_person(word: str) -> bool:
    """Return whether `word` usually stands near a name, as a title or a telephone number does."""
    return word in _BESIDE_A_NAME or _is_serial(word)


def assess_risks(words: Iterable[str]) -> list[Risk]:
    """Return how likely each of `words` is to be part of a name, address, phone number or id.

    A word is safe only if unidic-lite knows it as something else, whichever analyser found it.
    """
    # The tagger is not kept, or its dictionary would stay in memory during training.
    folder = require("unidic_lite", "unidic-lite").DICDIR
    tagger = require("fugashi", "fugashi").GenericTagger(f'-d "{folder}" -r "{os.devnull}"')
    return [_risk(tagger, nfkc(word)) for word in words]


def may_identify(words: Iterable[str]) -> list[bool]:
    """Return, for each of `words`, whether it has any risk of identifying a person."""
    return [risk > Risk.NONE for risk in assess_risks(words)]


def _is_serial(word: str) -> bool:
    return word.isdecimal() and bool(_SERIAL.fullmatch(nfkc(word)))


def _risk(tagger: Any, word: str) -> Risk:
    if _LETTER_OR_DIGIT.search(word):
        return Risk.LIKELY if _is_serial(word) else Risk.POSSIBLE
    best, *others = tagger.nbestToNodeList(word, _PARSES)
    if _is_persons_name(best):
        return Risk.LIKELY
    is_doubtful = any(node.is_unk or node.feature[1] in ("固有名詞", "数詞") for node in best)
    return Risk.POSSIBLE if is_doubtful or any(map(_is_persons_name, others)) else Risk.NONE


def _is_persons_name(parse: list[Any]) -> bool:
    return len(parse) == 1 and not parse[0].is_unk and parse[0].feature[2] == "人名"
