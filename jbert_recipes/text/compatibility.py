"""Replace the look-alike characters that PDF fonts give in place of ordinary ones.

A font draws the kanji 長 and the radical ⻑ with one glyph, and many PDFs name the radical. NFKC
fixes only some of these, and no vocabulary has them.
"""

import re
import unicodedata

# U+2E80 to U+2EF3, by Unicode's Equivalent_Unified_Ideograph property. Two have no equivalent.
_SUPPLEMENT = (
    "⺀厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑𫜹忄心扌攵\u2e9a旡日月歺母民氵氺灬爫爫丬牛"
    "犭王𤴔目示礻𥫗糹纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑"
    "钅長镸长门𨸏阝雨青韦页风飞食𩙿飠饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟"
)
# Japanese fonts (Adobe-Japan1) share these radicals' glyphs with other kanji than Unicode's
# equivalents. Without this, 神戸 and 黒 would become 神戶 and 黑.
_JAPANESE = str.maketrans("\u2e97\u2eab\u2ecf\u2f3e\u2fca", "㣺罒阝戸黒")


def _upright(code: int) -> str:
    """Return the ordinary full-width character for a vertical form, such as 「 for ﹁."""
    ordinary = int(unicodedata.decomposition(chr(code)).split()[1], 16)
    return chr(ordinary + 0xFEE0 if ordinary < 0x80 else ordinary)


_ORDINARY = {
    **dict(enumerate(_SUPPLEMENT, 0x2E80)),
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in range(0x2F00, 0x2FD6)},
    **{code: chr(kanji) for code, kanji in _JAPANESE.items()},
    **{code: _upright(code) for code in (*range(0xFE10, 0xFE1A), *range(0xFE30, 0xFE45))},
    **{code: _upright(code) for code in (0xFE47, 0xFE48)},
}
_LOOK_ALIKE = re.compile(f"[{''.join(map(chr, _ORDINARY))}]")
_RADICAL = re.compile("[\u2e80-\u2ef3\u2f00-\u2fd5]")


def replace_radicals(text: str) -> str:
    """Replace the radicals in `text` with their kanji, one for one, so that offsets stay valid."""
    return _RADICAL.sub(_ordinary, text)


def replace_look_alikes(text: str) -> str:
    """Replace the radicals in `text` with kanji, and vertical punctuation with ordinary marks."""
    return _LOOK_ALIKE.sub(_ordinary, text)


def _ordinary(match: re.Match[str]) -> str:
    return _ORDINARY[ord(match[0])]
