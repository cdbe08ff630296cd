"""Text handling: how a sentence is normalised, and which analyser splits it into words."""

import os
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from jbert_recipes.text.analyser import Analyser, Spaces
from jbert_recipes.text.jumanpp import Jumanpp
from jbert_recipes.text.kytea import SAVED_MODEL, KyTea
from jbert_recipes.text.mecab import (
    DEFAULT_DICTIONARY,
    PACKAGES,
    SAVED_DICTIONARY,
    SAVED_USER_DICTIONARY,
    MeCab,
)
from jbert_recipes.text.normalising import NORMALISERS, source_spans

CharRange = tuple[int, int]  # a start, and an end that is not included

# Every character that `str.split` treats as whitespace, except the space itself.
_OTHER_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_NAMES = {"jumanpp": "Juman++", "kytea": "KyTea", "spaces": "splitting at spaces"}


@dataclass(frozen=True)
class Handling:
    """Normalises sentences and splits them into words.

    The defaults match transformers' `BertJapaneseTokenizer`.

    Attributes:
        normalise: `nfkc`, `full_width` or `none`.
        analyser: `mecab`, `jumanpp`, `kytea` or `spaces`.
        dictionary: The package or folder of a MeCab dictionary, or a KyTea model file.
        user_dictionary: A compiled user dictionary for MeCab.
    """

    normalise: str = "nfkc"
    analyser: str = "mecab"
    dictionary: str | None = DEFAULT_DICTIONARY
    user_dictionary: str | None = None

    @property
    def has_files(self) -> bool:
        """Whether the dictionary is the user's files, which must be saved with a model."""
        return self.dictionary is not None and self.dictionary not in PACKAGES

    def segment(self, sentences: list[str]) -> list[str]:
        """Return `sentences` normalised, with spaces between their words.

        A sentence stays one string, since a Python object for each word would be slow.
        """
        normalise, segment = NORMALISERS[self.normalise], self._analyser().segment
        # MeCab reads C strings, and would drop all that follows a NUL.
        normalised = [normalise(sentence.replace("\0", "")) for sentence in sentences]
        # Sentences often repeat, and sorting them keeps the dictionary in the CPU's cache.
        distinct = {sentence: segment(sentence) for sentence in sorted(set(normalised))}
        segmented, joined = (
            [distinct[sentence] for sentence in normalised],
            "".join(distinct.values()),
        )
        for space in _OTHER_SPACES:
            if space in joined:
                segmented = [sentence.replace(space, " ") for sentence in segmented]
        return segmented

    def words(self, sentence: str) -> list[tuple[str, list[CharRange]]]:
        """Return each word of `sentence`, with the raw span that each of its characters is from."""
        normalise = NORMALISERS[self.normalise]
        spans = [
            span
            for character, span in zip(
                normalise(sentence), source_spans(sentence, normalise), strict=True
            )
            if not character.isspace() and character != "\0"
        ]
        words, start = [], 0
        for word in self.segment([sentence])[0].split():
            words.append((word, spans[start : start + len(word)]))
            start += len(word)
        return words

    def versions(self) -> dict[str, str]:
        """Return the versions that decide the words. A missing analyser raises an error."""
        return self._analyser().versions() | {"unicode": unicodedata.unidata_version}

    def identity(self) -> tuple[str, str, dict[str, str]]:
        """Return a key that is equal for handlings that give the same words. It holds no path."""
        return self.normalise, self.analyser, self.versions()

    def record(self) -> dict[str, str | None]:
        """Return the handling as a model folder stores it, with paths relative to that folder."""
        saved = SAVED_MODEL if self.analyser == "kytea" else SAVED_DICTIONARY
        dictionary = saved if self.has_files else self.dictionary
        record = {"normalise": self.normalise, "analyser": self.analyser, "dictionary": dictionary}
        return record | ({"user_dictionary": SAVED_USER_DICTIONARY} if self.user_dictionary else {})

    def in_folder(self, folder: Path) -> "Handling":
        """Return a recorded handling with its paths pointing into the model `folder`."""
        resolved = self
        if self.has_files:
            name = str(self.record()["dictionary"])
            resolved = replace(resolved, dictionary=str(folder.absolute() / name))
        if self.user_dictionary:
            resolved = replace(
                resolved, user_dictionary=str(folder.absolute() / SAVED_USER_DICTIONARY)
            )
        return resolved

    def save(self, folder: Path) -> None:
        """Copy the user's dictionaries, if there are any, into the model `folder`."""
        if self.has_files or self.user_dictionary:
            self._analyser().save(folder)

    def __str__(self) -> str:
        dictionary = "a dictionary of its own" if self.has_files else self.dictionary
        words = _NAMES.get(self.analyser, f"MeCab with {dictionary}")
        if self.user_dictionary:
            words += " and a user dictionary"
        text = {"nfkc": "NFKC", "full_width": "full-width", "none": "unnormalised"}
        return f"{words} on {text[self.normalise]} text"

    def _analyser(self) -> Analyser:
        files = [Path(self.user_dictionary)] if self.user_dictionary else []
        if self.has_files:
            path = Path(str(self.dictionary))
            files += sorted(path.iterdir()) if path.is_dir() else [path]
        times = tuple(file.stat().st_mtime_ns for file in files if file.exists())
        stamp = times or os.environ.get("PATH")
        return _load(self.analyser, self.dictionary, self.user_dictionary, stamp)


@lru_cache(maxsize=4)
def _load(
    name: str, dictionary: str | None, user_dictionary: str | None, stamp: object
) -> Analyser:
    """Load an analyser once in each process, and again when `stamp` shows a change of files."""
    if name == "mecab":
        return MeCab(dictionary or DEFAULT_DICTIONARY, user_dictionary)
    if name == "kytea":
        return KyTea(dictionary)
    return Jumanpp() if name == "jumanpp" else Spaces()
