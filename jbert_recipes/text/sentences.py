"""Cleaning a document and splitting it into sentences, by JLBERT's rules."""

import re
from dataclasses import dataclass

from jbert_recipes.text.cutting import cut_at_marks
from jbert_recipes.text.unwrap import PAGE_NUMBER, unwrap

# MeCab's time grows with the square of a run of similar characters, and it fails on megabytes.
MAX_SENTENCE_CHARACTERS = 10_000

_SPACES = re.compile(r"[ \t\u3000]{2,}")
_NO_CLOSER = r"(?! ?[」』）)〕】〉》］\]｝}”’｣。｡．])"  # segmented text has a space
_STOP = re.compile(rf"[。｡]{_NO_CLOSER}")
# "．" is also a decimal point, and follows list numbers and Latin abbreviations.
_PERIOD = re.compile(rf"．(?<![\dA-Za-zＡ-Ｚａ-ｚ]．){_NO_CLOSER}")
_PERIOD_AFTER_LATIN = re.compile(
    rf"．(?<=[^\n\d\s][\dA-Za-zＡ-Ｚａ-ｚ]．)(?![\dA-Za-zＡ-Ｚａ-ｚ]){_NO_CLOSER}"
)


@dataclass(frozen=True)
class SentenceRules:
    """Says how a document is split into sentences. A line break that remains always ends one.

    Attributes:
        unwrap: Whether to drop page numbers and join hard-wrapped lines first.
        split_at_stops: Whether a full stop also ends a sentence.
    """

    unwrap: bool = True
    split_at_stops: bool = True


def split_sentences(text: str, rules: SentenceRules) -> list[str]:
    """Split `text` into sentences by `rules`, dropping indents and collapsing runs of spaces."""
    lines = text.replace("\0", "").splitlines()
    text = _SPACES.sub(" ", "\n".join(unwrap(lines) if rules.unwrap else lines))
    if rules.split_at_stops:
        if "．" in text and len(_PERIOD.findall(text)) > text.count("。"):
            text = _PERIOD_AFTER_LATIN.sub("．\n", _PERIOD.sub("．\n", text))
        text = _STOP.sub(lambda stop: stop[0] + "\n", text)
    sentences = [sentence for line in text.split("\n") if (sentence := line.strip())]
    if len(text) > MAX_SENTENCE_CHARACTERS:
        return [
            piece
            for whole in sentences
            for piece in cut_at_marks(whole, MAX_SENTENCE_CHARACTERS, "、， ")
        ]
    return sentences


def blank_dropped(text: str, rules: SentenceRules) -> str:
    """Replace with spaces the page numbers and NULs that splitting `text` by `rules` drops.

    The result is as long as `text`, and differs from the joined sentences only in whitespace.
    """
    if rules.unwrap:
        lines = text.splitlines(keepends=True)
        text = "".join(
            " " * len(line) if PAGE_NUMBER.fullmatch(line.replace("\0", "")) else line
            for line in lines
        )
    return text.replace("\0", " ")
