"""NFKC and full-width normalisation, and mapping normalised characters back to the raw text."""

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
    """Return `text` in Unicode's NFKC form.

    Python is forty times as fast on text that is already normal, so the short runs that may change
    are normalised first, through a cache.
    """
    return _nfkc(_CHANGEABLE.sub(lambda run: _short_nfkc(run[0]), text))


def full_width(text: str) -> str:
    """Return `text` with ASCII and half-width kana made full-width, and the rest unchanged."""
    return _HALF_WIDTH.sub(lambda run: nfkc(run[0]).translate(_WIDER), text)


NORMALISERS: dict[str, Callable[[str], str]] = {"nfkc": nfkc, "full_width": full_width, "none": str}


def source_spans(raw: str, normalise: Callable[[str], str]) -> list[tuple[int, int]]:
    """Return the span of `raw` that each character came from, after `normalise` is applied."""
    if normalise(raw) == raw:
        return [(index, index + 1) for index in range(len(raw))]
    spans: list[tuple[int, int]] = []
    start = 0
    for end in range(1, len(raw) + 1):
        cluster, following = raw[start:end], raw[end : end + 1]
        normalised, next_alone = normalise(cluster), normalise(following)
        # A mark can combine with the cluster's first character across other marks.
        is_mark = next_alone and unicodedata.combining(next_alone[0])
        if not is_mark and normalise(cluster + following) == normalised + next_alone:
            spans += [(start, end)] * len(normalised)
            start = end
    return spans
