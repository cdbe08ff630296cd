"""NFKC and half-to-full-width conversion, and the way back to the raw text."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial

_HALF_WIDTH = re.compile("[ -~]+|[｡-ﾟ]+")
_WIDER = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | str.maketrans(
    # The Kyoto BERT's vocabulary has these forms, and not Unicode's own full-width ones.
    " \"'`\\" + "\u3099\u309a",
    "\u3000”’‘￥" + "゛゜",
)

_CHANGEABLE = re.compile("[^ -~\n、-〃々-】ぁ-ゖァ-ヾ一-鿿]{1,8}")
_nfkc = partial(unicodedata.normalize, "NFKC")
_short_nfkc = lru_cache(maxsize=10_000)(_nfkc)


def nfkc(text: str) -> str:
    """Python is forty times as quick on text that is already normal, so small parts go first."""
    return _nfkc(_CHANGEABLE.sub(lambda run: _short_nfkc(run[0]), text))


def full_width(text: str) -> str:
    """ASCII and half-width kana made full-width, and everything else as it is."""
    return _HALF_WIDTH.sub(lambda run: nfkc(run[0]).translate(_WIDER), text)


NORMALISERS: dict[str, Callable[[str], str]] = {"nfkc": nfkc, "full_width": full_width, "none": str}


def source_spans(raw: str, normalise: Callable[[str], str]) -> list[tuple[int, int]]:
    """For each character of the normalised text, the span of `raw` that it came from."""
    if normalise(raw) == raw:
        return [(place, place + 1) for place in range(len(raw))]
    spans: list[tuple[int, int]] = []
    start = 0
    for end in range(1, len(raw) + 1):
        cluster, following = raw[start:end], raw[end : end + 1]
        own, alone = normalise(cluster), normalise(following)
        # A mark can combine with the cluster's first character across other marks.
        is_mark = alone and unicodedata.combining(alone[0])
        if not is_mark and normalise(cluster + following) == own + alone:
            spans += [(start, end)] * len(own)
            start = end
    return spans
