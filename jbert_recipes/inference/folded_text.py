"""Searching text whatever its width, and finding each match's place in the raw text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from jbert_recipes.errors import require
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.text.normalising import nfkc
from jbert_recipes.text.sentences import SentenceRules, blank_dropped

_MARKS = "\u0300-\u036f\u3099\u309aﾞﾟ"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"  # these choose a variant of a kanji, as in names
_MARKED = re.compile(f"[^\\s{_MARKS}][{_MARKS}]")
_ATTACHED = re.compile(f"[{_MARKS}{_SELECTORS}]{{0,3}}")
_INVISIBLE = re.compile(f"[\0{_SELECTORS}]")


class _Folding(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __init__(self, is_loose: bool) -> None:
        self._is_loose = is_loose

    def __missing__(self, code: int) -> str:
        character = chr(code)
        is_invisible = _INVISIBLE.match(character) or unicodedata.category(character) == "Cf"
        folded = "" if is_invisible else nfkc(character)
        self[code] = "".join(folded.casefold().split()) if self._is_loose else folded
        return self[code]


_FOLDINGS = {is_loose: _Folding(is_loose) for is_loose in (False, True)}


class FoldedText:
    """Text under NFKC, without NULs and other invisible characters.

    Args:
        raw: The text.
        is_loose: Whether it also loses its letter case, its whitespace and its page numbers.
    """

    def __init__(self, raw: str, is_loose: bool = False) -> None:
        self._raw, self._table = raw, _FOLDINGS[is_loose]
        kept = blank_dropped(raw, SentenceRules()) if is_loose else raw
        # A kana and its voicing mark become one character and a NUL, so that no offset moves.
        self._composed = _MARKED.sub(lambda pair: _composed(pair[0]), kept)
        self.text = self._composed.translate(self._table)

    def raw_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the span of the raw text that gave `text` from `start` to `end`."""
        first, last = self._ends.searchsorted([start, end - 1], "right").tolist()
        attached = _ATTACHED.match(self._raw, last + 1)
        assert attached
        return first, attached.end()

    @cached_property
    def _ends(self) -> Ints:
        folded = map(self._table.__getitem__, map(ord, self._composed))
        return np.fromiter(map(len, folded), np.int64).cumsum()


def _composed(pair: str) -> str:
    return f"{one}\0" if len(one := nfkc(pair)) == 1 else pair


class StringFinder[T]:
    """Finds any number of `strings`, each given with a value, in one pass over a text.

    Width, letter case, whitespace and page numbers make no difference. Of two strings that are the
    same but for those, the first one's value is kept.
    """

    def __init__(self, strings: Iterable[tuple[str, T]]) -> None:
        values: dict[str, T] = {}
        for string, value in strings:
            values.setdefault(FoldedText(string, is_loose=True).text, value)
        values.pop("", None)
        self._strings, self._values = list(values), list(values.values())

    def __getstate__(self) -> dict[str, Any]:
        return {"_strings": self._strings, "_values": self._values}

    @cached_property
    def _automaton(self) -> Any:
        return require("ahocorasick_rs", "ahocorasick-rs").AhoCorasick(self._strings)

    def find(self, text: str) -> Iterator[tuple[int, int, T]]:
        """Yield the start, end and value of every occurrence in `text`, overlapping ones too."""
        if self._values:
            folded = FoldedText(text, is_loose=True)
            for index, start, end in self._automaton.find_matches_as_indexes(folded.text, True):
                yield *folded.raw_span(start, end), self._values[index]
