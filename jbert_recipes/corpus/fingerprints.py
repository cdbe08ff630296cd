"""Hashes by which training text is known again, however it has since been saved or cut up."""

import re
from collections.abc import Iterable

import numpy as np

from jbert_recipes.corpus.splits import Keys, key_of
from jbert_recipes.text.normalising import nfkc

_SENTENCE = re.compile(r"[^。.!?]+")
_SHORTEST = 10  # a shorter sentence is in many documents by chance


def fingerprints(documents: Iterable[tuple[str, str | None]]) -> Keys:
    """Of each text, each of its sentences, and its group."""
    keys = set()
    for text, group in documents:
        whole, sentences = _plain(text)
        keys |= {key_of(own) for own in (whole, *sentences, *([f"\0{group}"] if group else []))}
    return np.array(sorted(keys), np.uint64)


def overlap_with(known: Keys, text: str, group: str | None) -> str | None:
    """`text` if it is known or half made of known sentences, or else `group` if that is known."""

    def is_known(own: str) -> bool:
        key = np.uint64(key_of(own))
        return bool(len(known) and known.take(known.searchsorted(key), mode="clip") == key)

    whole, sentences = _plain(text)
    if whole and (is_known(whole) or 2 * sum(map(len, filter(is_known, sentences))) > len(whole)):
        return "text"
    return "group" if group and is_known(f"\0{group}") else None


def _plain(text: str) -> tuple[str, list[str]]:
    whole = "".join(nfkc(text).split())
    return whole, [own for own in _SENTENCE.findall(whole) if len(own) >= _SHORTEST]
