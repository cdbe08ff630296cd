"""Detecting mojibake: text that was decoded wrongly, or badly extracted from a PDF."""

import re

_SIGNS = re.compile(
    "[\ufffd\x00-\x08\x0e-\x1b\x80-\x9f]"  # lost characters, and bytes taken for controls
    "|[縺繧繝][^ぁ-ん\\s]"  # UTF-8 kana read as cp932
    "|[ãâäåæçèé][\x80-\xbf\u0152-\u2122]"  # UTF-8 read as Latin-1 or cp1252
    "|[‚ƒ][\xa0-\xff]"  # cp932 kana read as cp1252
    "|､[｡-ﾟ]､"  # EUC-JP kana read as cp932
    r"|\(cid:\d+\)|\?{4}"
)
_GARBLED_FRACTION = 0.01


def is_garbled(text: str) -> bool:
    """Return whether `text` has more than one sign of mojibake in 100 characters."""
    return sum(1 for _ in _SIGNS.finditer(text)) > _GARBLED_FRACTION * len(text)
