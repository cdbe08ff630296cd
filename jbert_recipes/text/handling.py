"""A text handling: how a sentence is normalised, and which analyser finds its words."""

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

Span = tuple[int, int]

# All that `str.split` takes for whitespace, but the space itself.
_OTHER_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_NAMES = {"jumanpp": "Juman++", "kytea": "KyTea", "spaces": "splitting at spaces"}


@dataclass(frozen=True)
class Handling:
    """The default is what stock `BertJapaneseTokenizer` does."""

    normalise: str = "nfkc"
    analyser: str = "mecab"
    dictionary: str | None = DEFAULT_DICTIONARY  # MeCab's package or folder, or KyTea's model
    user_dictionary: str | None = None  # a compiled one, for MeCab

    @property
    def has_files(self) -> bool:
        """Whether the dictionary is the user's own, and so has to travel with a model."""
        return self.dictionary is not None and self.dictionary not in PACKAGES

    def segment(self, sentences: list[str]) -> list[str]:
        """Each sentence with spaces between its words. No Python object is made for a word."""
        normalise, segment = NORMALISERS[self.normalise], self._analyser().segment
        # MeCab reads C strings, and would drop all that follows a NUL.
        normal = [normalise(sentence.replace("\0", "")) for sentence in sentences]
        # A domain's text repeats its sentences, and like ones in a row keep the dictionary cached.
        found = {sentence: segment(sentence) for sentence in sorted(set(normal))}
        segmented, joined = [found[sentence] for sentence in normal], "".join(found.values())
        for space in _OTHER_SPACES:
            if space in joined:
                segmented = [sentence.replace(space, " ") for sentence in segmented]
        return segmented

    def words(self, sentence: str) -> list[tuple[str, list[Span]]]:
        """Each word, with the span of the raw sentence that each of its characters came from."""
        normalise = NORMALISERS[self.normalise]
        spans = [
            span
            for character, span in zip(
                normalise(sentence), source_spans(sentence, normalise), strict=True
            )
            if not character.isspace() and character != "\0"
        ]
        found, start = [], 0
        for word in self.segment([sentence])[0].split():
            found.append((word, spans[start : start + len(word)]))
            start += len(word)
        return found

    def versions(self) -> dict[str, str]:
        """Fails, saying what to install, if the analyser cannot run."""
        return self._analyser().versions() | {"unicode": unicodedata.unidata_version}

    def identity(self) -> tuple[str, str, dict[str, str]]:
        """All that decides the words, and no path."""
        return self.normalise, self.analyser, self.versions()

    def record(self) -> dict[str, str | None]:
        """How a model folder names this handling. Its own files are named within the folder."""
        saved = SAVED_MODEL if self.analyser == "kytea" else SAVED_DICTIONARY
        dictionary = saved if self.has_files else self.dictionary
        record = {"normalise": self.normalise, "analyser": self.analyser, "dictionary": dictionary}
        return record | ({"user_dictionary": SAVED_USER_DICTIONARY} if self.user_dictionary else {})

    def in_folder(self, folder: Path) -> "Handling":
        """This handling, as recorded in that model folder."""
        found = self
        if self.has_files:
            name = str(self.record()["dictionary"])
            found = replace(found, dictionary=str(folder.absolute() / name))
        if self.user_dictionary:
            found = replace(found, user_dictionary=str(folder.absolute() / SAVED_USER_DICTIONARY))
        return found

    def save(self, folder: Path) -> None:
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
    """Loaded once in each process, and again if its files have changed."""
    if name == "mecab":
        return MeCab(dictionary or DEFAULT_DICTIONARY, user_dictionary)
    if name == "kytea":
        return KyTea(dictionary)
    return Jumanpp() if name == "jumanpp" else Spaces()
