"""Words, as stock `BertJapaneseTokenizer` finds them: NFKC, then MeCab with unidic-lite."""

import unicodedata
from functools import cache
from importlib.metadata import version
from pathlib import Path

import fugashi
import unidic_lite

# MeCab makes words of these, and the stock subword step then discards them as whitespace.
_KEPT_BY_MECAB = ("\x1f", "\u1680")


def analyser_versions() -> dict[str, str]:
    """Everything but our own code that decides where words end."""
    versions = {name: version(name) for name in ("fugashi", "unidic-lite")}
    return versions | {"unicode": unicodedata.unidata_version}


@cache
def _tagger() -> fugashi.GenericTagger:
    folder = Path(unidic_lite.DICDIR)
    return fugashi.GenericTagger(f'-d "{folder}" -r "{folder / "mecabrc"}" -Owakati')


def segment(sentences: list[str]) -> list[str]:
    """Each sentence with spaces between its words. No Python object is made for a word."""
    parse = _tagger().parse
    segmented = [parse(unicodedata.normalize("NFKC", sentence)) for sentence in sentences]
    for space in _KEPT_BY_MECAB:
        segmented = [sentence.replace(space, " ") for sentence in segmented]
    return segmented
